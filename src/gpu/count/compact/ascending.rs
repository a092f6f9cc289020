//! Renumbers the first occurrences by value, with one segmented sort of them for all entries.

use cubecl::prelude::*;

use super::entries::{Batch, Entries};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::output::Output;
use crate::gpu::sort::segments::Segments;
use crate::gpu::sort::{Source, sort_segments};
use crate::order::Format;

pub(super) fn renumber(gpu: &Gpu, batch: &Batch, format: Format, status: &Buffer) {
    let (src, len, units) = (&batch.ids[1], batch.totals[1], gpu.plain_units());
    if len == 0 {
        return;
    }
    let (pairs, table) = (Output::pairs(gpu, src.width, 1, len), gpu.scratch(2 * batch.len(), 4));
    let cubes = batch.inserting_cubes(gpu).max(batch.len().div_ceil(units));
    launch!(
        gpu,
        cubes,
        units,
        list_firsts(
            src.arg(),
            batch.arg(),
            batch.work.arg(),
            status.arg(),
            pairs.values.arg(),
            pairs.indices.arg(),
            table.arg(),
            src.word(),
        )
    );
    let sorted = Output::new(gpu, None, Some(gpu.scratch(len, 4)), pairs.layout);
    let segments = Segments::listed(table, &pairs.layout, batch.len(), batch.longest_src());
    sort_segments(gpu, Source::of_pairs(&pairs), segments, Ordering::ascending(format), &sorted);
    launch!(
        gpu,
        cubes,
        units,
        invert(sorted.indices.arg(), batch.arg(), status.arg(), batch.work.arg())
    );
}

/// Lists each new id with its first-seen number, and makes a segment of each entry.
#[cube(launch_unchecked, address_type = "dynamic")]
fn list_firsts<E: Int>(
    src: &[E],
    entries: Entries,
    work: &mut [Atomic<u32>],
    status: &[u32],
    ids: &mut [E],
    numbers: &mut [u32],
    segments: &mut [u32],
    #[define(E)] _word: ElemType,
) {
    if ABSOLUTE_POS < entries.count {
        let entry = entries.get(ABSOLUTE_POS);
        segments[ABSOLUTE_POS] = status[ABSOLUTE_POS] - entry.seeds;
        segments[entries.count + ABSOLUTE_POS] = entry.src_start as u32;
    }
    let (entry, at) = entries.locate();
    if at < entry.src {
        let (is_first, number) = entry.firsts_before(&*work, at);
        if is_first {
            ids[entry.src_start + number as usize] = src[entry.src_start + at as usize];
            numbers[entry.src_start + number as usize] = number;
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn invert(sorted: &[u32], entries: Entries, status: &[u32], work: &mut [u32]) {
    let (entry, rank) = entries.locate();
    if rank < status[entry.number] - entry.seeds {
        work[entry.numbers + sorted[entry.src_start + rank as usize] as usize] = rank;
    }
}
