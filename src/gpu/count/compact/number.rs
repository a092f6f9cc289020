//! Counts the bits of the new ids.

use cubecl::prelude::*;

use super::batch::Batch;
use super::entry::{Entries, LENS, SLOTS, bitmap_word};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, low_bits};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// One cube counts this many times its units of words sooner than a second launch would start.
const LONE_TURNS: usize = 3;

/// Also writes the lengths of the status, and clears its fault.
pub(super) fn count_firsts(gpu: &Gpu, batch: &Batch, status: &Buffer) {
    let cube = Teams::whole_cube(gpu.tuning.units as u32);
    let coded = if batch.ranking.has_codes() { batch.most(SLOTS) / 2 } else { 0 };
    let turns = batch.most(LENS + 1).div_ceil(32).max(coded).div_ceil(gpu.tuning.units);
    let most = (2 * gpu.tuning.count.processors).min(gpu.tuning.units);
    let spans = match turns <= LONE_TURNS {
        true => 1,
        false => turns.min(most).min(gpu.tuning.busy_cubes.div_ceil(batch.len())),
    };
    let totals = if spans > 1 { gpu.scratch(batch.len() * spans, 4) } else { gpu.unused() };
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
                spans as u32,
                totals_only.into(),
                cube,
            )
        );
    }
}

/// A cube takes a span of an entry's bitmap, and a unit a word at a time. With several spans to an
/// entry, an earlier launch has to find their `totals`. There are no more spans than units.
#[cube(launch_unchecked, address_type = "dynamic")]
fn count(
    entries: Entries,
    work: &mut [u32],
    totals: &mut [u32],
    status: &mut [u32],
    spans: u32,
    totals_only: u32,
    #[comptime] cube: Teams,
) {
    let (number, span) = (CUBE_POS / spans as usize, (CUBE_POS % spans as usize) as u32);
    if number >= entries.count {
        terminate!();
    }
    let (entry, coded) = (entries.get(number), entries.is_coded(number));
    let bitmap = select(coded, entry.table.first, entry.bitmap);
    let bits = select(coded, entries.coding::<u32>(number).range, entry.src);
    let (words, units) = (bits.div_ceil(32), comptime!(cube.size));
    let turns = words.div_ceil(spans * units);
    let first = span * turns * units + UNIT_POS_X;

    let mut own = 0u32;
    if totals_only != 0 {
        for word in range_stepped(first, min(words, (span + 1) * turns * units), units) {
            own += u32::count_ones(new_bits(&*work, bitmap, word, bits, coded));
        }
    } else if UNIT_POS_X < span {
        own = totals[number * spans as usize + UNIT_POS_X as usize];
    }
    let (_, sum) = team_prefix(own, cube);
    if totals_only != 0 {
        if UNIT_POS_X == 0 {
            totals[CUBE_POS] = sum;
        }
        terminate!();
    }

    let mut counted = sum;
    for turn in 0..turns {
        let word = first + turn * units;
        let mut new = 0u32;
        if word < words {
            new = new_bits(&*work, bitmap, word, bits, coded);
        }
        let (before, found) = team_prefix(u32::count_ones(new), cube);
        if word < words {
            work[bitmap_word(bitmap, 32 * word)] = new;
            work[bitmap_word(bitmap, 32 * word) + 1] = counted + before;
        }
        counted += found;
        sync_cube();
    }
    if UNIT_POS_X == 0 && span + 1 == spans {
        work[entry.len] = entry.seeds + counted;
        status[number] = entry.seeds + counted;
        if number == 0 {
            status[entries.count] = NONE;
        }
    }
}

/// The new ids in `word` of a bitmap of `bits` bits that has not been counted.
#[cube]
fn new_bits(work: &[u32], bitmap: usize, word: u32, bits: u32, coded: bool) -> u32 {
    let at = bitmap_word(bitmap, 32 * word);
    select(coded, !work[at], work[at]) & work[at + 1] & low_bits(bits - 32 * word)
}
