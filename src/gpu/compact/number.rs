//! Finds the first occurrences in `src`, and counts them.

use cubecl::prelude::*;

use super::entries::{Batch, Entries, Known};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, excess, low_bits};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// Bitmap words that a unit counts in one step.
const STEP_WORDS: u32 = 8;

pub(super) fn mark_firsts(gpu: &Gpu, batch: &Batch) {
    let [seeds, src, _] = &batch.ids;
    launch!(
        gpu,
        batch.inserting_cubes(gpu),
        gpu.plain_units(),
        insert(seeds.arg(), src.arg(), batch.arg(), batch.work.arg(), [src.word(), src.key()],)
    );
}

/// Also writes the lengths of the status, and clears its fault.
pub(super) fn count_firsts(gpu: &Gpu, batch: &Batch, status: &Buffer) {
    let long = batch.longest_src() > gpu.plain_units() * 32 * STEP_WORDS as usize;
    let cube = Teams::whole_cube(if long { gpu.tuning.units } else { gpu.plain_units() } as u32);
    launch!(gpu, batch.len(), cube.size, count(batch.arg(), batch.work.arg(), status.arg(), cube));
}

/// Every bit starts set. Whenever two occurrences of an id meet, the later one loses its bit.
#[cube(launch_unchecked, address_type = "dynamic")]
fn insert<E: Int, K: Int>(
    seeds: &[E],
    src: &[E],
    entries: Entries,
    work: &mut [Atomic<u32>],
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (entry, position) = entries.locate();
    if position >= entry.seeds + entry.src {
        terminate!();
    }
    let known = Known::<E>::new(seeds, src, &entry);
    let id = known.id::<K>(position);
    if entry.admits::<K>(id) {
        let (word, mut rival) = entry.claim::<E, K>(&*work, &known, id, position);
        if position < rival {
            rival = work[word].fetch_min(position);
        }
        let loser = max(position, rival);
        if rival != position && rival != NONE && loser >= entry.seeds {
            work[entry.bitmap_word(loser - entry.seeds)]
                .fetch_and(!(1u32 << ((loser - entry.seeds) % 32)));
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn count(entries: Entries, work: &mut [u32], status: &mut [u32], #[comptime] cube: Teams) {
    if CUBE_POS >= entries.count {
        terminate!();
    }
    let entry = entries.get(CUBE_POS);
    let mut earlier = 0u32;
    for step in range_stepped(0u32, entry.src, comptime!(cube.size * STEP_WORDS * 32)) {
        let first = step + UNIT_POS_X * STEP_WORDS * 32;
        let mut counts = Array::<u32>::new(STEP_WORDS as usize);
        let mut sum = 0u32;
        #[unroll]
        for word in 0..STEP_WORDS {
            let at = first + word * 32;
            counts[word as usize] = sum;
            sum += u32::count_ones(
                work[entry.bitmap_word(min(at, entry.src - 1))] & low_bits(excess(entry.src, at)),
            );
        }
        let (before, total) = team_prefix(sum, cube);
        #[unroll]
        for word in 0..STEP_WORDS {
            if first + word * 32 < entry.src {
                work[entry.bitmap_word(first + word * 32) + 1] =
                    earlier + before + counts[word as usize];
            }
        }
        earlier += total;
        sync_cube();
    }
    if UNIT_POS_X == 0 {
        status[CUBE_POS] = entry.seeds + earlier;
        if CUBE_POS == 0 {
            status[entries.count] = NONE;
        }
    }
}
