//! Parts of strided rows, read without a copy of the whole.

use std::ops::Range;

use super::Input;
use super::view::Rows;

/// The `columns` of the row stored from `start`: where they lie, or else in `copy`.
#[inline]
pub(super) fn part<'a, T: bytemuck::Pod + Send + Sync>(
    rows: &Rows<'a, T>,
    start: isize,
    columns: Range<usize>,
    copy: &'a mut Vec<T>,
) -> &'a [T] {
    let stride = rows.stride();
    if stride == 1 && !columns.is_empty() {
        return rows.stored(start + columns.start as isize, columns.len());
    }
    copy.clear();
    copy.extend(columns.map(|column| rows.stored(start + column as isize * stride, 1)[0]));
    copy
}

/// Consecutive rows begin `pitch` apart, within each run of `len` of them.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub len: usize,
    pub pitch: isize,
}

impl Runs {
    pub fn of(input: Input, dim: usize) -> Self {
        let mut runs = Self { len: 1, pitch: 1 };
        for axis in (0..input.shape.len()).rev().filter(|&axis| axis != dim) {
            match (input.shape[axis], input.strides[axis]) {
                (0 | 1, _) => {}
                (len, pitch) if runs.len == 1 => runs = Self { len, pitch },
                (len, stride) if stride == runs.len as isize * runs.pitch => runs.len *= len,
                _ => break,
            }
        }
        runs
    }

    /// Where each of some rows begins, with divisions only once a run.
    pub fn starts<T: bytemuck::Pod + Send + Sync>(
        self,
        rows: &Rows<T>,
        numbers: Range<usize>,
    ) -> impl Iterator<Item = isize> {
        let (mut start, mut run_end) = (0, 0);
        numbers.map(move |row| {
            start += self.pitch;
            if row >= run_end {
                (start, run_end) = (rows.start(row), (row / self.len + 1) * self.len);
            }
            start
        })
    }
}
