//! The geometry of a tile.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::{NONE, bit_length, excess, low_bits};
use crate::gpu::primitives::team::Teams;

/// Units whose slots form a block, which stays with them in all but the widest steps of a merge.
pub const BLOCK_UNITS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// Slots: a power of two, and at least a block.
    pub size: u32,
    /// Slots that a unit holds: 8, 16 or 32. More take fewer steps in all, and fewer finish sooner.
    pub items: u32,
    /// Whether elements bring their own indices. Otherwise an element's index is its column.
    pub indexed: bool,
    /// Whether the tile holds several rows, staged in shared memory, or one, loaded into registers.
    pub staged: bool,
}

impl TileShape {
    pub fn units(self) -> u32 {
        self.size / self.items
    }

    pub fn item_bits(self) -> u32 {
        self.items.ilog2()
    }

    pub fn block(self) -> u32 {
        BLOCK_UNITS * self.items
    }

    /// A mask of all of a unit's items.
    pub fn all_items(self) -> u32 {
        u32::MAX >> (32 - self.items)
    }

    /// [`padded`], for a constant.
    pub fn padded(self, slot: u32) -> usize {
        (slot + (slot >> self.item_bits()) + if self.staged { slot >> 10 } else { 0 }) as usize
    }

    /// The [bins](super::bins) that a unit looks after. An odd number spreads them over the banks.
    /// Buckets are narrow ranges of keys, so they fill their bins more evenly than rows do.
    pub fn bins(self) -> u32 {
        self.items / if self.indexed && self.items > 8 { 4 } else { 2 } + 1
    }

    /// The length of the arrays of elements.
    pub fn elements(self) -> usize {
        if self.staged { self.padded(self.size) } else { self.size as usize }
    }

    pub fn shared_bytes(self, key_width: usize) -> usize {
        let bins = if self.staged { 0 } else { self.bins() * self.units() + 64 };
        (self.padded(self.size) + (bins + self.units()) as usize) * 4
            + self.elements() * (key_width + if self.indexed { 4 } else { 0 })
            + Teams::whole_cube(self.units()).collective_bytes(4)
            + 128
    }
}

/// Where a slot lies in shared memory. The gaps spread a unit's items, and the rows of a staged
/// tile, over the banks. For slots with no bit in common, it is the sum of their places.
#[cube]
pub fn padded(slot: u32, #[comptime] shape: TileShape) -> usize {
    let place = slot + (slot >> comptime!(shape.item_bits()));
    if comptime!(shape.staged) { (place + (slot >> 10)) as usize } else { place as usize }
}

/// The rows of a tile.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Extent {
    /// Elements in a row. The rest of its slots are padding.
    pub len: u32,
    /// A row has `2^levels` slots, and at least 2.
    pub levels: u32,
    /// The first units, which load the elements.
    pub loaders: u32,
}

#[cube]
impl Extent {
    /// One row at the start of the tile.
    pub fn single(len: u32, #[comptime] shape: TileShape) -> Extent {
        let levels = max(bit_length::<u32>(len - 1), comptime!(shape.item_bits()));
        let blocks = (len - 1) / comptime!(shape.block()) + 1;
        Extent {
            len,
            levels,
            loaders: min(blocks * BLOCK_UNITS, (1u32 << levels) / comptime!(shape.items)),
        }
    }

    /// Takes a slot's column out of it.
    pub fn mask(&self) -> u32 {
        (1u32 << self.levels) - 1
    }

    /// Whether this unit's block holds an element. Other blocks cost next to nothing.
    pub fn is_live(&self, #[comptime] shape: TileShape) -> bool {
        let block = UNIT_POS_X - UNIT_POS_X % BLOCK_UNITS;
        block < self.loaders && (block * comptime!(shape.items)) & self.mask() < self.len
    }

    /// The mask of this unit's consecutive slots whose column is below `end`.
    pub fn slots_before(&self, end: u32, #[comptime] shape: TileShape) -> u32 {
        let slots = low_bits(excess(end, (UNIT_POS_X * comptime!(shape.items)) & self.mask()));
        // Short rows repeat within the unit.
        let repeat = if comptime!(shape.staged) {
            NONE / low_bits(self.mask() + 1)
        } else {
            u32::cast_from(UNIT_POS_X < self.loaders)
        };
        (slots * repeat) & comptime!(shape.all_items())
    }

    /// The column of the element that this unit takes as `item`. Past the row for padding.
    pub fn column(&self, #[comptime] item: u32, #[comptime] shape: TileShape) -> u32 {
        if comptime!(shape.staged) {
            (UNIT_POS_X * comptime!(shape.items) + item) & self.mask()
        } else {
            UNIT_POS_X + item * self.loaders
        }
    }
}
