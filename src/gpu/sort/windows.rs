//! Sorts a row a few of its first buckets at a time, where scratch for all of it would be too much.

use cubecl::prelude::*;

use super::part_plan::PartPlan;
use super::partition::Classified;
use super::plan::{Partitioned, Windows};
use super::segments::Segments;
use super::splitters::{CURSOR_PLANE, LEN_PLANE, PLANES};
use super::{parts, relay, sort_buckets};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Layout;
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::reader::Source;
use crate::gpu::primitives::team::{Teams, team_prefix};

pub(super) fn sort(
    gpu: &Gpu,
    source: &Source,
    ordering: Ordering,
    (plan, windows): (&Partitioned, Windows),
    output: &Output,
) {
    let (layout, width) = (source.matrix.layout, source.matrix.buffer.width);
    let row = Segments::whole_rows(&layout);
    let classified = Classified::new(gpu, source, &row, ordering, plan);
    let stages = relay(gpu, plan.levels, width, true, Layout::dense(1, windows.room), None);
    let (table, origin, unsorted) =
        (gpu.scratch(PLANES * plan.fan_out, 4), gpu.scratch(1, 4), gpu.scratch(2, 4));
    for first in (0..plan.fan_out).step_by(windows.buckets) {
        launch!(
            gpu,
            1,
            plan.units,
            open_window(
                classified.table.arg(),
                table.arg(),
                origin.arg(),
                unsorted.arg(),
                plan.fan_out as u32,
                first as u32,
                windows.buckets as u32,
                windows.room as u32,
                layout.len as u32,
                Teams::whole_cube(plan.units as u32),
            )
        );
        let mut buckets = classified.scatter(&table, &stages[0], None);
        buckets.origin = Some(origin.clone());
        sort_buckets(
            gpu,
            Source::of_pairs(&stages[0]),
            buckets,
            ordering,
            plan,
            &stages[1..],
            output,
        );
    }
    let unsorted = Segments::listed(unsorted, &layout, 1, layout.len);
    parts::sort(
        gpu,
        source,
        &unsorted,
        ordering,
        PartPlan::sampled(&gpu.tuning, plan.bucket_tile, layout.len, layout.len),
        output,
    );
}

/// Makes a table of the window's buckets alone. If they do not fit its `room`, the table is empty
/// and the whole row becomes the segment `unsorted`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn open_window(
    all: &[u32],
    table: &mut [u32],
    origin: &mut [u32],
    unsorted: &mut [u32],
    fan_out: u32,
    first: u32,
    buckets: u32,
    room: u32,
    row_len: u32,
    #[comptime] cube: Teams,
) {
    let (bucket, plane) = (UNIT_POS_X as usize, fan_out as usize);
    let len = all[LEN_PLANE * plane + min(bucket, plane - 1)];
    let own = select(UNIT_POS_X - first < min(buckets, fan_out - first), len, 0u32);
    let (_, before) = team_prefix(select(UNIT_POS_X < first, len, 0u32), cube);
    let (_, total) = team_prefix(own, cube);
    if bucket < plane {
        table[LEN_PLANE * plane + bucket] = select(total <= room, own, 0u32);
        table[CURSOR_PLANE * plane + bucket] = 0u32;
    }
    if bucket == 0 {
        origin[0] = before;
        if first == 0 || total > room {
            unsorted[0] = select(total > room, row_len, 0u32);
            unsorted[1] = 0u32;
        }
    }
}
