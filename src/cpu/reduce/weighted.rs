//! Sums of rows with a weight for each column.

use burn::tensor::Bytes;
use fearless_simd::dispatch;

use super::walk::{Kernel, TOGETHER, Tile, walk};
use crate::cpu::Input;
use crate::cpu::buffer::zeroed;
use crate::cpu::number::{Float, dot, with_float};
use crate::cpu::simd::{level, vectorised};
use crate::cpu::view::Rows;
use crate::op::Factor;

/// `scale * matrix · vector` over `dim`.
pub(in crate::cpu) fn contract(matrix: Input, vector: Input, dim: usize, scale: f64) -> Bytes {
    fn of<T: Float>(matrix: Input, vector: Input, dim: usize, scale: f64) -> Bytes {
        let (rows, weights) = (Rows::<T>::new(matrix, dim), Rows::<T>::innermost(vector).dense());
        let (mut sums, scale) = (zeroed(rows.count), T::factor(Factor::Float(scale)));
        walk(&rows, &Weighted(&weights), &mut sums[..], |_, totals, sums| {
            vectorised(
                #[inline(always)]
                move || {
                    sums.iter_mut()
                        .zip(totals)
                        .for_each(|(sum, total)| *sum = T::narrow(scale * total))
                },
            );
        });
        Bytes::from_elems(sums)
    }
    with_float!(matrix.dtype, of(matrix, vector, dim, scale), unreachable!("gradients are floats"))
}

struct Weighted<'a, T>(&'a [T]);

impl<T: Float> Kernel<T> for Weighted<'_, T> {
    type Totals = Vec<T::Wide>;

    fn along(&self, rows: Tile<T>, first: usize) -> Self::Totals {
        let mut totals = vec![T::Wide::default(); rows.count];
        dispatch!(level(), simd => {
            for (number, total) in totals.iter_mut().enumerate() {
                *total = dot(simd, rows.get(number), &self.0[first..]);
            }
        });
        totals
    }

    fn across(&self, lines: Tile<T>, first: usize) -> Self::Totals {
        let (mut totals, weights) = (vec![T::Wide::default(); lines.len], &self.0[first..]);
        let whole = lines.count - lines.count % TOGETHER;
        vectorised(
            #[inline(always)]
            || {
                for line in (0..whole).step_by(TOGETHER) {
                    add_lines::<T, TOGETHER>(
                        lines.four(line),
                        &weights[line..],
                        &mut totals[..lines.len],
                    );
                }
                for number in whole..lines.count {
                    let line = lines.get(number);
                    add_lines::<T, 1>(
                        |at| [line[at]],
                        &weights[number..],
                        &mut totals[..lines.len],
                    );
                }
            },
        );
        totals
    }

    fn combine(&self, totals: &mut Self::Totals, later: Self::Totals) {
        totals.iter_mut().zip(later).for_each(|(total, later)| *total += later);
    }
}

#[inline(always)]
fn add_lines<T: Float, const N: usize>(
    column: impl Fn(usize) -> [T; N],
    weights: &[T],
    totals: &mut [T::Wide],
) {
    let weights: [_; N] = std::array::from_fn(|line| weights[line].wide());
    for (at, total) in totals.iter_mut().enumerate() {
        for (x, weight) in column(at).into_iter().zip(weights) {
            *total += x.wide() * weight;
        }
    }
}
