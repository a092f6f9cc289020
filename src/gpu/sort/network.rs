//! A bitonic network that sorts the rows of a tile of 32-bit words.
//!
//! Each unit holds 32 words, so it can take five steps of a merge in registers, at one instruction
//! for each word and step. In between, the words pass through shared memory to bring five other
//! bits of their position into the unit. The cost does not depend on the data.

use cubecl::prelude::*;

/// Words that a unit holds.
pub const ITEMS: u32 = 32;
const ITEM_BITS: u32 = ITEMS.ilog2();

/// Words that stay with the same 32 units in all but the widest steps. Also the smallest tile.
pub const BLOCK: u32 = ITEMS * ITEMS;
const BLOCK_BITS: u32 = BLOCK.ilog2();

/// The rows of a tile.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Extent {
    /// Elements in a row. The rest of its slots are padding.
    pub len: u32,
    /// A row has `2^levels` slots, and at least 2.
    pub levels: u32,
    /// Slots in use, from the start of the tile: whole rows and whole blocks.
    pub span: u32,
}

#[cube]
impl Extent {
    /// One row at the start of the tile.
    pub fn single(len: u32) -> Extent {
        let levels = max(32 - u32::leading_zeros(len - 1), 1u32);
        Extent { len, levels, span: max(1u32 << levels, BLOCK) }
    }

    /// Takes a slot's column out of it.
    pub fn mask(&self) -> u32 {
        (1u32 << self.levels) - 1
    }

    /// Whether the block of `slot` holds an element. Other blocks are never read, and cost nothing.
    pub fn is_live(&self, slot: u32) -> bool {
        slot < self.span && (slot & self.mask() & comptime!(!(BLOCK - 1))) < self.len
    }
}

/// Where a slot lies in shared memory. The gaps keep every access pattern here free of bank conflicts.
#[cube]
pub fn padded(slot: u32) -> usize {
    (slot + (slot >> ITEM_BITS) + (slot >> BLOCK_BITS)) as usize
}

pub const fn padded_len(slots: u32) -> usize {
    (slots + (slots >> ITEM_BITS) + (slots >> BLOCK_BITS)) as usize
}

/// Sorts each row. A unit passes the words of slots `32 * UNIT_POS..`, with padding all ones, and
/// receives the sorted ones. They are also in `shared` afterwards, for every unit to read.
#[cube]
pub fn sort_words(words: &mut Array<u32>, shared: &mut Shared<[u32]>, extent: Extent, #[comptime] size: u32) {
    let live = extent.is_live(UNIT_POS * ITEMS);
    // A set bit `level` means that this unit's run of `2^level` slots descends. Neighbouring runs
    // differ, and the last run with elements ascends, so padding never moves.
    let descending = ((UNIT_POS * ITEMS) & extent.mask()) ^ (extent.len - 1);
    if live {
        complement_if(words, descending >> ITEM_BITS);
        #[unroll]
        for level in 0..ITEM_BITS {
            if level < extent.levels {
                odd_even_merge(words, level);
            }
        }
    } else {
        store(&*words, shared, 0u32);
    }
    for level in comptime!(ITEM_BITS + 1)..extent.levels + 1 {
        if live {
            complement_if(words, (descending >> (level - 1)) ^ (descending >> level));
            store(&*words, shared, 0u32);
        }
        sync_cube();
        if comptime!(size > BLOCK) {
            if level > BLOCK_BITS {
                merge_in_place(shared, level, BLOCK_BITS, comptime!(size.ilog2() - ITEM_BITS));
                sync_cube();
            }
        }
        if live {
            merge_in_place(shared, level, ITEM_BITS, ITEM_BITS);
        }
        sync_cube();
        // Idle units load too, which spares their registers during the steps above.
        load(words, &*shared, 0u32);
        if live {
            #[unroll]
            for step in 0..ITEM_BITS {
                exchange_across(words, comptime!(ITEM_BITS - 1 - step));
            }
        }
    }
    store(&*words, shared, 0u32);
    sync_cube();
}

/// The steps of merge `level` for position bits `lowest..held + 5`, with bits `held..` in the unit.
#[cube]
fn merge_in_place(shared: &mut Shared<[u32]>, level: u32, #[comptime] lowest: u32, #[comptime] held: u32) {
    let mut words = Array::<u32>::new(ITEMS as usize);
    load(&mut words, &*shared, held);
    #[unroll]
    for step in 0..comptime!(held + ITEM_BITS - lowest) {
        let bit = comptime!(held + ITEM_BITS - 1 - step);
        if comptime!(bit == lowest) {
            exchange_across(&mut words, comptime!(bit - held));
        } else if bit < level {
            exchange_across(&mut words, comptime!(bit - held));
        }
    }
    store(&words, shared, held);
}

/// The unit's first slot when it holds position bits `held..held + 5`.
#[cube]
fn first_slot(#[comptime] held: u32) -> usize {
    let low = UNIT_POS & comptime!((1u32 << held) - 1);
    padded((UNIT_POS - low) * ITEMS + low)
}

#[cube]
pub fn load(words: &mut Array<u32>, shared: &Shared<[u32]>, #[comptime] held: u32) {
    let first = first_slot(held);
    #[unroll]
    for item in 0..ITEMS {
        words[item as usize] = shared[first + comptime!(padded_len(item << held))];
    }
}

#[cube]
fn store(words: &Array<u32>, shared: &mut Shared<[u32]>, #[comptime] held: u32) {
    let first = first_slot(held);
    #[unroll]
    for item in 0..ITEMS {
        shared[first + comptime!(padded_len(item << held))] = words[item as usize];
    }
}

/// Complements the words if `flag` is odd. Descending runs are kept complemented, so every
/// comparator ascends. A multiply-add runs beside the comparators, which a xor would compete with.
#[cube]
fn complement_if(words: &mut Array<u32>, flag: u32) {
    let offset = 0u32 - (flag & 1);
    let factor = offset | 1;
    #[unroll]
    for item in 0..ITEMS as usize {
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
fn exchange_across(words: &mut Array<u32>, #[comptime] bit: u32) {
    #[unroll]
    for item in 0..ITEMS as usize {
        if comptime!(item & (1 << bit) == 0) {
            exchange(words, item, comptime!(item | (1 << bit)));
        }
    }
}

/// Merges sorted runs of `2^level` words, in fewer comparators than a bitonic merge takes.
#[cube]
fn odd_even_merge(words: &mut Array<u32>, #[comptime] level: u32) {
    let pairs = comptime!(odd_even_comparators(1 << level));
    #[unroll]
    for pair in 0..comptime!(pairs.len()) {
        exchange(words, comptime!(pairs[pair].0), comptime!(pairs[pair].1));
    }
}

/// Batcher's comparators for merging runs of `run` words.
fn odd_even_comparators(run: usize) -> Vec<(usize, usize)> {
    let gaps = (0..=run.ilog2()).map(|halvings| run >> halvings);
    let pairs = gaps.flat_map(|gap| (0..ITEMS as usize).map(move |low| (low, low + gap)));
    let wanted = |&(low, high): &(usize, usize)| {
        let gap = high - low;
        low / (2 * run) == high / (2 * run) && (low & gap == 0) == (gap == run)
    };
    pairs.filter(wanted).collect()
}
