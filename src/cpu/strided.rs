//! Strided rows as slices: where they lie if they are dense, and else copied.

use std::borrow::Cow;
use std::ops::Range;

use burn::tensor::DType;
use bytemuck::Pod;

use super::Input;
use super::buffer::{overwritten, room, zeroed};
use super::parallel::{ranges, share, task_len, threads_for};
use super::view::{Line, Rows, TOGETHER};

/// Columns that are copied for each of some rows in turn, while their cache lines are near.
const COLUMNS: usize = 64;
/// Rows this short are copied a column at a time, which makes the longer loop.
const SHORT_ROW: usize = 12;

impl<'a, T: Pod + Send + Sync> Rows<'a, T> {
    /// All rows, one after another.
    pub fn dense(&self) -> Cow<'a, [T]> {
        self.in_place(0..self.count * self.len).map_or_else(|| self.to_vec().into(), Cow::Borrowed)
    }

    /// Some of the `elements` of [`Self::dense`].
    pub fn flat<'b>(&self, elements: Range<usize>, buffer: &'b mut Vec<T>) -> &'b [T]
    where
        'a: 'b,
    {
        self.in_place(elements.clone()).unwrap_or_else(|| {
            let copy = room(buffer, elements.len());
            self.copy_flat(elements.start, copy);
            copy
        })
    }

    /// The `columns` of the row that is stored from `start`.
    #[inline]
    pub fn part<'b>(&self, start: isize, columns: Range<usize>, buffer: &'b mut Vec<T>) -> &'b [T]
    where
        'a: 'b,
    {
        if self.stride == 1 && !columns.is_empty() {
            return self.stored(start + columns.start as isize, columns.len());
        }
        let copy = room(buffer, columns.len());
        self.copy_part(start, columns.start, copy);
        copy
    }

    /// Whether there are too few groups of strided rows for `threads` to take some each.
    pub fn too_few_groups(&self, threads: usize) -> bool {
        self.stride != 1 && threads > 1 && self.count < threads * TOGETHER
    }

    fn in_place(&self, elements: Range<usize>) -> Option<&'a [T]> {
        if elements.is_empty() {
            return Some(&[]);
        }
        let (first, last) = (elements.start / self.len, (elements.end - 1) / self.len);
        let (run, pitch) = (self.runs.len, self.runs.pitch);
        let follow = first == last || (pitch == self.len as isize && first / run == last / run);
        let column = (elements.start % self.len) as isize;
        (follow && self.stride == 1)
            .then(|| self.stored(self.start(first) + column, elements.len()))
    }

    fn to_vec(self) -> Vec<T> {
        let (len, group) = (self.count * self.len, TOGETHER * self.len);
        if self.stride.abs() <= 1 {
            return overwritten(len, 1, 1, |first, block| self.copy_flat(first, block));
        }
        if !self.too_few_groups(threads_for(len)) {
            return overwritten(len, group, group, |first, rows| {
                self.copy_flat(first * group, rows)
            });
        }
        // Each task takes some columns of all rows.
        let (mut copy, step) = (zeroed(len), task_len(self.len, self.count).max(COLUMNS));
        let mut tasks = Vec::from_iter(ranges(self.len, step).map(|part| (part.start, Vec::new())));
        for row in copy.chunks_mut(self.len) {
            tasks.iter_mut().zip(row.chunks_mut(step)).for_each(|(task, part)| task.1.push(part));
        }
        share(tasks.into_iter(), |(column, mut parts)| {
            for (parts, starts) in parts.chunks_mut(TOGETHER).zip(self.start_lines(0..self.count)) {
                self.copy_parts(&starts, column, parts);
            }
        });
        copy
    }

    /// Fills `copy` from element `first` of [`Self::dense`] on.
    fn copy_flat(&self, first: usize, copy: &mut [T]) {
        let row = first.div_ceil(self.len);
        let (head, rest) = copy.split_at_mut(copy.len().min(row * self.len - first));
        let end = row + rest.len() / self.len;
        let (rows, tail) = rest.split_at_mut((end - row) * self.len);
        self.copy_part(self.start(first / self.len), first % self.len, head);
        self.copy_rows(row, 0..self.len, rows);
        self.copy_part(self.start(end), 0, tail);
    }

    /// Fills `copy` with the `columns` of each row from `first` on.
    pub fn copy_rows(&self, first: usize, columns: Range<usize>, copy: &mut [T]) {
        let width = columns.len().max(1);
        let all_starts = self.start_lines::<TOGETHER>(first..first + copy.len() / width);
        for (rows, starts) in copy.chunks_mut(TOGETHER * width).zip(all_starts) {
            if width <= SHORT_ROW && rows.len() == TOGETHER * width {
                for (at, column) in columns.clone().enumerate() {
                    for (lane, &start) in starts.iter().enumerate() {
                        rows[lane * width + at] = self.element(start, column);
                    }
                }
                continue;
            }
            let (count, mut rows) = (rows.len() / width, rows.chunks_mut(width));
            let mut parts: Line<_> = std::array::from_fn(|_| rows.next().unwrap_or_default());
            self.copy_parts(&starts, columns.start, &mut parts[..count]);
        }
    }

    /// Fills each of `parts` from the row at its start, from `column` on.
    fn copy_parts(&self, starts: &Line<isize>, column: usize, parts: &mut [&mut [T]]) {
        let step = if self.stride.abs() <= 1 { usize::MAX } else { COLUMNS };
        // Columns that lie a power of two apart would evict each other between rows.
        let mut lines = (step == COLUMNS && adjoin(starts)).then_some([[T::zeroed(); _]; COLUMNS]);
        for first in (0..parts[0].len()).step_by(step) {
            let len = step.min(parts[0].len() - first);
            let parts = parts.iter_mut().map(|part| &mut part[first..first + len]);
            let Some(lines) = &mut lines else {
                parts.zip(starts).for_each(|(part, &at)| self.copy_part(at, column + first, part));
                continue;
            };
            self.copy_lines(starts, column + first, &mut lines[..len]);
            for (lane, part) in (0..TOGETHER).zip(parts) {
                part.iter_mut().zip(&*lines).for_each(|(element, line)| *element = line[lane]);
            }
        }
    }

    /// Fills `part` from the row at `start`, from `column` on.
    #[inline]
    fn copy_part(&self, start: isize, column: usize, part: &mut [T]) {
        match self.stride {
            _ if part.is_empty() => {}
            0 => part.fill(self.element(start, 0)),
            1 => part.copy_from_slice(self.stored(start + column as isize, part.len())),
            stride => copy_strided(self.data, start + column as isize * stride, stride, part),
        }
    }

    /// Fills `lines` from the rows at `starts`, from `column` on.
    #[inline]
    pub fn copy_lines<const N: usize>(
        &self,
        starts: &[isize; N],
        column: usize,
        lines: &mut [[T; N]],
    ) {
        let (data, pitch) = (self.data, starts[1] - starts[0]);
        let is_even =
            starts.windows(2).fold(true, |even, pair| even & (pair[1] - pair[0] == pitch));
        for (column, line) in (column..).zip(lines) {
            let first = starts[0] + column as isize * self.stride;
            match (is_even, pitch) {
                (true, 1) => line.copy_from_slice(self.stored(first, N)),
                (true, _) => copy_strided(data, first, pitch, line),
                _ => line.iter_mut().zip(starts).for_each(|(x, &at)| *x = self.element(at, column)),
            }
        }
    }
}

fn adjoin(starts: &Line<isize>) -> bool {
    (0..).zip(starts).all(|(lane, &start)| start == starts[0] + lane)
}

/// Fills `copy` from every `stride`-th element of `data` from `first` on. A bounds check for each
/// would double the time.
#[inline(always)]
fn copy_strided<T: Copy>(data: &[T], first: isize, stride: isize, copy: &mut [T]) {
    let Some(steps) = copy.len().checked_sub(1) else { return };
    let last = first as i128 + steps as i128 * stride as i128;
    assert!([first as i128, last].iter().all(|end| (0..data.len() as i128).contains(end)));
    // SAFETY: Each `at` is a place in `copy`, so this lies from `first` to `last`, within `data`.
    let read = |at: usize| unsafe { *data.get_unchecked((first + at as isize * stride) as usize) };
    // A loop of one element a turn is half as quick where it straddles two cache lines.
    let (fours, rest) = copy.as_chunks_mut::<4>();
    for (number, four) in fours.iter_mut().enumerate() {
        *four = std::array::from_fn(|at| read(4 * number + at));
    }
    (4 * fours.len()..).zip(rest).for_each(|(at, element)| *element = read(at));
}

/// A tensor of any dtype that is stored in `elements`.
pub(super) fn stored_in<'a, T: Pod>(
    elements: &'a [T],
    shape: &'a [usize],
    strides: &'a [isize],
) -> Input<'a> {
    // Rows look only at the layout.
    Input { bytes: bytemuck::cast_slice(elements), dtype: DType::U8, offset: 0, shape, strides }
}

/// Reorders `[outer, inner, len]`, the order that rows are produced in, to `[outer, len, inner]`.
pub(super) fn restore_dim<T: Pod + Send + Sync>(
    rows: Vec<T>,
    shape: &[usize],
    dim: usize,
) -> Vec<T> {
    let (len, inner) = (shape[dim], shape[dim + 1..].iter().product::<usize>());
    if len <= 1 || inner <= 1 || rows.is_empty() {
        return rows;
    }
    let shape = [rows.len() / (len * inner), len, inner];
    let strides = [(len * inner) as isize, 1, len as isize];
    Rows::innermost(stored_in(&rows, &shape, &strides)).to_vec()
}
