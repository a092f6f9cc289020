//! Moves each element to its bucket.

use cubecl::prelude::*;

use super::{Labels, Work};
use crate::gpu::primitives::elements::Target;
use crate::gpu::primitives::optional::Optional;
use crate::gpu::primitives::reader::{Reader, Span};
use crate::gpu::primitives::team::{Teams, team_prefix};
use crate::gpu::sort::plan::BATCH_ITEMS;
use crate::gpu::sort::splitters::{CURSOR_PLANE, LEN_PLANE, START_PLANE};
use crate::gpu::sort::tile::STORES;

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
        let len = BATCH_ITEMS as usize;
        Share::<K> {
            labels: Labels::new(0u32),
            bits: Array::<K>::new(len),
            indices: Array::<u32>::new(len),
        }
    }

    fn load<E: Int>(
        &mut self,
        reader: &Reader<E>,
        span: Span,
        work: &Work,
        batch: u32,
        #[comptime] with_values: bool,
    ) {
        #[unroll]
        for item in 0..BATCH_ITEMS {
            let position = min(work.position(batch, item), span.len - 1);
            if with_values {
                self.bits[item as usize] = reader.bits::<K>(span, position);
            }
            if comptime!(reader.indexed) {
                self.indices[item as usize] = reader.index(span, position);
            }
        }
    }
}

/// Groups a batch by bucket in shared memory, so that each bucket's share is written as one run.
#[cube(launch_unchecked, address_type = "dynamic")]
pub(super) fn move_elements<E: Int, K: Int>(
    reader: Reader<E>,
    work: Work,
    table: &mut [Atomic<u32>],
    all_labels: &[Labels],
    target_values: &mut Target<E>,
    target_indices: &mut Target<u32>,
    kept: u32,
    columns: Optional<Box<[u32]>>,
    #[comptime] with_values: bool,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let units = comptime!(work.units);
    let (cube, batch_len) = (comptime!(Teams::whole_cube(units)), comptime!(units * BATCH_ITEMS));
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
    share.load::<E>(&reader, span, &work, work.first_batch(), with_values);
    let counts = Shared::<[Atomic<u32>]>::new_slice(comptime!(units as usize + 1));
    let mut shifts = Shared::<[u32]>::new_slice(comptime!(units as usize + 1));
    let mut staged_bits =
        Shared::<[K]>::new_slice(comptime!(if with_values { batch_len as usize } else { 1 }));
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
    if let ComptimeOption::Some(columns) = &columns.given {
        is_wanted = own_start + own_len == kept;
        for at in 0..columns.len() {
            is_wanted = is_wanted || columns[at] - own_start < own_len;
        }
    }
    own_len = select(is_wanted, own_len, 0u32);

    for batch in range_stepped(work.first_batch(), batches, step) {
        #[unroll]
        for item in 0..BATCH_ITEMS {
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

        let mut slots = Array::<u32>::new(BATCH_ITEMS as usize);
        #[unroll]
        for item in 0..BATCH_ITEMS {
            slots[item as usize] =
                counts[work.bucket(segment, batch, share.labels, item) as usize].fetch_add(1u32);
        }
        #[unroll]
        for item in 0..BATCH_ITEMS {
            let slot = slots[item as usize] as usize;
            if slot < batch_len as usize {
                if with_values {
                    staged_bits[slot] = share.bits[item as usize];
                }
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
            share.load::<E>(&reader, span, &work, batch + step, with_values);
        }
        shifts[unit] = own_start + reserved - staged_start;
        sync_cube();

        counts[unit].store(0u32);
        for first in range_stepped(UNIT_POS_X, staged_len, comptime!(STORES * units)) {
            #[unroll]
            for item in 0..STORES {
                let slot = first + item * units;
                let origin = staged_origins[slot as usize];
                let bits = if with_values { staged_bits[slot as usize] } else { K::new(0) };
                let at = target + (shifts[min(origin >> 16, units) as usize] + slot) as usize;
                let index = if indexed {
                    staged_indices[slot as usize]
                } else {
                    segment.start + batch * batch_len + (origin & 0xffff)
                };
                if slot < staged_len {
                    target_values.set(at, E::cast_from(bits));
                    target_indices.set(at, index);
                }
            }
        }
        sync_cube();
    }
}
