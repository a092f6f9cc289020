//! Moments and the sums that skip NaNs. Both are two running sums in f64.

use burn::tensor::Bytes;

use super::walk::{Kernel, TOGETHER, Tile, output, walk};
use crate::cpu::Input;
use crate::cpu::buffer::{RUN_AHEAD, prefetch_run};
use crate::cpu::number::Number;
use crate::cpu::simd::vectorised;
use crate::reducer::stock::Numbers;

/// The sums that advance together along a row, at every level of vectors.
const LANES: usize = 16;

pub(super) fn moments<T: Number<Sum = f64>>(x: Input, dim: usize, correction: usize) -> Vec<Bytes> {
    let divisor = x.shape[dim].saturating_sub(correction) as f64;
    let results = walk::<T, _, [T; 2]>(x, dim, &Spread, |totals, results| {
        for (result, [_, mean, squares]) in results.iter_mut().zip(totals) {
            // Whether an infinity leaves the mean infinite or NaN would depend on its place.
            let mean = if squares.is_nan() { f64::NAN } else { mean };
            *result = [squares / divisor, mean].map(T::round);
        }
    });
    (0..2).map(|which| Bytes::from_elems(output(&results, |result| result[which]))).collect()
}

pub(super) fn numbers<T: Number<Sum = f64>>(x: Input, dim: usize, wanted: Numbers) -> Vec<Bytes> {
    vec![Bytes::from_elems(walk::<T, _, T>(x, dim, &Known, |totals, results| {
        for (result, [count, sum, _]) in results.iter_mut().zip(totals) {
            *result = T::round(match wanted {
                Numbers::Sum => sum,
                Numbers::Mean => sum / count,
                Numbers::Count => count,
            });
        }
    }))]
}

/// A count, and up to two statistics.
type Total = [f64; 3];

trait Sums: Sync {
    /// Whether elements are measured from a centre near their mean.
    const CENTRED: bool;

    fn terms(x: f64, centre: f64) -> [f64; 2];
    fn total(sums: [f64; 2], centre: f64, count: f64) -> Total;
    fn merge(a: Total, b: Total) -> Total;
}

/// The mean, and the sum of squared distances from it.
struct Spread;

impl Sums for Spread {
    const CENTRED: bool = true;

    #[inline(always)]
    fn terms(x: f64, centre: f64) -> [f64; 2] {
        [x - centre, (x - centre) * (x - centre)]
    }

    #[inline(always)]
    fn total([sum, squares]: [f64; 2], centre: f64, count: f64) -> Total {
        let shift = sum / count;
        let overflowed = squares.is_infinite() && sum.is_finite();
        let squares = if overflowed { squares } else { squares - sum * shift };
        [count, centre + shift, if squares < 0.0 { 0.0 } else { squares }]
    }

    /// Chan's merge.
    fn merge(a: Total, b: Total) -> Total {
        let (count, distance) = (a[0] + b[0], b[1] - a[1]);
        let shift = distance * (b[0] / count);
        [count, a[1] + shift, a[2] + b[2] + shift * distance * a[0]]
    }
}

/// The sum of the elements that are not NaN.
struct Known;

impl Sums for Known {
    const CENTRED: bool = false;

    #[inline(always)]
    fn terms(x: f64, _: f64) -> [f64; 2] {
        [if x.is_nan() { 0.0 } else { x }, if x.is_nan() { 0.0 } else { 1.0 }]
    }

    #[inline(always)]
    fn total([sum, count]: [f64; 2], _: f64, _: f64) -> Total {
        [count, sum, 0.0]
    }

    fn merge(a: Total, b: Total) -> Total {
        [a[0] + b[0], a[1] + b[1], 0.0]
    }
}

/// The first centre is the first element. That cancels at most 15 bits, which f64 has to spare for
/// narrower floats. An f64 leaf is read again from the cache, around the mean of the first pass.
fn passes<T, S: Sums>() -> usize {
    if S::CENTRED && size_of::<T>() == 8 { 2 } else { 1 }
}

impl<T: Number<Sum = f64>, S: Sums> Kernel<T> for S {
    type Totals = Vec<Total>;

    fn along(&self, rows: Tile<T>, _: usize) -> Vec<Total> {
        let mut totals = vec![[0.0; 3]; rows.count];
        vectorised(
            #[inline(always)]
            || {
                for (number, total) in totals.iter_mut().enumerate() {
                    let row = rows.get(number);
                    total[1] = row.first().map_or(0.0, |x| x.term());
                    for _ in 0..passes::<T, S>() {
                        *total =
                            S::total(row_sums::<T, S>(row, total[1]), total[1], row.len() as f64);
                    }
                }
            },
        );
        totals
    }

    fn across(&self, lines: Tile<T>, _: usize) -> Vec<Total> {
        let (mut totals, mut scratch) = (vec![[0.0; 3]; lines.len], vec![0.0; 3 * lines.len]);
        let (centres, sums) = scratch.split_at_mut(lines.len);
        if S::CENTRED && lines.count > 0 {
            centres.iter_mut().zip(lines.get(0)).for_each(|(centre, x)| *centre = x.term());
        }
        vectorised(
            #[inline(always)]
            || {
                for _ in 0..passes::<T, S>() {
                    sums.fill(0.0);
                    let (a, b) = sums.split_at_mut(lines.len);
                    let whole = lines.count - lines.count % TOGETHER;
                    for first in (0..whole).step_by(TOGETHER) {
                        add_lines::<T, S, TOGETHER>(lines.four(first), lines.len, centres, a, b);
                    }
                    for line in whole..lines.count {
                        let line = lines.get(line);
                        add_lines::<T, S, 1>(|at| [line[at]], lines.len, centres, a, b);
                    }
                    for (at, (total, centre)) in totals.iter_mut().zip(&mut *centres).enumerate() {
                        *total = S::total([a[at], b[at]], *centre, lines.count as f64);
                        *centre = total[1];
                    }
                }
            },
        );
        totals
    }

    fn combine(&self, totals: &mut Vec<Total>, later: Vec<Total>) {
        totals.iter_mut().zip(later).for_each(|(total, later)| *total = S::merge(*total, later));
    }
}

#[inline(always)]
fn row_sums<T: Number<Sum = f64>, S: Sums>(row: &[T], centre: f64) -> [f64; 2] {
    let (mut a, mut b, (chunks, rest)) = ([0.0; LANES], [0.0; LANES], row.as_chunks::<LANES>());
    for chunk in chunks {
        prefetch_run(chunk, RUN_AHEAD, LANES);
        for lane in 0..LANES {
            let terms = S::terms(chunk[lane].term(), centre);
            (a[lane], b[lane]) = (a[lane] + terms[0], b[lane] + terms[1]);
        }
    }
    // The hint keeps the compiler from shaping the loop's vectors after these additions.
    let mut sums = std::hint::black_box([a, b]).map(|lanes| {
        let half: [f64; 8] = std::array::from_fn(|at| lanes[at] + lanes[at + 8]);
        ((half[0] + half[4]) + (half[2] + half[6])) + ((half[1] + half[5]) + (half[3] + half[7]))
    });
    for x in rest {
        let terms = S::terms(x.term(), centre);
        sums = [sums[0] + terms[0], sums[1] + terms[1]];
    }
    sums
}

#[inline(always)]
fn add_lines<T: Number<Sum = f64>, S: Sums, const N: usize>(
    column: impl Fn(usize) -> [T; N],
    len: usize,
    centres: &[f64],
    a: &mut [f64],
    b: &mut [f64],
) {
    let (centres, a, b) = (&centres[..len], &mut a[..len], &mut b[..len]);
    for at in 0..len {
        let mut sums = [a[at], b[at]];
        for x in column(at) {
            let terms = S::terms(x.term(), centres[at]);
            sums = [sums[0] + terms[0], sums[1] + terms[1]];
        }
        [a[at], b[at]] = sums;
    }
}
