//! Networks that sort the rows of a tile of 32-bit words.
//!
//! Words that spread well over their range are [binned](super::bins), and a few merges of
//! neighbours finish them. A bitonic network takes all others.
//!
//! A unit that holds 2^b words can take b steps of its merge in registers, at one instruction for
//! each word and step. In between, the words pass through shared memory to bring the next b bits of
//! their position into the unit. That cost does not depend on the data.

use cubecl::prelude::*;

use super::shape::{BLOCK_UNITS, Extent, TileShape, padded};

/// Sorts each row. A unit passes the words of its consecutive slots, with padding all ones, and
/// receives the sorted ones. They are also in `shared` afterwards, for every unit to read. `rounds`
/// is what binning has left to do, or 0 for words that are not binned.
#[cube]
pub fn sort_words(
    words: &mut Array<u32>,
    shared: &mut Shared<[u32]>,
    rounds: u32,
    extent: Extent,
    #[comptime] shape: TileShape,
) {
    let (bits, size_bits) = (comptime!(shape.item_bits()), comptime!(shape.size.ilog2()));
    let live = extent.is_live(shape);
    // A set bit `level` means that this unit's run of `2^level` slots descends. Neighbouring runs
    // differ, and the last run with elements ascends, so padding never moves.
    let descending =
        select(rounds == 0, ((UNIT_POS_X << bits) & extent.mask()) ^ (extent.len - 1), 0u32);
    if live {
        complement_if(words, descending >> bits, shape);
        #[unroll]
        for level in 0..bits {
            if comptime!(!shape.staged) || level < extent.levels {
                odd_even_merge(words, level, shape);
            }
        }
    } else {
        store(&*words, shared, 0u32, shape);
    }

    let groups = comptime!(size_bits.div_ceil(bits));
    for level in comptime!(bits + 1)..select(rounds == 0, extent.levels + 1, 0u32) {
        if live {
            complement_if(words, (descending >> (level - 1)) ^ (descending >> level), shape);
            store(&*words, shared, 0u32, shape);
        }
        sync_cube();
        #[unroll]
        for group in 1..groups {
            let lowest = comptime!((groups - group) * bits);
            let held = comptime!(lowest.min(size_bits - bits));
            if level > lowest {
                if comptime!(held > BLOCK_UNITS.ilog2()) || live {
                    merge_in_place(shared, level, lowest, held, shape);
                }
                sync_cube();
            }
        }
        // Idle units load too, which spares their registers during the steps above.
        load(words, &*shared, 0u32, shape);
        if live {
            #[unroll]
            for step in 0..bits {
                exchange_across(words, comptime!(bits - 1 - step), shape);
            }
        }
    }
    if comptime!(!shape.staged) {
        for round in range_stepped(1u32, rounds, 2u32) {
            merge_across_units(words, shared, extent, shape);
            if live && round + 1 < rounds {
                odd_even_merge(words, comptime!(bits - 1), shape);
            }
        }
    }
    store(&*words, shared, 0u32, shape);
    sync_cube();
}

/// Merges the upper half of each unit's words with the lower half of the next unit's.
#[cube]
fn merge_across_units(
    words: &mut Array<u32>,
    shared: &mut Shared<[u32]>,
    extent: Extent,
    #[comptime] shape: TileShape,
) {
    let first = first_place(0u32, shape);
    let half = comptime!(shape.items as usize / 2);
    #[unroll]
    for item in 0..half {
        shared[first + item] = words[item];
    }
    sync_cube();
    if UNIT_POS_X + 1 < extent.loaders {
        let next = first + comptime!(shape.padded(shape.items));
        #[unroll]
        for item in 0..half {
            words[item] = shared[next + item];
        }
        odd_even_merge(words, comptime!(shape.item_bits() - 1), shape);
        #[unroll]
        for item in 0..half {
            shared[next + item] = words[comptime!(half + item)];
            words[comptime!(half + item)] = words[item];
        }
    }
    sync_cube();
    #[unroll]
    for item in 0..half {
        words[item] = shared[first + item];
    }
}

/// The steps of merge `level` for position bits from `lowest` up, with those from `held` in the
/// unit.
#[cube]
fn merge_in_place(
    shared: &mut Shared<[u32]>,
    level: u32,
    #[comptime] lowest: u32,
    #[comptime] held: u32,
    #[comptime] shape: TileShape,
) {
    let end = comptime!(held + shape.item_bits());
    let mut words = Array::<u32>::new(comptime!(shape.items as usize));
    load(&mut words, &*shared, held, shape);
    #[unroll]
    for step in 0..comptime!(end - lowest) {
        let bit = comptime!(end - 1 - step);
        if comptime!(bit == lowest) || bit < level {
            exchange_across(&mut words, comptime!(bit - held), shape);
        }
    }
    store(&words, shared, held, shape);
}

/// The place of the unit's first slot when it holds the position bits from `held` up.
#[cube]
fn first_place(#[comptime] held: u32, #[comptime] shape: TileShape) -> usize {
    let (high, low) = (UNIT_POS_X >> held, UNIT_POS_X % comptime!(1u32 << held));
    padded((high << comptime!(held + shape.item_bits())) | low, shape)
}

#[cube]
pub fn load(
    words: &mut Array<u32>,
    shared: &Shared<[u32]>,
    #[comptime] held: u32,
    #[comptime] shape: TileShape,
) {
    let first = first_place(held, shape);
    #[unroll]
    for item in 0..comptime!(shape.items) {
        words[item as usize] = shared[first + comptime!(shape.padded(item << held))];
    }
}

#[cube]
pub fn store(
    words: &Array<u32>,
    shared: &mut Shared<[u32]>,
    #[comptime] held: u32,
    #[comptime] shape: TileShape,
) {
    let first = first_place(held, shape);
    #[unroll]
    for item in 0..comptime!(shape.items) {
        shared[first + comptime!(shape.padded(item << held))] = words[item as usize];
    }
}

/// Complements the words if `flag` is odd. Descending runs are kept complemented, so every
/// comparator ascends. A multiply-add runs beside the comparators, which a xor would compete with.
#[cube]
fn complement_if(words: &mut Array<u32>, flag: u32, #[comptime] shape: TileShape) {
    let offset = 0u32 - (flag & 1);
    let factor = offset | 1;
    #[unroll]
    for item in 0..comptime!(shape.items as usize) {
        words[item] = words[item] * factor + offset;
    }
}

#[cube]
fn exchange(words: &mut Array<u32>, #[comptime] low: usize, #[comptime] high: usize) {
    let (a, b) = (words[low], words[high]);
    words[low] = min(a, b);
    words[high] = max(a, b);
}

/// Orders every two words whose item numbers differ in `bit` alone.
#[cube]
fn exchange_across(words: &mut Array<u32>, #[comptime] bit: u32, #[comptime] shape: TileShape) {
    #[unroll]
    for item in 0..comptime!(shape.items as usize) {
        if comptime!(item & (1 << bit) == 0) {
            exchange(words, item, comptime!(item | (1 << bit)));
        }
    }
}

/// Merges sorted runs of `2^level` words, in fewer comparators than a bitonic merge takes.
#[cube]
#[allow(clippy::needless_range_loop)] // Only a range unrolls.
fn odd_even_merge(words: &mut Array<u32>, #[comptime] level: u32, #[comptime] shape: TileShape) {
    let pairs = comptime!(odd_even_comparators(1 << level, shape.items as usize));
    #[unroll]
    for pair in 0..comptime!(pairs.len()) {
        exchange(words, comptime!(pairs[pair].0), comptime!(pairs[pair].1));
    }
}

/// Batcher's comparators for merging runs of `run` among `items` words.
fn odd_even_comparators(run: usize, items: usize) -> Vec<(usize, usize)> {
    let gaps = (0..=run.ilog2()).map(|halvings| run >> halvings);
    let pairs = gaps.flat_map(|gap| (0..items).map(move |low| (low, low + gap)));
    let wanted = |&(low, high): &(usize, usize)| {
        let gap = high - low;
        low / (2 * run) == high / (2 * run) && (low & gap == 0) == (gap == run)
    };
    pairs.filter(wanted).collect()
}
