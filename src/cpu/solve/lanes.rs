//! Small matrices, one in each lane of a vector.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::vectors::{Vector, gather, scatter};
use crate::cpu::number::Real;
use crate::cpu::simd::level;
use crate::op::Triangle;

/// The rows of so small a matrix do not fill a vector.
const TINY: usize = 8;
/// A vector's worth of larger matrices would be updated outside the first-level cache.
const FACTORED: usize = 32;
/// Substitution reads each element once, so it can take larger ones.
const SUBSTITUTED: usize = 64;
/// With fewer matrices, most lanes would be idle.
const FEW: usize = 6;
/// Steps whose updates share a pass over the matrix.
const PANEL: usize = 4;
/// Right sides that share a pass over a row.
const SIDES: usize = 4;

pub(super) fn factors(count: usize, m: usize, n: usize) -> bool {
    m.max(n) <= if count < FEW { TINY } else { FACTORED }
}

pub(super) fn substitutes(count: usize, n: usize, sides: usize) -> bool {
    count >= FEW && n <= SUBSTITUTED && sides < TINY
}

pub(super) fn factor<F: Real>(a: &[F], lu: &mut [F], pivots: &mut [u32], size: [usize; 2]) {
    dispatch!(level(), simd => factor_with(simd, a, lu, pivots, size));
}

#[inline(always)]
fn factor_with<S: Simd, F: Real>(
    simd: S,
    a: &[F],
    lu: &mut [F],
    pivots: &mut [u32],
    [m, n]: [usize; 2],
) {
    let (lanes, steps) = (Vector::<F, S>::LEN, m.min(n));
    let [zero, one] = [0u8, 1].map(F::from);
    let (zero, one) = (Vector::<F, S>::splat(simd, zero), Vector::<F, S>::splat(simd, one));
    let mut matrix = vec![zero; m * n];
    for (group, pivots) in pivots.chunks_mut(lanes * steps).enumerate() {
        gather(simd, &a[group * lanes * m * n..], m * n, &mut matrix);
        let mut row_number = zero;
        for k in 0..steps {
            row_number += one;
            let (top, mut below) = matrix[k * n..].split_at_mut(n);
            let (mut largest, mut best, mut number) = (top[k].abs(), row_number, row_number);
            for row in 0..m - k - 1 {
                let size = below[row * n + k].abs();
                // A NaN is the largest.
                let larger = !size.simd_le(largest) & largest.simd_eq(largest);
                number += one;
                (largest, best) = (larger.select(size, largest), larger.select(number, best));
            }
            for (lane, &best) in best.as_slice().iter().enumerate() {
                if let Some(pivot) = pivots.get_mut(lane * steps + k) {
                    *pivot = best.into() as u32;
                }
            }
            number = row_number;
            for row in 0..m - k - 1 {
                number += one;
                let swapped = best.simd_eq(number);
                if m <= TINY || swapped.any_true() {
                    // Seen as selects, these would become masked stores, which are slow on AMD.
                    let all = Vector::<F, S>::from_bits(!zero.to_bits());
                    let swapped_bits = std::hint::black_box(swapped.select(all, zero)).to_bits();
                    for (a, b) in top.iter_mut().zip(&mut below[row * n..]) {
                        let change = (a.to_bits() ^ b.to_bits()) & swapped_bits;
                        *a = SimdFloat::from_bits(a.to_bits() ^ change);
                        *b = SimdFloat::from_bits(b.to_bits() ^ change);
                    }
                }
            }
            let divisor = largest.simd_eq(zero).select(one, top[k]);
            // Columns after a whole panel wait for its end, and are then written only once.
            let first = k - k % PANEL;
            let end = if first + PANEL <= steps { first + PANEL } else { n };
            while let Some(row) = below.split_off_mut(..n) {
                let weight = row[k] / divisor;
                row[k] = weight;
                for (x, &above) in row[k + 1..end].iter_mut().zip(&top[k + 1..]) {
                    *x -= weight * above;
                }
            }
            if k + 1 == end && end < n {
                catch_up::<S, F>(&mut matrix[first * n..], n, first);
            }
        }
        scatter::<S, F>(&matrix, &mut lu[group * lanes * m * n..]);
    }
}

/// Applies the panel that begins at column `first` of `rows` to the columns after it.
#[inline(always)]
fn catch_up<S: Simd, F: Real>(rows: &mut [Vector<F, S>], n: usize, first: usize) {
    let ((u, mut below), end) = (rows.split_at_mut(PANEL * n), first + PANEL);
    for step in 0..PANEL {
        for row in step + 1..PANEL {
            let (above, own) = u.split_at_mut(row * n);
            let weight = own[first + step];
            for (x, &above) in own[end..n].iter_mut().zip(&above[step * n + end..]) {
                *x -= weight * above;
            }
        }
    }
    let len = n - end;
    let u: [_; PANEL] = std::array::from_fn(|row| &u[row * n + end..][..len]);
    while let Some(row) = below.split_off_mut(..n) {
        let weights: [_; PANEL] = *row[first..].first_chunk().expect("a whole panel");
        for (at, x) in row[end..][..len].iter_mut().enumerate() {
            let mut sum = *x;
            for (&weight, u) in weights.iter().zip(u) {
                sum -= weight * u[at];
            }
            *x = sum;
        }
    }
}

pub(super) fn substitute<F: Real>(t: &[F], x: &mut [F], size: [usize; 2], triangles: &[Triangle]) {
    dispatch!(level(), simd => substitute_with(simd, t, x, size, triangles));
}

#[inline(always)]
fn substitute_with<S: Simd, F: Real>(
    simd: S,
    t: &[F],
    x: &mut [F],
    [n, r]: [usize; 2],
    triangles: &[Triangle],
) {
    let lanes = Vector::<F, S>::LEN;
    let mut scratch = vec![Vector::<F, S>::splat(simd, F::zeroed()); n * (n + r)];
    let (matrix, sides) = scratch.split_at_mut(n * n);
    for first in (0..x.len() / (n * r)).step_by(lanes) {
        gather(simd, &t[first * n * n..], n * n, matrix);
        gather(simd, &x[first * n * r..], n * r, sides);
        for &triangle in triangles {
            for side in (0..r - r % SIDES).step_by(SIDES) {
                solve_sides::<S, F, SIDES>(matrix, &mut sides[side..], [n, r], triangle);
            }
            for side in r - r % SIDES..r {
                solve_sides::<S, F, 1>(matrix, &mut sides[side..], [n, r], triangle);
            }
        }
        let end = x.len().min((first + lanes) * n * r);
        scatter::<S, F>(sides, &mut x[first * n * r..end]);
    }
}

/// Solves for the first `N` of the `r` columns of `x`.
#[inline(always)]
fn solve_sides<S: Simd, F: Real, const N: usize>(
    t: &[Vector<F, S>],
    x: &mut [Vector<F, S>],
    [n, r]: [usize; 2],
    Triangle { upper, unit }: Triangle,
) {
    for step in 0..n {
        let row = if upper { n - 1 - step } else { step };
        let (weights, known) = (&t[row * n..][..n], if upper { row + 1..n } else { 0..row });
        let mut sums: [_; N] = *x[row * r..].first_chunk().expect("N more columns");
        for (other, &weight) in known.clone().zip(&weights[known]) {
            for (sum, &x) in sums.iter_mut().zip(&x[other * r..other * r + N]) {
                *sum -= weight * x;
            }
        }
        for (x, sum) in x[row * r..][..N].iter_mut().zip(sums) {
            *x = if unit { sum } else { sum / weights[row] };
        }
    }
}
