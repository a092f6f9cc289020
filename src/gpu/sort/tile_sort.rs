//! The stable sort of one cube.
//!
//! The network sorts 32-bit words: the leading bits of an element's squeezed pair above its column.
//! That is exact for narrow keys. Otherwise neighbours with equal leading bits form runs that may
//! be out of order, which are [repaired](super::repair). Ties and clusters would make those runs
//! long, so their words are [levelled](super::level) first.

use cubecl::prelude::*;

use super::bins::Bins;
use super::level::{level, shared_bits};
use super::network::{load, sort_words};
use super::repair::{Runs, swap_neighbours};
use super::shape::{Extent, padded};
use super::squeeze::Extremes;
use super::tile::{Items, Patience, Tile, TileExpand};
use crate::gpu::primitives::bits::{NONE, excess};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::Vote;

#[cube]
impl<K: Int> Tile<K> {
    /// Sorts every row. The whole cube must call it; it ends with a barrier.
    pub fn sort(&mut self, items: &Items<K>, keying: &Keying, extent: Extent, patience: &Patience) {
        let shape = comptime!(self.shape);
        let mut vote = Vote::new();
        let loads = UNIT_POS_X < extent.loaders && extent.is_live(shape);
        let mut keys = Array::<K>::new(comptime!(shape.items as usize));
        let mut extremes = Extremes::<K>::new();
        if loads {
            #[unroll]
            for item in 0..comptime!(shape.items) {
                let (bits, column) =
                    (items.bits[item as usize], extent.column(item, shape) as usize);
                keys[item as usize] = keying.key::<K>(bits);
                extremes.see_key(keying, bits, keys[item as usize]);
                if comptime!(!shape.staged) {
                    self.bits[column] = bits;
                }
                if comptime!(shape.indexed) {
                    self.indices[column] = items.indices[item as usize];
                    extremes.see_index(items.indices[item as usize]);
                }
            }
        }
        let squeeze = extremes.squeeze(keying, comptime!(shape.indexed));

        let (window, mask, len) =
            (squeeze.window(0u32), extent.mask(), select(loads, extent.len, 0u32));
        // Narrow keys go right above the columns, so that equal ones spread over the bins too.
        let spare = if comptime!(shape.indexed || shape.staged) {
            0u32.runtime()
        } else {
            excess(32 - extent.levels, squeeze.bits())
        };
        let mut ceiling = (squeeze.ceiling(&window) >> spare) | mask;
        let mut words = Array::<u32>::new(comptime!(shape.items as usize));
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let column = extent.column(item, shape);
            let mut code = squeeze.key_part(&window, keys[item as usize]) >> spare;
            if comptime!(shape.indexed) {
                code |= squeeze.index_part(&window, items.indices[item as usize]);
            }
            words[item as usize] = select(column < len, (code & !mask) | column, NONE);
        }

        let mut bins = Bins::new(patience.merge_rounds, shape);
        // The leading bits that words with equal codes will share.
        let mut sorted_bits = 32 - extent.levels;
        let mut may_level = bins.suit(extent) && sorted_bits < squeeze.bits();
        let mut rounds = 0u32;
        if comptime!(shape.staged) {
            rounds = bins.distribute(&mut words, &mut self.order, ceiling, extent);
        } else {
            // Within the loop below, this would take registers from the network.
            loop {
                rounds = bins.distribute(&mut words, &mut self.order, ceiling, extent);
                if may_level && rounds == 0 {
                    level::<K>(self, &mut bins, keying, extent, &squeeze);
                    sorted_bits = comptime!(shared_bits(shape, keying.format)).runtime();
                    load(&mut words, &self.order, 0u32, shape);
                    ceiling = (extent.len << (32 - extent.levels)) - 1;
                    may_level = false;
                } else {
                    break;
                }
            }
        }

        let mut runs = Runs::new(shape);
        let mut is_first = true.runtime();
        loop {
            sort_words(&mut words, &mut self.order, rounds, extent, shape);
            let mut in_order = 0u32;
            if is_first {
                if sorted_bits < squeeze.bits() {
                    runs.joined = self.equal_codes(&words, extent);
                }
                if comptime!(!shape.indexed)
                    && u32::count_ones(runs.joined) > comptime!(shape.items / 4)
                {
                    in_order = self.equal_bits(&words, extent);
                }
            } else {
                sorted_bits += 31 - extent.levels;
                runs.apply(&mut self.order, extent);
            }
            if sorted_bits >= squeeze.bits() {
                break;
            }
            if swap_neighbours::<K>(
                self,
                keying,
                extent,
                runs.joined,
                in_order,
                patience.repair_rounds,
                &mut vote,
            ) {
                break;
            }
            runs.encode::<K>(self, keying, extent, &squeeze, sorted_bits);
            load(&mut words, &self.order, 0u32, shape);
            is_first = false;
            rounds = 0;
        }
    }

    /// Bit `i` tells whether the unit's words `i` and `i + 1` stand for the same value. Among many
    /// ties this is quicker than comparing each pair.
    fn equal_bits(&self, words: &Array<u32>, extent: Extent) -> u32 {
        let first = UNIT_POS_X * comptime!(self.shape.items);
        let mut equal = 0u32;
        let (mut previous, _) = self.element(first, words[0], extent);
        #[unroll]
        for item in 1..comptime!(self.shape.items) {
            let (bits, _) = self.element(first + item, words[item as usize], extent);
            equal |= select(bits == previous, comptime!(1u32 << (item - 1)), 0u32);
            previous = bits;
        }
        equal
    }

    /// Bit `i` tells whether the unit's word `i` has the same leading bits as the next of its row.
    fn equal_codes(&self, words: &Array<u32>, extent: Extent) -> u32 {
        let (shape, items) = (comptime!(self.shape), comptime!(self.shape.items));
        let (first, mask) = (UNIT_POS_X * items, extent.mask());
        let following = self.order[padded(min(first + items, comptime!(shape.size - 1)), shape)];
        let mut equal = 0u32;
        #[unroll]
        for item in 0..items as usize {
            let next =
                if comptime!(item + 1 < items as usize) { words[item + 1] } else { following };
            equal |= select((words[item] ^ next) <= mask, comptime!(1u32 << item), 0u32);
        }
        equal & extent.slots_before(extent.len - 1, shape)
    }
}
