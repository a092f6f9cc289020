//! The geometry of a tile.

use cubecl::prelude::*;

use crate::gpu::primitives::team::Teams;

/// The most elements that a bin may end up with, as they are ranked by comparing all pairs.
pub const BIN_LIMIT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// Slots: a power of two up to 2^14, so that a position and a count share 32 bits.
    pub size: u32,
    /// Slots that a unit holds.
    pub items: u32,
    /// Bins that a unit sums. An odd number keeps neighbouring units on different banks.
    pub bins: u32,
    /// 32-bit words in a key.
    pub key_words: u32,
    pub rows: TileRows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileRows {
    /// One row, whose elements bring their own indices.
    Indexed,
    /// One row. An element's index is its column, here and below.
    Single,
    /// Several rows, one after another.
    Consecutive,
    /// Several rows, column by column.
    Interleaved,
}

impl TileShape {
    pub fn units(self) -> u32 {
        self.size / self.items
    }

    pub fn indexed(self) -> bool {
        self.rows == TileRows::Indexed
    }

    pub fn all_bins(self) -> u32 {
        self.units() * self.bins
    }

    /// Words that order an element: those of its key, then its index.
    pub fn pair_words(self) -> u32 {
        self.key_words + 1
    }

    /// The bins, and later the elements, with spare words for empty slots and reads past the last bin.
    pub fn words(self) -> usize {
        let planes = self.pair_words() + u32::from(self.indexed());
        self.all_bins().max(planes * self.size) as usize + 4
    }

    /// The least and the greatest of each word, for each bin that can be over the limit.
    pub fn range_words(self) -> usize {
        (2 * self.pair_words() * self.size / BIN_LIMIT) as usize
    }

    pub fn shared_bytes(self) -> usize {
        let collectives = Teams::whole_cube(self.units()).collective_bytes(16 * self.key_words as usize + 8);
        4 * (self.words() + self.range_words()) + collectives
    }
}

/// Division of numbers below 2^15 by one below 2^15, as a multiplication.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Divisor {
    pub value: u32,
    reciprocal: u32,
}

#[cube]
impl Divisor {
    pub fn new(value: u32) -> Divisor {
        Divisor { value, reciprocal: 0x8000_0000u32 / value }
    }

    pub fn div_mod(&self, dividend: u32) -> (u32, u32) {
        let quotient = u32::mul_hi(2 * dividend + 1, self.reciprocal);
        (quotient, dividend - quotient * self.value)
    }
}

/// The rows in a tile. Unit `u` takes slots `u`, `u + units`, and so on.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Extent {
    pub rows: Divisor,
    pub len: Divisor,
    /// Slots in use.
    pub count: u32,
}

#[cube]
impl Extent {
    pub fn new(rows: u32, len: u32) -> Extent {
        Extent { rows: Divisor::new(rows), len: Divisor::new(len), count: rows * len }
    }

    /// The row and the column of a slot.
    pub fn locate(&self, slot: u32, #[comptime] shape: TileShape) -> (u32, u32) {
        match comptime!(shape.rows) {
            TileRows::Indexed => (0u32.runtime(), slot),
            TileRows::Single => (0u32.runtime(), slot),
            TileRows::Consecutive => self.len.div_mod(slot),
            TileRows::Interleaved => {
                let (column, row) = self.rows.div_mod(slot);
                (row, column)
            }
        }
    }

    /// As [`Self::locate`] for this unit's `item`, which is the last element if its slot is empty.
    pub fn source(&self, #[comptime] item: u32, #[comptime] shape: TileShape) -> (u32, u32) {
        self.locate(min(own_slot(item, shape), self.count - 1), shape)
    }
}

#[cube]
pub fn own_slot(#[comptime] item: u32, #[comptime] shape: TileShape) -> u32 {
    UNIT_POS_X + comptime!(item * shape.units())
}
