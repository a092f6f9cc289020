//! Chooses the size of a tile, and the slots of each of its units.

use super::shape::{BLOCK_UNITS, TileShape};
use crate::gpu::tuning::Tuning;

/// Smaller tiles would save nothing but cost more kernels to compile.
pub const SMALLEST_TILE: usize = 1024;
/// The slots of a unit when the time for one tile matters more than the work for all.
pub const FEWEST_ITEMS: usize = 8;

/// Where shared memory is scarce, small tiles keep more cubes in flight.
pub fn favours_small_tiles(tuning: &Tuning) -> bool {
    tuning.shared_bytes <= 1 << 16
}

/// The slots of a staged tile. A larger one reads columns in longer runs.
pub fn staged_tile(tuning: &Tuning, interleaved: bool) -> usize {
    let wide = interleaved && !favours_small_tiles(tuning);
    tuning.staged_tile.unwrap_or(if wide { 4 * SMALLEST_TILE } else { SMALLEST_TILE })
}

fn staged_items(tuning: &Tuning) -> usize {
    tuning.staged_items.unwrap_or(if favours_small_tiles(tuning) { FEWEST_ITEMS } else { 32 })
}

/// Makes the tiles of a launch over `elements` elements.
#[derive(Clone, Copy)]
pub(super) struct Tiler<'a> {
    pub tuning: &'a Tuning,
    pub elements: usize,
    pub key_width: usize,
    pub indexed: bool,
    pub staged: bool,
}

impl Tiler<'_> {
    pub fn is_sparse(self) -> bool {
        self.elements <= self.tuning.busy_cubes * SMALLEST_TILE / 2
    }

    /// A tile for at least `wanted` elements, or the largest that the device has.
    pub fn tile(self, wanted: usize) -> TileShape {
        let Self { tuning, key_width, indexed, staged, .. } = self;
        let usual = if staged { staged_items(tuning) } else { tuning.tile_items };
        let items = if self.is_sparse() { FEWEST_ITEMS } else { usual };
        let shape = |size: usize| TileShape {
            size: size as u32,
            items: items.max(size / tuning.units) as u32,
            indexed,
            staged,
        };
        let most = wanted
            .min(tuning.row_tile)
            .min(tuning.units * 32)
            .max(SMALLEST_TILE)
            .next_power_of_two();
        shape(
            tuning
                .fitting(most, |size| shape(size).shared_bytes(key_width))
                .max(items * BLOCK_UNITS as usize),
        )
    }
}

pub fn longest_tiled_row(tuning: &Tuning, key_width: usize) -> usize {
    Tiler { tuning, elements: 0, key_width, indexed: false, staged: false }.tile(usize::MAX).size
        as usize
}
