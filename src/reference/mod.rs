//! The shortest obviously right version of each op. It shares no logic with the fast paths, and is
//! both the NdArray backend and the tests' oracle.

mod count;
mod element;
mod gradient;
mod linalg;
mod pick;
mod reduce;
mod sampling;
mod scan;
mod solve;

use burn::tensor::TensorData;
use ndarray::ArrayD;

use crate::op::{NO_FAULT, Op, Spec};
use element::{Element, decode, encode};

type Array = ArrayD<Element>;

pub(crate) fn run(op: &Op, specs: &[Spec], inputs: &[TensorData]) -> Vec<TensorData> {
    let dtype = inputs[0].dtype();
    let inputs: Vec<Array> = inputs.iter().map(decode).collect();
    let shape = specs[0].shape.as_slice();
    let outputs = match *op {
        Op::Pick { dim, rule, keep } => pick::pick(&inputs, dim, rule, keep),
        Op::Unpick { dim } => vec![pick::unpick(&inputs[0], &inputs[1], dim, shape, |_, new| new)],
        Op::AddAt { dim } => {
            let sum = |a: Element, b: Element| Element::float(a.as_float() + b.as_float(), dtype);
            vec![pick::unpick(&inputs[0], &inputs[1], dim, shape, sum)]
        }
        Op::TopP { dim, spare_share } => vec![sampling::top_p_mask(&inputs[0], dim, spare_share)],
        Op::Lerp { dim } => vec![sampling::lerp(&inputs[0], &inputs[1], dim, shape, dtype)],
        Op::Contract { dim, scale } => {
            vec![linalg::contract(&inputs[0], &inputs[1], dim, scale, dtype)]
        }
        Op::Spread { dim, spread } => vec![gradient::spread(&inputs, dim, spread, dtype)],
        Op::Triangles { lower, upper } => vec![gradient::triangles(&inputs, [lower, upper], shape)],
        Op::Addr { beta, alpha } => {
            vec![linalg::addr(&inputs[0], &inputs[1], &inputs[2], beta, alpha, dtype)]
        }
        Op::Permutation => linalg::permutation(&inputs[0], shape[shape.len() - 1]).into(),
        Op::LuUnpack => linalg::lu_unpack(&inputs[0], &inputs[1], dtype).into(),
        Op::Linalg(op) => solve::run(op, &inputs, dtype),
        Op::Reduce { dim, ref reduction } => {
            reduce::reduce(&inputs[0], dim, reduction, specs, dtype)
        }
        Op::Scan { dim, scan } => vec![scan::scan(&inputs[0], dim, scan, dtype)],
        Op::Search(side) => vec![scan::search(&inputs[0], &inputs[1], side)],
        Op::Count(ref op) => count::run(op, specs, &inputs),
        Op::Truncate => {
            let cut = |(x, spec): (&Array, &Spec)| vector(x.iter().copied().take(spec.shape[0]));
            inputs.iter().zip(specs).map(cut).collect()
        }
    };
    let encoded = outputs.iter().zip(specs).map(|(array, spec)| encode(array, spec.dtype));
    encoded.collect()
}

fn vector(elements: impl IntoIterator<Item = Element>) -> Array {
    ndarray::Array1::from_iter(elements).into_dyn()
}

fn status(lens: &[usize], fault: Option<usize>) -> Array {
    let fault = fault.map_or(Element::integer(NO_FAULT.into()), Element::index);
    vector(lens.iter().copied().map(Element::index).chain([fault]))
}
