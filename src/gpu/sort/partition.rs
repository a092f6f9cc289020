//! Moves each segment's pairs into buckets: one kernel classifies and counts, the next scatters.
//!
//! The order within a bucket depends on the timing of atomics, and the sort of the bucket erases
//! it.

use cubecl::prelude::*;

use super::Source;
use super::plan::Partitioned;
use super::segments::{Segment, SegmentList, Segments};
use super::splitters::{self, CURSOR_PLANE, LEN_PLANE, START_PLANE, Splitters};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::pop_lowest;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::team::{Teams, team_prefix};

/// Elements that a unit takes from each batch of its segment. Their bucket numbers take a byte
/// each.
const ITEMS: u32 = 8;
type Labels = Vector<u32, Const<2>>;

pub fn shared_bytes(units: usize, key_width: usize) -> usize {
    units * ITEMS as usize * (key_width + 8)
        + 8 * (units + 1)
        + 2 * Teams::whole_cube(units as u32).collective_bytes(4)
}

/// Returns the buckets, which are segments of `target`.
pub(super) fn partition(
    gpu: &Gpu,
    source: &Source,
    segments: &Segments,
    ordering: Ordering,
    plan: &Partitioned,
    target: &Output,
) -> Segments {
    let buckets = splitters::choose(gpu, source, segments, ordering, plan);
    let (values, layout) = (&source.matrix.buffer, source.matrix.layout);
    let (units, indexed) = (plan.units as u32, source.indices.is_some());
    let batch = plan.units * ITEMS as usize;
    let batches = segments.expected_len.div_ceil(batch);
    let row_batches = layout.len / batch + segments.per_row + 1;
    let labels = gpu.scratch(layout.count * row_batches * plan.units, ITEMS as usize);
    // A cube's splitters and counters are worth setting up for several batches.
    let cubes = batches.min((gpu.tuning.partition_cubes).div_ceil(segments.count));
    let work =
        || WorkLaunch::new(segments.arg(gpu), cubes, row_batches, plan.fan_out as u32, units);

    launch!(
        gpu,
        segments.count * cubes,
        units,
        classify(
            values.arg(),
            source.indices().arg(),
            layout.arg(),
            work(),
            buckets.keys.arg(),
            buckets.table.arg(),
            labels.arg(),
            ordering.arg(),
            indexed,
            [values.word(), values.key()],
        )
    );
    launch!(
        gpu,
        segments.count * cubes,
        units,
        scatter(
            values.arg(),
            source.indices().arg(),
            layout.arg(),
            work(),
            buckets.table.arg(),
            labels.arg(),
            target.values.arg(),
            target.indices.arg(),
            indexed,
            [values.word(), values.key()],
        )
    );
    let bucket_len = segments.expected_len.div_ceil(plan.fan_out);
    Segments::listed(buckets.table, &layout, segments.per_row * plan.fan_out, bucket_len)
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
        (segment.len + comptime!(self.units * ITEMS - 1)) / comptime!(self.units * ITEMS)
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
        (batch * ITEMS + item) * comptime!(self.units) + UNIT_POS_X
    }

    fn label_place(&self, segment: Segment, batch: u32) -> usize {
        let before = segment.row * self.row_batches + self.segment_number() % self.segments.per_row;
        let batch = before + (segment.start / comptime!(self.units * ITEMS) + batch) as usize;
        batch * comptime!(self.units as usize) + UNIT_POS_X as usize
    }

    /// The bucket of an item, or one past all buckets for an item past the segment.
    fn bucket(&self, segment: Segment, batch: u32, labels: Labels, #[comptime] item: u32) -> u32 {
        let label =
            (labels.extract(comptime!(item as usize / 4)) >> comptime!(8 * (item % 4))) & 0xff;
        select(self.position(batch, item) < segment.len, label, comptime!(self.units))
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn classify<E: Int, K: Int>(
    values: &[E],
    indices: &[u32],
    rows: Rows,
    work: Work,
    splitter_keys: &[K],
    table: &mut [Atomic<u32>],
    all_labels: &mut [Labels],
    keying: Keying,
    #[comptime] indexed: bool,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let units = comptime!(work.units);
    let segment = work.segments.get(work.segment_number());
    if work.first_batch() >= work.batches(segment) {
        terminate!();
    }
    let counts = Shared::<[Atomic<u32>]>::new_slice(comptime!(units as usize + 1));
    counts[UNIT_POS_X as usize].store(0u32);
    let splitters = Splitters::<K>::load(
        splitter_keys,
        &*table,
        work.plane(),
        work.first_bucket(),
        work.fan_out,
        units,
    );
    let base = rows.at(segment.row, segment.start);

    for batch in
        range_stepped(work.first_batch(), work.batches(segment), work.cubes_per_segment as u32)
    {
        let mut keys = Array::<K>::new(ITEMS as usize);
        let mut nodes = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS {
            let position = min(work.position(batch, item), segment.len - 1);
            keys[item as usize] = keying.key::<K>(K::cast_from(values[base + rows.step(position)]));
            nodes[item as usize] = 1u32;
        }
        for _ in 0..splitters.depth {
            #[unroll]
            for item in 0..ITEMS as usize {
                nodes[item] = splitters.descend(nodes[item], keys[item]);
            }
        }
        let mut low = 0u32;
        let mut high = 0u32;
        let mut tied = 0u32;
        #[unroll]
        for item in 0..ITEMS {
            let bucket = splitters.bucket(nodes[item as usize]);
            tied |= select(
                splitters.is_split_by_index(bucket, keys[item as usize]),
                comptime!(1u32 << item),
                0u32,
            );
            if comptime!(item < 4) {
                low |= bucket << comptime!(8 * item);
            } else {
                high |= bucket << comptime!(8 * (item - 4));
            }
        }
        while tied != 0 {
            let item = pop_lowest(&mut tied);
            let (position, shift) =
                (min(work.position(batch, item), segment.len - 1), 8 * (item % 4));
            let index =
                if indexed { indices[base + position as usize] } else { segment.start + position };
            let first = (select(item < 4, low, high) >> shift) & 0xff;
            let advance = (splitters.bucket_by_index(first, index) - first) << shift;
            low += select(item < 4, advance, 0u32);
            high += select(item < 4, 0u32, advance);
        }

        let mut labels = Labels::new(low);
        labels.insert(1usize, high);
        all_labels[work.label_place(segment, batch)] = labels;
        #[unroll]
        for item in 0..ITEMS {
            counts[work.bucket(segment, batch, labels, item) as usize].fetch_add(1u32);
        }
    }

    sync_cube();
    let count = counts[UNIT_POS_X as usize].load();
    if count != 0 {
        table[LEN_PLANE * work.plane() + work.first_bucket() + UNIT_POS_X as usize]
            .fetch_add(count);
    }
}

/// Groups a batch by bucket in shared memory, so that each bucket's share is written as one run.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scatter<E: Int, K: Int>(
    values: &[E],
    indices: &[u32],
    rows: Rows,
    work: Work,
    table: &mut [Atomic<u32>],
    all_labels: &[Labels],
    target_values: &mut [E],
    target_indices: &mut [u32],
    #[comptime] indexed: bool,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let units = comptime!(work.units);
    let (cube, batch_len) = (comptime!(Teams::whole_cube(units)), comptime!(units * ITEMS));
    let segment = work.segments.get(work.segment_number());
    if work.first_batch() >= work.batches(segment) {
        terminate!();
    }
    let (base, target) = (rows.at(segment.row, segment.start), segment.row * rows.len as usize);
    let counts = Shared::<[Atomic<u32>]>::new_slice(comptime!(units as usize + 1));
    let mut shifts = Shared::<[u32]>::new_slice(comptime!(units as usize + 1));
    let mut staged_bits = Shared::<[K]>::new_slice(batch_len as usize);
    let mut staged_origins = Shared::<[u32]>::new_slice(batch_len as usize);
    let mut staged_indices =
        Shared::<[u32]>::new_slice(comptime!(if indexed { batch_len as usize } else { 1 }));

    // Each unit looks after the bucket of its own number.
    let (unit, own) = (UNIT_POS_X as usize, work.first_bucket() + UNIT_POS_X as usize);
    let mut own_len = 0u32;
    if UNIT_POS_X < work.fan_out {
        own_len = table[LEN_PLANE * work.plane() + own].load();
    }
    counts[unit].store(0u32);
    let (before, _) = team_prefix(own_len, cube);
    let own_start = segment.start + before;
    if work.first_batch() == 0 && UNIT_POS_X < work.fan_out {
        table[START_PLANE * work.plane() + own].store(own_start);
    }

    for batch in
        range_stepped(work.first_batch(), work.batches(segment), work.cubes_per_segment as u32)
    {
        let labels = all_labels[work.label_place(segment, batch)];
        let mut bits = Array::<K>::new(ITEMS as usize);
        let mut index = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS {
            let at = base + rows.step(min(work.position(batch, item), segment.len - 1));
            bits[item as usize] = K::cast_from(values[at]);
            if indexed {
                index[item as usize] = indices[at];
            }
        }
        #[unroll]
        for item in 0..ITEMS {
            counts[work.bucket(segment, batch, labels, item) as usize].fetch_add(1u32);
        }
        sync_cube();

        let count = counts[unit].load();
        let mut reserved = 0u32;
        if count != 0 {
            reserved = table[CURSOR_PLANE * work.plane() + own].fetch_add(count);
        }
        let (staged_start, staged_len) = team_prefix(count, cube);
        counts[unit].store(staged_start);
        if UNIT_POS_X == 0 {
            counts[units as usize].store(staged_len);
        }
        sync_cube();

        #[unroll]
        for item in 0..ITEMS {
            let bucket = work.bucket(segment, batch, labels, item);
            let slot = counts[bucket as usize].fetch_add(1u32) as usize;
            staged_bits[slot] = bits[item as usize];
            staged_origins[slot] = (bucket << 16) | work.position(0u32, item);
            if indexed {
                staged_indices[slot] = index[item as usize];
            }
        }
        shifts[unit] = own_start + reserved - staged_start;
        sync_cube();

        counts[unit].store(0u32);
        #[unroll]
        for item in 0..ITEMS {
            let slot = work.position(0u32, item);
            let origin = staged_origins[slot as usize];
            let at = target + (shifts[(origin >> 16) as usize] + slot) as usize;
            let bits = E::cast_from(staged_bits[slot as usize]);
            let index = if indexed {
                staged_indices[slot as usize]
            } else {
                segment.start + batch * batch_len + (origin & 0xffff)
            };
            if slot < staged_len {
                target_values[at] = bits;
                target_indices[at] = index;
            }
        }
        sync_cube();
    }
}
