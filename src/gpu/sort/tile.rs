//! The stable sort of one cube.
//!
//! The network sorts 32-bit words: the leading bits of an element's squeezed pair above its column.
//! That is exact for narrow keys. Otherwise neighbours with equal leading bits form runs that may
//! be out of order, which are [repaired](super::repair). Ties and clusters would make those runs
//! long, so their words are [levelled](super::level) first.

use cubecl::prelude::*;

use super::bins::Bins;
use super::level::{level, zone_bits};
use super::network::{load, sort_words};
use super::repair::{Runs, swap_neighbours};
use super::shape::{Extent, TileShape, padded};
use super::squeeze::Extremes;
use crate::gpu::primitives::bits::{NONE, anchor, excess};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::output::Sink;
use crate::gpu::primitives::team::Vote;
use crate::gpu::tuning::Tuning;

/// Stores that a unit prepares together.
pub const STORES: u32 = 4;

/// How long a tile tries each quick way before it pays for the sure one. See [`Tuning`].
#[derive(CubeLaunch, CubeType)]
pub struct Patience {
    pub merge_rounds: u32,
    repair_rounds: u32,
}

pub fn patience(tuning: &Tuning) -> PatienceLaunch {
    PatienceLaunch::new(tuning.merge_rounds, tuning.repair_rounds)
}

/// The elements that a unit brings to a sort: those of [`Extent::column`], if it is a loader.
/// Padding takes a copy of any element.
#[derive(CubeType)]
pub struct Items<K: Int> {
    pub bits: Array<K>,
    pub indices: Array<u32>,
}

#[cube]
impl<K: Int> Items<K> {
    pub fn new(#[comptime] shape: TileShape) -> Items<K> {
        let len = comptime!(shape.items as usize);
        Items::<K> { bits: Array::<K>::new(len), indices: Array::<u32>::new(len) }
    }
}

#[derive(CubeType)]
pub struct Tile<K: Int> {
    pub bits: Shared<[K]>,
    pub indices: Shared<[u32]>,
    /// After the sort, the low bits of a slot's word are the column of the element that belongs
    /// there.
    pub order: Shared<[u32]>,
    #[cube(comptime)]
    pub shape: TileShape,
}

#[cube]
impl<K: Int> Tile<K> {
    pub fn new(#[comptime] shape: TileShape) -> Tile<K> {
        Tile::<K> {
            bits: Shared::<[K]>::new_slice(comptime!(shape.elements())),
            indices: Shared::<[u32]>::new_slice(comptime!(if shape.indexed {
                shape.elements()
            } else {
                1
            })),
            order: Shared::<[u32]>::new_slice(comptime!(shape.padded(shape.size))),
            shape,
        }
    }

    /// The bits and the index of the element that the sort has brought to `slot`.
    pub fn get(&self, slot: u32, extent: Extent) -> (K, u32) {
        self.element(slot, self.order[padded(slot, comptime!(self.shape))], extent)
    }

    /// The element of `slot`'s row whose column is in the low bits of `word`.
    pub fn element(&self, slot: u32, word: u32, extent: Extent) -> (K, u32) {
        let shape = comptime!(self.shape);
        let column = word & extent.mask();
        let source = if comptime!(shape.staged) {
            padded((slot & !extent.mask()) | column, shape)
        } else {
            column as usize
        };
        (self.bits[source], if comptime!(shape.indexed) { self.indices[source] } else { column })
    }

    /// Writes the first `kept` elements of a single sorted row to `row`, from column `start`.
    pub(in crate::gpu) fn write<E: Int, I: Int>(
        &self,
        extent: Extent,
        sink: &mut Sink<E, I>,
        row: usize,
        start: u32,
        kept: u32,
    ) {
        let (shape, units) = (comptime!(self.shape), comptime!(self.shape.units()));
        for first in range_stepped(UNIT_POS_X, kept, comptime!(STORES * units)) {
            let mut values = Array::<K>::new(STORES as usize);
            let mut companions = Array::<I>::new(STORES as usize);
            #[unroll]
            for item in 0..STORES {
                let word = self.order
                    [anchor(padded(first, shape)) + comptime!(shape.padded(item * units))];
                let (bits, index) = self.element(0u32, word, extent);
                values[item as usize] = bits;
                companions[item as usize] = sink.companion(row, index);
            }
            #[unroll]
            for item in 0..STORES {
                if first + item * units < kept {
                    sink.store::<K>(
                        row,
                        start + first + item * units,
                        values[item as usize],
                        companions[item as usize],
                    );
                }
            }
        }
    }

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
                    sorted_bits = comptime!(zone_bits(shape)).runtime();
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
