//! A tensor as rows along one dim, and where those are stored.

use std::ops::Range;

use super::Input;
use super::word::{Word, natural, with_word};
use crate::order::Format;

/// Strided rows that are read side by side, so that each cache line is fetched once.
pub(super) const TOGETHER: usize = 16;

/// One column of those rows.
pub(super) type Line<T> = [T; TOGETHER];

/// The rows of a strided tensor, numbered in row-major order of the other dims.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a, T> {
    pub data: &'a [T],
    input: Input<'a>,
    dim: usize,
    pub count: usize,
    pub len: usize,
    /// The distance between a row's elements.
    pub stride: isize,
    pub runs: Runs,
    /// How those runs follow each other in turn.
    outer: Runs,
}

/// Consecutive rows begin `pitch` apart, within each run of `len` of them.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub len: usize,
    pub pitch: isize,
}

impl<'a, T: bytemuck::Pod> Rows<'a, T> {
    pub fn new(input: Input<'a>, dim: usize) -> Self {
        let axes = input.shape.iter().copied().zip(input.strides.iter().copied()).enumerate();
        let others = axes.filter_map(|(axis, layout)| (axis != dim).then_some(layout));
        let count = others.clone().map(|(len, _)| len).product();
        let mut others = others.rev().filter(|&(len, _)| len > 1).peekable();
        let [runs, outer] = [(); 2].map(|()| {
            let (mut len, pitch) = others.next().unwrap_or((1, 1));
            while let Some((more, _)) = others.next_if(|axis| axis.1 == len as isize * pitch) {
                len *= more;
            }
            Runs { len, pitch }
        });
        // An empty allocation need not be aligned.
        let data = if input.bytes.is_empty() { &[] } else { bytemuck::cast_slice(input.bytes) };
        let len = input.shape[dim];
        let stride = if len > 1 { input.strides[dim] } else { 1 };
        Self { data, input, dim, count, len, stride, runs, outer }
    }

    /// The rows along the last dim.
    pub fn innermost(input: Input<'a>) -> Self {
        Self::new(input, input.shape.len() - 1)
    }

    /// The `len` stored elements from `start` on.
    pub fn stored(&self, start: isize, len: usize) -> &'a [T] {
        &self.data[start as usize..][..len]
    }

    /// One element of the row that is stored from `start`.
    #[inline(always)]
    pub fn element(&self, start: isize, column: usize) -> T {
        self.data[(start + column as isize * self.stride) as usize]
    }

    /// Where a row's first element is stored.
    pub fn start(&self, mut row: usize) -> isize {
        let mut start = self.input.offset as isize;
        for axis in (0..self.input.shape.len()).rev().filter(|&axis| axis != self.dim) {
            start += (row % self.input.shape[axis]) as isize * self.input.strides[axis];
            row /= self.input.shape[axis];
        }
        start
    }

    /// Where each of some rows begins, with divisions only once for each run of runs.
    #[inline(always)]
    pub fn starts(&self, rows: Range<usize>) -> impl Iterator<Item = isize> {
        let (runs, outer) = (self.runs, self.outer);
        let (mut start, mut run_end, mut outer_end) = (0, 0, 0);
        rows.map(move |row| {
            start += runs.pitch;
            if row >= run_end {
                start += outer.pitch - runs.len as isize * runs.pitch;
                run_end += runs.len;
                if row >= outer_end {
                    let end = |len: usize| (row / len + 1) * len;
                    (start, run_end) = (self.start(row), end(runs.len));
                    outer_end = end(runs.len * outer.len);
                }
            }
            start
        })
    }

    /// Fills `chosen` with an element of each row from `first` on. An index past the end means the last.
    #[inline(never)]
    pub fn choose(&self, first: usize, indices: impl Iterator<Item = u32>, chosen: &mut [T]) {
        // A copy stays in registers, as no store can change it.
        let (rows, last) = (*self, self.len - 1);
        if self.runs.len == self.count {
            let mut start = self.start(first);
            for (element, index) in chosen.iter_mut().zip(indices) {
                *element = rows.element(start, last.min(index as usize));
                start += rows.runs.pitch;
            }
            return;
        }
        for ((element, index), start) in
            chosen.iter_mut().zip(indices).zip(self.starts(first..self.count))
        {
            *element = rows.element(start, last.min(index as usize));
        }
    }

    /// The starts of `rows`, a line at a time. The first of the last line fills what that lacks.
    pub fn start_lines<const N: usize>(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = [isize; N]> {
        let (mut starts, is_one_run) = (self.starts(rows.clone()), self.runs.len == self.count);
        rows.clone().step_by(N).map(move |first| {
            if is_one_run && first + N <= rows.end {
                let start =
                    |row: usize| self.input.offset as isize + row as isize * self.runs.pitch;
                let (mut line, mut next) = ([0; N], start(first));
                line.iter_mut().for_each(|slot| (*slot, next) = (next, next + self.runs.pitch));
                return line;
            }
            if is_one_run {
                starts = self.starts(first..rows.end);
            }
            let mut line = [starts.next().expect("a row"); N];
            line[1..].iter_mut().zip(&mut starts).for_each(|(slot, start)| *slot = start);
            line
        })
    }
}

/// All elements of an int tensor, with `u64::MAX` for a negative one.
pub(super) fn naturals(input: Input) -> Vec<u64> {
    fn widen<W: Word>(input: Input) -> Vec<u64> {
        let (elements, format) = (Rows::<W>::innermost(input).dense(), Format::of(input.dtype));
        elements.iter().map(|&element| natural(element, format).unwrap_or(u64::MAX)).collect()
    }
    with_word!(input.dtype, widen(input))
}
