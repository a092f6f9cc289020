//! Running sums. The shape alone decides where a dim is cut into parts, so the order of additions
//! does not depend on the number of threads.

use std::num::Wrapping;
use std::ops::Add;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Bytes;
use fearless_simd::{Simd, dispatch, f64x4, prelude::*};

use super::Input;
use super::buffer::{RUN_AHEAD, filled, prefetch_run, zeroed};
use super::number::{Number, with_float};
use super::parallel::{poll, share, task_len, threads_for};
use super::simd::{level, vectorised};
use super::view::Rows;
use super::word::with_word;
use crate::op::Scan;

/// About the elements in a part.
const PART: usize = 1 << 14;
/// The fewest lines in a part, so that the parts' totals are small beside the data.
const PART_LINES: usize = 32;
/// With this many slabs, threads have enough to share without cutting any.
const MANY_SLABS: usize = 48;
/// Slabs of fewer parts than this are cut into strips of columns instead, if they are wide enough.
const FEW_PARTS: usize = 32;
/// The columns of a strip. Their sums fit the first-level cache.
const STRIP: usize = 2048;
/// The most bytes that a thread reads twice, the second time from its cache. With fewer, threads
/// would meet in one huge page of the output.
const TURN_BYTES: usize = 2 << 20;
/// Elements of a row that are widened together.
const BLOCK: usize = 128;
/// Independent sums that keep the total of a narrow part from being one serial chain.
const CHAINS: usize = 32;

pub(super) fn scan(input: Input, dim: usize, how: Scan) -> Bytes {
    with_float!(input.dtype, sums(input, dim, how), with_word!(input.dtype, sums(input, dim, how)))
}

/// A line is all that follows one index of `dim`, and a slab is the lines of all its indices.
fn sums<T: Number<Sum: Running>>(input: Input, dim: usize, how: Scan) -> Bytes {
    let source = Rows::<T>::innermost(input).dense();
    let width: usize = input.shape[dim + 1..].iter().product();
    let (slab, part) = (input.shape[dim] * width, (PART / width.max(1)).max(PART_LINES) * width);
    let many = source.len() >= MANY_SLABS * slab;
    let strips = !many && width > 4 * STRIP && slab < FEW_PARTS * part;
    if many || (slab <= part && !strips) {
        return Bytes::from_elems(filled(source.len(), slab, slab, |first, block: &mut [T]| {
            let mut sums = vec![T::Sum::default(); width];
            run(&source[first * slab..][..block.len()], block, slab, &mut sums, how);
        }));
    }
    let mut output = zeroed(source.len());
    let slabs = source.chunks(slab).zip(output.chunks_mut(slab));
    if strips {
        slabs.for_each(|(source, output)| in_strips(source, output, width, how));
    } else {
        in_parts(slabs, source.len(), (width, part), how);
    }
    Bytes::from_elems(output)
}

fn in_strips<T: Number<Sum: Running>>(source: &[T], output: &mut [T], width: usize, how: Scan) {
    let step = task_len(width, source.len() / width).next_multiple_of(STRIP);
    let mut strips: Vec<Vec<_>> = (0..width.div_ceil(step)).map(|_| Vec::new()).collect();
    in_order(source.chunks(width).zip(output.chunks_mut(width)), how, |(source, output)| {
        let pieces = source.chunks(step).zip(output.chunks_mut(step));
        strips.iter_mut().zip(pieces).for_each(|(strip, piece)| strip.push(piece));
    });
    share(strips.into_iter(), |mut lines| {
        let width = lines[0].0.len();
        for first in (0..width).step_by(STRIP) {
            let columns = first..width.min(first + STRIP);
            let mut sums = vec![T::Sum::default(); columns.len()];
            for (source, output) in &mut lines {
                let (source, output) = (&source[columns.clone()], &mut output[columns.clone()]);
                run(source, output, usize::MAX, &mut sums, how);
            }
        }
    });
}

/// Each thread takes the next few parts, totals them, adds those totals to the running one when its
/// turn comes, and then scans the parts from its cache.
fn in_parts<'a, T: Number<Sum: Running>>(
    slabs: impl Iterator<Item = (&'a [T], &'a mut [T])>,
    len: usize,
    (width, part): (usize, usize),
    how: Scan,
) {
    let threads = threads_for(len);
    let step = (len / threads).min(TURN_BYTES / size_of::<T>()).next_multiple_of(part);
    let mut turns = Vec::new();
    for (source, output) in slabs {
        let first = turns.len();
        in_order(source.chunks(step).zip(output.chunks_mut(step)), how, |(source, output)| {
            turns.push((turns.len() == first, source, output));
        });
    }
    let (turns, current) = (Mutex::new(turns.into_iter().enumerate()), AtomicUsize::new(0));
    let running = Mutex::new(vec![T::Sum::default(); width]);
    let next_turn = || turns.lock().expect("no thread panics").next();
    share(0..threads, |_| {
        let mut starts = Vec::new();
        while let Some((turn, (restarts, source, output))) = next_turn() {
            starts.resize(source.len().div_ceil(part) * width, T::Sum::default());
            for (source, sums) in source.chunks(part).zip(starts.chunks_mut(width)) {
                total(source, sums);
            }
            // Every earlier turn is with a thread that is running, so this ends.
            while !poll(|| current.load(Ordering::Acquire) == turn) {
                std::thread::yield_now();
            }
            let mut running = running.lock().expect("no thread panics");
            if restarts {
                running.fill(T::Sum::default());
            }
            in_order(starts.chunks_mut(width), how, |starts| {
                for (start, sum) in starts.iter_mut().zip(running.iter_mut()) {
                    (*start, *sum) = (*sum, *sum + *start);
                }
            });
            drop(running);
            current.store(turn + 1, Ordering::Release);
            let parts = source.chunks(part).zip(output.chunks_mut(part));
            for ((source, output), sums) in parts.zip(starts.chunks_mut(width)) {
                run(source, output, usize::MAX, sums, how);
            }
        }
    });
}

/// Sets `totals` to the sum of the lines of `source`.
fn total<T: Number<Sum: Running>>(source: &[T], totals: &mut [T::Sum]) {
    let (width, mut few) = (totals.len(), [T::Sum::default(); 2 * CHAINS]);
    totals.fill(T::Sum::default());
    let chains = if width < CHAINS { CHAINS.next_multiple_of(width) } else { 0 };
    vectorised(
        #[inline(always)]
        || {
            let mut source = source;
            if chains == CHAINS {
                let (lines, mut sums);
                ((lines, source), sums) = (source.as_chunks(), [T::Sum::default(); CHAINS]);
                for line in lines {
                    let line: &[T; CHAINS] = line;
                    prefetch_run(line, RUN_AHEAD, CHAINS);
                    add_line(&mut sums, line);
                }
                few[..CHAINS].copy_from_slice(&sums);
            }
            let sums = if chains > 0 { &mut few[..chains] } else { &mut *totals };
            for line in source.chunks(sums.len()) {
                add_line(sums, line);
            }
        },
    );
    for line in few[..chains].chunks(width) {
        totals.iter_mut().zip(line).for_each(|(total, &sum)| *total = *total + sum);
    }
}

#[inline(always)]
fn add_line<T: Number<Sum: Running>>(sums: &mut [T::Sum], line: &[T]) {
    for (sum, x) in sums.iter_mut().zip(line) {
        *sum = *sum + x.term();
    }
}

/// Scans lines as wide as `sums`, starting from those, and from zeros after each `slab` elements.
fn run<T: Number<Sum: Running>>(
    source: &[T],
    output: &mut [T],
    slab: usize,
    sums: &mut [T::Sum],
    how: Scan,
) {
    let slabs = source.chunks(slab).zip(output.chunks_mut(slab)).enumerate();
    let mut block = [T::Sum::default(); 4 + BLOCK];
    dispatch!(level(), simd => for (number, slab) in slabs {
        if number > 0 {
            sums.fill(T::Sum::default());
        }
        match &mut *sums {
            [sum] => along(simd, slab, sum, &mut block, how),
            _ => across(slab.0, slab.1, sums, how),
        }
    });
}

#[inline(always)]
fn across<T: Number<Sum: Running>>(source: &[T], output: &mut [T], sums: &mut [T::Sum], how: Scan) {
    let mut lines = source.chunks(sums.len()).zip(output.chunks_mut(sums.len()));
    while let Some((line, output)) = if how.reverse { lines.next_back() } else { lines.next() } {
        for ((x, output), sum) in line.iter().zip(output).zip(&mut *sums) {
            let (before, after) = (*sum, *sum + x.term());
            (*sum, *output) = (after, T::round(if how.exclusive { before } else { after }));
        }
    }
}

trait Running: Copy {
    /// Replaces each of `terms` with `sum` plus all terms up to it.
    fn accumulate<S: Simd>(simd: S, sum: Self, terms: &mut [[Self; 4]]);
}

impl Running for f64 {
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

impl<W: Copy> Running for Wrapping<W>
where
    Self: Add<Output = Self>,
{
    #[inline(always)]
    fn accumulate<S: Simd>(_: S, mut sum: Self, terms: &mut [[Self; 4]]) {
        for term in terms.as_flattened_mut() {
            sum = sum + *term;
            *term = sum;
        }
    }
}

/// Widens, sums and rounds a `block` at a time, so that each step is a loop of whole vectors. The
/// sum so far lies just before the block's terms.
#[inline(always)]
fn along<S: Simd, T: Number<Sum: Running>>(
    simd: S,
    (source, output): (&[T], &mut [T]),
    sum: &mut T::Sum,
    block: &mut [T::Sum; 4 + BLOCK],
    how: Scan,
) {
    let mut blocks = source.chunks(BLOCK).zip(output.chunks_mut(BLOCK));
    while let Some((source, output)) = if how.reverse { blocks.next_back() } else { blocks.next() }
    {
        prefetch_run(source, RUN_AHEAD, source.len());
        block[3] = *sum;
        let terms = &mut block[4..][..source.len().next_multiple_of(4)];
        let widen = |(term, x): (&mut T::Sum, &T)| *term = x.term();
        match how.reverse {
            true => terms.iter_mut().zip(source.iter().rev()).for_each(widen),
            false => terms.iter_mut().zip(source).for_each(widen),
        }
        Running::accumulate(simd, *sum, terms.as_chunks_mut().0);
        *sum = block[3 + source.len()];
        let sums = &block[4 - usize::from(how.exclusive)..][..source.len()];
        let round = |(output, &sum): (&mut T, &T::Sum)| *output = T::round(sum);
        match how.reverse {
            true => output.iter_mut().zip(sums.iter().rev()).for_each(round),
            false => output.iter_mut().zip(sums).for_each(round),
        }
    }
}

#[inline(always)]
fn in_order<I: DoubleEndedIterator>(items: I, how: Scan, visit: impl FnMut(I::Item)) {
    if how.reverse { items.rev().for_each(visit) } else { items.for_each(visit) }
}
