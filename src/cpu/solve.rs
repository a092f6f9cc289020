//! LU factorisation and substitution on dense row-major matrices, all from one row update.

use std::ops::{Div, Mul, Neg, Sub};

use burn::tensor::{Bytes, DType};
use rayon::prelude::*;

use super::lu::apply_pivots;
use super::parallel::{MIN_TASK, fill_rows};
use super::view::Rows;
use super::word::index_bytes;
use super::{Input, status};
use crate::op::{Linalg, Spec, Triangle};

/// Columns that are factored before the rest of the matrix catches up, at each level of blocking.
const PANELS: [usize; 3] = [64, 8, 1];
/// Columns of a large matrix that are updated together. So many of a panel fit the nearest cache.
const STRIP: usize = 64;
/// Rows that share one pass over a panel.
const BAND: usize = 32;
/// Multiply-adds that cost about as much as moving one element.
const CHEAP: usize = 8;

trait Real:
    bytemuck::Pod
    + PartialEq
    + Send
    + Sync
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Ordered as the magnitude is, with NaNs on top.
    fn size(self) -> u64;
}

impl Real for f32 {
    #[inline(always)]
    fn size(self) -> u64 {
        self.abs().to_bits().min(Self::INFINITY.to_bits() + 1).into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn size(self) -> u64 {
        self.abs().to_bits().min(Self::INFINITY.to_bits() + 1)
    }
}

pub(super) fn run(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    match inputs[0].dtype {
        DType::F64 => run_as::<f64>(op, specs, inputs),
        _ => run_as::<f32>(op, specs, inputs),
    }
}

fn run_as<F: Real>(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let (a, b) = (Rows::<F>::innermost(inputs[0]), Rows::<F>::innermost(inputs[inputs.len() - 1]));
    let (m, n, r) = (inputs[0].shape[inputs[0].shape.len() - 2], a.len, b.len);
    let substitute_all = |t: &[F], x: &mut [F], triangles: &[Triangle]| {
        fill_rows(x, n * r, n * n * r.div_ceil(CHEAP), |first, block| {
            for (x, t) in block.chunks_exact_mut(n * r).zip(t.chunks_exact(n * n).skip(first)) {
                substitute(t, x, r, triangles);
            }
        })
    };
    match op {
        Linalg::Factor => {
            let (mut lu, mut pivots) = (a.to_vec(), vec![0; specs[1].shape.num_elements()]);
            if !lu.is_empty() {
                let matrices = lu.par_chunks_mut(m * n).zip(pivots.par_chunks_mut(m.min(n)));
                let matrices = matrices.with_min_len(MIN_TASK.div_ceil(m * n));
                matrices.for_each(|(matrix, pivots)| factor(matrix, n, 0..n, pivots, &PANELS));
            }
            vec![Bytes::from_elems(lu), index_bytes(pivots, specs[1].dtype)]
        }
        Linalg::Solve => {
            let (lu, b, (order, bad)) = (a.dense(), b.dense(), apply_pivots(inputs[1], n));
            let mut x = super::parallel::build_rows(order.len(), r, |row, x: &mut [F]| {
                x.copy_from_slice(&b[(row - row % n + order[row] as usize) * r..][..r]);
            });
            substitute_all(&lu, &mut x, &[Triangle::L, Triangle::U]);
            let zero = || (0..a.count).find(|row| lu[row * n + row % n] == F::zeroed());
            let fault = bad.or_else(|| zero().map(|row| a.count + row));
            vec![Bytes::from_elems(x), status([], fault)]
        }
        Linalg::Substitute(triangle) => {
            let mut x = b.to_vec();
            substitute_all(&a.dense(), &mut x, &[triangle]);
            vec![Bytes::from_elems(x)]
        }
        Linalg::Product => {
            let (mut product, b) = (vec![F::zeroed(); a.count * r], b.dense());
            fill_rows(&mut product, r, n * r.div_ceil(CHEAP), |first, rows| {
                for (row, output) in (first..).zip(rows.chunks_exact_mut(r)) {
                    subtract_rows(output, &a.get(row), &b[row / m * n * r..], r);
                    output.iter_mut().for_each(|x| *x = -*x);
                }
            });
            vec![Bytes::from_elems(product)]
        }
    }
}

/// Factors `columns` of a matrix that is `n` wide, whose earlier columns are done with.
fn factor<F: Real>(
    matrix: &mut [F],
    n: usize,
    columns: std::ops::Range<usize>,
    pivots: &mut [u32],
    panels: &[usize],
) {
    let Some((&width, finer)) = panels.split_first() else {
        return pivot(matrix, n, columns.start, pivots);
    };
    let last = columns.end.min(pivots.len());
    for first in (columns.start..last).step_by(width) {
        let end = last.min(first + width);
        factor(matrix, n, first..end, pivots, finer);
        if end == columns.end {
            break;
        }
        // Subtracts the multiples of the panel's rows of U, which begin at `above`.
        let update = |row: &mut [F], above: &[F], count: usize| {
            let (left, right) = row[..columns.end].split_at_mut(end);
            subtract_rows(right, &left[first..first + count], &above[end..], n);
        };
        for row in first + 1..end {
            let (above, rest) = matrix.split_at_mut(row * n);
            update(rest, &above[first * n..], row - first);
        }
        let (above, below) = matrix.split_at_mut(end * n);
        if end - first > PANELS[1] {
            update_in_strips(below, &above[first * n..], n, first..end);
            continue;
        }
        let cost = (end - first) * (columns.end - end) / CHEAP;
        fill_rows(below, n, cost, |_, rows| {
            rows.chunks_exact_mut(n).for_each(|row| update(row, &above[first * n..], end - first));
        });
    }
}

/// Subtracts from all that lies `below` and after a `panel` the multiples of its rows of `u`.
fn update_in_strips<F: Real>(below: &mut [F], u: &[F], n: usize, panel: std::ops::Range<usize>) {
    let pack = |first: usize| {
        let rows = u.chunks_exact(n).map(|row| &row[first..n.min(first + STRIP)]);
        rows.collect::<Vec<_>>().concat()
    };
    let strips: Vec<Vec<F>> = (panel.end..n).step_by(STRIP).map(pack).collect();
    below.par_chunks_mut(BAND * n).for_each(|band| {
        for (number, strip) in strips.iter().enumerate() {
            let width = strip.len() / panel.len();
            for row in band.chunks_exact_mut(n) {
                let (left, right) = row.split_at_mut(panel.end + number * STRIP);
                subtract_rows(&mut right[..width], &left[panel.clone()], strip, width);
            }
        }
    });
}

/// Swaps the largest element of column `k` onto the diagonal, and divides the rest by it.
fn pivot<F: Real>(matrix: &mut [F], n: usize, k: usize, pivots: &mut [u32]) {
    let (top, below) = matrix[k * n..].split_at_mut(n);
    let (mut best, mut largest) = (0, top[k].size());
    for (distance, row) in (1..).zip(below.chunks_exact(n)) {
        if row[k].size() > largest {
            (best, largest) = (distance, row[k].size());
        }
    }
    pivots[k] = (k + best + 1) as u32;
    if best > 0 {
        top.swap_with_slice(&mut below[(best - 1) * n..][..n]);
    }
    if largest > 0 {
        below.chunks_exact_mut(n).for_each(|row| row[k] = row[k] / top[k]);
    }
}

/// Solves with each of the `triangles` of `t` in turn, in place on the `r` columns of `x`.
fn substitute<F: Real>(t: &[F], x: &mut [F], r: usize, triangles: &[Triangle]) {
    let n = x.len() / r;
    if r > STRIP && n * n * r > 64 * MIN_TASK {
        let strips = (0..r.div_ceil(STRIP)).into_par_iter().map(|strip| {
            let columns = strip * STRIP..r.min((strip + 1) * STRIP);
            let rows = x.chunks_exact(r).flat_map(|row| &row[columns.clone()]);
            let mut strip: Vec<F> = rows.copied().collect();
            substitute(t, &mut strip, columns.len(), triangles);
            strip
        });
        let strips: Vec<_> = strips.collect();
        for (number, row) in x.chunks_exact_mut(r).enumerate() {
            for (part, strip) in row.chunks_mut(STRIP).zip(&strips) {
                part.copy_from_slice(&strip[number * part.len()..][..part.len()]);
            }
        }
        return;
    }
    for &Triangle { upper, unit } in triangles {
        for step in 0..n {
            let row = if upper { n - 1 - step } else { step };
            let (weights, (above, rest)) = (&t[row * n..][..n], x.split_at_mut(row * r));
            let (own, below) = rest.split_at_mut(r);
            match upper {
                true => subtract_rows(own, &weights[row + 1..], below, r),
                false => subtract_rows(own, &weights[..row], above, r),
            }
            if !unit {
                own.iter_mut().for_each(|x| *x = *x / weights[row]);
            }
        }
    }
}

/// Subtracts from `target`, in order, each weight times its row of `rows`, which lie `pitch` apart.
#[inline(always)]
fn subtract_rows<F: Real>(target: &mut [F], weights: &[F], rows: &[F], pitch: usize) {
    /// Takes strips of `N` from `at` on, each in registers, and returns where they end.
    #[inline(always)]
    fn strips<F: Real, const N: usize>(
        (target, weights, rows, pitch): &mut (&mut [F], &[F], &[F], usize),
        mut at: usize,
    ) -> usize {
        for strip in target[at..].as_chunks_mut::<N>().0 {
            let mut sums = *strip;
            for (number, &weight) in weights.iter().enumerate() {
                let row = &rows[number * *pitch + at..][..N];
                sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum = *sum - weight * x);
            }
            (*strip, at) = (sums, at + N);
        }
        at
    }
    let mut job = (target, weights, rows, pitch);
    let mut at = 0;
    if job.0.len() >= 16 {
        at = crate::cpu::simd::vectorised(
            #[inline(always)]
            || {
                let at = strips::<F, 64>(&mut job, 0);
                strips::<F, 16>(&mut job, at)
            },
        );
    }
    at = strips::<F, 4>(&mut job, at);
    strips::<F, 1>(&mut job, at);
}
