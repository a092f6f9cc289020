//! Cuts rows into leaves of a fixed size and combines those in a fixed tree, so the order of
//! operations does not depend on the number of threads.

use std::ops::Range;

use bytemuck::Pod;

use crate::cpu::buffer::room;
use crate::cpu::parallel::{Outputs, ranges, share, task_len};
use crate::cpu::view::{self, Rows, Runs};

/// The most lines in a tile. A byte can number them.
pub(super) const LINES: usize = 256;
/// Lines that share one pass over the totals.
pub(super) const TOGETHER: usize = 4;
/// The most elements of one row in a leaf.
const LEAF: usize = 1 << 15;
/// The same for a strided row. The leaves of neighbouring rows are copied together.
const COPIED_LEAF: usize = LEAF / view::TOGETHER;
/// Rows that are read together where they lie. Each line is then long enough to be prefetched.
const ADJACENT_ROWS: usize = 2048;
/// Rows that are copied together, into a tile that stays in the cache.
const COPIED_ROWS: usize = 256;
/// Shorter rows do not fill enough vectors to pay for a reduction across lanes.
const LONG_ROW: usize = 48;
/// With fewer rows, a line does not fill a vector.
const FEW_ROWS: usize = 8;
/// A tile of fewer elements costs more to set up than to copy into a larger one.
const SMALL_TILE: usize = 512;
/// What the result of a row costs, in elements.
const ROW_COST: usize = 8;

pub(super) trait Kernel<T>: Sync {
    /// What is known of some elements of each of some rows.
    type Totals: Send;
    /// Shorter lines would be left to scalar code.
    const SHORTEST_LINE: usize = FEW_ROWS;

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
    fn dense(stored: &'a [T], pitch: usize, count: usize, len: usize) -> Self {
        Self { stored, first: 0, pitch: pitch as isize, count, len }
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

/// Calls `finish(rows, totals, outputs)` for each block of rows, with its places in the `outputs`.
pub(super) fn walk<T: Pod + Send + Sync, K: Kernel<T>, O: Outputs>(
    rows: &Rows<T>,
    kernel: &K,
    mut outputs: O,
    finish: impl Fn(Range<usize>, K::Totals, O) + Sync,
) {
    let plan = Plan::new(rows, K::SHORTEST_LINE);
    let (leaf, len, blocks) = (plan.leaf, rows.len, plan.blocks());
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
    let tile_cost = (rows.count * (len + ROW_COST)).div_ceil((blocks * leaves).max(1));
    let task = task_len(blocks * leaves, tile_cost);
    if task >= leaves {
        let tasks = ranges(blocks, task / leaves);
        let tasks = tasks.map(|blocks| (outputs.take(plan.rows_of(blocks.clone()).len()), blocks));
        share(tasks, |(mut outputs, blocks)| {
            let mut copy = Vec::new();
            for rows in blocks.map(|block| plan.rows_of(block..block + 1)) {
                let outputs = outputs.take(rows.len());
                finish(rows.clone(), total(rows, 0..leaves, &mut copy), outputs);
            }
        });
        return;
    }
    let task = 1 << task.ilog2();
    let subtrees = leaves.div_ceil(task);
    let mut totals = share(0..blocks * subtrees, |number| {
        let (block, first) = (number / subtrees, number % subtrees * task);
        Some(total(
            plan.rows_of(block..block + 1),
            first..leaves.min(first + task),
            &mut Vec::new(),
        ))
    });
    let blocks = totals.chunks_mut(subtrees).enumerate().map(|(block, totals)| {
        let rows = plan.rows_of(block..block + 1);
        (outputs.take(rows.len()), rows, totals)
    });
    share(blocks, |(outputs, rows, totals)| {
        let mut take = |number: usize| totals[number].take().expect("each is taken once");
        finish(rows, tree(kernel, 0..subtrees, &mut take), outputs);
    });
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
    rows: &'a Rows<'a, T>,
    /// Whether a vector holds neighbouring elements of one row, and not one element of many rows.
    along: bool,
    /// The most rows and columns in a tile.
    height: usize,
    leaf: usize,
    /// No block of rows goes past a multiple of this, so that tiles within a run need no copy.
    span: usize,
}

impl<'a, T: Pod + Send + Sync> Plan<'a, T> {
    fn new(rows: &'a Rows<'a, T>, shortest_line: usize) -> Self {
        let Rows { count, len, stride, runs, .. } = *rows;
        let adjacent = runs.pitch == 1 && runs.len >= shortest_line && runs.len * len >= SMALL_TILE;
        let along = !adjacent && (count < FEW_ROWS || len >= LONG_ROW);
        let (height, leaf, span) = if adjacent {
            (runs.len.div_ceil(runs.len.div_ceil(ADJACENT_ROWS)), LINES, runs.len)
        } else if along {
            let leaf = if stride == 1 { LEAF } else { COPIED_LEAF };
            let span = if stride == 1 && runs.len * len >= SMALL_TILE { runs.len } else { count };
            ((LEAF / len.clamp(1, leaf)).min(ADJACENT_ROWS), leaf, span)
        } else {
            (COPIED_ROWS, LINES, count)
        };
        Self { rows, along, height, leaf, span: span.max(1) }
    }

    fn blocks(&self) -> usize {
        self.rows.count / self.span * self.span.div_ceil(self.height)
    }

    fn rows_of(&self, blocks: Range<usize>) -> Range<usize> {
        let each = self.span.div_ceil(self.height);
        let first = |block: usize| block / each * self.span + block % each * self.height;
        first(blocks.start)..first(blocks.end)
    }

    /// Some `columns` of some rows: where they lie, or else in `copy`.
    fn tile<'b>(
        &'b self,
        numbers: Range<usize>,
        columns: Range<usize>,
        copy: &'b mut Vec<T>,
    ) -> Tile<'b, T> {
        let (rows, Runs { len: run, pitch }) = (self.rows, self.rows.runs);
        let (height, width, stride) = (numbers.len(), columns.len(), rows.stride);
        let (count, len) = if self.along { (height, width) } else { (width, height) };
        let (pitch, step) = if self.along { (pitch, stride) } else { (stride, pitch) };
        if width > 0 && step == 1 && numbers.start % run + height <= run {
            let start = rows.start(numbers.start) + columns.start as isize * stride;
            return Tile::within(rows, start, pitch, count, len);
        }
        if self.along {
            let copy = room(copy, count * len);
            rows.copy_rows(numbers.start, columns, copy);
            return Tile::dense(copy, width, count, len);
        }
        let copy = room(copy, count * COPIED_ROWS);
        let starts = rows.start_lines::<COPIED_ROWS>(numbers).next().expect("a row");
        rows.copy_lines(&starts, columns.start, copy.as_chunks_mut().0);
        Tile::dense(copy, COPIED_ROWS, count, len)
    }
}
