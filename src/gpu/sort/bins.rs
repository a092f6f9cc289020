//! Brings every word of a tile close to its place, by counting the words in equal ranges.

use cubecl::prelude::*;

use super::network::{load, store};
use super::shape::{BLOCK_UNITS, Extent, TileShape, padded};
use crate::gpu::primitives::bits::{NONE, scale};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// Orders the words of a single row, none above `ceiling`, by bin. Returns how many rounds of
/// merging neighbouring half units then sort them. If that would be more than `most_rounds`, it
/// moves nothing and returns 0. The whole cube must call it.
#[cube]
pub fn distribute(
    words: &mut Array<u32>,
    shared: &mut Shared<[u32]>,
    ceiling: u32,
    extent: Extent,
    most_rounds: u32,
    #[comptime] shape: TileShape,
) -> u32 {
    let (count, half) = (comptime!(shape.bins() * shape.units()), comptime!(shape.items / 2));
    // After the bins come some that padding counts in, and the size of the fullest.
    let fullest = comptime!((count + BLOCK_UNITS) as usize);
    let bins = Shared::<[Atomic<u32>]>::new_slice(comptime!(fullest + 1));
    let own = (UNIT_POS_X * comptime!(shape.bins())) as usize;
    #[unroll]
    for bin in 0..comptime!(shape.bins() as usize) {
        bins[own + bin].store(0u32);
    }
    if UNIT_POS_X == 0 {
        bins[fullest].store(half + 1);
    }
    // A little less than `count / ceiling`, in units of 2^-32, however the floats round.
    let share = comptime!(count as f32) / (f32::cast_from(ceiling) + 1.0);
    let factor = u32::cast_from(min(share, 1.0f32) * 4.2949e9f32);
    let live = extent.is_live(shape);
    sync_cube();

    if live {
        #[unroll]
        for item in 0..comptime!(shape.items as usize) {
            bins[bin_of(words[item], factor, count)].fetch_add(1u32);
        }
    }
    sync_cube();

    let mut starts = Array::<u32>::new(comptime!(shape.bins() as usize));
    let mut sum = 0u32;
    let mut most = 0u32;
    #[unroll]
    for bin in 0..comptime!(shape.bins() as usize) {
        let len = bins[own + bin].load();
        starts[bin] = sum;
        sum += len;
        most = max(most, len);
    }
    if most > half + 1 {
        bins[fullest].fetch_max(most);
    }
    let (before, _) = team_prefix(sum, comptime!(Teams::whole_cube(shape.units())));
    // An odd-even transposition takes a round for each half unit that a bin touches.
    let rounds = (bins[fullest].load() - 2) / half + 2;

    if rounds <= most_rounds {
        #[unroll]
        for bin in 0..comptime!(shape.bins() as usize) {
            bins[own + bin].store(before + starts[bin]);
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
                slots[item] = bins[bin_of(words[item], factor, count)].fetch_add(1u32);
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
    select(rounds <= most_rounds, rounds, 0u32)
}

#[cube]
fn bin_of(word: u32, factor: u32, #[comptime] count: u32) -> usize {
    select(word == NONE, count + UNIT_POS_X % BLOCK_UNITS, scale(word, factor)) as usize
}
