//! Spreads each crowded bin of a tile over as many bins as its share of the elements.
//!
//! A crowded bin is divided by the first word of its pairs that varies, over that word's range in
//! the bin: outliers, clusters and runs of equal keys each take one round. Every round divides each
//! range by more than [`BIN_LIMIT`], which bounds the rounds for any data.

use cubecl::prelude::*;

use super::shape::{BIN_LIMIT, TileShape};
use super::tile::{Tile, pair_word};
use crate::gpu::primitives::bits::NONE;

/// Refines `bins` until none is crowded. The whole cube must call it.
#[cube]
pub fn refine<K: Int>(tile: &Tile, keys: &Array<K>, indices: &Array<u32>, bins: &mut Array<u32>) {
    let (shape, items) = (comptime!(tile.shape), comptime!(tile.shape.items as usize));
    // Loops over a copy keep this path small, and leave the registers to the usual one.
    let mut own = Elements::<K> {
        keys: Array::<K>::new(items),
        indices: Array::<u32>::new(items),
        bins: Array::<u32>::new(items),
        len: ((tile.extent.count + comptime!(shape.units() - 1) - UNIT_POS_X) / comptime!(shape.units())) as usize,
        ranges: Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.range_words())),
        shape,
    };
    #[unroll]
    for item in 0..items {
        own.keys[item] = keys[item];
        own.indices[item] = indices[item];
        own.bins[item] = bins[item];
    }
    loop {
        own.look_up_bins(tile);
        sync_cube();
        tile.clear_bins();
        own.find_ranges();
        sync_cube();
        own.count_in_new_bins(tile);
        if !tile.scan() {
            break;
        }
    }
    #[unroll]
    for item in 0..items {
        bins[item] = own.bins[item];
    }
}

#[derive(CubeType)]
struct Elements<K: Int> {
    keys: Array<K>,
    indices: Array<u32>,
    /// Each element's bin, or during a round that bin's start and count.
    bins: Array<u32>,
    len: usize,
    /// For each crowded bin and word, the least value and the complement of the greatest.
    ranges: Shared<[Atomic<u32>]>,
    #[cube(comptime)]
    shape: TileShape,
}

#[cube]
impl<K: Int> Elements<K> {
    fn look_up_bins(&mut self, tile: &Tile) {
        let shape = comptime!(self.shape);
        for word in range_stepped(UNIT_POS_X, comptime!(shape.range_words() as u32), comptime!(shape.units())) {
            self.ranges[word as usize].store(NONE);
        }
        for item in 0..self.len {
            self.bins[item] = tile.words[self.bins[item] as usize].load();
        }
    }

    /// Crowded bins start more than the limit apart, which gives each its own ranges.
    fn range(&self, bin: u32, #[comptime] word: u32) -> usize {
        (2 * ((bin >> 16) / BIN_LIMIT * comptime!(self.shape.pair_words()) + word)) as usize
    }

    fn word(&self, item: usize, #[comptime] word: u32) -> u32 {
        pair_word::<K>(self.keys[item], self.indices[item], word, comptime!(self.shape))
    }

    fn find_ranges(&self) {
        // A unit's indices rise, so from these ends its first try at a bound is usually its last.
        for item in 0..self.len {
            self.bound(item, false);
            self.bound(self.len - 1 - item, true);
        }
    }

    fn bound(&self, item: usize, #[comptime] greatest: bool) {
        let (bin, words) = (self.bins[item], comptime!(self.shape.pair_words()));
        if bin & 0xffff > BIN_LIMIT {
            #[unroll]
            for word in 0..words {
                let at = self.range(bin, word) + comptime!(greatest as usize);
                let bound = if greatest { !self.word(item, word) } else { self.word(item, word) };
                // Reading first keeps a frequent key from queueing on its range.
                if bound < self.ranges[at].load() {
                    self.ranges[at].fetch_min(bound);
                }
            }
        }
    }

    fn count_in_new_bins(&mut self, tile: &Tile) {
        for item in 0..self.len {
            let old = self.bins[item];
            let mut bin = tile.bins_before(old >> 16);
            if old & 0xffff > BIN_LIMIT {
                let mut offset = 0u32;
                let mut range = 0u32;
                #[unroll]
                for word in 0..comptime!(self.shape.pair_words()) {
                    let at = self.range(old, word);
                    let (least, greatest) = (self.ranges[at].load(), !self.ranges[at + 1].load());
                    offset = select(range == 0, self.word(item, word) - least, offset);
                    range = select(range == 0, greatest - least, range);
                }
                // The factor may be rough, as it is the same for the whole bin, and rounding is monotone.
                let share = tile.bins_before(old & 0xffff);
                let root = f32::inverse_sqrt(f32::cast_from(range) + 1.0);
                bin += min(u32::cast_from(f32::cast_from(offset) * (f32::cast_from(share) * root * root)), share - 1);
            }
            self.bins[item] = bin;
            tile.words[bin as usize].fetch_add(1u32);
        }
    }
}
