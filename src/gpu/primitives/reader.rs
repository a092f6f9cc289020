//! The (value, index) pairs that a kernel reads.

use cubecl::prelude::*;

use super::bits::{anchor, sample_position};
use super::elements::Elements;
use super::output::{Output, Sink};
use crate::gpu::context::{Buffer, seed};
use crate::gpu::layout::{Matrix, Rows};

/// Elements, with their indices unless those are their positions.
#[derive(Clone)]
pub(in crate::gpu) struct Source {
    pub matrix: Matrix,
    pub indices: Option<Buffer>,
    /// Whether the matrix is a single row, whose elements are read at the indices.
    pub gathered: bool,
}

impl Source {
    pub fn of(matrix: Matrix) -> Self {
        Self { matrix, indices: None, gathered: false }
    }

    pub fn of_pairs(pairs: &Output) -> Self {
        Self {
            indices: pairs.has_indices.then(|| pairs.indices.clone()),
            ..Self::of(pairs.matrix())
        }
    }

    pub fn arg<E: Int>(&self) -> ReaderLaunch<E> {
        self.reader(false)
    }

    /// With `sampled`, positions stand for a random sample of the pairs.
    pub fn reader<E: Int>(&self, sampled: bool) -> ReaderLaunch<E> {
        let Matrix { buffer, layout } = &self.matrix;
        ReaderLaunch::new(
            buffer.elements(),
            self.indices.as_ref().unwrap_or(buffer).words_arg(),
            layout.arg(),
            seed(),
            self.indices.is_some(),
            sampled,
            self.gathered,
        )
    }
}

/// A [`Source`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(in crate::gpu) struct Reader<E: Int> {
    values: Elements<E>,
    indices: Box<[u32]>,
    pub rows: Rows,
    pub seed: u32,
    /// Whether elements bring their own indices. Otherwise an element's index is its column.
    #[cube(comptime)]
    pub indexed: bool,
    #[cube(comptime)]
    pub sampled: bool,
    #[cube(comptime)]
    gathered: bool,
}

/// `len` elements of a row: columns from `start`, or a sample of the first `population` columns.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Span {
    pub base: usize,
    pub start: u32,
    pub len: u32,
    pub population: u32,
}

#[cube]
impl<E: Int> Reader<E> {
    pub fn span(&self, row: usize, start: u32, len: u32) -> Span {
        let base = if comptime!(self.gathered) { start as usize } else { self.rows.at(row, start) };
        Span { base, start, len, population: len }
    }

    fn offset(&self, span: Span, position: u32) -> u32 {
        if comptime!(self.sampled) {
            sample_position(position, span.len, span.population, self.seed)
        } else {
            position
        }
    }

    pub fn bits<K: Int>(&self, span: Span, position: u32) -> K {
        let at = if comptime!(self.gathered) {
            self.rows.at(0usize, self.index(span, position))
        } else {
            span.base + self.rows.step(self.offset(span, position))
        };
        K::cast_from(self.values.get(at))
    }

    /// The bits at `position + distance`, addressed so that loads at several distances share a
    /// register.
    pub fn bits_after<K: Int>(&self, span: Span, position: u32, #[comptime] distance: u32) -> K {
        if comptime!(self.sampled || self.gathered) {
            self.bits::<K>(span, position + distance)
        } else {
            let at = anchor(span.base + self.rows.step(position));
            K::cast_from(self.values.get(at + self.rows.step(distance.runtime())))
        }
    }

    pub fn index(&self, span: Span, position: u32) -> u32 {
        let offset = self.offset(span, position);
        if comptime!(self.indexed) {
            self.indices[span.base + offset as usize]
        } else {
            span.start + offset
        }
    }

    pub fn copy<I: Int>(
        &self,
        span: Span,
        position: u32,
        sink: &mut Sink<E, I>,
        row: usize,
        column: u32,
    ) {
        sink.put::<E>(row, column, self.bits::<E>(span, position), self.index(span, position));
    }
}
