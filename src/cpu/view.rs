//! A tensor as rows along one dim.

use std::borrow::Cow;
use std::ops::Range;

use burn::tensor::DType;

use super::Input;
use super::buffer::filled;
use super::keys::room;
use super::parallel::{fill_rows, pieces, splits_rows};
use super::strided::Runs;
use super::word::{Word, natural, with_word};
use crate::order::Format;

/// Strided rows that are read side by side, so that each cache line is fetched once.
pub(super) const TOGETHER: usize = 16;

/// One column of those rows.
pub(super) type Line<T> = [T; TOGETHER];

/// The rows of a strided tensor, numbered in row-major order of the other dims.
pub(super) struct Rows<'a, T> {
    data: &'a [T],
    input: Input<'a>,
    dim: usize,
    pub count: usize,
    pub len: usize,
}

impl<'a, T: bytemuck::Pod + Send + Sync> Rows<'a, T> {
    pub fn new(input: Input<'a>, dim: usize) -> Self {
        let others = input.shape.iter().enumerate().filter(|&(axis, _)| axis != dim);
        // An empty allocation need not be aligned.
        let data = if input.bytes.is_empty() { &[] } else { bytemuck::cast_slice(input.bytes) };
        Self {
            data,
            input,
            dim,
            count: others.map(|(_, len)| len).product(),
            len: input.shape[dim],
        }
    }

    /// The rows along the last dim.
    pub fn innermost(input: Input<'a>) -> Self {
        Self::new(input, input.shape.len() - 1)
    }

    /// The distance between a row's elements.
    pub fn stride(&self) -> isize {
        self.input.strides[self.dim]
    }

    /// The `len` stored elements from `start` on.
    pub fn stored(&self, start: isize, len: usize) -> &'a [T] {
        &self.data[start as usize..][..len]
    }

    /// All rows, one after another.
    pub fn to_vec(&self) -> Vec<T> {
        let (len, group) = (self.count * self.len, TOGETHER * self.len);
        if !splits_rows(self.count.div_ceil(TOGETHER), self.len) {
            return filled(len, group, group, |first, rows| self.copy_rows(first * TOGETHER, rows));
        }
        filled(len, 1, 1, |first, block| {
            for (row, column, part) in pieces(first, block, self.len) {
                self.copy_part(self.start(row), column, part);
            }
        })
    }

    /// `count` rows from `first` on, one after another: where they lie, or else in `buffer`.
    pub fn adjacent<'b>(&self, first: usize, count: usize, buffer: &'b mut Vec<T>) -> &'b [T]
    where
        'a: 'b,
    {
        if let Some(rows) = self.in_place(first, count) {
            return rows;
        }
        let copy = room(buffer, count * self.len);
        match count {
            1 => fill_rows(copy, 1, 1, |at, part| self.copy_part(self.start(first), at, part)),
            _ => self.copy_rows(first, copy),
        }
        copy
    }

    /// Fills `copy` with whole rows from `first` on.
    fn copy_rows(&self, first: usize, copy: &mut [T]) {
        let all_starts = self.start_lines(first..first + copy.len() / self.len);
        for (rows, starts) in copy.chunks_mut(TOGETHER * self.len).zip(all_starts) {
            if self.stride().abs() <= 1 || rows.len() < TOGETHER / 4 * self.len {
                for (row, start) in rows.chunks_exact_mut(self.len).zip(starts) {
                    self.copy_part(start, 0, row);
                }
                continue;
            }
            // Rows that lie a power of two apart would evict each other if written a column at a time.
            let mut lines = [[T::zeroed(); TOGETHER]; 4 * TOGETHER];
            for column in (0..self.len).step_by(lines.len()) {
                let lines = &mut lines[..(self.len - column).min(4 * TOGETHER)];
                self.copy_lines(&starts, column, lines);
                for (lane, row) in (0..TOGETHER).zip(rows.chunks_exact_mut(self.len)) {
                    for (element, line) in row[column..].iter_mut().zip(&*lines) {
                        *element = line[lane];
                    }
                }
            }
        }
    }

    /// Fills `part` from the row at `start`, from `column` on.
    fn copy_part(&self, start: isize, column: usize, part: &mut [T]) {
        let (stride, start) = (self.stride(), start + column as isize * self.stride());
        if stride == 1 {
            return part.copy_from_slice(self.stored(start, part.len()));
        }
        for (at, element) in (0..).zip(part) {
            *element = self.data[(start + at * stride) as usize];
        }
    }

    /// Fills `lines` from the rows at `starts`, from `column` on.
    pub fn copy_lines(&self, starts: &Line<isize>, column: usize, lines: &mut [Line<T>]) {
        let (stride, offset) = (self.stride(), column as isize * self.stride());
        if (0..).zip(starts).all(|(lane, &start)| start == starts[0] + lane) {
            for (at, line) in (0..).zip(lines) {
                line.copy_from_slice(self.stored(starts[0] + offset + at * stride, TOGETHER));
            }
        } else if stride == 1 {
            for (lane, start) in starts.iter().enumerate() {
                let row = self.stored(start + offset, lines.len());
                lines.iter_mut().zip(row).for_each(|(line, &element)| line[lane] = element);
            }
        } else {
            for (at, line) in (0..).zip(lines) {
                *line = starts.map(|start| self.data[(start + offset + at * stride) as usize]);
            }
        }
    }

    /// The starts of `rows`, a line at a time. The first of the last line fills what that lacks.
    pub fn start_lines(&self, rows: Range<usize>) -> impl Iterator<Item = Line<isize>> {
        let mut starts = Runs::of(self.input, self.dim).starts(self, rows);
        std::iter::from_fn(move || {
            let mut line = [starts.next()?; TOGETHER];
            line[1..].iter_mut().zip(&mut starts).for_each(|(slot, start)| *slot = start);
            Some(line)
        })
    }

    /// [`Self::to_vec`], without a copy if the elements already lie so.
    pub fn dense(&self) -> Cow<'a, [T]> {
        match self.count * self.len {
            0 => Cow::Borrowed(&[]),
            _ => self.in_place(0, self.count).map_or_else(|| self.to_vec().into(), Cow::Borrowed),
        }
    }

    /// `count` rows from `first` on, if they lie one after another.
    fn in_place(&self, first: usize, count: usize) -> Option<&'a [T]> {
        let Runs { len: run, pitch } = Runs::of(self.input, self.dim);
        let follow = count == 1 || (pitch == self.len as isize && first % run + count <= run);
        (follow && (self.len == 1 || self.stride() == 1))
            .then(|| self.stored(self.start(first), count * self.len))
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
}

/// Reorders `[outer, inner, len]`, the order that rows are produced in, to `[outer, len, inner]`.
pub(super) fn restore_dim<T: bytemuck::Pod + Send + Sync>(
    rows: Vec<T>,
    shape: &[usize],
    dim: usize,
) -> Vec<T> {
    let (len, inner) = (shape[dim], shape[dim + 1..].iter().product::<usize>());
    if len <= 1 || inner <= 1 || rows.is_empty() {
        return rows;
    }
    let transposed = Input {
        bytes: bytemuck::cast_slice(&rows),
        // Rows look only at the layout.
        dtype: DType::U8,
        offset: 0,
        shape: &[rows.len() / (len * inner), len, inner],
        strides: &[(len * inner) as isize, 1, len as isize],
    };
    Rows::innermost(transposed).to_vec()
}

/// All elements of an int tensor, with `u64::MAX` for a negative one.
pub(super) fn naturals(input: Input) -> Vec<u64> {
    fn widen<W: Word>(input: Input) -> Vec<u64> {
        let (elements, format) = (Rows::<W>::innermost(input).dense(), Format::of(input.dtype));
        elements.iter().map(|&element| natural(element, format).unwrap_or(u64::MAX)).collect()
    }
    with_word!(input.dtype, widen(input))
}
