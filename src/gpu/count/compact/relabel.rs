//! Writes the outputs, and reports the first id that is out of bounds or missing.

use cubecl::prelude::*;

use super::entries::{Batch, Entries, Entry, Known};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::NONE;
use crate::op::IdOrder;

pub(super) fn relabel(gpu: &Gpu, batch: &Batch, order: IdOrder, output: &Buffer, status: &Buffer) {
    let [seeds, src, dst] = &batch.ids;
    launch!(
        gpu,
        batch.cubes,
        gpu.plain_units(),
        write_labels(
            seeds.arg(),
            src.arg(),
            dst.arg(),
            batch.arg(),
            batch.work.arg(),
            output.arg(),
            status.arg(),
            (order == IdOrder::Ascending).into(),
            [src.word(), src.key()],
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn write_labels<E: Int, K: Int>(
    seeds: &[E],
    src: &[E],
    dst: &[E],
    entries: Entries,
    work: &mut [Atomic<u32>],
    output: &mut [E],
    status: &mut [Atomic<u32>],
    ascending: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (entry, place) = entries.locate();
    let known_len = entry.seeds + entry.src;
    if place >= known_len + entry.dst {
        terminate!();
    }
    let work = &*work;
    let known = Known::<E>::new(seeds, src, &entry);
    let mut valid = place < known_len;
    if place < entry.seeds {
        let id = seeds[entry.seeds_start + place as usize];
        output[entry.unique_output + place as usize] = id;
        valid = entry.admits::<K>(K::cast_from(id));
    } else {
        let in_src = place < known_len;
        let at = place - select(in_src, entry.seeds, known_len);
        let id = if in_src {
            src[entry.src_start + at as usize]
        } else {
            dst[entry.dst_start + at as usize]
        };
        let mut first = NONE.runtime();
        if in_src {
            let (is_first, _) = entry.firsts_before(work, at);
            first = select(is_first, place, NONE);
        }
        valid = entry.admits::<K>(K::cast_from(id));
        if valid && first == NONE {
            first = entry.first_position::<E, K>(work, &known, K::cast_from(id));
            valid = first != NONE;
        }
        let label = label_of(&entry, work, first, ascending != 0);
        output[select(in_src, entry.src_output, entry.dst_output) + at as usize] =
            E::cast_from(label);
        if first == place {
            output[entry.unique_output + label as usize] = id;
        }
        if in_src && place >= status[entry.number].load() {
            output[entry.unique_output + place as usize] = E::new(0);
        }
    }
    if !valid {
        status[entries.count].fetch_min(entry.first_element + place);
    }
}

/// The place in `unique` of the id whose first position is `first`, or 0 for `NONE`.
#[cube]
fn label_of(entry: &Entry, work: &[Atomic<u32>], first: u32, ascending: bool) -> u32 {
    let mut label = select(first == NONE, 0u32, first);
    if first != NONE && first >= entry.seeds {
        let (_, mut number) = entry.firsts_before(work, first - entry.seeds);
        if ascending {
            number = work[entry.numbers + number as usize].load();
        }
        label = entry.seeds + number;
    }
    label
}
