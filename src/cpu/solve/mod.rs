//! LU factorisation and substitution on dense row-major matrices. No multiplication is fused with
//! its subtraction, so the width of the vectors does not show in the results.

mod lanes;
mod strips;
mod substitute;
mod vectors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use burn::tensor::{Bytes, DType};

use super::buffer::{filled, zeroed};
use super::lu::Swaps;
use super::parallel::{share, task_len};
use super::simd::vectorised;
use super::strided::part;
use super::view::Rows;
use super::word::index_bytes;
use super::{Input, status};
use crate::op::{Linalg, Spec, Triangle};
use substitute::substitute;
use vectors::{MOST_LANES, Real, subtract_rows, swap_rows};

/// Multiply-adds that cost about as much as moving one element.
const CHEAP: usize = 8;

pub(super) fn run(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    match inputs[0].dtype {
        DType::F64 => run_as::<f64>(op, specs, inputs),
        _ => run_as::<f32>(op, specs, inputs),
    }
}

fn run_as<F: Real>(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let (a, b) = (Rows::<F>::innermost(inputs[0]), Rows::<F>::innermost(inputs[inputs.len() - 1]));
    let (m, n, r) = (inputs[0].shape[inputs[0].shape.len() - 2], a.len, b.len);
    match op {
        Linalg::Factor => {
            let (lu, pivots) = factor(&a.dense(), m, n);
            vec![Bytes::from_elems(lu), index_bytes(pivots, specs[1].dtype)]
        }
        Linalg::Solve => {
            let (lu, swaps) = (a.dense(), Swaps::new(inputs[1], n));
            let zero = AtomicUsize::new(usize::MAX);
            let find_zero = |first: usize, matrices: &[F]| {
                for (matrix, lu) in (first..).zip(matrices.chunks_exact((n * n).max(1))) {
                    if let Some(row) = (0..n).find(|row| lu[row * (n + 1)] == F::zeroed()) {
                        zero.fetch_min(a.count + matrix * n + row, Relaxed);
                        return;
                    }
                }
            };
            let x = solve(&b.dense(), n, r, |first, x| {
                for (matrix, x) in (first..).zip(x.chunks_exact_mut(n * r)) {
                    swap_rows(x, r, 0, swaps.of(matrix));
                }
                let lu = &lu[first * n * n..][..x.len() / r * n];
                substitute(lu, x, [n, r], &[Triangle::L, Triangle::U]);
                find_zero(first, lu);
            });
            if r == 0 {
                find_zero(0, &lu);
            }
            let zero = Some(zero.into_inner()).filter(|&at| at != usize::MAX);
            vec![Bytes::from_elems(x), status([], swaps.fault.or(zero))]
        }
        Linalg::Substitute(triangle) => {
            let t = a.dense();
            let fill = |first, x: &mut [F]| substitute(&t[first * n * n..], x, [n, r], &[triangle]);
            vec![Bytes::from_elems(solve(&b.dense(), n, r, fill))]
        }
        Linalg::Product => {
            let b = b.dense();
            let product = filled(a.count * r, r, n * r.div_ceil(CHEAP), |first, rows: &mut [F]| {
                let mut copy = Vec::new();
                for (row, output) in (first..).zip(rows.chunks_exact_mut(r)) {
                    let weights = part(&a, a.start(row), 0..a.len, &mut copy);
                    let b = &b[row / m * n * r..];
                    vectorised(
                        #[inline(always)]
                        || subtract_rows(output, weights, b, r),
                    );
                    output.iter_mut().for_each(|x| *x = -*x);
                }
            });
            vec![Bytes::from_elems(product)]
        }
    }
}

/// The factors of all matrices in `a`, and their pivots, counted from 1.
fn factor<F: Real>(a: &[F], m: usize, n: usize) -> (Vec<F>, Vec<u32>) {
    if a.is_empty() {
        return Default::default();
    }
    let (size, count, k) = (m * n, a.len() / (m * n), m.min(n));
    let (mut lu, mut pivots) = (zeroed(a.len()), zeroed(count * k));
    let in_lanes = lanes::factors(count, m, n);
    let step = task_len(count, size * k.div_ceil(CHEAP));
    let step = if in_lanes { step.next_multiple_of(MOST_LANES) } else { step };
    let tasks = a.chunks(step * size).zip(lu.chunks_mut(step * size));
    share(tasks.zip(pivots.chunks_mut(step * k)), |((a, lu), pivots)| match in_lanes {
        true => lanes::factor(a, lu, pivots, [m, n]),
        false => strips::factor(a, lu, pivots, [m, n], count),
    });
    (lu, pivots)
}

/// Calls `solve(first_matrix, x)` on blocks of a copy of the right sides `b`.
fn solve<F: Real>(b: &[F], n: usize, r: usize, solve: impl Fn(usize, &mut [F]) + Sync) -> Vec<F> {
    let group = if lanes::substitutes(b.len() / (n * r).max(1), n, r) { MOST_LANES } else { 1 };
    filled(b.len(), group * n * r, group * n * n * r.div_ceil(CHEAP), |first, x: &mut [F]| {
        x.copy_from_slice(&b[first * group * n * r..][..x.len()]);
        solve(first * group, x);
    })
}
