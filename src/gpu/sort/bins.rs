//! Brings every word of a tile close to its place, by counting the words in equal ranges.

use cubecl::prelude::*;

use super::network::{load, store};
use super::shape::{BLOCK_UNITS, Extent, TileShape, padded};
use crate::gpu::primitives::bits::{NONE, scale};
use crate::gpu::primitives::team::{Teams, team_sums_in};

/// Up to this many merges, the bitonic network is as quick as binning.
const UNBINNED_LEVELS: u32 = 8;

/// The counters of a tile's bins. After them come some that padding counts in, and the size of the
/// fullest.
#[derive(CubeType)]
pub struct Bins {
    pub counters: Shared<[Atomic<u32>]>,
    sums: Shared<[Vector<u32, Const<1>>]>,
    most_rounds: u32,
    #[cube(comptime)]
    shape: TileShape,
}

#[cube]
impl Bins {
    pub fn new(most_rounds: u32, #[comptime] shape: TileShape) -> Bins {
        let cube = comptime!(Teams::whole_cube(shape.units()));
        let counters = comptime!((shape.bins() * shape.units() + BLOCK_UNITS + 1) as usize);
        let sums = comptime!(cube.array(cube.sums()));
        Bins {
            counters: Shared::<[Atomic<u32>]>::new_slice(comptime!(if shape.staged {
                1
            } else {
                counters
            })),
            sums: Shared::<[Vector<u32, Const<1>>]>::new_slice(comptime!(if shape.staged {
                1
            } else {
                sums
            })),
            most_rounds,
            shape,
        }
    }

    /// The sum of the earlier units' counts. The whole cube must call it, with a barrier in between.
    pub fn before(&mut self, count: u32) -> u32 {
        let cube = comptime!(Teams::whole_cube(self.shape.units()));
        let (before, _) = team_sums_in::<u32, Const<1>>(&mut self.sums, Vector::new(count), cube);
        before.extract(0usize)
    }

    /// Whether the row of a tile that is not staged is worth binning.
    pub fn suit(&self, extent: Extent) -> bool {
        self.most_rounds != 0 && extent.levels > UNBINNED_LEVELS
    }

    /// Orders the words of a single row, none above `ceiling`, by bin. Returns how many rounds of
    /// merging neighbouring half units then sort them. If a bin is too crowded for that, it moves
    /// nothing and returns 0. The whole cube must call it.
    pub fn distribute(
        &mut self,
        words: &mut Array<u32>,
        shared: &mut Shared<[u32]>,
        ceiling: u32,
        extent: Extent,
    ) -> u32 {
        let shape = comptime!(self.shape);
        let mut rounds = 0u32;
        if comptime!(!shape.staged) && self.suit(extent) {
            rounds = count_and_move(self, words, shared, ceiling, extent);
        }
        rounds
    }
}

#[cube]
fn count_and_move(
    bins: &mut Bins,
    words: &mut Array<u32>,
    shared: &mut Shared<[u32]>,
    ceiling: u32,
    extent: Extent,
) -> u32 {
    let shape = comptime!(bins.shape);
    let (count, half) = (comptime!(shape.bins() * shape.units()), comptime!(shape.items / 2));
    let fullest = comptime!((count + BLOCK_UNITS) as usize);
    let own = (UNIT_POS_X * comptime!(shape.bins())) as usize;
    #[unroll]
    for bin in 0..comptime!(shape.bins() as usize) {
        bins.counters[own + bin].store(0u32);
    }
    if UNIT_POS_X == 0 {
        bins.counters[fullest].store(half + 1);
    }
    // A little less than `count / ceiling`, in units of 2^-32, however the floats round.
    let share = comptime!(count as f32) / (f32::cast_from(ceiling) + 1.0);
    let factor = u32::cast_from(min(share, 1.0f32) * 4.2949e9f32);
    let live = extent.is_live(shape);
    sync_cube();

    if live {
        #[unroll]
        for item in 0..comptime!(shape.items as usize) {
            bins.counters[bin_of(words[item], factor, count)].fetch_add(1u32);
        }
    }
    sync_cube();

    let mut starts = Array::<u32>::new(comptime!(shape.bins() as usize));
    let mut sum = 0u32;
    let mut most = 0u32;
    #[unroll]
    for bin in 0..comptime!(shape.bins() as usize) {
        let len = bins.counters[own + bin].load();
        starts[bin] = sum;
        sum += len;
        most = max(most, len);
    }
    if most > half + 1 {
        bins.counters[fullest].fetch_max(most);
    }
    let before = bins.before(sum);
    // An odd-even transposition takes a round for each half unit that a bin touches.
    let rounds = (bins.counters[fullest].load() - 2) / half + 2;

    if rounds <= bins.most_rounds {
        #[unroll]
        for bin in 0..comptime!(shape.bins() as usize) {
            bins.counters[own + bin].store(before + starts[bin]);
        }
        if (UNIT_POS_X + 1) * comptime!(shape.items) >= extent.len {
            let mut padding = Array::<u32>::new(comptime!(shape.items as usize));
            #[unroll]
            for item in 0..comptime!(shape.items as usize) {
                padding[item] = NONE;
            }
            store(&padding, shared, 0u32, shape);
        }
        sync_cube();
        if live {
            let mut slots = Array::<u32>::new(comptime!(shape.items as usize));
            #[unroll]
            for item in 0..comptime!(shape.items as usize) {
                slots[item] = bins.counters[bin_of(words[item], factor, count)].fetch_add(1u32);
            }
            #[unroll]
            for item in 0..comptime!(shape.items as usize) {
                if words[item] != NONE {
                    shared[padded(slots[item], shape)] = words[item];
                }
            }
        }
        sync_cube();
        load(words, &*shared, 0u32, shape);
    }
    select(rounds <= bins.most_rounds, rounds, 0u32)
}

#[cube]
fn bin_of(word: u32, factor: u32, #[comptime] count: u32) -> usize {
    select(word == NONE, count + UNIT_POS_X % BLOCK_UNITS, scale(word, factor)) as usize
}
