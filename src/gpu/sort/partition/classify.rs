//! Finds the bucket of each element, and the size of each bucket.

use cubecl::prelude::*;

use super::{Labels, Work};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::reader::Reader;
use crate::gpu::sort::plan::BATCH_ITEMS;
use crate::gpu::sort::splitters::{LEN_PLANE, Splitters};

#[cube(launch_unchecked, address_type = "dynamic")]
pub(super) fn label_elements<E: Int, K: Int>(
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
        let mut keys = Array::<K>::new(BATCH_ITEMS as usize);
        let mut nodes = Array::<u32>::new(BATCH_ITEMS as usize);
        #[unroll]
        for item in 0..BATCH_ITEMS {
            let position = min(work.position(batch, item), segment.len - 1);
            keys[item as usize] = keying.key::<K>(reader.bits::<K>(span, position));
            nodes[item as usize] = 1u32;
        }
        if splitters.repeat {
            let mut indices = Array::<u32>::new(BATCH_ITEMS as usize);
            #[unroll]
            for item in 0..BATCH_ITEMS {
                indices[item as usize] =
                    reader.index(span, min(work.position(batch, item), segment.len - 1));
            }
            for _ in 0..splitters.depth {
                #[unroll]
                for item in 0..BATCH_ITEMS as usize {
                    nodes[item] = splitters.descend_by_pair(nodes[item], keys[item], indices[item]);
                }
            }
        } else {
            for _ in 0..splitters.depth {
                #[unroll]
                for item in 0..BATCH_ITEMS as usize {
                    nodes[item] = splitters.descend(nodes[item], keys[item]);
                }
            }
            #[unroll]
            for item in 0..BATCH_ITEMS {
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
        for item in 0..comptime!(BATCH_ITEMS as usize / 2) {
            low |= splitters.bucket(nodes[item]) << comptime!(8 * item as u32);
            high |= splitters.bucket(nodes[item + 4]) << comptime!(8 * item as u32);
        }
        let mut labels = Labels::new(low);
        labels.insert(1usize, high);
        all_labels[work.label_place(segment, batch)] = labels;
        #[unroll]
        for item in 0..BATCH_ITEMS {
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
