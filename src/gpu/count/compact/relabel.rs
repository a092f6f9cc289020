//! Writes the outputs, and reports the first id that is out of bounds or missing.

use cubecl::prelude::*;

use super::batch::Batch;
use super::entry::{DIRECT, Entries, Entry, Known, rank};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::count::census::coding::Coding;
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::key::Keying;

pub(super) fn relabel(gpu: &Gpu, batch: &Batch, status: &Buffer) {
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
            batch.output.arg(),
            status.arg(),
            batch.ordering.arg(),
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
    work: &[u32],
    output: &mut [E],
    status: &mut [Atomic<u32>],
    keying: Keying,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (entry, place) = entries.locate();
    let known_len = entry.seeds + entry.src;
    if place >= known_len + entry.dst {
        terminate!();
    }
    let (known, in_src) = (Known::<E>::new(seeds, src, &entry), place < known_len);
    let id = if in_src {
        known.id::<K>(place)
    } else {
        K::cast_from(dst[entry.dst_start + (place - known_len) as usize])
    };
    let mut valid = entry.admits::<K>(id);
    if place < entry.seeds {
        output[entry.unique_output + place as usize] = E::cast_from(id);
    } else {
        // Each id tries first where it most likely is.
        let (coded, coding) = (entries.is_coded(entry.number), entries.coding::<K>(entry.number));
        let mut label = NONE.runtime();
        if valid && coded && in_src {
            label = coded_label::<K>(&entry, work, &coding, &keying, id);
        }
        if valid && label == NONE && entry.seed_table.slots != 0 && (coded || !in_src) {
            label = entry.seed_table.find::<K, Known<E>>(work, &known, id);
        }
        if valid && label == NONE {
            if coded {
                label = coded_label::<K>(&entry, work, &coding, &keying, id);
            } else {
                label = hashed_label::<E, K>(
                    &entry,
                    work,
                    output,
                    &known,
                    id,
                    place,
                    entries.ascending,
                );
            }
        }
        valid = label != NONE;
        let at = select(in_src, place - entry.seeds, place - known_len) as usize;
        output[select(in_src, entry.src_output, entry.dst_output) + at] =
            E::cast_from(select(valid, label, 0u32));
        if in_src && place >= work[entry.len] {
            output[entry.unique_output + place as usize] = E::new(0);
        }
    }
    if !valid {
        lower(&status[entries.count], entry.first_element + place);
    }
}

/// The label of a new id, or `NONE`.
#[cube]
fn coded_label<K: Int>(
    entry: &Entry,
    work: &[u32],
    coding: &Coding<K>,
    keying: &Keying,
    id: K,
) -> u32 {
    let code = coding.checked_code(keying, id);
    let mut label = NONE.runtime();
    if code < coding.range {
        let (is_new, number) = rank(work, entry.table.first, code);
        label = select(is_new, entry.seeds + number, NONE);
    }
    label
}

/// The label of the id at `place`, or `NONE`. In first-seen order, a first occurrence also enters
/// its id in `unique`.
#[cube]
fn hashed_label<E: Int, K: Int>(
    entry: &Entry,
    work: &[u32],
    output: &mut [E],
    known: &Known<E>,
    id: K,
    place: u32,
    #[comptime] ascending: bool,
) -> u32 {
    let mut first = NONE.runtime();
    if place < entry.seeds + entry.src {
        let (is_first, _) = rank(work, entry.bitmap, place - entry.seeds);
        first = select(is_first, place, NONE);
    }
    if first == NONE {
        if entry.kind == DIRECT {
            first = work[entry.table.word(u32::cast_from(id))];
        } else {
            first = entry.table.find::<K, Known<E>>(work, known, id);
        }
    }
    let mut label = first;
    if first != NONE && first >= entry.seeds {
        if comptime!(!ascending) {
            let (_, number) = rank(work, entry.bitmap, first - entry.seeds);
            label = entry.seeds + number;
            if first == place {
                output[entry.unique_output + label as usize] = E::cast_from(id);
            }
        } else {
            label = u32::cast_from(output[entry.src_output + (first - entry.seeds) as usize]);
        }
    }
    label
}
