//! Moves each segment's pairs into buckets: one kernel classifies and counts, the next scatters.
//!
//! The order within a bucket depends on the timing of atomics, and the sort of the bucket erases
//! it.

use cubecl::prelude::*;

use super::plan::Partitioned;
use super::segments::{Segment, SegmentList, Segments};
use super::splitters::{self, CURSOR_PLANE, LEN_PLANE, START_PLANE, Splitters};
use super::tile::STORES;
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::reader::{Reader, Source, Span};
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

/// Segments whose elements have been given their buckets.
pub(super) struct Classified<'a> {
    gpu: &'a Gpu,
    source: &'a Source,
    segments: &'a Segments,
    plan: &'a Partitioned,
    labels: Buffer,
    /// The bucket table, with the length of each.
    pub table: Buffer,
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
        let labels = gpu.scratch(batches * plan.units, ITEMS as usize);
        let classified = Self { gpu, source, segments, plan, labels, table: buckets.table };
        let ((cubes, work), values) = (classified.work(), &source.matrix.buffer);
        launch!(
            gpu,
            cubes,
            plan.units,
            classify(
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

    /// Moves the buckets that have a length in `table`, and a column that is `wanted` in the output, and
    /// returns them as segments of `target`.
    pub fn scatter(&self, table: &Buffer, target: &Output, wanted: Option<&Output>) -> Segments {
        let Self { gpu, source, segments, plan, .. } = *self;
        let ((cubes, work), values) = (self.work(), &source.matrix.buffer);
        launch!(
            gpu,
            cubes,
            plan.units,
            scatter(
                source.arg(),
                work,
                table.arg(),
                self.labels.arg(),
                target.values.arg(),
                target.indices.arg(),
                wanted.map_or(u32::MAX, |output| output.layout.len as u32),
                wanted.and_then(|output| output.columns.as_ref()).map(Buffer::arg).into(),
                target.has_indices,
                [values.word(), values.key()],
            )
        );
        let bucket_len = segments.expected_len.div_ceil(plan.fan_out);
        let mut buckets = Segments::listed(
            table.clone(),
            &target.layout,
            segments.per_row * plan.fan_out,
            bucket_len,
        );
        buckets.origin.clone_from(&segments.origin);
        buckets
    }

    /// The cubes of a launch, and their shares.
    fn work(&self) -> (usize, WorkLaunch) {
        let Self { gpu, source, segments, plan, .. } = *self;
        let batches = segments.expected_len.div_ceil(plan.units * ITEMS as usize);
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
    source.matrix.layout.len / (plan.units * ITEMS as usize) + segments.per_row + 1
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
    reader: Reader<E>,
    work: Work,
    splitter_keys: &[K],
    table: &mut [Atomic<u32>],
    all_labels: &mut [Labels],
    keying: Keying,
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
    let span = reader.span(segment.row, segment.start, segment.len);

    for batch in
        range_stepped(work.first_batch(), work.batches(segment), work.cubes_per_segment as u32)
    {
        let mut keys = Array::<K>::new(ITEMS as usize);
        let mut nodes = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS {
            let position = min(work.position(batch, item), segment.len - 1);
            keys[item as usize] = keying.key::<K>(reader.bits::<K>(span, position));
            nodes[item as usize] = 1u32;
        }
        if splitters.repeat {
            let mut indices = Array::<u32>::new(ITEMS as usize);
            #[unroll]
            for item in 0..ITEMS {
                indices[item as usize] =
                    reader.index(span, min(work.position(batch, item), segment.len - 1));
            }
            for _ in 0..splitters.depth {
                #[unroll]
                for item in 0..ITEMS as usize {
                    nodes[item] = splitters.descend_by_pair(nodes[item], keys[item], indices[item]);
                }
            }
        } else {
            for _ in 0..splitters.depth {
                #[unroll]
                for item in 0..ITEMS as usize {
                    nodes[item] = splitters.descend(nodes[item], keys[item]);
                }
            }
            #[unroll]
            for item in 0..ITEMS {
                let leaf = nodes[item as usize];
                if splitters.end_key(leaf) == keys[item as usize] {
                    let index =
                        reader.index(span, min(work.position(batch, item), segment.len - 1));
                    nodes[item as usize] += u32::cast_from(index > splitters.end_index(leaf));
                }
            }
        }
        let mut low = 0u32;
        let mut high = 0u32;
        #[unroll]
        for item in 0..comptime!(ITEMS as usize / 2) {
            low |= splitters.bucket(nodes[item]) << comptime!(8 * item as u32);
            high |= splitters.bucket(nodes[item + 4]) << comptime!(8 * item as u32);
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

/// A unit's share of a batch.
#[derive(CubeType)]
struct Share<K: Int> {
    labels: Labels,
    bits: Array<K>,
    indices: Array<u32>,
}

#[cube]
impl<K: Int> Share<K> {
    fn new() -> Share<K> {
        let len = ITEMS as usize;
        Share::<K> {
            labels: Labels::new(0u32),
            bits: Array::<K>::new(len),
            indices: Array::<u32>::new(len),
        }
    }

    fn load<E: Int>(&mut self, reader: &Reader<E>, span: Span, work: &Work, batch: u32) {
        #[unroll]
        for item in 0..ITEMS {
            let position = min(work.position(batch, item), span.len - 1);
            self.bits[item as usize] = reader.bits::<K>(span, position);
            if comptime!(reader.indexed) {
                self.indices[item as usize] = reader.index(span, position);
            }
        }
    }
}

/// Groups a batch by bucket in shared memory, so that each bucket's share is written as one run.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scatter<E: Int, K: Int>(
    reader: Reader<E>,
    work: Work,
    table: &mut [Atomic<u32>],
    all_labels: &[Labels],
    target_values: &mut [E],
    target_indices: &mut [u32],
    kept: u32,
    columns: ComptimeOption<Box<[u32]>>,
    #[comptime] numbers: bool,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let units = comptime!(work.units);
    let (cube, batch_len) = (comptime!(Teams::whole_cube(units)), comptime!(units * ITEMS));
    let segment = work.segments.get(work.segment_number());
    if work.first_batch() >= work.batches(segment) {
        terminate!();
    }
    let span = reader.span(segment.row, segment.start, segment.len);
    let target = segment.row * reader.rows.len as usize;
    let indexed = comptime!(reader.indexed);
    let (batches, step) = (work.batches(segment), work.cubes_per_segment as u32);
    let mut share = Share::<K>::new();
    share.labels = all_labels[work.label_place(segment, work.first_batch())];
    share.load::<E>(&reader, span, &work, work.first_batch());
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
    let mut is_wanted = own_start < kept;
    #[comptime]
    if let ComptimeOption::Some(columns) = &columns {
        is_wanted = own_start + own_len == kept;
        for at in 0..columns.len() {
            is_wanted = is_wanted || columns[at] - own_start < own_len;
        }
    }
    own_len = select(is_wanted, own_len, 0u32);

    for batch in range_stepped(work.first_batch(), batches, step) {
        #[unroll]
        for item in 0..ITEMS {
            counts[work.bucket(segment, batch, share.labels, item) as usize].fetch_add(1u32);
        }
        sync_cube();

        let count = select(own_len == 0, 0u32, counts[unit].load());
        let mut reserved = 0u32;
        if count != 0 {
            reserved = table[CURSOR_PLANE * work.plane() + own].fetch_add(count);
        }
        let (staged_start, staged_len) = team_prefix(count, cube);
        // Elements that stay behind get slots past the batch.
        counts[unit].store(select(own_len == 0, batch_len, staged_start));
        if UNIT_POS_X == 0 {
            counts[units as usize].store(batch_len);
        }
        sync_cube();

        let mut slots = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS {
            slots[item as usize] =
                counts[work.bucket(segment, batch, share.labels, item) as usize].fetch_add(1u32);
        }
        #[unroll]
        for item in 0..ITEMS {
            let slot = slots[item as usize] as usize;
            if slot < batch_len as usize {
                staged_bits[slot] = share.bits[item as usize];
                staged_origins[slot] = (work.bucket(segment, batch, share.labels, item) << 16)
                    | work.position(0u32, item);
                if indexed {
                    staged_indices[slot] = share.indices[item as usize];
                }
            }
        }
        // The next batch arrives while this one leaves.
        if batch + step < batches {
            share.labels = all_labels[work.label_place(segment, batch + step)];
            share.load::<E>(&reader, span, &work, batch + step);
        }
        shifts[unit] = own_start + reserved - staged_start;
        sync_cube();

        counts[unit].store(0u32);
        for first in range_stepped(UNIT_POS_X, staged_len, comptime!(STORES * units)) {
            #[unroll]
            for item in 0..STORES {
                let slot = first + item * units;
                let (origin, bits) = (staged_origins[slot as usize], staged_bits[slot as usize]);
                let at = target + (shifts[min(origin >> 16, units) as usize] + slot) as usize;
                let index = if indexed {
                    staged_indices[slot as usize]
                } else {
                    segment.start + batch * batch_len + (origin & 0xffff)
                };
                if slot < staged_len {
                    target_values[at] = E::cast_from(bits);
                    if numbers {
                        target_indices[at] = index;
                    }
                }
            }
        }
        sync_cube();
    }
}
