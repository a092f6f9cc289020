//! Finds the first occurrences in `src`, and counts them.

use cubecl::prelude::*;

use super::entries::{Batch, Entries, Known};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, excess, low_bits};
use crate::gpu::primitives::team::{Teams, team_prefix};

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
    let cube = Teams::whole_cube(gpu.tuning.units as u32);
    let spans = batch.longest_src().div_ceil(32 * gpu.tuning.units).max(1);
    let totals = gpu.scratch(batch.len() * spans, 4);
    for totals_only in [true, false].into_iter().skip(usize::from(spans == 1)) {
        launch!(
            gpu,
            batch.len() * spans,
            cube.size,
            count(
                batch.arg(),
                batch.work.arg(),
                totals.arg(),
                status.arg(),
                spans,
                totals_only,
                cube,
            )
        );
    }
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
        let rival = entry.insert::<E, K>(&*work, &known, id, position);
        let loser = max(position, rival);
        if rival != position && loser >= entry.seeds {
            work[entry.bitmap_word(loser - entry.seeds)]
                .fetch_and(!(1u32 << ((loser - entry.seeds) % 32)));
        }
    }
}

/// A cube takes a span of an entry's bitmap, and a unit a word. With several spans to an entry, an
/// earlier launch has to find their `totals`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn count(
    entries: Entries,
    work: &mut [u32],
    totals: &mut [u32],
    status: &mut [u32],
    spans: usize,
    #[comptime] totals_only: bool,
    #[comptime] cube: Teams,
) {
    let (number, span) = (CUBE_POS / spans, CUBE_POS % spans);
    if number >= entries.count {
        terminate!();
    }
    let entry = entries.get(number);
    let at = (span as u32 * comptime!(cube.size) + UNIT_POS_X) * 32;
    let mut firsts = 0u32;
    if at < entry.src {
        firsts = u32::count_ones(work[entry.bitmap_word(at)] & low_bits(excess(entry.src, at)));
    }
    let (before, total) = team_prefix(firsts, cube);
    if totals_only {
        let writes = UNIT_POS_X == 0;
        if writes {
            totals[CUBE_POS] = total;
        }
    } else {
        let mut sum = 0u32;
        for earlier in range_stepped(UNIT_POS_X as usize, span, comptime!(cube.size as usize)) {
            sum += totals[number * spans + earlier];
        }
        let (_, earlier) = team_prefix(sum, cube);
        if at < entry.src {
            work[entry.bitmap_word(at) + 1] = earlier + before;
        }
        if UNIT_POS_X == 0 && span + 1 == spans {
            status[number] = entry.seeds + earlier + total;
            if number == 0 {
                status[entries.count] = NONE;
            }
        }
    }
}
