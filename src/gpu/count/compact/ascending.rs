//! Writes the new ids into `unique` by value: from the bitmap of an entry that has codes, and else
//! with one segmented sort for all entries, which also labels their first occurrences.

use cubecl::prelude::*;

use super::batch::Batch;
use super::entry::{Entries, Entry, LENS, bitmap_word, rank};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::count::census::coding::{Coding, Summary, Survey};
use crate::gpu::layout::{Layout, Rows};
use crate::gpu::primitives::bits::{NONE, pop_lowest};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::team::Teams;
use crate::gpu::sort::argsort_segments;
use crate::gpu::sort::segments::Segments;

/// Fills the work with ones, and gives codes to each entry whose table has room for their bitmap.
pub(super) fn clear_and_survey(gpu: &Gpu, batch: &Batch) {
    let (src, cube) = (&batch.ids[1], Teams::whole_cube(gpu.plain_units() as u32));
    let parts = gpu.parts(batch.len().div_ceil(4), batch.most(LENS + 1));
    let summaries = gpu.scratch(batch.len() * parts * 4, src.key_width());
    launch!(
        gpu,
        batch.len() * parts,
        cube.size,
        survey_entries(
            src.arg(),
            Layout::dense(1, batch.totals[1]).arg(),
            batch.arg(),
            batch.work.arg(),
            summaries.arg(),
            batch.ordering.arg(),
            batch.work.len,
            parts as u32,
            cube,
            [src.word(), src.key()],
        )
    );
    launch!(
        gpu,
        batch.len(),
        cube.size,
        settle_entries(
            summaries.arg(),
            batch.arg(),
            batch.ordering.arg(),
            parts as u32,
            cube,
            src.key()
        )
    );
}

pub(super) fn list_by_value(gpu: &Gpu, batch: &Batch) {
    let (src, units, cubes) = (&batch.ids[1], gpu.plain_units(), batch.inserting_cubes(gpu));
    if batch.totals[1] == 0 {
        return;
    }
    let mut places = src.clone();
    if batch.ranking.sorts() {
        // The ids to sort pass between the places of `unique` and of the labels of `src`.
        let ([_, labels, _], len) = (batch.output_starts(), batch.totals[1]);
        let layout = Layout::dense(1, len);
        let pairs = |start| {
            let ids = gpu.part(&batch.output, start, len);
            Output::new(gpu, Some(ids), Some(gpu.scratch(len, 4)), layout)
        };
        let (spare, listed, table) = (pairs(0), pairs(labels), gpu.scratch(2 * batch.len(), 4));
        launch!(
            gpu,
            cubes.max(batch.len().div_ceil(units)),
            units,
            list_firsts(
                src.arg(),
                batch.arg(),
                batch.work.arg(),
                listed.values.arg(),
                listed.indices.arg(),
                table.arg(),
                src.word(),
            )
        );
        let segments = Segments::listed(table, &layout, batch.len(), batch.most(LENS + 1));
        places = argsort_segments(gpu, [listed, spare], segments, batch.ordering);
    }
    launch!(
        gpu,
        cubes,
        units,
        place_new_ids(
            src.arg(),
            places.arg(),
            batch.arg(),
            batch.work.arg(),
            batch.output.arg(),
            batch.ordering.arg(),
            [src.word(), src.key()],
        )
    );
}

/// The codes whose bitmap fits the entry's table.
#[cube]
fn most_codes(entry: &Entry) -> u32 {
    min(entry.table.slots / 2, 1u32 << 26) * 32
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn survey_entries<E: Int, K: Int>(
    src: &[E],
    all: Rows,
    entries: Entries,
    work: &mut [u32],
    summaries: &mut [Summary<K>],
    keying: Keying,
    words: usize,
    parts: u32,
    #[comptime] cube: Teams,
    #[define(E, K)] _types: [ElemType; 2],
) {
    for word in range_stepped(ABSOLUTE_POS, words, CUBE_COUNT * CUBE_DIM_X as usize) {
        work[word] = NONE;
    }
    let number = CUBE_POS / parts as usize;
    let entry = entries.get(min(number, entries.count - 1));
    if number < entries.count && entry.src != 0 {
        let survey = Survey { parts, limit: most_codes(&entry), cube };
        let summary = survey.run::<E, K>(src, &all, &keying, entry.src_start, entry.src);
        if UNIT_POS_X == 0 {
            summaries[CUBE_POS] = summary;
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn settle_entries<K: Int>(
    summaries: &[Summary<K>],
    entries: &mut Entries,
    keying: Keying,
    parts: u32,
    #[comptime] cube: Teams,
    #[define(K)] _key: ElemType,
) {
    if CUBE_POS >= entries.count {
        terminate!();
    }
    let entry = entries.get(CUBE_POS);
    // Only a batch can have an entry without `src` here, and it was uploaded without codes.
    if entry.src != 0 {
        let (first, limit) = (CUBE_POS * parts as usize, most_codes(&entry));
        let coding = Coding::<K>::settle(summaries, first, parts, &keying, limit, cube);
        if UNIT_POS_X == 0 {
            entries.set_coding::<K>(CUBE_POS, &coding);
        }
    }
}

/// Lists each new id with its place in `src`, and makes a segment of each entry without codes.
#[cube(launch_unchecked, address_type = "dynamic")]
fn list_firsts<E: Int>(
    src: &[E],
    entries: Entries,
    work: &[u32],
    ids: &mut [E],
    places: &mut [u32],
    segments: &mut [u32],
    #[define(E)] _word: ElemType,
) {
    if ABSOLUTE_POS < entries.count {
        let entry = entries.get(ABSOLUTE_POS);
        let new = work[entry.len] - entry.seeds;
        segments[ABSOLUTE_POS] = select(entries.is_coded(ABSOLUTE_POS), 0u32, new);
        segments[entries.count + ABSOLUTE_POS] = entry.src_start as u32;
    }
    let (entry, at) = entries.locate();
    if at < entry.src && !entries.is_coded(entry.number) {
        let (is_first, number) = rank(work, entry.bitmap, at);
        if is_first {
            let column = entry.src_start + number as usize;
            ids[column] = src[entry.src_start + at as usize];
            places[column] = at;
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn place_new_ids<E: Int, K: Int>(
    src: &[E],
    places: &[u32],
    entries: Entries,
    work: &[u32],
    output: &mut [E],
    keying: Keying,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (entry, at) = entries.locate();
    if at >= entry.src {
        terminate!();
    }
    let first = entry.unique_output + entry.seeds as usize;
    if entries.is_coded(entry.number) {
        let coding = entries.coding::<K>(entry.number);
        for word in range_stepped(at, coding.range.div_ceil(32), entry.src) {
            let pair = bitmap_word(entry.table.first, 32 * word);
            let mut bits = work[pair];
            let mut column = first + work[pair + 1] as usize;
            while bits != 0 {
                let code = 32 * word + pop_lowest(&mut bits);
                output[column] = E::cast_from(coding.integer(&keying, code));
                column += 1;
            }
        }
    } else if entry.seeds + at < work[entry.len] {
        let place = places[entry.src_start + at as usize] as usize;
        output[first + at as usize] = src[entry.src_start + place];
        output[entry.src_output + place] = E::cast_from(entry.seeds + at);
    }
}
