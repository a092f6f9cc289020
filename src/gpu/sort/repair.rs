//! Orders the runs of a tile whose elements agree in all the bits that the network has seen.
//!
//! Usual runs are short or hold equal keys, and a few swaps settle them. The rest go through the
//! network again with their next bits, so no data takes more than two passes for 32-bit keys.

use cubecl::prelude::*;

use super::network::{Extent, ITEMS, padded};
use super::tile::Tile;
use super::window::Squeeze;
use crate::gpu::primitives::bits::{NONE, bit_length, low_bits, pop_lowest};
use crate::gpu::primitives::key::{Keying, precedes};
use crate::gpu::primitives::team::Vote;

const EVEN_PAIRS: u32 = 0x5555_5555;
/// The pairs that a neighbouring unit's swap can disturb.
const EDGE_PAIRS: u32 = 0x8000_0001;
/// A unit inside one run that swaps this often in a round is far from sorted.
const HOPELESS_SWAPS: u32 = 8;

const SETTLED: u32 = 0;
const MOVING: u32 = 1;
const HOPELESS: u32 = 2;

/// Odd-even transposition of the `joined` pairs. Tells the whole cube whether the tile is sorted.
#[cube]
pub fn swap_neighbours<K: Int>(
    tile: &mut Tile<K>,
    keying: &Keying,
    extent: Extent,
    joined: u32,
    rounds: u32,
    vote: &mut Vote,
) -> bool {
    // Neighbours have just read this unit's first word.
    sync_cube();
    let mut unchecked = joined;
    let mut state = MOVING.runtime();
    let mut round = 0u32;
    while state == MOVING && round < rounds {
        let mut swaps = swap_pairs::<K>(tile, keying, extent, unchecked & EVEN_PAIRS);
        unchecked = (unchecked | (swaps << 1) | (swaps >> 1) | EDGE_PAIRS) & joined;
        sync_cube();
        let odd_swaps = swap_pairs::<K>(tile, keying, extent, unchecked & !EVEN_PAIRS);
        unchecked = ((odd_swaps << 1) | (odd_swaps >> 1) | EDGE_PAIRS) & joined;
        swaps |= odd_swaps;
        let hopeless = joined == NONE && u32::count_ones(swaps) >= HOPELESS_SWAPS;
        // Every pair that an even swap disturbed has been checked since.
        state = vote.max(select(hopeless, HOPELESS, select(odd_swaps != 0, MOVING, SETTLED)));
        round += 1;
    }
    state == SETTLED
}

/// Orders each of the unit's `pairs`, none adjacent, and returns those that were swapped.
#[cube]
fn swap_pairs<K: Int>(tile: &mut Tile<K>, keying: &Keying, extent: Extent, pairs: u32) -> u32 {
    let mut pending = pairs;
    let mut swapped = 0u32;
    while pending != 0 {
        let item = pop_lowest(&mut pending);
        let slot = UNIT_POS * ITEMS + item;
        let (word, next_word) = (tile.order[padded(slot)], tile.order[padded(slot + 1)]);
        let (bits, index) = tile.element(slot, word, extent);
        let (next_bits, next_index) = tile.element(slot, next_word, extent);
        if precedes::<K>(keying.key::<K>(next_bits), next_index, keying.key::<K>(bits), index) {
            tile.order[padded(slot)] = next_word;
            tile.order[padded(slot + 1)] = word;
            swapped |= 1u32 << item;
        }
    }
    swapped
}

/// The runs around a unit's slots, and what a further pass of the network must remember.
#[derive(CubeType)]
pub struct Runs {
    /// Bit `i` is set if the unit's slot `i` and the next are in one run.
    pub joined: u32,
    /// The first slot of the run of the unit's first slot.
    start: u32,
    /// The last slot of the run of the unit's last slot.
    end: u32,
    all_joined: Shared<[u32]>,
    /// The order before the pass.
    columns: Array<u32>,
}

#[cube]
impl Runs {
    pub fn new(#[comptime] units: u32) -> Runs {
        Runs {
            joined: 0u32,
            start: 0u32,
            end: 0u32,
            all_joined: Shared::<[u32]>::new_slice(units as usize),
            columns: Array::<u32>::new(ITEMS as usize),
        }
    }

    /// The first slot of the run of the unit's slot `item`, and the bits of an offset within it.
    fn around(&self, item: u32) -> (u32, u32) {
        let first = UNIT_POS * ITEMS;
        let (earlier, later) = (!self.joined & low_bits(item), !self.joined >> item);
        let start = select(earlier == 0, self.start, first + bit_length::<u32>(earlier));
        let end = select(later == 0, self.end, first + item + u32::trailing_zeros(later));
        (start, bit_length::<u32>(end - start))
    }

    fn find_ends(&mut self) {
        self.all_joined[UNIT_POS as usize] = self.joined;
        sync_cube();
        let mut unit = UNIT_POS;
        let mut breaks = 0u32;
        while breaks == 0 && unit > 0 {
            unit -= 1;
            breaks = !self.all_joined[unit as usize];
        }
        self.start = unit * ITEMS + bit_length::<u32>(breaks);
        // The last slot of a row is joined to nothing, which ends the search.
        unit = UNIT_POS;
        breaks = !self.joined & comptime!(1u32 << (ITEMS - 1));
        while breaks == 0 {
            unit += 1;
            breaks = !self.all_joined[unit as usize];
        }
        self.end = unit * ITEMS + u32::trailing_zeros(breaks);
    }

    /// Replaces the order with words that sort each run by its bits after the first `skip`.
    ///
    /// A run of `n` slots owns `n` times the range that one slot has, so the longer the run, the
    /// more room there is for the offset that keeps the pass stable.
    pub fn encode<K: Int>(&mut self, tile: &mut Tile<K>, keying: &Keying, extent: Extent, squeeze: &Squeeze<K>, skip: u32) {
        self.find_ends();
        let window = squeeze.window(skip);
        if extent.is_live(UNIT_POS * ITEMS) {
            for item in 0..ITEMS {
                let slot = UNIT_POS * ITEMS + item;
                let (start, offset_bits) = self.around(item);
                let word = tile.order[padded(slot)];
                let (bits, index) = tile.element(slot, word, extent);
                let code = squeeze.key_part(&window, keying.key::<K>(bits)) | squeeze.index_part(&window, index);
                self.columns[item as usize] = word & extent.mask();
                let digit = code >> (extent.levels + 1);
                tile.order[padded(slot)] = (start << (32 - extent.levels)) + (digit << offset_bits) + (slot - start);
            }
        }
    }

    /// Turns the sorted words of [`Self::encode`] back into an order, and splits the runs they tell apart.
    pub fn apply(&mut self, order: &mut Shared<[u32]>, extent: Extent) {
        let first = UNIT_POS * ITEMS;
        let items = select(extent.is_live(first), ITEMS, 0u32);
        let mut joined = self.joined;
        for item in 0..items {
            let (start, offset_bits) = self.around(item);
            let word = order[padded(first + item)];
            self.columns[item as usize] |= (start + (word & low_bits(offset_bits))) << 16;
            if (joined >> item) & 1 != 0 && (word ^ order[padded(first + item + 1)]) >> offset_bits != 0 {
                joined ^= 1u32 << item;
            }
        }
        self.joined = joined;
        self.publish(order, items);
        for item in 0..items {
            self.columns[item as usize] = order[padded(self.columns[item as usize] >> 16)];
        }
        self.publish(order, items);
    }

    fn publish(&self, order: &mut Shared<[u32]>, items: u32) {
        sync_cube();
        for item in 0..items {
            order[padded(UNIT_POS * ITEMS + item)] = self.columns[item as usize];
        }
        sync_cube();
    }
}
