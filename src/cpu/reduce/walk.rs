//! Cuts rows into leaves of a fixed size and combines those in a fixed tree, so the order of
//! operations does not depend on the number of threads.

use std::ops::Range;

use burn::tensor::Bytes;
use bytemuck::Pod;

use crate::cpu::Input;
use crate::cpu::buffer::{filled, zeroed};
use crate::cpu::parallel::{share, task_len};
use crate::cpu::strided::{Runs, part};
use crate::cpu::view::Rows;

/// The most lines in a tile. A byte can number them.
pub(super) const LINES: usize = 256;
/// Lines that share one pass over the totals.
pub(super) const TOGETHER: usize = 4;
/// The most elements of one row in a leaf.
const LEAF: usize = 1 << 15;
/// Rows that are read together where they lie. Each line is then long enough to be prefetched.
const ADJACENT_ROWS: usize = 2048;
/// Rows that are copied together, into a tile that stays in the cache.
const COPIED_ROWS: usize = 128;
/// Shorter rows do not fill enough vectors to pay for a reduction across lanes.
const LONG_ROW: usize = 48;
/// With fewer rows, a line does not fill a vector.
const FEW_ROWS: usize = 8;

pub(super) trait Kernel<T>: Sync {
    /// What is known of some elements of each of some rows.
    type Totals: Send;

    /// Of each of `rows` in turn, whose elements begin at index `first`.
    fn along(&self, rows: Tile<T>, first: usize) -> Self::Totals;
    /// Of the rows that have one element in each of `lines`, from index `first` on.
    fn across(&self, lines: Tile<T>, first: usize) -> Self::Totals;
    /// Adds the totals of `later` elements.
    fn combine(&self, totals: &mut Self::Totals, later: Self::Totals);
}

/// Slices of one length, each of them a row or a line.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a, T> {
    stored: &'a [T],
    first: isize,
    pitch: isize,
    pub count: usize,
    pub len: usize,
}

impl<'a, T: Pod + Send + Sync> Tile<'a, T> {
    fn dense(stored: &'a [T], count: usize, len: usize) -> Self {
        Self { stored, first: 0, pitch: len as isize, count, len }
    }

    fn within(rows: &Rows<'a, T>, start: isize, pitch: isize, count: usize, len: usize) -> Self {
        let reach = (count - 1) as isize * pitch;
        let stored = rows.stored(start + reach.min(0), reach.unsigned_abs() + len);
        Self { stored, first: -reach.min(0), pitch, count, len }
    }

    #[inline(always)]
    pub fn get(&self, number: usize) -> &'a [T] {
        &self.stored[(self.first + number as isize * self.pitch) as usize..][..self.len]
    }

    /// Reads one element from each of four slices from `first` on, with the last repeated if there
    /// are too few. Spelled out, they need no bounds checks, which would leave loops a scalar tail.
    #[inline(always)]
    pub fn four(self, first: usize) -> impl Fn(usize) -> [T; TOGETHER] {
        let last = self.count - 1;
        let (a, b) = (self.get(first), self.get(last.min(first + 1)));
        let (c, d) = (self.get(last.min(first + 2)), self.get(last.min(first + 3)));
        #[inline(always)]
        move |at| [a[at], b[at], c[at], d[at]]
    }
}

/// What `finish` makes of the totals of each block of rows, in order.
pub(super) fn walk<T: Pod + Send + Sync, K: Kernel<T>, R: Pod + Send + Sync>(
    input: Input,
    dim: usize,
    kernel: &K,
    finish: impl Fn(K::Totals, &mut [R]) + Sync,
) -> Vec<R> {
    let plan = Plan::<T>::new(input, dim);
    let Plan { height, leaf, rows: Rows { count, len, .. }, .. } = plan;
    let leaves = len.div_ceil(leaf).max(1);
    let total = |rows: Range<usize>, leaves: Range<usize>, copy: &mut Vec<T>| {
        let mut leaf_total = |number: usize| {
            let columns = number * leaf..len.min((number + 1) * leaf);
            let tile = plan.tile(rows.clone(), columns, copy);
            match plan.along {
                true => kernel.along(tile, number * leaf),
                false => kernel.across(tile, number * leaf),
            }
        };
        tree(kernel, leaves, &mut leaf_total)
    };

    // A task is a whole subtree, so its size does not show in the result.
    let blocks = count.div_ceil(height);
    let task = match task_len(blocks * leaves, height.min(count) * leaf.min(len)) {
        task if task < leaves => 1 << task.ilog2(),
        task => task,
    };
    let mut output = zeroed(count);
    if task >= leaves {
        let step = task / leaves * height;
        share(output.chunks_mut(step).enumerate(), |(task, output)| {
            let mut copy = Vec::new();
            for (first, output) in (task * step..).step_by(height).zip(output.chunks_mut(height)) {
                finish(total(first..first + output.len(), 0..leaves, &mut copy), output);
            }
        });
        return output;
    }
    let subtrees = leaves.div_ceil(task);
    let mut totals = share(0..blocks * subtrees, |number| {
        let (row, first) = (number / subtrees * height, number % subtrees * task);
        let rows = row..count.min(row + height);
        Some(total(rows, first..leaves.min(first + task), &mut Vec::new()))
    });
    let blocks = output.chunks_mut(height).zip(totals.chunks_mut(subtrees));
    share(blocks, |(output, totals)| {
        let mut take = |number: usize| totals[number].take().expect("each is taken once");
        finish(tree(kernel, 0..subtrees, &mut take), output);
    });
    output
}

fn tree<T, K: Kernel<T>>(
    kernel: &K,
    leaves: Range<usize>,
    total: &mut dyn FnMut(usize) -> K::Totals,
) -> K::Totals {
    if leaves.len() == 1 {
        return total(leaves.start);
    }
    let middle = leaves.start + leaves.len().next_power_of_two() / 2;
    let mut totals = tree(kernel, leaves.start..middle, total);
    kernel.combine(&mut totals, tree(kernel, middle..leaves.end, total));
    totals
}

struct Plan<'a, T> {
    rows: Rows<'a, T>,
    runs: Runs,
    /// Whether a vector holds neighbouring elements of one row, and not one element of many rows.
    along: bool,
    /// The most rows and columns in a tile.
    height: usize,
    leaf: usize,
}

impl<'a, T: Pod + Send + Sync> Plan<'a, T> {
    fn new(input: Input<'a>, dim: usize) -> Self {
        let (rows, runs) = (Rows::new(input, dim), Runs::of(input, dim));
        let adjacent = runs.pitch == 1 && runs.len >= FEW_ROWS;
        let along = rows.count < FEW_ROWS || (!adjacent && rows.len >= LONG_ROW);
        let (height, leaf) = match (along, adjacent) {
            (true, _) => ((LEAF / rows.len.max(1)).clamp(1, ADJACENT_ROWS), LEAF),
            // A tile within one run needs no copy.
            (_, true) if runs.len <= ADJACENT_ROWS => (runs.len, LINES),
            (_, true) => (ADJACENT_ROWS, LINES),
            _ => (COPIED_ROWS, LINES),
        };
        Self { rows, runs, along, height, leaf }
    }

    /// Some `columns` of some rows: where they lie, or else in `copy`.
    fn tile<'b>(
        &'b self,
        numbers: Range<usize>,
        columns: Range<usize>,
        copy: &'b mut Vec<T>,
    ) -> Tile<'b, T> {
        let (rows, Runs { len: run, pitch }) = (&self.rows, self.runs);
        let (height, width, stride) = (numbers.len(), columns.len(), rows.stride());
        let (count, len) = if self.along { (height, width) } else { (width, height) };
        let (pitch, step) = if self.along { (pitch, stride) } else { (stride, pitch) };
        if width > 0 && step == 1 && numbers.start % run + height <= run {
            let start = rows.start(numbers.start) + columns.start as isize * stride;
            return Tile::within(rows, start, pitch, count, len);
        }
        copy.resize(count * len, T::zeroed());
        let mut row_copy = Vec::new();
        for (row, start) in self.runs.starts(rows, numbers).enumerate() {
            let elements = part(rows, start, columns.clone(), &mut row_copy);
            if self.along {
                copy[row * len..][..len].copy_from_slice(elements);
            } else {
                copy.chunks_exact_mut(len).zip(elements).for_each(|(line, &x)| line[row] = x);
            }
        }
        Tile::dense(copy, count, len)
    }
}

/// One output from each row's result.
pub(super) fn output<R: Sync, T: Pod + Send>(results: &[R], of: impl Fn(&R) -> T + Sync) -> Vec<T> {
    filled(results.len(), 1, 1, |first, block: &mut [T]| {
        block.iter_mut().zip(&results[first..]).for_each(|(output, result)| *output = of(result));
    })
}

/// The element of each row at the `index` in its result.
pub(super) fn chosen<T: Pod + Send + Sync, R: Sync>(
    input: Input,
    dim: usize,
    results: &[R],
    index: impl Fn(&R) -> usize + Sync,
) -> Bytes {
    let (rows, runs) = (Rows::<T>::new(input, dim), Runs::of(input, dim));
    Bytes::from_elems(filled(results.len(), 1, 1, |first, block: &mut [T]| {
        let sources = runs.starts(&rows, first..results.len()).zip(&results[first..]);
        for (output, (start, result)) in block.iter_mut().zip(sources) {
            let index = index(result).min(rows.len - 1) as isize;
            *output = rows.stored(start + index * rows.stride(), 1)[0];
        }
    }))
}
