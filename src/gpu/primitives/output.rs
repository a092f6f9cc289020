//! Where chosen elements and their indices go.

use cubecl::prelude::*;

use super::elements::{Elements, Target};
use super::optional::{Optional, optional};
use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::layout::{Layout, Matrix, Rows, RowsLaunch};

/// Rows of values and of their indices, in one layout. Either may be unwanted.
#[derive(Clone)]
pub(in crate::gpu) struct Output {
    pub values: Buffer,
    pub indices: Buffer,
    pub layout: Layout,
    pub has_values: bool,
    pub has_indices: bool,
    /// Rows whose element at each index is written in place of that index.
    pub payload: Option<Matrix>,
    /// If only these columns and the last will be read, a sort may leave others out.
    pub columns: Option<Buffer>,
}

impl Output {
    pub fn new(gpu: &Gpu, values: Option<Buffer>, indices: Option<Buffer>, layout: Layout) -> Self {
        let (has_values, has_indices) = (values.is_some(), indices.is_some());
        let [values, indices] =
            [values, indices].map(|buffer| buffer.unwrap_or_else(|| gpu.unused()));
        Self { values, indices, layout, has_values, has_indices, payload: None, columns: None }
    }

    /// Dense scratch rows with 32-bit indices, for a later kernel to read.
    pub fn pairs(gpu: &Gpu, width: usize, count: usize, len: usize) -> Self {
        let (values, indices) = (gpu.scratch(count * len, width), gpu.scratch(count * len, 4));
        Self::new(gpu, Some(values), Some(indices), Layout::dense(count, len))
    }

    pub fn slice(&self, first: usize, count: usize) -> Self {
        let payload = self.payload.as_ref().map(|payload| payload.slice(first, count));
        Self { layout: self.layout.slice(first, count), payload, ..self.clone() }
    }

    /// The width of what has to travel with each value through stable passes.
    pub fn carried_width(&self) -> Option<usize> {
        self.has_indices.then(|| self.payload.as_ref().map_or(4, |payload| payload.buffer.width))
    }

    pub fn matrix(&self) -> Matrix {
        Matrix { buffer: self.values.clone(), layout: self.layout }
    }

    /// Lets `fill` write rows of adjacent elements, and transposes them afterwards if these are
    /// not.
    pub fn through_adjacent(&self, gpu: &Gpu, fill: impl FnOnce(&Self)) {
        if self.layout.stride == 1 {
            return fill(self);
        }
        let layout = Layout::dense(self.layout.count, self.layout.len);
        let like = |wanted: bool, buffer: &Buffer| {
            wanted.then(|| gpu.scratch(layout.count * layout.len, buffer.width))
        };
        let dense = Self::new(
            gpu,
            like(self.has_values, &self.values),
            like(self.has_indices, &self.indices),
            layout,
        );
        let dense = Self { payload: self.payload.clone(), columns: self.columns.clone(), ..dense };
        fill(&dense);
        let moves = [
            (self.has_values, dense.values, &self.values),
            (self.has_indices, dense.indices, &self.indices),
        ];
        for (_, from, to) in moves.into_iter().filter(|&(wanted, ..)| wanted) {
            gpu.transpose(
                &Matrix { buffer: from, layout },
                &Matrix { buffer: to.clone(), layout: self.layout },
            );
        }
    }

    /// The element, key and index types of a kernel that reads `input` and writes here.
    pub fn types(&self, input: &Buffer) -> [ElemType; 3] {
        [input.word(), input.key(), self.indices.word()]
    }

    pub fn arg<E: Int, I: Int>(&self) -> SinkLaunch<E, I> {
        let rows: RowsLaunch = self.layout.arg();
        let payload = self
            .payload
            .as_ref()
            .map(|Matrix { buffer, layout }| PayloadLaunch::new(buffer.elements(), layout.arg()));
        SinkLaunch::new(
            self.values.target(self.has_values),
            self.indices.target(self.has_indices),
            rows,
            optional(payload),
            self.has_indices,
        )
    }
}

/// An [`Output`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(in crate::gpu) struct Sink<E: Int, I: Int> {
    values: Target<E>,
    indices: Target<I>,
    pub rows: Rows,
    payload: Optional<Payload<I>>,
    #[cube(comptime)]
    pub has_indices: bool,
}

#[derive(CubeLaunch, CubeType)]
pub(in crate::gpu) struct Payload<I: Int> {
    words: Elements<I>,
    rows: Rows,
}

#[cube]
impl<E: Int, I: Int> Sink<E, I> {
    pub fn put<K: Int>(&mut self, row: usize, column: u32, bits: K, index: u32) {
        let companion = self.companion(row, index);
        self.store::<K>(row, column, bits, companion);
    }

    /// What is written for `index`, which may be past the row. Several can be fetched at once.
    pub fn companion(&self, row: usize, index: u32) -> I {
        #[comptime]
        match &self.payload.given {
            ComptimeOption::Some(payload) => {
                payload.words.get(payload.rows.at(row, min(index, payload.rows.len - 1)))
            }
            ComptimeOption::None => I::cast_from(index),
        }
    }

    pub fn store<K: Int>(&mut self, row: usize, column: u32, bits: K, companion: I) {
        let at = self.rows.at(row, column);
        self.values.set(at, E::cast_from(bits));
        self.indices.set(at, companion);
    }
}
