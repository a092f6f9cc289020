//! The product of a matrix and a strip, which is most of the work on large matrices. Each element
//! takes its terms in order, fused where the processor can, so the width of the vectors does not
//! show in it.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::CHEAP;
use super::strips::{AHEAD, Strip, Strips, WIDTH, each};
use super::vectors::Vector;
use crate::cpu::buffer::{LINE_BYTES, filled, prefetch_near};
use crate::cpu::number::Real;
use crate::cpu::parallel::threads_for;
use crate::cpu::simd::level;
use crate::cpu::view::Rows;

/// The most rows that are updated together. Two vectors of each fill half of AVX-512's registers.
pub(super) const BAND: usize = 8;

/// A matrix whose rows lie `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct Weights<'a, F> {
    pub elements: &'a [F],
    pub pitch: usize,
}

impl<'a, F> Weights<'a, F> {
    /// The part that begins at an element.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { elements: &self.elements[row * self.pitch + column..], ..self }
    }

    #[inline(always)]
    pub fn row(self, row: usize, len: usize) -> &'a [F] {
        &self.elements[row * self.pitch..][..len]
    }
}

/// The product of each `m` rows of `a` with a matrix of `b`.
pub(super) fn product<F: Real>(a: &Rows<F>, b: &Rows<F>, m: usize) -> Vec<F> {
    let (len, n, r) = (a.count * b.len, a.len, b.len);
    let (a, b, cost) = (a.dense(), b.dense(), m * n * r.div_ceil(CHEAP) + m * r);
    filled(len, m * r, cost, |first, products: &mut [F]| {
        if n == 0 {
            return;
        }
        let shared = threads_for(cost) > len / (m * r);
        let [mut right, mut sums] = [n, m].map(|rows| Strips::<F, WIDTH>::new([rows, r], shared));
        for (matrix, product) in (first..).zip(products.chunks_exact_mut(m * r)) {
            right.load(&b[matrix * n * r..], None);
            let (left, right) =
                (Weights { elements: &a[matrix * m * n..], pitch: n }, &*right.all());
            each(sums.all(), m, shared, |number, strip| {
                strip.fill([F::default(); WIDTH]);
                subtract_product(strip, left, &right[number * n..][..n], r - number * WIDTH);
            });
            sums.store(product, |sum| -sum);
        }
    })
}

/// Subtracts `l u` from at least the first `width` columns of `rows`.
pub(super) fn subtract_product<F: Real>(
    rows: &mut Strip<F>,
    l: Weights<F>,
    u: &Strip<F>,
    width: usize,
) {
    dispatch!(level(), simd => subtract_product_with(simd, rows, l, u, width));
}

#[inline(always)]
pub(super) fn subtract_product_with<S: Simd, F: Real>(
    simd: S,
    rows: &mut Strip<F>,
    l: Weights<F>,
    u: &Strip<F>,
    width: usize,
) {
    let mut done = 0;
    if size_of::<Vector<F, S>>() == LINE_BYTES {
        done = in_bands::<S, F, BAND, 2>(simd, (rows, done), l, u, width);
    }
    done = in_bands::<S, F, { BAND / 2 }, 2>(simd, (rows, done), l, u, width);
    in_bands::<S, F, 1, 4>(simd, (rows, done), l, u, width);
}

/// Takes `N` rows at a time from `first` on, with up to `VECTORS` of each in registers, and returns
/// where they end.
#[inline(always)]
pub(super) fn in_bands<S: Simd, F: Real, const N: usize, const VECTORS: usize>(
    simd: S,
    (rows, mut first): (&mut Strip<F>, usize),
    l: Weights<F>,
    u: &Strip<F>,
    width: usize,
) -> usize {
    let (lanes, zero) = (Vector::<F, S>::LEN, Vector::<F, S>::splat(simd, F::default()));
    let vectors = VECTORS.min(WIDTH / lanes);
    for band in rows[first..].as_chunks_mut::<N>().0 {
        let mut weights = [l.elements; N];
        for (row, weights) in weights.iter_mut().enumerate() {
            *weights = l.row(first + row, u.len());
            if N > 1 {
                prefetch_near(band.as_flattened(), (AHEAD + row) * WIDTH, WIDTH);
                prefetch_near(weights, AHEAD * l.pitch, WIDTH);
            }
        }
        for group in 0..width.min(WIDTH).div_ceil(vectors * lanes) {
            let at = |vector: usize| (group * vectors + vector) * lanes % WIDTH;
            let mut sums = [[zero; VECTORS]; N];
            for (sums, row) in sums.iter_mut().zip(&*band) {
                for (vector, sum) in sums[..vectors].iter_mut().enumerate() {
                    *sum = SimdBase::from_slice(simd, &row[at(vector)..][..lanes]);
                }
            }
            for step in 0..u.len() {
                let mut above = [zero; VECTORS];
                for (vector, above) in above[..vectors].iter_mut().enumerate() {
                    *above = SimdBase::from_slice(simd, &u[step][at(vector)..][..lanes]);
                }
                for row in 0..N {
                    let weight = -Vector::<F, S>::splat(simd, weights[row][step]);
                    for vector in 0..vectors {
                        sums[row][vector] = weight.mul_add(above[vector], sums[row][vector]);
                    }
                }
            }
            for (sums, row) in sums.iter().zip(&mut *band) {
                for (vector, sum) in sums[..vectors].iter().enumerate() {
                    sum.store_slice(&mut row[at(vector)..][..lanes]);
                }
            }
        }
        first += N;
    }
    first
}
