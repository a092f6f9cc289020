//! Orders the runs of a tile whose elements agree in all the bits that the network has seen.
//!
//! Usual runs are short or hold equal keys, and a few swaps settle them. The rest go through the
//! network again with their next bits, of which each pass settles at least 16.

use cubecl::prelude::*;

use super::shape::{Extent, TileShape, padded};
use super::squeeze::Squeeze;
use super::tile::Tile;
use crate::gpu::primitives::bits::{bit_length, low_bits, pop_lowest};
use crate::gpu::primitives::key::{Keying, precedes};
use crate::gpu::primitives::team::Vote;

const EVEN_PAIRS: u32 = 0x5555_5555;

const SETTLED: u32 = 0;
const MOVING: u32 = 1;
const HOPELESS: u32 = 2;

/// Odd-even transposition of the `joined` pairs, of which some are known to start `in_order`. Tells
/// the whole cube whether the tile is sorted.
#[cube]
pub fn swap_neighbours<K: Int>(
    tile: &mut Tile<K>,
    keying: &Keying,
    extent: Extent,
    joined: u32,
    in_order: u32,
    rounds: u32,
    vote: &mut Vote,
) -> bool {
    let shape = comptime!(tile.shape);
    // The pairs that a neighbouring unit's swap can disturb.
    let edges = comptime!(1u32 << (shape.items - 1) | 1);
    // Neighbours have just read this unit's first word.
    sync_cube();
    let mut unchecked = joined & !in_order;
    let mut state = MOVING.runtime();
    let mut round = 0u32;
    while state == MOVING && round < rounds {
        let mut swaps = swap_pairs::<K>(tile, keying, extent, unchecked & EVEN_PAIRS);
        unchecked = (unchecked | (swaps << 1) | (swaps >> 1) | edges) & joined;
        sync_cube();
        let odd_swaps = swap_pairs::<K>(tile, keying, extent, unchecked & !EVEN_PAIRS);
        unchecked = ((odd_swaps << 1) | (odd_swaps >> 1) | edges) & joined;
        swaps |= odd_swaps;
        // A run that spans this many slots and is this far from sorted will not settle in time.
        let hopeless = comptime!(shape.items >= 16)
            && joined == comptime!(shape.all_items())
            && u32::count_ones(swaps) >= 6;
        // Every pair that an even swap disturbed has been checked since.
        state = vote.max(select(hopeless, HOPELESS, select(odd_swaps != 0, MOVING, SETTLED)));
        round += 1;
    }
    state == SETTLED
}

/// Orders each of the unit's `pairs`, none adjacent, and returns those that were swapped.
#[cube]
fn swap_pairs<K: Int>(tile: &mut Tile<K>, keying: &Keying, extent: Extent, pairs: u32) -> u32 {
    let shape = comptime!(tile.shape);
    let mut pending = pairs;
    let mut swapped = 0u32;
    while pending != 0 {
        let item = pop_lowest(&mut pending);
        let slot = UNIT_POS_X * comptime!(shape.items) + item;
        let (place, next_place) = (padded(slot, shape), padded(slot + 1, shape));
        let (word, next_word) = (tile.order[place], tile.order[next_place]);
        let (bits, index) = tile.element(slot, word, extent);
        let (next_bits, next_index) = tile.element(slot, next_word, extent);
        if precedes::<K>(keying.key::<K>(next_bits), next_index, keying.key::<K>(bits), index) {
            tile.order[place] = next_word;
            tile.order[next_place] = word;
            swapped |= 1u32 << item;
        }
    }
    swapped
}

/// The runs around a unit's slots, and what a further pass of the network must remember.
///
/// Its loops go over bit masks, so that compilers keep this rare path small and out of registers.
#[derive(CubeType)]
pub struct Runs {
    /// Bit `i` is set if the unit's slot `i` and the next are in one run.
    pub joined: u32,
    /// The first slot of the run of the unit's first slot.
    start: u32,
    /// The last slot of the run of the unit's last slot.
    end: u32,
    all_breaks: Shared<[u32]>,
    /// The order before the pass.
    columns: Array<u32>,
    #[cube(comptime)]
    shape: TileShape,
}

#[cube]
impl Runs {
    pub fn new(#[comptime] shape: TileShape) -> Runs {
        Runs {
            joined: 0u32,
            start: 0u32,
            end: 0u32,
            all_breaks: Shared::<[u32]>::new_slice(comptime!(shape.units() as usize)),
            columns: Array::<u32>::new(comptime!(shape.items as usize)),
            shape,
        }
    }

    fn slot(&self, item: u32) -> u32 {
        UNIT_POS_X * comptime!(self.shape.items) + item
    }

    fn place(&self, item: u32) -> usize {
        padded(self.slot(item), comptime!(self.shape))
    }

    fn elements(&self, extent: Extent) -> u32 {
        extent.slots_before(extent.len, comptime!(self.shape))
    }

    /// The unit's slots that end a run.
    fn breaks(&self) -> u32 {
        self.joined ^ comptime!(self.shape.all_items())
    }

    /// The first slot of the run of the unit's slot `item`, and the bits of an offset within it.
    fn around(&self, item: u32) -> (u32, u32) {
        let (earlier, later) = (self.breaks() & low_bits(item), self.breaks() >> item);
        let start = select(earlier == 0, self.start, self.slot(bit_length::<u32>(earlier)));
        let end = select(later == 0, self.end, self.slot(item + u32::trailing_zeros(later)));
        (start, bit_length::<u32>(end - start))
    }

    fn find_ends(&mut self) {
        let items = comptime!(self.shape.items);
        self.all_breaks[UNIT_POS_X as usize] = self.breaks();
        sync_cube();
        let mut unit = UNIT_POS_X;
        let mut breaks = 0u32;
        while breaks == 0 && unit > 0 {
            unit -= 1;
            breaks = self.all_breaks[unit as usize];
        }
        self.start = unit * items + bit_length::<u32>(breaks);
        // The last slot of a row is joined to nothing, which ends the search.
        unit = UNIT_POS_X;
        breaks = self.breaks() & comptime!(1u32 << (items - 1));
        while breaks == 0 {
            unit += 1;
            breaks = self.all_breaks[unit as usize];
        }
        self.end = unit * items + u32::trailing_zeros(breaks);
    }

    /// Replaces the order with words that sort each run by its bits after the first `skip`.
    ///
    /// A run of `n` slots owns `n` times the range that one slot has, so the longer the run, the
    /// more room there is for the offset that keeps the pass stable.
    pub fn encode<K: Int>(
        &mut self,
        tile: &mut Tile<K>,
        keying: &Keying,
        extent: Extent,
        squeeze: &Squeeze<K>,
        skip: u32,
    ) {
        self.find_ends();
        let window = squeeze.window(skip);
        let mut pending = self.elements(extent);
        while pending != 0 {
            let item = pop_lowest(&mut pending);
            let (start, offset_bits) = self.around(item);
            let word = tile.order[self.place(item)];
            let (bits, index) = tile.element(self.slot(item), word, extent);
            let code = squeeze.part(&window, keying.key::<K>(bits), index);
            self.columns[item as usize] = word & extent.mask();
            let digit = code >> (extent.levels + 1);
            tile.order[self.place(item)] = (start << (32 - extent.levels))
                + (digit << offset_bits)
                + (self.slot(item) - start);
        }
    }

    /// Turns the sorted words of [`Self::encode`] back into an order, and splits the runs they tell
    /// apart.
    pub fn apply(&mut self, order: &mut Shared<[u32]>, extent: Extent) {
        let mut joined = self.joined;
        let mut pending = self.elements(extent);
        while pending != 0 {
            let item = pop_lowest(&mut pending);
            let (start, offset_bits) = self.around(item);
            let word = order[self.place(item)];
            self.columns[item as usize] |= (start + (word & low_bits(offset_bits))) << 16;
            if (joined >> item) & 1 != 0 && (word ^ order[self.place(item + 1)]) >> offset_bits != 0
            {
                joined ^= 1u32 << item;
            }
        }
        self.joined = joined;
        self.publish(order, extent);
        pending = self.elements(extent);
        while pending != 0 {
            let item = pop_lowest(&mut pending) as usize;
            self.columns[item] = order[padded(self.columns[item] >> 16, comptime!(self.shape))];
        }
        self.publish(order, extent);
    }

    fn publish(&self, order: &mut Shared<[u32]>, extent: Extent) {
        sync_cube();
        let mut pending = self.elements(extent);
        while pending != 0 {
            let item = pop_lowest(&mut pending);
            order[self.place(item)] = self.columns[item as usize];
        }
        sync_cube();
    }
}
