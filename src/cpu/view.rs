//! A tensor as rows along one dim.

use std::borrow::Cow;

use super::Input;
use super::parallel::{build_rows, fill_rows};
use super::word::{Word, natural, with_word};
use crate::order::Format;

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

    /// The row where it lies, or a copy when its elements are not adjacent.
    pub fn get(&self, row: usize) -> Cow<'a, [T]> {
        let (start, stride) = (self.start(row), self.input.strides[self.dim]);
        match (self.len, stride) {
            (0, _) => Cow::Borrowed(&[]),
            (_, 1) => Cow::Borrowed(&self.data[start as usize..][..self.len]),
            _ => (0..self.len as isize).map(|i| self.data[(start + i * stride) as usize]).collect(),
        }
    }

    /// The distance between a row's elements.
    pub fn stride(&self) -> isize {
        self.input.strides[self.dim]
    }

    /// The `len` stored elements from `start` on.
    pub fn stored(&self, start: isize, len: usize) -> &'a [T] {
        &self.data[start as usize..][..len]
    }

    /// All elements, dense and in order, for rows along the last dim.
    pub fn to_vec(&self) -> Vec<T> {
        build_rows(self.count, self.len, |row, output| output.copy_from_slice(&self.get(row)))
    }

    /// [`Self::to_vec`], without a copy if the elements already lie so.
    pub fn dense(&self) -> Cow<'a, [T]> {
        let mut len = 1;
        for (&size, &stride) in self.input.shape.iter().zip(self.input.strides).rev() {
            if size == 0 || (size > 1 && stride != len as isize) {
                return Cow::Owned(self.to_vec());
            }
            len *= size;
        }
        Cow::Borrowed(self.stored(self.input.offset as isize, len))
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
    /// Lines written together, so that each cache line of `rows` is fetched once.
    const LINES: usize = 16;
    let (len, inner) = (shape[dim], shape[dim + 1..].iter().product::<usize>());
    if len <= 1 || inner <= 1 {
        return rows;
    }
    let mut output = bytemuck::zeroed_vec(rows.len());
    fill_rows(&mut output, inner, inner.div_ceil(LINES), |first, block| {
        for (group, lines) in block.chunks_mut(LINES * inner).enumerate() {
            let lines_at = first + group * LINES;
            let starts = (lines_at..).map(|line| line / len * inner * len + line % len);
            let starts: Vec<usize> = starts.take(lines.len() / inner).collect();
            for column in 0..inner {
                for (line, start) in starts.iter().enumerate() {
                    lines[line * inner + column] = rows[start + column * len];
                }
            }
        }
    });
    output
}

/// All elements of an int tensor in rows along `dim`, with `u64::MAX` for a negative one.
pub(super) fn naturals(input: Input, dim: usize) -> Vec<u64> {
    fn widen<W: Word>(input: Input, dim: usize) -> Vec<u64> {
        let (rows, format) = (Rows::<W>::new(input, dim), Format::of(input.dtype));
        build_rows(rows.count, rows.len, |row, output| {
            for (output, &element) in output.iter_mut().zip(&*rows.get(row)) {
                *output = natural(element, format).unwrap_or(u64::MAX);
            }
        })
    }
    with_word!(input.dtype, widen(input, dim))
}
