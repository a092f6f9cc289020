//! Solves triangular systems in blocks of rows, each after one product with the rows before it.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::CHEAP;
use super::product::{BAND, Weights, in_bands, subtract_product_with};
use super::strips::{Strip, Strips, WIDTH, each};
use crate::cpu::number::{Real, dot};
use crate::cpu::parallel::{ranges, share, task_len, threads_for};
use crate::cpu::simd::level;
use crate::op::Triangle;

/// Rows whose product threads can share, and which one of them then solves.
const BLOCK: usize = 24 * BAND;
/// So few right sides would leave the lanes of a strip idle, and are taken one at a time.
const FEW_SIDES: usize = 3;

/// A batch of `count` systems, of some rows and right sides, each solved with `triangles` in turn.
#[derive(Clone, Copy)]
pub(super) struct Systems<'a> {
    pub size: [usize; 2],
    pub triangles: &'a [Triangle],
    pub count: usize,
}

impl Systems<'_> {
    /// Fills `x` with the solutions of some of them, for the rows of `b` in their `orders`.
    pub fn solve<F: Real>(self, t: &[F], b: &[F], orders: Option<&[u32]>, x: &mut [F]) {
        let [n, r] = self.size;
        match r <= FEW_SIDES && (r == 1 || n > BLOCK) {
            true => self.in_strips::<F, 1>(t, b, orders, x),
            false => self.in_strips::<F, WIDTH>(t, b, orders, x),
        }
    }

    fn in_strips<F: Real, const W: usize>(
        self,
        t: &[F],
        b: &[F],
        orders: Option<&[u32]>,
        x: &mut [F],
    ) {
        let [n, r] = self.size;
        let threads = threads_for(n * n * r.div_ceil(CHEAP));
        let (shared, shares_rows) = (threads > self.count, threads > self.count * r.div_ceil(W));
        let mut strips = Strips::<F, W>::new([n, r], shared);
        for (matrix, x) in x.chunks_exact_mut(n * r).enumerate() {
            strips.load(&b[matrix * n * r..], orders.map(|orders| &orders[matrix * n..]));
            let t = Weights { elements: &t[matrix * n * n..], pitch: n };
            each(strips.all(), n, shared, |number, strip| {
                for &triangle in self.triangles {
                    solve_strip(strip, t, triangle, r - number * W, shares_rows);
                }
            });
            strips.store(x, |x| x);
        }
    }
}

fn solve_strip<F: Real, const W: usize>(
    x: &mut [[F; W]],
    t: Weights<F>,
    triangle: Triangle,
    width: usize,
    shared: bool,
) {
    for step in steps(x.len(), BLOCK, triangle) {
        let (first, (own, weights, known)) = (step.0.start, split(x, t, step));
        if !known.is_empty() {
            let rows = if shared { task_len(own.len(), known.len()) } else { BLOCK };
            let rows = rows.next_multiple_of(BAND);
            share(own.chunks_mut(rows).enumerate(), |(task, own)| {
                let weights = weights.from(task * rows, 0);
                dispatch!(level(), simd => subtract(simd, own, weights, known, width))
            });
        }
        solve_block(own, t.from(first, first), triangle, width);
    }
}

/// Solves for at least the first `width` columns of `x`, on this thread.
pub(super) fn solve_block<F: Real, const W: usize>(
    x: &mut [[F; W]],
    t: Weights<F>,
    triangle: Triangle,
    width: usize,
) {
    dispatch!(level(), simd => for step in steps(x.len(), BAND, triangle) {
        let (first, (band, weights, known)) = (step.0.start, split(x, t, step));
        subtract(simd, band, weights, known, width);
        let t = t.from(first, first);
        for step in steps(band.len(), 1, triangle) {
            let (row, (own, weights, known)) = (step.0.start, split(band, t, step));
            match strip(own, known) {
                Some((own, known)) => _ = in_bands::<_, F, 1, 4>(simd, (own, 0), weights, known, width),
                None => own[0][0] -= dot(simd, weights.row(0, known.len()), known.as_flattened()),
            }
            if !triangle.unit {
                let diagonal = t.row(row, row + 1)[row];
                own[0].iter_mut().for_each(|x| *x /= diagonal);
            }
        }
    });
}

#[inline(always)]
fn subtract<S: Simd, F: Real, const W: usize>(
    simd: S,
    own: &mut [[F; W]],
    weights: Weights<F>,
    known: &[[F; W]],
    width: usize,
) {
    match strip(own, known) {
        _ if known.is_empty() => {}
        Some((own, known)) => subtract_product_with(simd, own, weights, known, width),
        None => {
            for (row, x) in own.as_flattened_mut().iter_mut().enumerate() {
                *x -= dot(simd, weights.row(row, known.len()), known.as_flattened());
            }
        }
    }
}

/// The rows as those of a strip, unless they are a single column.
#[inline(always)]
fn strip<'a, F, const W: usize>(
    own: &'a mut [[F; W]],
    known: &'a [[F; W]],
) -> Option<(&'a mut Strip<F>, &'a Strip<F>)> {
    (W == WIDTH)
        .then_some((own.as_flattened_mut().as_chunks_mut().0, known.as_flattened().as_chunks().0))
}

/// Some rows, and those that are solved before them.
type Step = (Range<usize>, Range<usize>);

#[inline(always)]
fn steps(len: usize, rows: usize, Triangle { upper, .. }: Triangle) -> impl Iterator<Item = Step> {
    ranges(len, rows).map(move |Range { start, end }| match upper {
        true => (len - end..len - start, len - start..len),
        false => (start..end, 0..start),
    })
}

/// The rows of a step, their weights for the known rows, and those.
#[inline(always)]
fn split<'a, 'b, F, R>(
    x: &'a mut [R],
    t: Weights<'b, F>,
    (own, known): Step,
) -> (&'a mut [R], Weights<'b, F>, &'a [R]) {
    let weights = t.from(own.start, known.start);
    let (earlier, later) = x.split_at_mut(own.start.max(known.start));
    match own.start < known.start {
        true => (&mut earlier[own], weights, later),
        false => (&mut later[..own.len()], weights, earlier),
    }
}
