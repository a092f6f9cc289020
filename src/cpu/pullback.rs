//! The steps of gradients that broadcast or mask, each in one shared pass.

use std::ops::Sub;

use burn::tensor::Bytes;

use super::Input;
use super::buffer::filled;
use super::number::{Number, with_float};
use super::parallel::{MIN_TASK, pieces};
use super::simd::vectorised;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

/// Sums that a dot product keeps apart, so that it becomes vector code.
const LANES: usize = 16;
/// The fewest rows whose weighted sum is one task. The sums of all tasks then take little room.
const BAND: usize = 64;

trait Real: Number<Wide: Sub<Output = Self::Wide> + PartialOrd + Into<f64>, Sum = f64> {}
impl<T: Number<Wide: Sub<Output = T::Wide> + PartialOrd + Into<f64>, Sum = f64>> Real for T {}

/// Gives `grad`, which is reduced along `dim`, to each element of `x` that is not NaN.
pub(crate) fn to_numbers(grad: Input, x: Input, dim: usize) -> Bytes {
    fn of<T: Real>(grad: Input, x: Input, dim: usize) -> Bytes {
        broadcast(x, [grad], dim, |x: T, [grad]| match x.wide().partial_cmp(&x.wide()) {
            Some(_) => grad,
            None => T::zeroed(),
        })
    }
    with_float!(x.dtype, of(grad, x, dim), unreachable!("gradients are floats"))
}

/// `(x - mean) * grad * scale`, where `grad` and `mean` are reduced along `dim`.
pub(crate) fn by_deviation(grad: Input, [x, mean]: [Input; 2], dim: usize, scale: f64) -> Bytes {
    fn of<T: Real>(x: Input, reduced: [Input; 2], dim: usize, scale: f64) -> Bytes {
        let scale = T::factor(Factor::Float(scale));
        broadcast(x, reduced, dim, |x: T, [grad, mean]| {
            T::narrow((x.wide() - mean.wide()) * (grad.wide() * scale))
        })
    }
    with_float!(x.dtype, of(x, [grad, mean], dim, scale), unreachable!("gradients are floats"))
}

/// Maps each element of `x` together with those of `reduced` that stand for its row along `dim`.
fn broadcast<T: Real, const N: usize>(
    x: Input,
    reduced: [Input; N],
    dim: usize,
    map: impl Fn(T, [T; N]) -> T + Sync,
) -> Bytes {
    let (len, inner) = (x.shape[dim], x.shape[dim + 1..].iter().product::<usize>());
    let (x, reduced) =
        (Rows::<T>::innermost(x).dense(), reduced.map(|x| Rows::innermost(x).dense()));
    Bytes::from_elems(filled(x.len(), 1, 1, |first, block: &mut [T]| {
        vectorised(
            #[inline(always)]
            || {
                if inner == 1 {
                    for (row, column, output) in pieces(first, block, len) {
                        let own = std::array::from_fn(|at| reduced[at][row]);
                        for (output, &x) in output.iter_mut().zip(&x[row * len + column..]) {
                            *output = map(x, own);
                        }
                    }
                    return;
                }
                for (line, column, output) in pieces(first, block, inner) {
                    let (count, start) = (output.len(), line / len * inner + column);
                    let own: [&[T]; N] = std::array::from_fn(|at| &reduced[at][start..][..count]);
                    let x = &x[line * inner + column..][..count];
                    for (at, output) in output.iter_mut().enumerate() {
                        *output = map(x[at], std::array::from_fn(|input| own[input][at]));
                    }
                }
            },
        );
    }))
}

/// `scale * matrix · vector` over `dim`. The parts of each sum do not depend on the thread count.
pub(crate) fn contract(matrix: Input, vector: Input, dim: usize, scale: f64) -> Bytes {
    fn of<T: Real>(matrix: Input, vector: Input, dim: usize, scale: f64) -> Bytes {
        let (len, width) = (matrix.shape[1 - dim], matrix.shape[1]);
        let [matrix, vector] = [matrix, vector].map(|x| Rows::<T>::innermost(x).dense());
        let parts = match dim {
            _ if matrix.is_empty() => Vec::new(),
            0 => weighted_rows(&matrix, &vector, width),
            _ => row_products(&matrix, &vector, len),
        };
        let cost = parts.len() / len.max(1);
        Bytes::from_elems(filled(len, 1, cost, |first, block| {
            for (at, output) in (first..).zip(block) {
                let sum = parts.iter().skip(at).step_by(len).fold(0.0, |sum, part| sum + part);
                *output = T::round(scale * sum);
            }
        }))
    }
    with_float!(matrix.dtype, of(matrix, vector, dim, scale), unreachable!("gradients are floats"))
}

/// For each band of rows, their sum with `weights`.
fn weighted_rows<T: Real>(matrix: &[T], weights: &[T], width: usize) -> Vec<f64> {
    let band = (MIN_TASK / width).max(BAND).min(weights.len());
    filled(weights.len().div_ceil(band) * width, 1, band, |first, block: &mut [f64]| {
        vectorised(
            #[inline(always)]
            || {
                for (number, column, sums) in pieces(first, block, width) {
                    for (row, weight) in weights.iter().enumerate().skip(number * band).take(band) {
                        for (sum, x) in sums.iter_mut().zip(&matrix[row * width + column..]) {
                            *sum += (x.wide() * weight.wide()).into();
                        }
                    }
                }
            },
        );
    })
}

/// For each stretch of `vector`, its product with that of each row.
fn row_products<T: Real>(matrix: &[T], vector: &[T], rows: usize) -> Vec<f64> {
    let (width, stretch) = (vector.len(), vector.len().min(MIN_TASK));
    filled(width.div_ceil(stretch) * rows, 1, stretch, |first, block: &mut [f64]| {
        vectorised(
            #[inline(always)]
            || {
                for (number, row, sums) in pieces(first, block, rows) {
                    let part = &vector[number * stretch..width.min((number + 1) * stretch)];
                    for (row, sum) in (row..).zip(sums) {
                        *sum = dot(&matrix[row * width + number * stretch..][..part.len()], part);
                    }
                }
            },
        );
    })
}

#[inline(always)]
fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let product = |a: T, b: T| -> f64 { (a.wide() * b.wide()).into() };
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |sum, (&a, &b)| sum + product(a, b));
    if a.is_empty() {
        return rest;
    }
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += product(a[lane], b[lane]);
        }
    }
    sums.iter().fold(rest, |sum, lane| sum + lane)
}

/// The part of `grad` on and above the diagonal, or else below it, padded with zeros to `shape`.
pub(crate) fn triangle(grad: Input, upper: bool, shape: &[usize]) -> Bytes {
    fn of<W: Word>(grad: Input, upper: bool, shape: &[usize]) -> Bytes {
        let last = shape.len() - 1;
        let ([m, n], [own_m, own_n]) =
            ([shape[last - 1], shape[last]], [grad.shape[last - 1], grad.shape[last]]);
        let grad = Rows::<W>::innermost(grad).dense();
        Bytes::from_elems(filled(shape.iter().product(), n, n, |first, block: &mut [W]| {
            let (mut matrix, mut row) = (first / m, first % m);
            for output in block.chunks_exact_mut(n) {
                if row < own_m {
                    let kept = if upper { row.min(own_n)..own_n } else { 0..row.min(own_n) };
                    let source = &grad[(matrix * own_m + row) * own_n..];
                    output[kept.clone()].copy_from_slice(&source[kept]);
                }
                (matrix, row) = if row + 1 < m { (matrix, row + 1) } else { (matrix + 1, 0) };
            }
        }))
    }
    with_word!(grad.dtype, of(grad, upper, shape))
}
