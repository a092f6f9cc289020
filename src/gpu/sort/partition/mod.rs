//! Moves each segment's pairs into buckets: one kernel classifies and counts, the next scatters.
//!
//! The order within a bucket depends on the timing of atomics, and the sort of the bucket erases
//! it.

mod classify;
mod scatter;

use cubecl::prelude::*;

use super::plan::{BATCH_ITEMS, Partitioned};
use super::segments::{Segment, SegmentList, Segments};
use super::splitters;
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::optional::optional;
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::reader::Source;
use classify::label_elements;
use scatter::move_elements;

type Labels = Vector<u32, Const<2>>;

/// Segments whose elements have been given their buckets.
pub(super) struct Classified<'a> {
    gpu: &'a Gpu,
    source: &'a Source,
    segments: &'a Segments,
    plan: &'a Partitioned,
    labels: Buffer,
    /// The bucket table, with the length of each.
    table: Buffer,
}

impl<'a> Classified<'a> {
    pub fn new(
        gpu: &'a Gpu,
        source: &'a Source,
        segments: &'a Segments,
        ordering: Ordering,
        plan: &'a Partitioned,
    ) -> Self {
        let buckets = splitters::choose(gpu, source, segments, ordering, plan);
        let batches = source.matrix.layout.count * row_batches(source, segments, plan);
        let labels = gpu.scratch(batches * plan.units, BATCH_ITEMS as usize);
        let classified = Self { gpu, source, segments, plan, labels, table: buckets.table };
        let ((cubes, work), values) = (classified.work(), &source.matrix.buffer);
        launch!(
            gpu,
            cubes,
            plan.units,
            label_elements(
                source.arg(),
                work,
                buckets.keys.arg(),
                classified.table.arg(),
                classified.labels.arg(),
                ordering.arg(),
                [values.word(), values.key()],
            )
        );
        classified
    }

    /// The same pairs in the same places, read from another source.
    pub fn reading(self, source: &'a Source) -> Self {
        Self { source, ..self }
    }

    /// Moves the buckets that have a column of `output`, and returns them as segments of `target`.
    pub fn scatter(&self, target: &Output, output: &Output) -> Segments {
        let Self { gpu, source, segments, plan, ref table, .. } = *self;
        let ((cubes, work), values) = (self.work(), &source.matrix.buffer);
        launch!(
            gpu,
            cubes,
            plan.units,
            move_elements(
                source.arg(),
                work,
                table.arg(),
                self.labels.arg(),
                target.values.target(target.has_values),
                target.indices.target(target.has_indices),
                output.layout.len as u32,
                optional(output.columns.as_ref().map(Buffer::arg)),
                target.has_values,
                [values.word(), values.key()],
            )
        );
        let bucket_len = segments.expected_len.div_ceil(plan.fan_out);
        Segments::listed(table.clone(), &target.layout, segments.per_row * plan.fan_out, bucket_len)
    }

    /// The cubes of a launch, and their shares.
    fn work(&self) -> (usize, WorkLaunch) {
        let Self { gpu, source, segments, plan, .. } = *self;
        let batches = segments.expected_len.div_ceil(plan.units * BATCH_ITEMS as usize);
        // A cube's splitters and counters are worth setting up for several batches.
        let cubes = batches.min(gpu.tuning.partition_cubes.div_ceil(segments.count));
        let work = WorkLaunch::new(
            segments.arg(gpu),
            cubes,
            row_batches(source, segments, plan),
            plan.fan_out as u32,
            plan.units as u32,
        );
        (segments.count * cubes, work)
    }
}

fn row_batches(source: &Source, segments: &Segments, plan: &Partitioned) -> usize {
    source.matrix.layout.len / (plan.units * BATCH_ITEMS as usize) + segments.per_row + 1
}

/// How the batches of all segments are shared between cubes.
#[derive(CubeLaunch, CubeType)]
struct Work {
    segments: SegmentList,
    cubes_per_segment: usize,
    /// Room for labels, in batches. Each segment's last batch may be partial.
    row_batches: usize,
    fan_out: u32,
    #[cube(comptime)]
    units: u32,
}

#[cube]
impl Work {
    fn segment_number(&self) -> usize {
        CUBE_POS / self.cubes_per_segment
    }

    fn first_batch(&self) -> u32 {
        (CUBE_POS % self.cubes_per_segment) as u32
    }

    fn batches(&self, segment: Segment) -> u32 {
        (segment.len + comptime!(self.units * BATCH_ITEMS - 1))
            / comptime!(self.units * BATCH_ITEMS)
    }

    /// The length of a plane of the bucket table.
    fn plane(&self) -> usize {
        self.segments.count * self.fan_out as usize
    }

    fn first_bucket(&self) -> usize {
        self.segment_number() * self.fan_out as usize
    }

    /// The position within its segment of the unit's element `item`.
    fn position(&self, batch: u32, item: u32) -> u32 {
        (batch * BATCH_ITEMS + item) * comptime!(self.units) + UNIT_POS_X
    }

    fn label_place(&self, segment: Segment, batch: u32) -> usize {
        let before = segment.row * self.row_batches + self.segment_number() % self.segments.per_row;
        let batch = before + (segment.start / comptime!(self.units * BATCH_ITEMS) + batch) as usize;
        batch * comptime!(self.units as usize) + UNIT_POS_X as usize
    }

    /// The bucket of an item, or one past all buckets for an item past the segment.
    fn bucket(&self, segment: Segment, batch: u32, labels: Labels, #[comptime] item: u32) -> u32 {
        let label =
            (labels.extract(comptime!(item as usize / 4)) >> comptime!(8 * (item % 4))) & 0xff;
        select(self.position(batch, item) < segment.len, label, comptime!(self.units))
    }
}
