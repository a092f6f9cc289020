//! The one read of a long row: keep the pairs between two bounds, and count those below.

use cubecl::prelude::*;

use super::tally::{BELOW, NANS, Progress, SURVIVORS};
use super::team::Selection;
use crate::gpu::context::launch;
use crate::gpu::primitives::bits::{NONE, excess, pop_lowest};
use crate::gpu::primitives::chunk::Chunk;
use crate::gpu::primitives::elements::Elements;
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};

pub(super) fn filter(selection: &Selection, source: &Source, bounds: &Output, survivors: &Output) {
    let (gpu, values, layout) = (selection.gpu, &source.matrix.buffer, source.matrix.layout);
    let (units, items) = (gpu.plain_units(), gpu.tuning.filter_items * 4 / values.key_width());
    let chunks = layout.len.div_ceil(units * items);
    launch!(
        gpu,
        layout.count * chunks,
        units,
        filter_rows(
            source.arg(),
            bounds.values.elements(),
            bounds.indices.arg(),
            selection.progress(),
            survivors.arg(),
            selection.ordering.arg(),
            chunks,
            bounds.layout.len,
            units as u32,
            items as u32,
            survivors.types(values),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn filter_rows<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    bound_values: Elements<E>,
    bound_indices: &[u32],
    progress: &mut Progress,
    sink: &mut Sink<E, I>,
    keying: Keying,
    chunks: usize,
    #[comptime] bounds: usize,
    #[comptime] units: u32,
    #[comptime] items: u32,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (row, number) = (CUBE_POS / chunks, (CUBE_POS % chunks) as u32);
    if row >= reader.rows.count {
        terminate!();
    }
    let len = if comptime!(reader.indexed) { progress.tally(row).len } else { reader.rows.len };
    let span = reader.span(row, 0u32, len);
    let mut chunk = Chunk::<K>::new(units, items);
    if number >= chunk.count(span) {
        terminate!();
    }
    // The cube's survivors, its elements below, and where its survivors go.
    let sums = Shared::<[Atomic<u32>]>::new_slice(3usize);
    if UNIT_POS_X < 3 {
        sums[UNIT_POS_X as usize].store(0u32);
    }
    let (high, low) = (row * bounds, row * bounds + comptime!(bounds - 1));
    let (high_key, high_index) =
        (keying.key::<K>(K::cast_from(bound_values.get(high))), bound_indices[high]);
    let (low_key, low_index) =
        (keying.key::<K>(K::cast_from(bound_values.get(low))), bound_indices[low]);
    chunk.load::<E>(&reader, &keying, span, number, UNIT_POS_X);
    sync_cube();

    let mut kept = chunk.present;
    if high_index != NONE {
        kept = chunk.before::<E>(&reader, span, high_key, high_index + 1);
    }
    if comptime!(bounds == 2) {
        let is_bounded = low_index != NONE;
        if is_bounded {
            let below = chunk.before::<E>(&reader, span, low_key, low_index);
            kept &= !below;
            sums[1].fetch_add(u32::count_ones(below));
        }
    }
    if comptime!(bounds == 2 && !reader.indexed && keying.format.infinity() != 0)
        && progress.nans.counts()
    {
        tally_nans::<K>(&chunk, &keying, &*progress, row);
    }
    // Listing the survivors lets neighbouring units write them. A longer list would cost cache.
    let room = comptime!(2 * units);
    let mut positions = Shared::<[u32]>::new_slice(room as usize);
    let mut slot = 0u32;
    if kept != 0 {
        slot = sums[0].fetch_add(u32::count_ones(kept));
    }
    while kept != 0 && slot < room {
        positions[slot as usize] = chunk.position(pop_lowest(&mut kept));
        slot += 1;
    }
    sync_cube();

    let len = sums[0].load();
    if UNIT_POS_X == 1 && sums[1].load() != 0 {
        progress.add(BELOW, row, sums[1].load());
    }
    if len == 0 {
        terminate!();
    }
    if UNIT_POS_X == 0 {
        sums[2].store(progress.add(SURVIVORS, row, len));
    }
    sync_cube();

    let first = sums[2].load();
    let fitting = min(len, excess(sink.rows.len, first));
    for slot in range_stepped(UNIT_POS_X, min(fitting, room), units) {
        reader.copy::<I>(span, positions[slot as usize], sink, row, first + slot);
    }
    while kept != 0 && slot < fitting {
        reader.copy::<I>(span, chunk.position(pop_lowest(&mut kept)), sink, row, first + slot);
        slot += 1;
    }
}

/// Sums within the cube first, as a row may be mostly NaN. The whole cube must call it.
#[cube]
fn tally_nans<K: Int>(chunk: &Chunk<K>, keying: &Keying, progress: &Progress, row: usize) {
    let found = Shared::<[Atomic<u32>]>::new_slice(2usize);
    if UNIT_POS_X == 0 {
        found[0].store(0u32);
        found[1].store(NONE);
    }
    let nans = chunk.nans(keying);
    sync_cube();
    if nans != 0 {
        found[0].fetch_add(u32::count_ones(nans));
        found[1].fetch_min(chunk.position(u32::trailing_zeros(nans)));
    }
    sync_cube();
    if UNIT_POS_X == 0 && found[0].load() != 0 {
        progress.add(NANS, row, found[0].load());
        progress.note_nan(row, found[1].load());
    }
}
