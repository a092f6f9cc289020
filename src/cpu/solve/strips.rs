//! Factors a matrix that has been copied into strips of columns. Each strip is dense, and has one
//! thread at a time.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::CHEAP;
use super::vectors::{Real, Vector, gather, scatter, subtract_rows, swap_rows};
use crate::cpu::buffer::{prefetch, zeroed, zeroed_here};
use crate::cpu::parallel::{fill_rows, share, threads_for};
use crate::cpu::simd::{level, vectorised};

/// The columns of a strip. Its rows of U fit the first-level cache, and one of them the registers.
const WIDTH: usize = 32;
/// Rows that are updated together, two vectors of each.
const BAND: usize = 4;
/// How many rows ahead a strip is fetched.
const AHEAD: usize = 16;

type Strip<F> = [[F; WIDTH]];

/// Factors each matrix of `a`, which are some of `count` in all.
pub(super) fn factor<F: Real>(
    a: &[F],
    lu: &mut [F],
    pivots: &mut [u32],
    [m, n]: [usize; 2],
    count: usize,
) {
    let (steps, len) = (m.min(n), n.div_ceil(WIDTH) * m * WIDTH);
    // Only work that dwarfs the wait at the end of each step is shared.
    let shared = threads_for(m * n * (steps.min(WIDTH) / CHEAP) / CHEAP) > count;
    let mut scratch: Vec<F> = if shared { zeroed(len + WIDTH) } else { zeroed_here(len + WIDTH) };
    let aligned = scratch.as_ptr().align_offset(64).min(WIDTH);
    let strips = scratch[aligned..][..len].as_chunks_mut::<WIDTH>().0;
    let matrices = a.chunks_exact(m * n).zip(lu.chunks_exact_mut(m * n));
    for ((a, lu), pivots) in matrices.zip(pivots.chunks_exact_mut(steps)) {
        each(strips, m, shared, |number, strip| {
            let first = number * WIDTH;
            for (row, copy) in strip.iter_mut().enumerate() {
                prefetch(a, (row + AHEAD) * n + first);
                prefetch(a, (row + AHEAD) * n + first + WIDTH / 2);
                let row = &a[row * n + first..(row + 1) * n];
                *copy = row.first_chunk().copied().unwrap_or_else(|| {
                    std::array::from_fn(|at| row.get(at).copied().unwrap_or_default())
                });
            }
        });
        factor_strips(strips, pivots, [m, n], shared);
        let copy_rows = |first: usize, rows: &mut [F]| {
            for (row, output) in (first..).zip(rows.chunks_exact_mut(n)) {
                let (whole, rest) = output.as_chunks_mut();
                let mut copies = strips[row..].iter().step_by(m);
                whole.iter_mut().zip(&mut copies).for_each(|(output, copy)| *output = *copy);
                if let Some(copy) = copies.next() {
                    rest.copy_from_slice(&copy[..rest.len()]);
                }
            }
        };
        if shared {
            fill_rows(lu, n, n, copy_rows)
        } else {
            copy_rows(0, lu)
        }
        pivots.iter_mut().for_each(|pivot| *pivot += 1);
    }
}

fn each<F: Real>(
    strips: &mut Strip<F>,
    m: usize,
    shared: bool,
    run: impl Fn(usize, &mut Strip<F>) + Sync,
) {
    let (strips, run) = (strips.chunks_mut(m).enumerate(), |(number, strip)| run(number, strip));
    if shared {
        share(strips, run);
    } else {
        strips.for_each(run);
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
            update(strip, panel, first, own);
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

/// Applies to `strip` the steps from `first` on, whose multipliers are in `panel`.
fn update<F: Real>(strip: &mut Strip<F>, panel: &Strip<F>, first: usize, pivots: &[u32]) {
    let end = first + pivots.len();
    // The rows that do not fill a band are done singly, as those of U are.
    let bands = end + (strip.len() - end) % BAND;
    vectorised(
        #[inline(always)]
        || {
            swap_rows(strip.as_flattened_mut(), WIDTH, first, pivots);
            for row in first + 1..bands {
                let (above, rest) = strip.split_at_mut(row);
                let weights = &panel[row][..row.min(end) - first];
                subtract_rows(&mut rest[0], weights, above[first..].as_flattened(), WIDTH);
            }
        },
    );
    let (above, below) = strip.split_at_mut(bands);
    dispatch!(level(), simd => subtract_product(simd, below, &panel[bands..], &above[first..end]));
}

#[inline(always)]
fn subtract_product<S: Simd, F: Real>(simd: S, rows: &mut Strip<F>, l: &Strip<F>, u: &Strip<F>) {
    let lanes = Vector::<F, S>::LEN;
    for (rows, l) in rows.as_chunks_mut::<BAND>().0.iter_mut().zip(l.as_chunks::<BAND>().0) {
        for line in (0..BAND * WIDTH).step_by(64 / size_of::<F>()) {
            prefetch(rows.as_flattened(), AHEAD * WIDTH + line);
            prefetch(l.as_flattened(), AHEAD * WIDTH + line);
        }
        for pair in 0..WIDTH / (2 * lanes) {
            let at = [2 * pair * lanes, (2 * pair + 1) * lanes];
            let mut sums = [load_pair(simd, &rows[0], at); BAND];
            for row in 1..BAND {
                sums[row] = load_pair(simd, &rows[row], at);
            }
            for (step, u) in u.iter().enumerate().take(WIDTH) {
                let u = load_pair(simd, u, at);
                for (sums, l) in sums.iter_mut().zip(l) {
                    *sums = [sums[0] - u[0] * l[step], sums[1] - u[1] * l[step]];
                }
            }
            for (row, sums) in rows.iter_mut().zip(sums) {
                sums[0].store_slice(&mut row[at[0]..][..lanes]);
                sums[1].store_slice(&mut row[at[1]..][..lanes]);
            }
        }
    }
}

#[inline(always)]
fn load_pair<S: Simd, F: Real>(simd: S, row: &[F; WIDTH], at: [usize; 2]) -> [Vector<F, S>; 2] {
    let lanes = Vector::<F, S>::LEN;
    [
        SimdBase::from_slice(simd, &row[at[0]..][..lanes]),
        SimdBase::from_slice(simd, &row[at[1]..][..lanes]),
    ]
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
