//! The vector steps that the factorisations and substitutions are made of.

use fearless_simd::{Simd, prelude::*};

use crate::cpu::buffer::prefetch;
use crate::cpu::number::Real;

/// The lanes of the widest vector.
pub(super) const MOST_LANES: usize = 16;

/// The widest vector of `F` at a level.
pub(super) type Vector<F, S> = <F as SimdFloatElement>::Native<S>;

/// Transposes the square at the start of `block`.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>>(block: &mut [V; MOST_LANES]) {
    for _ in 0..V::LEN.ilog2() {
        let old = *block;
        for at in 0..V::LEN / 2 {
            (block[2 * at], block[2 * at + 1]) = old[at].interleave(old[at + V::LEN / 2]);
        }
    }
}

/// Puts each of the first rows of `rows`, which lie `pitch` apart, into a lane of `columns`. Lanes
/// without a row get zeros. As many rows after those are fetched for the next call.
#[inline(always)]
pub(super) fn gather<S: Simd, F: Real>(
    simd: S,
    rows: &[F],
    pitch: usize,
    columns: &mut [Vector<F, S>],
) {
    let (lanes, zero) = (Vector::<F, S>::LEN, Vector::<F, S>::splat(simd, F::zeroed()));
    for (number, columns) in columns.chunks_mut(lanes).enumerate() {
        let mut block = [zero; MOST_LANES];
        for (lane, vector) in block[..lanes].iter_mut().enumerate() {
            prefetch(rows, lanes * (pitch + number * lanes + lane));
            let at = lane * pitch + number * lanes;
            *vector = match rows.get(at..at + lanes) {
                Some(elements) => SimdBase::from_slice(simd, elements),
                None => SimdBase::from_slice(simd, &padded(rows, at)[..lanes]),
            };
        }
        transpose(&mut block);
        for (at, &vector) in block[..lanes].iter().enumerate() {
            if let Some(column) = columns.get_mut(at) {
                *column = vector;
            }
        }
    }
}

#[cold]
fn padded<F: Real>(elements: &[F], at: usize) -> [F; MOST_LANES] {
    std::array::from_fn(|lane| elements.get(at + lane).copied().unwrap_or_default())
}

/// The inverse of [`gather`], for rows that are as long as `columns`. It may also overwrite a few
/// elements after those rows.
#[inline(always)]
pub(super) fn scatter<S: Simd, F: Real>(columns: &[Vector<F, S>], rows: &mut [F]) {
    let (lanes, pitch) = (Vector::<F, S>::LEN, columns.len());
    // Whatever a row's last vector spills into the next rows is written over later.
    for (number, columns) in columns.chunks(lanes).enumerate().rev() {
        let mut block = [columns[0]; MOST_LANES];
        for (at, vector) in block[..lanes].iter_mut().enumerate() {
            *vector = columns[at.min(columns.len() - 1)];
        }
        transpose(&mut block);
        for (lane, vector) in block[..lanes].iter().enumerate() {
            let at = lane * pitch + number * lanes;
            match rows.get_mut(at..at + lanes) {
                Some(elements) => vector.store_slice(elements),
                None => store_some(rows, at, vector.to_array().as_ref()),
            }
        }
    }
}

#[cold]
fn store_some<F: Real>(elements: &mut [F], at: usize, values: &[F]) {
    elements.iter_mut().skip(at).zip(values).for_each(|(element, &value)| *element = value);
}

/// Swaps each row from `first` on with its partner, in turn.
#[inline(always)]
pub(super) fn swap_rows<F>(rows: &mut [F], width: usize, first: usize, partners: &[u32]) {
    for (row, &partner) in (first..).zip(partners) {
        let (low, high) = (row.min(partner as usize), row.max(partner as usize));
        if width == 1 {
            rows.swap(row, partner as usize);
        } else if low < high {
            let (above, rest) = rows.split_at_mut(high * width);
            above[low * width..][..width].swap_with_slice(&mut rest[..width]);
        }
    }
}
