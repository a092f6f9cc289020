//! Writes the group of each element.
//!
//! After a sort those writes are scattered. Many of them are staged by their target, and then put
//! in order in shared memory, or else in the cache.

use cubecl::prelude::*;

use super::Job;
use super::line::{Kind, Line};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::count::stage::{Record, Stage, StageShape};
use crate::gpu::count::tiling::{ITEMS, load_tile, striped, tiles};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::low_bits;
use crate::gpu::primitives::failure::keep_failure;
use crate::gpu::primitives::key::Keying;

pub(super) fn invert(gpu: &Gpu, job: &Job, inverse: &Buffer) {
    let (input, layout, units) = (&job.input.buffer, job.input.layout, gpu.plain_units());
    if layout.len == 0 {
        return;
    }
    let shape = StageShape::fitting(gpu);
    let window = 1 << gpu.tuning.count.tally_words.min(gpu.tuning.shared_bytes / 4).ilog2();
    let bucket = layout.len.div_ceil(shape.units as usize).next_power_of_two().max(window);
    let staging = job.staging.as_ref().filter(|staging| staging.room > 0);
    launch!(
        gpu,
        gpu.parts(1, layout.len),
        units,
        write_groups(
            input.arg(),
            layout.arg(),
            job.ordered[1].arg(),
            job.work.arg(),
            inverse.arg(),
            job.line(),
            job.ordering.arg(),
            staging.is_some().into(),
            units as u32,
            [input.word(), input.key(), inverse.word()],
        )
    );
    let Some(staging) = staging else { return };
    launch!(
        gpu,
        shape.cubes(gpu, layout.len),
        shape.units,
        stage_groups(
            job.ordered[1].arg(),
            job.work.arg(),
            staging.records.arg(),
            staging.cursors.arg(),
            job.line(),
            bucket.ilog2(),
            shape,
        )
    );
    if bucket / window > gpu.tuning.count.windows {
        let (records, work) = (staging.records.arg(), job.work.arg());
        return launch!(
            gpu,
            layout.len.div_ceil(units * ITEMS as usize),
            units,
            scatter_groups(records, work, inverse.arg(), job.line(), units as u32, inverse.word())
        );
    }
    launch!(
        gpu,
        layout.len.div_ceil(window).min(gpu.tuning.count.processors),
        gpu.tuning.units,
        place_groups(
            staging.records.arg(),
            job.work.arg(),
            inverse.arg(),
            job.line(),
            bucket as u32,
            window as u32,
            gpu.tuning.units as u32,
            inverse.word(),
        )
    );
}

/// The indices and the groups of a unit's places in `tile`. The last stands in for any past it.
#[cube]
fn groups_of(
    indices: &[u32],
    work: &[u32],
    line: &Line,
    tile: u32,
    #[comptime] units: u32,
) -> (Array<u32>, Array<u32>) {
    let mut targets = Array::<u32>::new(ITEMS as usize);
    let mut groups = Array::<u32>::new(ITEMS as usize);
    #[unroll]
    for item in 0..ITEMS {
        let (place, moved) =
            (min(striped(tile, item, units), line.len - 1), comptime!(line.kind != Kind::Runs));
        targets[item as usize] = if moved { indices[place as usize] } else { place };
        let mark = line.marks + 2 * (place / ITEMS) as usize;
        let begun = work[mark + 1] & ((2u32 << (place % ITEMS)) - 1);
        groups[item as usize] = work[mark] + u32::count_ones(begun) - 1;
    }
    (targets, groups)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn write_groups<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    indices: &[u32],
    work: &[u32],
    inverse: &mut [I],
    line: Line,
    keying: Keying,
    staged: u32,
    #[comptime] units: u32,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (coding, len) = (line.coding::<K>(work), line.len);
    if coding.range == 0 && staged != 0 {
        terminate!();
    }
    for tile in range_stepped(CUBE_POS as u32, tiles(len, units), CUBE_COUNT as u32) {
        if coding.range != 0 {
            let bits = load_tile::<E, K>(input, &rows, 0usize, len, tile, units);
            let mut groups = Array::<u32>::new(ITEMS as usize);
            #[unroll]
            for item in 0..ITEMS as usize {
                groups[item] = work[line.marks + coding.code(&keying, bits[item]) as usize];
            }
            #[unroll]
            for item in 0..ITEMS {
                let index = min(striped(tile, item, units), len - 1);
                inverse[index as usize] = I::cast_from(groups[item as usize]);
            }
        } else {
            let (targets, groups) = groups_of(indices, work, &line, tile, units);
            #[unroll]
            for item in 0..ITEMS as usize {
                inverse[targets[item] as usize] = I::cast_from(groups[item]);
            }
        }
    }
}

/// Each index occurs once, so a bucket as large as its range of indices never overflows.
#[cube(launch_unchecked, address_type = "dynamic")]
fn stage_groups(
    indices: &[u32],
    work: &[u32],
    records: &mut [Record],
    cursors: &mut [Atomic<u32>],
    line: Line,
    bucket_bits: u32,
    #[comptime] shape: StageShape,
) {
    if line.coding::<u32>(work).range != 0 {
        terminate!();
    }
    let (factor, capacity) = (1u32 << (32 - bucket_bits), 1u32 << bucket_bits);
    let (stage, units) =
        (Stage { factor, capacity, first_cursor: 0usize, shape }, comptime!(shape.units));
    let shared = Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.words()));
    for tile in range_stepped(CUBE_POS as u32, tiles(line.len, units), CUBE_COUNT as u32) {
        let (targets, groups) = groups_of(indices, work, &line, tile, units);
        let ahead = line.len - min(striped(tile, 0u32, units), line.len);
        let wanted = low_bits(min(ahead.div_ceil(units), ITEMS));
        stage.put(records, &*cursors, &shared, &targets, &groups, wanted);
        sync_cube();
    }
}

/// Cubes that run together write within a few buckets.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scatter_groups<I: Int>(
    records: &[Record],
    work: &[u32],
    inverse: &mut [I],
    line: Line,
    #[comptime] units: u32,
    #[define(I)] _word: ElemType,
) {
    keep_failure(inverse);
    if line.coding::<u32>(work).range != 0 {
        terminate!();
    }
    #[unroll]
    for item in 0..ITEMS {
        let record = records[min(striped(CUBE_POS as u32, item, units), line.len - 1) as usize];
        inverse[record.extract(0usize) as usize] = I::cast_from(record.extract(1usize));
    }
}

/// A cube picks a `window` of indices at a time out of their bucket.
#[cube(launch_unchecked, address_type = "dynamic")]
fn place_groups<I: Int>(
    records: &[Record],
    work: &[u32],
    inverse: &mut [I],
    line: Line,
    bucket: u32,
    #[comptime] window: u32,
    #[comptime] units: u32,
    #[define(I)] _word: ElemType,
) {
    keep_failure(inverse);
    if line.coding::<u32>(work).range != 0 {
        terminate!();
    }
    let mut groups = Shared::<[u32]>::new_slice(window as usize);
    for low in range_stepped(CUBE_POS as u32 * window, line.len, CUBE_COUNT as u32 * window) {
        let first = low - low % bucket;
        let len = min(line.len - first, bucket);
        for tile in 0..tiles(len, units) {
            let mut staged = Array::<Record>::new(ITEMS as usize);
            #[unroll]
            for item in 0..ITEMS {
                let at = min(striped(tile, item, units), len - 1);
                staged[item as usize] = records[(first + at) as usize];
            }
            #[unroll]
            for item in 0..ITEMS {
                let at = staged[item as usize].extract(0usize) - low;
                if at < window && striped(tile, item, units) < len {
                    groups[at as usize] = staged[item as usize].extract(1usize);
                }
            }
        }
        sync_cube();
        for at in range_stepped(UNIT_POS_X, min(line.len - low, window), units) {
            inverse[(low + at) as usize] = I::cast_from(groups[at as usize]);
        }
        sync_cube();
    }
}
