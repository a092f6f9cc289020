//! Interpolation between two tensors, from the nearer end.

use burn::tensor::DType;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::FloatKind;
use cubecl::prelude::*;

use super::context::{Gpu, launch};
use super::primitives::rounding::rounded;
use crate::op::Spec;

pub(super) fn lerp(gpu: &Gpu, inputs: [CubeTensor; 3], spec: &Spec) -> CubeTensor {
    let [starts, ends, shares] = inputs.map(|input| gpu.read(&into_contiguous(input)));
    let (output, len, units) = (gpu.output(spec), spec.shape.num_elements(), gpu.plain_units());
    let float =
        ElemType::Float(if spec.dtype == DType::F64 { FloatKind::F64 } else { FloatKind::F32 });
    launch!(
        gpu,
        len.div_ceil(units),
        units,
        interpolate(
            starts.arg(),
            ends.arg(),
            shares.arg(),
            output.arg(),
            len,
            0,
            [float, output.word()],
        )
    );
    gpu.finish(output, spec)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn interpolate<F: Float, W: Int>(
    starts: &[F],
    ends: &[F],
    shares: &[F],
    output: &mut [F],
    len: usize,
    zero: u32,
    #[define(F, W)] _types: [ElemType; 2],
) {
    if ABSOLUTE_POS < len {
        let (start, end, share) = (starts[ABSOLUTE_POS], ends[ABSOLUTE_POS], shares[ABSOLUTE_POS]);
        let near_start = share < F::new(0.5f32);
        let share = rounded::<F, W, Const<1>>(
            Vector::new(select(near_start, share, share - F::new(1.0f32))),
            zero,
        );
        let step = rounded::<F, W, Const<1>>(
            share * rounded::<F, W, Const<1>>(Vector::new(end - start), zero),
            zero,
        );
        output[ABSOLUTE_POS] = select(near_start, start, end) + step.extract(0usize);
    }
}
