//! Factors a large matrix, a strip of columns at a time.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::CHEAP;
use super::product::{Weights, subtract_product};
use super::strips::{Strip, Strips, WIDTH, each};
use super::substitute::solve_block;
use super::vectors::{Vector, gather, scatter, swap_rows};
use crate::cpu::number::Real;
use crate::cpu::parallel::threads_for;
use crate::cpu::simd::{level, vectorised};
use crate::op::Triangle;

/// Threads wait at the end of each step, so a step needs this many times the usual work to be shared.
const STEP_MARGIN: usize = 4;

/// Factors each matrix of `a`, which are some of `count` in all.
pub(super) fn factor<F: Real>(
    a: &[F],
    lu: &mut [F],
    pivots: &mut [u32],
    [m, n]: [usize; 2],
    count: usize,
) {
    let steps = m.min(n);
    let shared = threads_for(m * n * (steps.min(WIDTH) / CHEAP) / STEP_MARGIN) > count;
    let mut strips = Strips::<F, WIDTH>::new([m, n], shared);
    let matrices = a.chunks_exact(m * n).zip(lu.chunks_exact_mut(m * n));
    for ((a, lu), pivots) in matrices.zip(pivots.chunks_exact_mut(steps)) {
        strips.load(a, None);
        factor_strips(strips.all(), pivots, [m, n], shared);
        strips.store(lu, |x| x);
        pivots.iter_mut().for_each(|pivot| *pivot += 1);
    }
}

fn factor_strips<F: Real>(
    strips: &mut Strip<F>,
    pivots: &mut [u32],
    [m, n]: [usize; 2],
    shared: bool,
) {
    let steps = pivots.len();
    factor_panel(&mut strips[..m], 0, n.min(WIDTH), &mut pivots[..steps.min(WIDTH)]);
    for first in (0..steps).step_by(WIDTH) {
        let end = steps.min(first + WIDTH);
        let (done, later) = strips.split_at_mut((first / WIDTH + 1) * m);
        let (panel, (own, next)) =
            (&done[done.len() - m..], pivots[first..].split_at_mut(end - first));
        let next = std::sync::Mutex::new(&mut next[..WIDTH.min(steps - end)]);
        // The next panel is factored while the other strips are still being updated.
        each(later, m, shared, |number, strip| {
            update(strip, WIDTH.min(n - first - (number + 1) * WIDTH), panel, first, own);
            if number == 0 && end < steps {
                let mut next = next.lock().expect("it has one user");
                factor_panel(strip, end, WIDTH.min(n - end), &mut next);
            }
        });
    }
    each(strips, m, shared, |number, strip| {
        let later = steps.min((number + 1) * WIDTH);
        swap_rows(strip.as_flattened_mut(), WIDTH, later, &pivots[later..]);
    });
}

/// Applies to `width` columns of `strip` the steps from `first` on, whose multipliers are in `panel`.
fn update<F: Real>(
    strip: &mut Strip<F>,
    width: usize,
    panel: &Strip<F>,
    first: usize,
    pivots: &[u32],
) {
    vectorised(
        #[inline(always)]
        || swap_rows(strip.as_flattened_mut(), WIDTH, first, pivots),
    );
    let (u, below) = strip[first..].split_at_mut(pivots.len());
    let l = Weights { elements: panel[first..].as_flattened(), pitch: WIDTH };
    solve_block(u, l, Triangle::L, width);
    subtract_product(below, l.from(u.len(), 0), u, width);
}

/// Factors the first `width` columns of `strip` from row `first` on.
fn factor_panel<F: Real>(strip: &mut Strip<F>, first: usize, width: usize, pivots: &mut [u32]) {
    dispatch!(level(), simd => eliminate(simd, &mut strip[first..], width, pivots));
    pivots.iter_mut().for_each(|pivot| *pivot += first as u32);
}

/// Works on a copy that has a row in each lane. A pivot's row goes back to `rows` at once, and
/// leaves zeros, which are never chosen.
#[inline(always)]
fn eliminate<S: Simd, F: Real>(simd: S, rows: &mut Strip<F>, width: usize, pivots: &mut [u32]) {
    let (lanes, zero) = (Vector::<F, S>::LEN, Vector::<F, S>::splat(simd, F::zeroed()));
    let mut groups = vec![[zero; WIDTH]; rows.len().div_ceil(lanes)];
    // As integers, magnitudes keep their order, and NaNs are above them all.
    let mut sizes = zero.to_bits();
    for (number, group) in groups.iter_mut().enumerate() {
        gather(simd, rows[number * lanes..].as_flattened(), WIDTH, group);
        sizes = sizes.max(group[0].abs().to_bits());
    }
    for (k, pivot) in pivots.iter_mut().enumerate().take(WIDTH) {
        let largest = Vector::<F, S>::from_bits(SimdBase::splat(simd, sizes.reduce_max()));
        let mut best = None;
        for (number, group) in groups.iter().enumerate().skip(k / lanes) {
            let found = group[k].abs().simd_eq(largest).to_bitmask();
            if found != 0 {
                best = Some(k.max(number * lanes + found.trailing_zeros() as usize));
                break;
            }
        }
        let best = best.unwrap_or_else(|| {
            first_largest((k..rows.len()).map(|row| groups[row / lanes][k][row % lanes].into())) + k
        });
        *pivot = best as u32;

        let mut top = [F::zeroed(); WIDTH];
        exchange::<S, F>(&mut groups[k / lanes], k % lanes, &mut top);
        if best > k {
            exchange::<S, F>(&mut groups[best / lanes], best % lanes, &mut top);
        }
        rows[k] = top;
        let divisor = if top[k] == F::zeroed() { F::from(1u8) } else { top[k] };
        sizes = zero.to_bits();
        for group in &mut groups[(k + 1) / lanes..] {
            let weight = group[k] / divisor;
            group[k] = weight;
            for (x, &above) in group[k + 1..width].iter_mut().zip(&top[k + 1..]) {
                *x -= weight * above;
            }
            sizes = sizes.max(group[(k + 1) % WIDTH].abs().to_bits());
        }
    }
    // The first group with rows left may begin with some that are finished.
    let start = pivots.len() / lanes * lanes;
    let finished = rows[start..pivots.len()].to_vec();
    for (number, group) in groups.iter().enumerate().skip(start / lanes) {
        scatter::<S, F>(group, rows[number * lanes..].as_flattened_mut());
    }
    rows[start..pivots.len()].copy_from_slice(&finished);
}

#[inline(always)]
fn exchange<S: Simd, F: Real>(
    group: &mut [Vector<F, S>; WIDTH],
    lane: usize,
    row: &mut [F; WIDTH],
) {
    for (column, element) in group.iter_mut().zip(row) {
        std::mem::swap(&mut column[lane], element);
    }
}

/// The place of the first NaN, or else of the first of the largest magnitudes.
#[cold]
fn first_largest(column: impl Iterator<Item = f64>) -> usize {
    let size = |x: f64| std::cmp::Reverse(x.abs().to_bits().min(f64::INFINITY.to_bits() + 1));
    column.enumerate().min_by_key(|&(_, x)| size(x)).map_or(0, |(place, _)| place)
}
