//! Interpolation between pairs of elements, from the nearer end.

use burn::tensor::{Bytes, DType};

use super::Input;
use super::elementwise::map;
use super::number::Real;

pub(super) fn lerp(ends: Input, weights: Input, dim: usize) -> Bytes {
    match ends.dtype {
        DType::F64 => of::<f64>(ends, weights, dim),
        _ => of::<f32>(ends, weights, dim),
    }
}

fn of<F: Real + From<f32> + PartialOrd>(ends: Input, weights: Input, dim: usize) -> Bytes {
    let (mut shape, mut line) = (ends.shape.to_vec(), vec![0; ends.shape.len()]);
    (shape[dim], line[dim]) = (shape[dim] / 2, weights.strides[0]);
    let halfway =
        |x: Input, stride: isize| x.offset.wrapping_add_signed(shape[dim] as isize * stride);
    let starts = Input { shape: &shape, ..ends };
    let ends = Input { offset: halfway(ends, ends.strides[dim]), ..starts };
    let offset = halfway(weights, line[dim]);
    map(
        [starts, ends, Input { offset, shape: &shape, strides: &line, ..weights }],
        interpolate::<F>,
    )
}

#[inline(always)]
fn interpolate<F: Real + From<f32> + PartialOrd>([start, end, share]: [F; 3]) -> F {
    let (base, share) =
        if share < F::from(0.5f32) { (start, share) } else { (end, share - F::from(1f32)) };
    base + share * (end - start)
}
