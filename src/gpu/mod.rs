//! The CubeCL kernels, written once for every runtime.
//!
//! Every op has a path that uses no plane ops and waits for no other cube, so all run on any WebGPU
//! device. Cubes have one dimension, and kernels use `UNIT_POS_X`, whose range the compilers know and that of
//! `UNIT_POS` they do not.

// A `#[cube]` variable needs a value before the branch or loop that sets it.
#![allow(unused_assignments)]

mod capabilities;
mod context;
mod copy;
mod count;
mod crew;
mod layout;
mod lerp;
mod linalg;
mod narrow;
mod pick;
mod primitives;
mod queue;
mod reduce;
mod scan;
mod search;
mod select;
mod sort;
mod spread;
pub(crate) mod tuning;
mod unpick;

use burn_cubecl::kernel::untile;
use burn_cubecl::tensor::CubeTensor;

use crate::op::{Op, Rule, Spec};
use crate::reducer::stock::Stock;
#[cfg(feature = "testing")]
pub(crate) use context::ALLOCATED;
use context::Gpu;

pub(crate) fn run(op: &Op, specs: &[Spec], inputs: Vec<CubeTensor>) -> Vec<CubeTensor> {
    let mut gpu = Gpu::new(&inputs[0]);
    if matches!(op, Op::Count(_)) {
        gpu.queue = Some(queue::Queue::of(&gpu.client));
    }
    if specs.iter().all(|spec| spec.shape.num_elements() == 0) {
        return specs.iter().map(|spec| gpu.empty(spec)).collect();
    }
    let mut inputs: Vec<_> = inputs.into_iter().map(untile).collect();
    match *op {
        Op::Pick { dim, rule: Rule::First { k: 1, order, .. }, keep } if inputs.len() == 1 => {
            let stock = Stock::Extreme { order, values: keep.values(), indices: keep.indices() };
            reduce::reduce(&gpu, inputs, dim, &stock.program(), specs)
        }
        Op::Pick { dim, rule, keep } => pick::pick(&gpu, inputs, dim, rule, keep, specs),
        Op::Unpick { dim } => vec![unpick::unpick(&gpu, take(inputs), dim, &specs[0])],
        Op::AddAt { dim } => vec![unpick::add_at(&gpu, take(inputs), dim, &specs[0])],
        Op::TopP { dim, spare_share } => {
            vec![select::top_p_mask(&gpu, inputs.remove(0), dim, spare_share, &specs[0])]
        }
        Op::Lerp { dim } => vec![lerp::lerp(&gpu, take(inputs), dim, &specs[0])],
        Op::Contract { dim, scale } => {
            reduce::reduce(&gpu, inputs, dim, &Stock::ScaledSum(scale.to_bits()).program(), specs)
        }
        Op::Spread { dim, spread } => vec![spread::spread(&gpu, &inputs, dim, spread, &specs[0])],
        Op::Triangles { lower, upper } => {
            vec![linalg::triangles(&gpu, inputs, [lower, upper], &specs[0])]
        }
        Op::Addr { beta, alpha } => vec![linalg::addr(&gpu, take(inputs), beta, alpha, &specs[0])],
        Op::Permutation => linalg::permutation(&gpu, inputs.remove(0), specs),
        Op::LuUnpack => linalg::lu_unpack(&gpu, take(inputs), specs),
        Op::Linalg(op) => linalg::run(&gpu, op, inputs, specs),
        Op::Reduce { dim, ref reduction } => {
            let program = reduce::program_for(reduction, &inputs[0], dim);
            reduce::reduce(&gpu, inputs, dim, &program, specs)
        }
        Op::Scan { dim, scan } => vec![scan::scan(&gpu, inputs.remove(0), dim, scan, &specs[0])],
        Op::Search(side) => vec![search::search(&gpu, take(inputs), side, &specs[0])],
        Op::Count(ref op) => count::run(&gpu, op, inputs, specs),
        Op::Truncate => {
            inputs.iter().zip(specs).map(|(x, spec)| gpu.view(&x.handle, 0, spec)).collect()
        }
    }
}

fn take<const N: usize>(inputs: Vec<CubeTensor>) -> [CubeTensor; N] {
    inputs.try_into().expect("the op's number of inputs")
}
