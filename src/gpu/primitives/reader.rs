//! The (value, index) pairs that a kernel reads.

use cubecl::prelude::*;

use super::bits::{anchor, constant, sample_position};
use super::output::Output;
use crate::gpu::context::{Buffer, seed};
use crate::gpu::layout::{Matrix, Rows};
use crate::order::Format;

/// Elements, with their indices unless those are their positions.
#[derive(Clone)]
pub(in crate::gpu) struct Source {
    pub matrix: Matrix,
    pub indices: Option<Buffer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    Pairs,
    /// A random sample of the pairs.
    Sample,
    /// For a result without indices. The order of equal keys shows only among a float's zeros and
    /// NaNs, so only those keep their index, and any other element goes by where it lies.
    Values(Format),
}

impl Reading {
    /// Whether any element has to keep its index when it moves.
    pub fn needs_indices(self) -> bool {
        !matches!(self, Self::Values(format) if format.nan_key().is_none())
    }
}

impl Source {
    pub fn of_pairs(pairs: &Output) -> Self {
        Self { matrix: pairs.matrix(), indices: pairs.has_indices.then(|| pairs.indices.clone()) }
    }

    pub fn arg<E: Int>(&self, reading: Reading) -> ReaderLaunch<E> {
        let Matrix { buffer, layout } = &self.matrix;
        ReaderLaunch::new(
            buffer.arg(),
            self.indices.as_ref().unwrap_or(buffer).arg(),
            layout.arg(),
            seed(),
            self.indices.is_some(),
            reading,
        )
    }
}

/// A [`Source`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(in crate::gpu) struct Reader<E: Int> {
    values: Box<[E]>,
    indices: Box<[u32]>,
    pub rows: Rows,
    pub seed: u32,
    /// Whether elements bring their own indices. Otherwise an element's index is its column.
    #[cube(comptime)]
    pub indexed: bool,
    #[cube(comptime)]
    pub reading: Reading,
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
        Span { base: self.rows.at(row, start), start, len, population: len }
    }

    fn offset(&self, span: Span, position: u32) -> u32 {
        if comptime!(self.reading == Reading::Sample) {
            sample_position(position, span.len, span.population, self.seed)
        } else {
            position
        }
    }

    pub fn bits<K: Int>(&self, span: Span, position: u32) -> K {
        K::cast_from(self.values[span.base + self.rows.step(self.offset(span, position))])
    }

    /// The bits at `position + distance`, addressed so that loads at several distances share a
    /// register.
    pub fn bits_after<K: Int>(&self, span: Span, position: u32, #[comptime] distance: u32) -> K {
        if comptime!(self.reading == Reading::Sample) {
            self.bits::<K>(span, position + distance)
        } else {
            K::cast_from(
                self.values[anchor(span.base + self.rows.step(position))
                    + self.rows.step(distance.runtime())],
            )
        }
    }

    pub fn index(&self, span: Span, position: u32) -> u32 {
        let offset = self.offset(span, position);
        let mut index = span.start + offset;
        if comptime!(self.indexed) {
            if comptime!(matches!(self.reading, Reading::Values(_))) {
                if self.keeps_index::<E>(self.bits::<E>(span, position)) {
                    index = self.indices[span.base + offset as usize];
                }
            } else {
                index = self.indices[span.base + offset as usize];
            }
        }
        index
    }

    /// Whether an element has to keep its index when it moves.
    pub fn keeps_index<K: Int>(&self, bits: K) -> bool {
        match comptime!(self.reading) {
            Reading::Values(format) => {
                let magnitude = bits & constant::<K>(comptime!(format.sign() - 1));
                comptime!(format.infinity() != 0)
                    && magnitude - K::new(1) >= constant::<K>(comptime!(format.infinity()))
            }
            _ => true.runtime(),
        }
    }
}
