//! Long rows as tiles, in which each unit of a cube loads a few elements at once.

use cubecl::prelude::*;

use crate::gpu::context::Gpu;
use crate::gpu::layout::Rows;

/// Elements that a unit loads at once.
pub const ITEMS: u32 = 8;

/// Plain cubes that a processor runs at once, at up to 40 registers.
const RESIDENT_CUBES: usize = 6;

impl Gpu {
    /// The cubes that share each of `rows` rows of `len`, with [`ITEMS`] to a unit at a time.
    pub(super) fn parts(&self, rows: usize, len: usize) -> usize {
        let tiles = len.div_ceil(self.plain_units() * ITEMS as usize);
        tiles.min((RESIDENT_CUBES * self.tuning.count.processors).div_ceil(rows)).max(1)
    }
}

/// The number of tiles of `units` units that cover `len` elements.
#[cube]
pub fn tiles(len: u32, #[comptime] units: u32) -> u32 {
    (len + comptime!(units * ITEMS - 1)) / comptime!(units * ITEMS)
}

/// The position of a unit's `item` in `tile`. Neighbouring units take neighbouring elements.
#[cube]
pub fn striped(tile: u32, item: u32, #[comptime] units: u32) -> u32 {
    (tile * ITEMS + item) * units + UNIT_POS_X
}

/// A unit's elements of `tile` in the `len` from `start`. The last one stands in for any past it.
#[cube]
pub(in crate::gpu) fn load_tile<E: Int, K: Int>(
    input: &[E],
    rows: &Rows,
    start: usize,
    len: u32,
    tile: u32,
    #[comptime] units: u32,
) -> Array<K> {
    let mut bits = Array::<K>::new(ITEMS as usize);
    #[unroll]
    for item in 0..ITEMS {
        let column = min(striped(tile, item, units), len - 1);
        bits[item as usize] = K::cast_from(input[start + rows.step(column)]);
    }
    bits
}
