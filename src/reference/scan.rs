//! Running sums in f64 or i128, and the standard library's binary search.

use burn::tensor::DType;
use ndarray::Axis;

use super::Array;
use super::element::Element;
use crate::op::{Scan, Side};

pub(super) fn scan(x: &Array, dim: usize, how: Scan, dtype: DType) -> Array {
    let mut sums = x.clone();
    for mut row in sums.lanes_mut(Axis(dim)) {
        if how.reverse {
            row.invert_axis(Axis(0));
        }
        let (mut float, mut integer, mut sum) = (0.0, 0i128, Element::ZERO);
        for element in row {
            let before = sum;
            float += element.as_float();
            integer = integer.wrapping_add(element.as_integer());
            sum = if dtype.is_float() {
                Element::float(float, dtype)
            } else {
                Element::integer(integer)
            };
            *element = if how.exclusive { before } else { sum };
        }
    }
    sums
}

pub(super) fn search(sorted: &Array, values: &Array, side: Side) -> Array {
    let rows: Vec<Vec<Element>> = sorted.rows().into_iter().map(|row| row.to_vec()).collect();
    let mut places = values.clone();
    for (values, row) in places.rows_mut().into_iter().zip(rows.iter().cycle()) {
        for value in values {
            *value = Element::index(row.partition_point(|element| match side {
                Side::Left => element.compare(*value).is_lt(),
                Side::Right => element.compare(*value).is_le(),
            }));
        }
    }
    places
}
