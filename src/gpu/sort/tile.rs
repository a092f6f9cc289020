//! The stable sort of one cube.
//!
//! The network sorts 32-bit words: the leading bits of an element's squeezed pair above its column.
//! That is exact for narrow keys. Otherwise neighbours with equal leading bits form runs that may
//! be out of order, which are [repaired](super::repair).

use cubecl::prelude::*;

use super::network::{Extent, ITEMS, load, padded, padded_len, sort_words};
use super::repair::{Runs, swap_neighbours};
use super::window::Extremes;
use crate::gpu::primitives::bits::{NONE, excess, low_bits};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::{Teams, Vote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    /// Slots: a power of two.
    pub size: u32,
    /// Whether elements bring their own indices. Otherwise an element's index is its column.
    pub indexed: bool,
}

impl TileShape {
    pub fn units(self) -> u32 {
        self.size / ITEMS
    }

    pub fn shared_bytes(self, key_width: usize) -> usize {
        let slot = key_width + if self.indexed { 8 } else { 4 };
        padded_len(self.size) * slot + Teams::whole_cube(self.units()).collective_bytes(4 * key_width + 12)
    }
}

#[derive(CubeType)]
pub struct Tile<K: Int> {
    bits: Shared<[K]>,
    indices: Shared<[u32]>,
    /// After the sort, the low bits of entry `rank` are the column of the element of that rank.
    pub order: Shared<[u32]>,
    #[cube(comptime)]
    pub shape: TileShape,
}

#[cube]
impl<K: Int> Tile<K> {
    pub fn new(#[comptime] shape: TileShape) -> Tile<K> {
        let len = comptime!(padded_len(shape.size));
        Tile::<K> {
            bits: Shared::<[K]>::new_slice(len),
            indices: Shared::<[u32]>::new_slice(comptime!(if shape.indexed { len } else { 1 })),
            order: Shared::<[u32]>::new_slice(len),
            shape,
        }
    }

    /// Fills a slot. Every slot of a live block needs one: padding takes a copy of any element.
    pub fn put(&mut self, slot: u32, bits: K, index: u32) {
        self.bits[padded(slot)] = bits;
        if comptime!(self.shape.indexed) {
            self.indices[padded(slot)] = index;
        }
    }

    /// The bits and the index of the element that the sort has brought to `slot`.
    pub fn get(&self, slot: u32, extent: Extent) -> (K, u32) {
        self.element(slot, self.order[padded(slot)], extent)
    }

    /// The element of `slot`'s row whose column is in the low bits of `word`.
    pub fn element(&self, slot: u32, word: u32, extent: Extent) -> (K, u32) {
        let column = word & extent.mask();
        let source = padded((slot & !extent.mask()) | column);
        (self.bits[source], if comptime!(self.shape.indexed) { self.indices[source] } else { column })
    }

    /// Sorts every row. The whole cube must call it; it begins and ends with a barrier.
    pub fn sort(&mut self, keying: &Keying, extent: Extent, repair_rounds: u32) {
        let indexed = comptime!(self.shape.indexed);
        let mut vote = Vote::new();
        sync_cube();

        let first = UNIT_POS * ITEMS;
        let live = extent.is_live(first);
        let mut keys = Array::<K>::new(ITEMS as usize);
        let mut extremes = Extremes::<K>::new();
        if live {
            #[unroll]
            for item in 0..ITEMS as usize {
                let bits = self.bits[padded(first) + item];
                keys[item] = keying.key::<K>(bits);
                extremes.see_key(keying, bits, keys[item]);
                if indexed {
                    extremes.see_index(self.indices[padded(first) + item]);
                }
            }
        }
        let squeeze = extremes.squeeze(keying, comptime!(self.shape.units()), indexed);

        let window = squeeze.window(0u32);
        let mask = extent.mask();
        let len = select(live, extent.len, 0u32);
        let mut words = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS {
            let mut code = squeeze.key_part(&window, keys[item as usize]);
            if indexed {
                code |= squeeze.index_part(&window, self.indices[padded(first) + item as usize]);
            }
            let column = (first + item) & mask;
            words[item as usize] = select(column < len, (code & !mask) | column, NONE);
        }

        let mut runs = Runs::new(comptime!(self.shape.units()));
        let mut sorted_bits = 0u32;
        loop {
            sort_words(&mut words, &mut self.order, extent, comptime!(self.shape.size));
            if sorted_bits == 0 {
                sorted_bits = 32 - extent.levels;
                if sorted_bits < squeeze.bits() && live {
                    runs.joined = self.equal_codes(&words, extent);
                }
            } else {
                sorted_bits += 31 - extent.levels;
                runs.apply(&mut self.order, extent);
            }
            if sorted_bits >= squeeze.bits() {
                break;
            }
            if swap_neighbours::<K>(self, keying, extent, runs.joined, repair_rounds, &mut vote) {
                break;
            }
            runs.encode::<K>(self, keying, extent, &squeeze, sorted_bits);
            load(&mut words, &self.order, 0u32);
        }
    }

    /// Bit `i` tells whether the unit's word `i` has the same leading bits as the next of its row.
    fn equal_codes(&self, words: &Array<u32>, extent: Extent) -> u32 {
        let (first, mask) = (UNIT_POS * ITEMS, extent.mask());
        let following = self.order[padded(min(first + ITEMS, comptime!(self.shape.size - 1)))];
        let mut equal = 0u32;
        #[unroll]
        for item in 0..ITEMS as usize {
            let next = if comptime!(item + 1 < ITEMS as usize) { words[item + 1] } else { following };
            equal |= select((words[item] ^ next) <= mask, comptime!(1u32 << item), 0u32);
        }
        // Short rows repeat within the unit.
        let repeat = NONE / low_bits(mask + 1);
        equal & (low_bits(excess(extent.len - 1, first & mask)) * repeat)
    }
}
