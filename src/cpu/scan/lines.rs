//! The running sums that one thread makes. Unless lines are wide, a block of elements is widened,
//! summed and rounded in turn, so that each step is one long loop.

use std::num::Wrapping;
use std::ops::Add;

use fearless_simd::{Simd, dispatch, f64x4, prelude::*};

use crate::cpu::buffer::fetch_ahead;
use crate::cpu::number::Number;
use crate::cpu::simd::{level, vectorised};
use crate::op::Scan;

/// The most elements in a block. Their sums fit the first-level cache.
const BLOCK: usize = 1024;
/// The block of a single row, whose additions wait for each other and so can overlap the other steps.
const ROW_BLOCK: usize = 128;
/// Wider lines are loops long enough by themselves.
const NARROW: usize = 256;
/// Narrower lines are not worth a vectorised loop each.
const VECTOR_LINE: usize = 32;
/// A block has enough slabs of this size for a loop over them to be the longer one.
const SHORT_SLAB: usize = 48;
/// Between these lengths a plain loop for each row is quickest, as those of neighbours overlap.
const TINY_ROW: usize = 4;
const PLAIN_ROW: usize = 64;

/// Scans each `slab` elements in lines as wide as `starts`, from those sums.
pub(super) fn scan_slabs<T: Number<Sum: Running>>(
    (source, output): (&[T], &mut [T]),
    slab: usize,
    starts: &[T::Sum],
    how: Scan,
) {
    let (width, slabs) = (starts.len(), source.chunks(slab).zip(output.chunks_mut(slab)));
    if width > NARROW {
        let mut sums = starts.to_vec();
        return slabs.for_each(|(source, output)| {
            sums.copy_from_slice(starts);
            scan_lines(source, output, &mut sums, how);
        });
    }
    let mut block = [T::Sum::default(); NARROW + BLOCK];
    dispatch!(level(), simd => for slab in slabs {
        match *starts {
            [start] => in_blocks(simd, slab, &[start], &mut block, how),
            _ => in_blocks(simd, slab, starts, &mut block, how),
        }
    });
}

/// [`scan_slabs`] from zeros.
pub(super) fn scan_whole_slabs<T: Number<Sum: Running>>(
    (source, output): (&[T], &mut [T]),
    (slab, width): (usize, usize),
    how: Scan,
) {
    // Halves are quicker to convert with vectors, and the sums of long rows of floats to make with them.
    let is_plain = size_of::<T>() >= 4 && slab <= PLAIN_ROW;
    if width == 1 && slab > TINY_ROW && (T::Sum::IS_INTEGER || is_plain) {
        let rows = source.chunks_exact(slab).zip(output.chunks_exact_mut(slab));
        return match (how.reverse, how.exclusive) {
            (false, false) => {
                rows.for_each(|(row, sums)| plainly::<T, false>(row.iter().zip(sums)))
            }
            (false, true) => rows.for_each(|(row, sums)| plainly::<T, true>(row.iter().zip(sums))),
            (true, false) => {
                rows.for_each(|(row, sums)| plainly::<T, false>(row.iter().zip(sums).rev()))
            }
            (true, true) => {
                rows.for_each(|(row, sums)| plainly::<T, true>(row.iter().zip(sums).rev()))
            }
        };
    }
    if slab > SHORT_SLAB {
        return scan_slabs((source, output), slab, &vec![T::Sum::default(); width], how);
    }
    let (mut block, step) = ([T::Sum::default(); SHORT_SLAB + BLOCK], BLOCK / slab * slab);
    // The sums of an exclusive scan are those of terms that come a line later.
    let delay = if how.exclusive { width } else { 0 };
    for (source, output) in source.chunks(step).zip(output.chunks_mut(step)) {
        dispatch!(level(), simd => {
            widen(simd, source, &mut block[delay..], how);
            within_slabs(&mut block[..source.len()], slab, width, delay);
            round(simd, &block, output, how);
        });
    }
}

#[inline(always)]
fn plainly<'a, T: Number, const EXCLUSIVE: bool>(row: impl Iterator<Item = (&'a T, &'a mut T)>) {
    let mut sum = T::Sum::default();
    for (x, output) in row {
        let before = sum;
        sum = sum + x.term();
        *output = T::round(if EXCLUSIVE { before } else { sum });
    }
}

/// Sums the lines of each slab, whose first `delay` terms count as zeros.
#[inline(never)]
fn within_slabs<R: Running>(terms: &mut [R], slab: usize, width: usize, delay: usize) {
    for at in 0..slab {
        let slabs = terms.chunks_exact_mut(slab);
        if let Some(before) = at.checked_sub(width) {
            assert!(before < slab);
            slabs.for_each(|slab| slab[at] = slab[before] + slab[at]);
        } else if at < delay {
            slabs.for_each(|slab| slab[at] = R::default());
        }
    }
}

/// Scans lines as wide as `sums`, and leaves their totals there.
pub(super) fn scan_lines<T: Number>(
    source: &[T],
    output: &mut [T],
    sums: &mut [T::Sum],
    how: Scan,
) {
    vectorised(
        #[inline(always)]
        || across(source, output, sums, how),
    );
}

#[inline(always)]
fn across<T: Number>(source: &[T], output: &mut [T], sums: &mut [T::Sum], how: Scan) {
    let mut lines = source.chunks(sums.len()).zip(output.chunks_mut(sums.len()));
    while let Some((line, output)) = if how.reverse { lines.next_back() } else { lines.next() } {
        for ((x, output), sum) in line.iter().zip(output).zip(&mut *sums) {
            let (before, after) = (*sum, *sum + x.term());
            (*sum, *output) = (after, T::round(if how.exclusive { before } else { after }));
        }
    }
}

/// The sums so far lie just before the block's terms.
#[inline(always)]
fn in_blocks<S: Simd, T: Number<Sum: Running>>(
    simd: S,
    (source, output): (&[T], &mut [T]),
    starts: &[T::Sum],
    block: &mut [T::Sum; NARROW + BLOCK],
    how: Scan,
) {
    let width = starts.len();
    let (step, before) =
        (if width == 1 { ROW_BLOCK } else { BLOCK / width * width }, NARROW - width);
    block[before..NARROW].copy_from_slice(starts);
    if how.reverse {
        block[before..NARROW].reverse();
    }
    let mut blocks = source.chunks(step).zip(output.chunks_mut(step));
    while let Some((source, output)) = if how.reverse { blocks.next_back() } else { blocks.next() }
    {
        let len = source.len();
        widen(simd, source, &mut block[NARROW..], how);
        if width == 1 {
            let (sum, terms) = (block[before], &mut block[NARROW..][..len.next_multiple_of(4)]);
            Running::accumulate(simd, sum, terms.as_chunks_mut().0);
        } else {
            down_columns(&mut block[before..NARROW + len], width);
        }
        round(simd, &block[if how.exclusive { before } else { NARROW }..], output, how);
        block.copy_within(before + len..NARROW + len, before);
    }
}

/// Adds to each line of `terms` the sums of the line before.
#[inline(always)]
fn down_columns<R: Running>(terms: &mut [R], width: usize) {
    /// Through memory, so few sums would wait for their own stores.
    #[inline(never)]
    fn in_registers<R: Running, const WIDTH: usize>(terms: &mut [R]) {
        let (&mut mut sums, lines) =
            terms.as_chunks_mut::<WIDTH>().0.split_first_mut().expect("sums");
        for line in lines {
            sums = std::array::from_fn(|column| sums[column] + line[column]);
            *line = sums;
        }
    }
    /// Vectors would straddle those that were just stored.
    #[inline(never)]
    fn one_by_one<R: Running>(terms: &mut [R], width: usize) {
        let terms = std::cell::Cell::from_mut(terms).as_slice_of_cells();
        terms[width..].iter().zip(terms).for_each(|(term, sum)| term.set(sum.get() + term.get()));
    }
    match width {
        2 => in_registers::<R, 2>(terms),
        3 => in_registers::<R, 3>(terms),
        4 => in_registers::<R, 4>(terms),
        _ if width < VECTOR_LINE => one_by_one(terms, width),
        _ => {
            for first in (width..terms.len()).step_by(width) {
                let (sums, line) = terms[first - width..first + width].split_at_mut(width);
                line.iter_mut().zip(sums).for_each(|(term, sum)| *term = *sum + *term);
            }
        }
    }
}

#[inline(always)]
fn widen<T: Number>(simd: impl Simd, source: &[T], terms: &mut [T::Sum], how: Scan) {
    fetch_ahead(source);
    let widen = |(term, x): (&mut T::Sum, &T::Seen)| *term = x.term();
    T::read(
        simd,
        source,
        #[inline(always)]
        |first, piece| match how.reverse {
            true => terms[..source.len() - first].iter_mut().rev().zip(piece).for_each(widen),
            false => terms[first..].iter_mut().zip(piece).for_each(widen),
        },
    );
}

#[inline(always)]
fn round<T: Number>(simd: impl Simd, sums: &[T::Sum], output: &mut [T], how: Scan) {
    let sums = &sums[..output.len()];
    let round = |(output, &sum): (&mut T::Seen, &T::Sum)| *output = Number::round(sum);
    T::write(
        simd,
        output,
        false,
        #[inline(always)]
        |first, piece| match how.reverse {
            true => piece.iter_mut().zip(sums[..sums.len() - first].iter().rev()).for_each(round),
            false => piece.iter_mut().zip(&sums[first..]).for_each(round),
        },
    );
}

pub(super) trait Running: Copy + Default + Add<Output = Self> {
    const IS_INTEGER: bool;

    /// Replaces each of `terms` with `sum` plus all terms up to it.
    fn accumulate<S: Simd>(simd: S, sum: Self, terms: &mut [[Self; 4]]);
}

impl Running for f64 {
    const IS_INTEGER: bool = false;

    /// Four terms are summed among themselves first, so only one addition waits for the last four.
    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sum: Self, terms: &mut [[Self; 4]]) {
        let (mut before, zero) = (f64x4::splat(simd, sum), f64x4::splat(simd, 0.0));
        for terms in terms {
            let x = f64x4::from_slice(simd, terms);
            let pairs = x + zero.slide_within_blocks::<1>(x);
            let all = pairs + zero.slide::<2>(f64x4::splat(simd, pairs[1]));
            (before + all).store_slice(terms);
            before += all[3];
        }
    }
}

impl<W: Copy + Default> Running for Wrapping<W>
where
    Self: Add<Output = Self>,
{
    const IS_INTEGER: bool = true;

    #[inline(always)]
    fn accumulate<S: Simd>(_: S, mut sum: Self, terms: &mut [[Self; 4]]) {
        for term in terms.as_flattened_mut() {
            sum = sum + *term;
            *term = sum;
        }
    }
}
