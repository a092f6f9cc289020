//! Running sums. The shape alone decides where a dim is cut into parts, so the order of additions
//! does not depend on the number of threads.

mod lines;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Bytes;
use fearless_simd::dispatch;

use super::Input;
use super::buffer::{RUN_AHEAD, overwritten, prefetch_run, uncleared, zeroed};
use super::number::{Number, with_float};
use super::parallel::{poll, share, task_len, threads_for};
use super::simd::level;
use super::view::Rows;
use super::word::with_word;
use crate::op::Scan;
use lines::{Running, scan_lines, scan_slabs, scan_whole_slabs};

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
/// The fewest columns for a thread. Memory is slow to give shorter runs.
const THIN_STRIP: usize = 512;
/// The most bytes that a thread reads twice, the second time from its cache. With fewer, threads
/// would meet in one huge page of the output.
const TURN_BYTES: usize = 2 << 20;
/// Independent sums that keep the total of a narrow part from being one serial chain.
const CHAINS: usize = 32;

/// What an element costs. Converting a half takes longer than adding it.
fn cost<T: Number<Sum: Running>>() -> usize {
    if size_of::<T>() == 2 && !T::Sum::IS_INTEGER { 3 } else { 1 }
}

pub(super) fn scan(input: Input, dim: usize, how: Scan) -> Bytes {
    with_float!(input.dtype, sums(input, dim, how), with_word!(input.dtype, sums(input, dim, how)))
}

/// A line is all that follows one index of `dim`, and a slab is the lines of all its indices.
fn sums<T: Number<Sum: Running>>(input: Input, dim: usize, how: Scan) -> Bytes {
    let source = Rows::<T>::innermost(input).dense();
    let width: usize = input.shape[dim + 1..].iter().product();
    let (slab, part) = (input.shape[dim] * width, (PART / width.max(1)).max(PART_LINES) * width);
    let many = source.len() >= MANY_SLABS * slab;
    let strips = !many && width >= 8 * THIN_STRIP && slab < FEW_PARTS * part;
    if many || (slab <= part && !strips) {
        return Bytes::from_elems(overwritten(
            source.len(),
            slab,
            slab * cost::<T>(),
            |first, block: &mut [T]| {
                scan_whole_slabs(
                    (&source[first * slab..][..block.len()], block),
                    (slab, width),
                    how,
                );
            },
        ));
    }
    // Strips share pages, and all threads would wait for each new one.
    let mut output = if strips { zeroed(source.len()) } else { uncleared(source.len()) };
    let slabs = source.chunks(slab).zip(output.chunks_mut(slab));
    if strips {
        in_strips(slabs, source.len(), (width, slab), how);
    } else {
        in_parts(slabs, source.len(), (width, part), how);
    }
    Bytes::from_elems(output)
}

fn in_strips<'a, T: Number>(
    slabs: impl Iterator<Item = (&'a [T], &'a mut [T])>,
    len: usize,
    (width, slab): (usize, usize),
    how: Scan,
) {
    // Two strips for each thread, as wider ones are quicker.
    let strips_per_slab = (2 * threads_for(len)).div_ceil(len / slab);
    let step = width.div_ceil(strips_per_slab).next_multiple_of(THIN_STRIP);
    let mut strips: Vec<Vec<_>> = Vec::new();
    for (source, output) in slabs {
        let first = strips.len();
        strips.resize_with(first + width.div_ceil(step), Vec::new);
        in_order(source.chunks(width).zip(output.chunks_mut(width)), how, |(source, output)| {
            let pieces = source.chunks(step).zip(output.chunks_mut(step));
            strips[first..].iter_mut().zip(pieces).for_each(|(strip, piece)| strip.push(piece));
        });
    }
    let together = task_len(strips.len(), step * (slab / width));
    share(strips.chunks_mut(together), |strips| {
        for lines in strips {
            let width = lines[0].0.len();
            for first in (0..width).step_by(STRIP) {
                let columns = first..width.min(first + STRIP);
                let mut sums = vec![T::Sum::default(); columns.len()];
                for (source, output) in &mut *lines {
                    let (source, output) = (&source[columns.clone()], &mut output[columns.clone()]);
                    scan_lines(source, output, &mut sums, how);
                }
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
    let threads = threads_for(len * cost::<T>());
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
            while !poll(|| current.load(Ordering::Acquire) == turn) {}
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
            for (part, starts) in parts.zip(starts.chunks(width)) {
                scan_slabs(part, usize::MAX, starts, how);
            }
        }
    });
}

/// Sets `totals` to the sum of the lines of `source`.
fn total<T: Number<Sum: Running>>(source: &[T], totals: &mut [T::Sum]) {
    let (width, mut few) = (totals.len(), [T::Sum::default(); 2 * CHAINS]);
    totals.fill(T::Sum::default());
    let chains = if width < CHAINS { CHAINS.next_multiple_of(width) } else { 0 };
    dispatch!(level(), simd => {
        let mut source = source;
        if chains == CHAINS {
            let (lines, mut sums);
            ((lines, source), sums) = (source.as_chunks(), [T::Sum::default(); CHAINS]);
            for line in lines {
                let line: &[T; CHAINS] = line;
                prefetch_run(line, RUN_AHEAD, CHAINS);
                add_line(&mut sums, T::seen(simd, line, &mut [0.0; CHAINS]));
            }
            few[..CHAINS].copy_from_slice(&sums);
        }
        let sums = if chains > 0 { &mut few[..chains] } else { &mut *totals };
        for line in source.chunks(sums.len()) {
            T::read(simd, line, #[inline(always)] |at, piece| add_line(&mut sums[at..], piece));
        }
    });
    for line in few[..chains].chunks(width) {
        totals.iter_mut().zip(line).for_each(|(total, &sum)| *total = *total + sum);
    }
}

#[inline(always)]
fn add_line<T: Number>(sums: &mut [T::Sum], line: &[T]) {
    for (sum, x) in sums.iter_mut().zip(line) {
        *sum = *sum + x.term();
    }
}

#[inline(always)]
fn in_order<I: DoubleEndedIterator>(items: I, how: Scan, visit: impl FnMut(I::Item)) {
    if how.reverse { items.rev().for_each(visit) } else { items.for_each(visit) }
}
