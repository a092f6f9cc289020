//! The stable sort of one cube: bin and rank.
//!
//! An order-preserving map sends each (key, index) pair to a bin, and a scan of the counts tells
//! where each bin starts. While a bin is crowded, the map is [refined](super::refine). The pairs
//! then move to their bins in any order, and each finds its rank among the few others there.

use cubecl::prelude::*;

use super::refine::refine;
use super::shape::{BIN_LIMIT, Extent, TileShape, own_slot};
use super::spread::Spread;
use crate::gpu::primitives::bits::anchor;
use crate::gpu::primitives::key::{Keying, precedes};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// Neighbours that every element looks at without a loop, which is all that most bins have.
const USUAL_BIN: u32 = 3;

/// The elements that a unit brings to a sort: those of [`Extent::source`].
#[derive(CubeType)]
pub struct Items<K: Int> {
    pub bits: Array<K>,
    /// All different within a row.
    pub indices: Array<u32>,
}

#[cube]
impl<K: Int> Items<K> {
    pub fn new(#[comptime] shape: TileShape) -> Items<K> {
        let len = comptime!(shape.items as usize);
        Items::<K> { bits: Array::<K>::new(len), indices: Array::<u32>::new(len) }
    }
}

/// An element of a sorted tile.
#[derive(CubeType)]
pub struct Ranked<K: Int> {
    /// Its place among the sorted rows, which follow one another.
    pub place: u32,
    pub key: K,
    pub index: u32,
    /// The column that it was loaded from.
    pub column: u32,
}

#[derive(CubeType)]
pub struct Tile {
    /// First the bins: a count, then a start in the high half with the count in the low. Later,
    /// planes of the elements: notes, key words, and indices where those are not columns.
    pub words: Shared<[Atomic<u32>]>,
    pub extent: Extent,
    /// Bins for each element, in 256ths.
    pub density: u32,
    #[cube(comptime)]
    pub shape: TileShape,
}

#[cube]
impl Tile {
    /// Bins every row. The whole cube must call it; it ends with a barrier.
    pub fn sort<K: Int>(items: &Items<K>, keying: &Keying, extent: Extent, #[comptime] shape: TileShape) -> Tile {
        let words = Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.words()));
        let tile = Tile { words, extent, density: comptime!(shape.all_bins() << 8) / extent.count, shape };
        let mut keys = Array::<K>::new(comptime!(shape.items as usize));
        let mut bins = Array::<u32>::new(comptime!(shape.items as usize));
        #[unroll]
        for item in 0..comptime!(shape.items as usize) {
            keys[item] = keying.key::<K>(items.bits[item]);
        }
        tile.clear_bins();
        let row_bins = tile.bins_before(extent.len.value);
        let spread = Spread::<K>::fit(&keys, &items.bits, &items.indices, keying, extent, row_bins, shape);
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let (row, _) = extent.source(item, shape);
            let bin = row * row_bins + spread.bin(keys[item as usize], items.indices[item as usize]);
            bins[item as usize] = select(tile.holds(item), bin, comptime!(shape.all_bins()));
            tile.words[bins[item as usize] as usize].fetch_add(1u32);
        }
        if tile.scan() {
            refine::<K>(&tile, &keys, &items.indices, &mut bins);
        }
        tile.place::<K>(&keys, &items.indices, &bins);
        tile
    }

    /// Whether this unit's `item` is an element.
    fn holds(&self, #[comptime] item: u32) -> bool {
        own_slot(item, comptime!(self.shape)) < self.extent.count
    }

    /// The bins of the first `places` places.
    pub fn bins_before(&self, places: u32) -> u32 {
        (places * self.density) >> 8
    }

    pub fn clear_bins(&self) {
        #[unroll]
        for turn in 0..comptime!(self.shape.bins) {
            self.words[own_slot(turn, comptime!(self.shape)) as usize].store(0u32);
        }
    }

    /// Adds its start to each bin's count, and tells the whole cube whether any bin is crowded.
    /// It begins and ends with a barrier.
    pub fn scan(&self) -> bool {
        let shape = comptime!(self.shape);
        sync_cube();
        let own = (UNIT_POS_X * comptime!(shape.bins)) as usize;
        let mut sum = 0u32;
        let mut fullest = 0u32;
        #[unroll]
        for bin in 0..comptime!(shape.bins as usize) {
            let count = self.words[own + bin].load();
            sum += count;
            fullest = max(fullest, count);
        }
        let crowded = u32::cast_from(fullest > BIN_LIMIT) << 16;
        let (before, total) = team_prefix(sum | crowded, comptime!(Teams::whole_cube(shape.units())));
        let mut start = before << 16;
        // In fours, as no load moves past an atomic store.
        #[unroll]
        for four in 0..comptime!(shape.bins.div_ceil(4) as usize) {
            let len = comptime!((shape.bins as usize - 4 * four).min(4));
            let mut counts = Array::<u32>::new(len);
            #[unroll]
            for bin in 0..len {
                counts[bin] = self.words[own + comptime!(4 * four + bin)].load();
            }
            #[unroll]
            for bin in 0..len {
                self.words[own + comptime!(4 * four + bin)].store(start + counts[bin]);
                start += counts[bin] << 16;
            }
        }
        sync_cube();
        total >> 16 != 0
    }

    /// Moves each element to its bin, with a note of its column, its place in the bin and the bin's size.
    fn place<K: Int>(&self, keys: &Array<K>, indices: &Array<u32>, bins: &Array<u32>) {
        let shape = comptime!(self.shape);
        let mut tickets = Array::<u32>::new(comptime!(shape.items as usize));
        #[unroll]
        for item in 0..comptime!(shape.items) {
            tickets[item as usize] = 0u32;
            if self.holds(item) {
                tickets[item as usize] = self.words[bins[item as usize] as usize].fetch_add(0x100u32);
            }
        }
        sync_cube();
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let (ticket, key, index) = (tickets[item as usize], keys[item as usize], indices[item as usize]);
            let place = select(self.holds(item), (ticket >> 16) + ((ticket >> 8) & 0xff), own_slot(item, shape));
            let at = anchor(place as usize);
            let column = if comptime!(shape.indexed()) { own_slot(item, shape) } else { index };
            self.words[at].store((column << 16) | (ticket & 0xffff));
            #[unroll]
            for word in 0..comptime!(shape.key_words) {
                self.words[at + comptime!(((1 + word) * shape.size) as usize)].store(pair_word::<K>(key, index, word, shape));
            }
            if comptime!(shape.indexed()) {
                self.words[at + comptime!((shape.pair_words() * shape.size) as usize)].store(index);
            }
        }
        sync_cube();
    }

    /// The key at `at`, and a word that orders equal keys.
    fn pair<K: Int>(&self, at: usize) -> (K, u32) {
        let (shape, plane) = (comptime!(self.shape), comptime!(self.shape.size as usize));
        let mut key = K::cast_from(self.words[at + plane].load());
        if comptime!(shape.key_words == 2) {
            key = (key << K::new(32)) | K::cast_from(self.words[at + 2 * plane].load());
        }
        (key, self.words[at + comptime!(if shape.indexed() { shape.pair_words() as usize * plane } else { 0 })].load())
    }

    /// Element `number`, below the extent's count. Consecutive ones have nearby places.
    pub fn ranked<K: Int>(&self, number: u32) -> Ranked<K> {
        let shape = comptime!(self.shape);
        let at = anchor(number as usize);
        let (key, tie) = self.pair::<K>(at);
        let note = if comptime!(shape.indexed()) { self.words[at].load() } else { tie };
        let (offset, len) = ((note >> 8) & 0xff, note & 0xff);
        let start = anchor((number - offset) as usize);
        let mut place = number - offset;
        // These may lie past the bin, or the elements, and then count for nothing.
        #[unroll]
        for other in 0..USUAL_BIN {
            let (other_key, other_tie) = self.pair::<K>(start + other as usize);
            place += u32::cast_from(other < len && precedes::<K>(other_key, other_tie, key, tie));
        }
        let mut other = USUAL_BIN.runtime();
        while other < len {
            let (other_key, other_tie) = self.pair::<K>(start + other as usize);
            place += u32::cast_from(precedes::<K>(other_key, other_tie, key, tie));
            other += 1;
        }
        Ranked::<K> { place, key, index: if comptime!(shape.indexed()) { tie } else { note >> 16 }, column: note >> 16 }
    }
}

/// Word number `word` of a pair, from the most significant.
#[cube]
pub fn pair_word<K: Int>(key: K, index: u32, #[comptime] word: u32, #[comptime] shape: TileShape) -> u32 {
    if comptime!(word == shape.key_words) {
        index
    } else if comptime!(word + 1 == shape.key_words) {
        u32::cast_from(key)
    } else {
        u32::cast_from(key >> K::new(32))
    }
}

/// A unit's share of a sorted tile, held while its source or the tile is overwritten.
#[derive(CubeType)]
pub struct Held<K: Int> {
    pub places: Array<u32>,
    pub items: Items<K>,
}

#[cube]
impl<K: Int> Held<K> {
    pub fn new(#[comptime] shape: TileShape) -> Held<K> {
        Held::<K> { places: Array::<u32>::new(comptime!(shape.items as usize)), items: Items::<K>::new(shape) }
    }

    pub fn set(&mut self, item: usize, place: u32, bits: K, index: u32) {
        self.places[item] = place;
        self.items.bits[item] = bits;
        self.items.indices[item] = index;
    }
}
