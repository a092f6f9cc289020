//! `addr`, pivots and LU unpacking, element by element.

use burn::tensor::DType;
use ndarray::{Axis, Dimension, IxDyn, Zip};

use super::element::Element;
use super::{Array, status};
use crate::op::Factor;

pub(super) fn addr(
    m: &Array,
    u: &Array,
    v: &Array,
    beta: Factor,
    alpha: Factor,
    dtype: DType,
) -> Array {
    Array::from_shape_fn(m.shape(), |at| {
        let (m, u, v) = (m[&at], u[at[0]], v[at[1]]);
        if dtype.is_float() {
            // An f64 operation on f32 values, rounded to f32, is the f32 operation.
            let round = |x: f64| if dtype == DType::F64 { x } else { (x as f32).into() };
            let outer = round(round(round(alpha.float()) * u.as_float()) * v.as_float());
            let sum = match beta.is_zero() {
                true => outer,
                false => round(round(beta.float()) * m.as_float()) + outer,
            };
            return Element::float(sum, dtype);
        }
        let outer = u.as_integer().wrapping_mul(v.as_integer()).wrapping_mul(alpha.int().into());
        let sum = m.as_integer().wrapping_mul(beta.int().into()).wrapping_add(outer);
        Element::integer(if dtype.is_bool() { (sum != 0).into() } else { sum })
    })
}

pub(super) fn contract(m: &Array, vector: &Array, dim: usize, scale: f64, dtype: DType) -> Array {
    m.map_axis(Axis(dim), |row| {
        let products = row.iter().zip(vector).map(|(x, weight)| x.as_float() * weight.as_float());
        Element::float(scale * products.fold(0.0, |sum, product| sum + product), dtype)
    })
}

/// The permutations and the status. A bad pivot swaps nothing.
pub(super) fn permutation(pivots: &Array, rows: usize) -> [Array; 2] {
    let valid = |pivot: &Element| (1..=rows as i128).contains(&pivot.as_integer());
    let last = pivots.ndim() - 1;
    let mut shape = pivots.shape().to_vec();
    shape[last] = rows;
    let mut permutations = Array::from_shape_fn(shape, |at| Element::index(at[last]));
    Zip::from(pivots.rows()).and(permutations.rows_mut()).for_each(|pivots, mut permutation| {
        for (i, pivot) in pivots.iter().enumerate().filter(|(_, pivot)| valid(pivot)) {
            permutation.swap(i, pivot.as_integer() as usize - 1);
        }
    });
    [permutations, status(&[], pivots.iter().position(|pivot| !valid(pivot)))]
}

pub(super) fn lu_unpack(lu: &Array, pivots: &Array, dtype: DType) -> [Array; 4] {
    let (batch, size) = lu.shape().split_at(lu.ndim() - 2);
    let (m, n, k) = (size[0], size[1], size[0].min(size[1]));
    let [permutation, status] = permutation(pivots, m);
    let one_if = |condition: bool| Element::float(condition.into(), dtype);
    let matrix = |rows, columns, element: &dyn Fn(&IxDyn, usize, usize) -> Element| {
        let shape = [batch, &[rows, columns]].concat();
        Array::from_shape_fn(shape, |at| element(&at, at[batch.len()], at[batch.len() + 1]))
    };
    let p = matrix(m, m, &|at, i, j| {
        let source = [&at.slice()[..batch.len()], &[j]].concat();
        one_if(permutation[&source[..]].as_integer() == i as i128)
    });
    let l = matrix(m, k, &|at, i, j| if i > j { lu[at] } else { one_if(i == j) });
    let u = matrix(k, n, &|at, i, j| if i <= j { lu[at] } else { Element::ZERO });
    [p, l, u, status]
}
