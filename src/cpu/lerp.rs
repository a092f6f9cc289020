//! Interpolation between two tensors, from the nearer end.

use burn::tensor::{Bytes, DType};

use super::Input;
use super::elementwise::map;
use super::number::Real;

pub(super) fn lerp(inputs: [Input; 3]) -> Bytes {
    match inputs[0].dtype {
        DType::F64 => map(inputs, interpolate::<f64>),
        _ => map(inputs, interpolate::<f32>),
    }
}

#[inline(always)]
fn interpolate<F: Real + From<f32> + PartialOrd>([start, end, share]: [F; 3]) -> F {
    let (base, share) =
        if share < F::from(0.5f32) { (start, share) } else { (end, share - F::from(1f32)) };
    base + share * (end - start)
}
