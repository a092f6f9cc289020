//! The top-p mask from a full sort, and the interpolation of quantiles.

use burn::tensor::DType;
use ndarray::{Axis, Zip};

use super::Array;
use super::element::Element;
use super::pick::argsort;
use crate::mass::{TOP_WEIGHT, weight};
use crate::order::Order;

pub(super) fn top_p_mask(logits: &Array, dim: usize, spare_share: u32) -> Array {
    let mut mask = Array::from_elem(logits.shape(), Element::ZERO);
    Zip::from(logits.lanes(Axis(dim))).and(mask.lanes_mut(Axis(dim))).for_each(|row, mut mask| {
        let sorted = argsort(row, Order::Descending);
        let weight_at = |index: usize| match row[index].compare(row[sorted[0]]).is_eq() {
            true => u128::from(TOP_WEIGHT),
            false => weight((row[sorted[0]].as_float() - row[index].as_float()) as f32).into(),
        };
        let total: u128 = sorted.iter().copied().map(weight_at).sum();
        let mut left_out = total;
        for &index in &sorted {
            if left_out << 32 > total * u128::from(spare_share) {
                mask[index] = Element::integer(1);
                left_out -= weight_at(index);
            }
        }
    });
    mask
}

pub(super) fn lerp(
    ends: &Array,
    weights: &Array,
    dim: usize,
    shape: &[usize],
    dtype: DType,
) -> Array {
    let round = |x: f64| Element::float(x, dtype).as_float();
    Array::from_shape_fn(shape, |mut at| {
        let start = ends[&at].as_float();
        at[dim] += shape[dim];
        let (end, share) = (ends[&at].as_float(), weights[at[dim]].as_float());
        let gap = round(end - start);
        Element::float(
            if share < 0.5 {
                start + round(share * gap)
            } else {
                end + round(round(share - 1.0) * gap)
            },
            dtype,
        )
    })
}
