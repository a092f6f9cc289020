//! The shared memory of a cube that [sorts](super::tile_sort), and the way its results leave.

use cubecl::prelude::*;

use super::shape::{Extent, TileShape, padded};
use crate::gpu::primitives::bits::anchor;
use crate::gpu::primitives::output::Sink;
use crate::gpu::tuning::Tuning;

/// Stores that a unit prepares together.
pub const STORES: u32 = 4;

/// How long a tile tries each quick way before it pays for the sure one. See [`Tuning`].
#[derive(CubeLaunch, CubeType)]
pub struct Patience {
    pub merge_rounds: u32,
    pub repair_rounds: u32,
}

pub fn patience(tuning: &Tuning) -> PatienceLaunch {
    PatienceLaunch::new(tuning.merge_rounds, tuning.repair_rounds)
}

/// The elements that a unit brings to a sort: those of [`Extent::column`], if it is a loader.
/// Padding takes a copy of any element.
#[derive(CubeType)]
pub struct Items<K: Int> {
    pub bits: Array<K>,
    pub indices: Array<u32>,
}

#[cube]
impl<K: Int> Items<K> {
    pub fn new(#[comptime] shape: TileShape) -> Items<K> {
        let len = comptime!(shape.items as usize);
        Items::<K> { bits: Array::<K>::new(len), indices: Array::<u32>::new(len) }
    }
}

#[derive(CubeType)]
pub struct Tile<K: Int> {
    pub bits: Shared<[K]>,
    pub indices: Shared<[u32]>,
    /// After the sort, the low bits of a slot's word are the column of the element that belongs
    /// there.
    pub order: Shared<[u32]>,
    #[cube(comptime)]
    pub shape: TileShape,
}

#[cube]
impl<K: Int> Tile<K> {
    pub fn new(#[comptime] shape: TileShape) -> Tile<K> {
        Tile::<K> {
            bits: Shared::<[K]>::new_slice(comptime!(shape.elements())),
            indices: Shared::<[u32]>::new_slice(comptime!(if shape.indexed {
                shape.elements()
            } else {
                1
            })),
            order: Shared::<[u32]>::new_slice(comptime!(shape.padded(shape.size))),
            shape,
        }
    }

    /// The bits and the index of the element that the sort has brought to `slot`.
    pub fn get(&self, slot: u32, extent: Extent) -> (K, u32) {
        self.element(slot, self.order[padded(slot, comptime!(self.shape))], extent)
    }

    /// The element of `slot`'s row whose column is in the low bits of `word`.
    pub fn element(&self, slot: u32, word: u32, extent: Extent) -> (K, u32) {
        let shape = comptime!(self.shape);
        let column = word & extent.mask();
        let source = if comptime!(shape.staged) {
            padded((slot & !extent.mask()) | column, shape)
        } else {
            column as usize
        };
        (self.bits[source], if comptime!(shape.indexed) { self.indices[source] } else { column })
    }

    /// Writes the first `kept` elements of a single sorted row to `row`, from column `start`.
    pub(in crate::gpu) fn write<E: Int, I: Int>(
        &self,
        extent: Extent,
        sink: &mut Sink<E, I>,
        row: usize,
        start: u32,
        kept: u32,
    ) {
        let (shape, units) = (comptime!(self.shape), comptime!(self.shape.units()));
        for first in range_stepped(UNIT_POS_X, kept, comptime!(STORES * units)) {
            let mut values = Array::<K>::new(STORES as usize);
            let mut companions = Array::<I>::new(STORES as usize);
            #[unroll]
            for item in 0..STORES {
                let word = self.order
                    [anchor(padded(first, shape)) + comptime!(shape.padded(item * units))];
                let (bits, index) = self.element(0u32, word, extent);
                values[item as usize] = bits;
                companions[item as usize] = sink.companion(row, index);
            }
            #[unroll]
            for item in 0..STORES {
                if first + item * units < kept {
                    sink.store::<K>(
                        row,
                        start + first + item * units,
                        values[item as usize],
                        companions[item as usize],
                    );
                }
            }
        }
    }
}
