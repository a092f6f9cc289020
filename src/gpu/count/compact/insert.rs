//! Enters the seeds and `src` into the tables, and leaves the bits of the new ids.
//!
//! In a bitmap over `src`, every bit starts set, and whenever two occurrences of an id meet, the
//! later one loses its bit. In a bitmap over codes, `src` clears bits of the first word of a pair
//! and the seeds of the second.
//!
//! Random writes to a table that the cache cannot hold are several times slower. So the ids of such
//! a table are first staged by its slices, in the memory of the outputs, and then entered slice by
//! slice.

use cubecl::prelude::*;

use super::batch::{Batch, MOST_SLICES, Ranking};
use super::entry::{DIRECT, Entries, Entry, KIND, Known, LENS, SLOTS, bitmap_word};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::count::stage::{Record, Stage, StageShape};
use crate::gpu::primitives::bits::{NONE, mix};
use crate::gpu::primitives::key::Keying;

pub(super) fn mark_firsts(gpu: &Gpu, batch: &Batch) {
    let ([seeds, src, _], units) = (&batch.ids, gpu.plain_units());
    let (table_bytes, cached) = (4 * batch.most(SLOTS), gpu.tuning.count.cached_bytes);
    let hashed = batch.entries[0][KIND] != DIRECT && batch.ranking != Ranking::Bounded;
    let slices = (2 * table_bytes).div_ceil(cached).min(MOST_SLICES).min(units);
    // A slice that runs out of room enters the rest at once.
    let room = (batch.output.len * batch.output.width / 8).min(batch.output_starts()[1] * 9 / 8);
    let capacity = room / slices.max(1) / units * units;
    let worthwhile =
        table_bytes > cached && batch.most(LENS + 1) >= gpu.tuning.count.staged_elements;
    let staged = batch.len() == 1 && hashed && worthwhile && capacity > 0;
    let records = if staged { gpu.buffer(batch.output.handle.clone(), 4) } else { gpu.unused() };
    launch!(
        gpu,
        batch.inserting_cubes(gpu),
        units,
        insert(
            seeds.arg(),
            src.arg(),
            batch.arg(),
            batch.work.arg(),
            records.arg(),
            slices as u32,
            capacity as u32,
            batch.ordering.arg(),
            staged,
            units as u32,
            [src.word(), src.key()],
        )
    );
    if staged {
        launch!(
            gpu,
            slices * capacity / units,
            units,
            insert_staged(
                seeds.arg(),
                src.arg(),
                batch.arg(),
                batch.work.arg(),
                records.arg(),
                slices as u32,
                capacity as u32,
                units as u32,
                [src.word(), src.key()],
            )
        );
    }
}

/// The `position` of an earlier element of the cube that is seen to have the same `tag`, or `NONE`.
/// That catches a frequent id, which would otherwise queue on its word. The whole cube must call
/// it, each unit with another position or with `NONE`.
#[cube]
fn earlier_twin<T: Int>(tag: T, hash: u32, position: u32, #[comptime] units: u32) -> u32 {
    let mut tags = Shared::<[T]>::new_slice(units as usize);
    let slots = Shared::<[Atomic<u32>]>::new_slice(units as usize);
    slots[UNIT_POS_X as usize].store(NONE);
    sync_cube();
    let slot = ((hash * (mix(CUBE_POS as u32) | 1)) >> comptime!(32 - units.ilog2())) as usize;
    slots[slot].fetch_min(position);
    sync_cube();
    let first = slots[slot].load();
    if first == position && first != NONE {
        tags[slot] = tag;
    }
    sync_cube();
    select(first < position && tags[slot] == tag, first, NONE)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn insert<E: Int, K: Int>(
    seeds: &[E],
    src: &[E],
    entries: Entries,
    work: &mut [Atomic<u32>],
    records: &mut [Record],
    slices: u32,
    capacity: u32,
    keying: Keying,
    #[comptime] staged: bool,
    #[comptime] units: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (entry, position) = entries.locate();
    let len = entry.seeds + entry.src;
    if position - UNIT_POS_X >= len {
        terminate!();
    }
    let (work, known) = (&*work, Known::<E>::new(seeds, src, &entry));
    let id = known.id::<K>(min(position, len - 1));
    let (hash, is_seed) = (entry.table.hash::<K>(id), position < entry.seeds);
    let repeated = earlier_twin::<K>(id, hash, position, units) != NONE;

    let mut enters = position < len && entry.admits::<K>(id) && !repeated;
    if enters && is_seed && entry.seed_table.slots != 0 {
        entry.seed_table.insert::<K, Known<E>>(work, &known, hash, position);
    }

    if entries.is_coded(entry.number) {
        let coding = entries.coding::<K>(entry.number);
        let code = coding.checked_code(&keying, id);
        if enters && code < coding.range {
            let word = bitmap_word(entry.table.first, code) + usize::cast_from(is_seed);
            // Reading first keeps close ids from queueing on their word.
            if (work[word].load() >> (code % 32)) & 1 != 0 {
                work[word].fetch_and(!(1u32 << (code % 32)));
            }
        }
    } else {
        if repeated && position < len {
            lose(work, &entry, position);
        }
        if staged {
            let shape = comptime!(StageShape { units, items: 1 });
            let stage = Stage { factor: slices, capacity, first_cursor: entries.cursors(), shape };
            let shared = Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.words()));
            let mut hashes = Array::<u32>::new(1usize);
            let mut positions = Array::<u32>::new(1usize);
            hashes[0] = hash;
            positions[0] = position;
            enters =
                stage.put(records, work, &shared, &hashes, &positions, u32::cast_from(enters)) != 0;
        }
        if enters {
            let mut rival = NONE.runtime();
            if entry.kind == DIRECT {
                rival = work[entry.table.word(u32::cast_from(id))].fetch_min(position);
            } else {
                let (_, met) = entry.table.insert::<K, Known<E>>(work, &known, hash, position);
                rival = met;
            }
            meet(work, &entry, position, rival);
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn insert_staged<E: Int, K: Int>(
    seeds: &[E],
    src: &[E],
    entries: Entries,
    work: &mut [Atomic<u32>],
    records: &[Record],
    slices: u32,
    capacity: u32,
    #[comptime] units: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (work, entry) = (&*work, entries.get(0usize));
    let known = Known::<E>::new(seeds, src, &entry);
    let first = CUBE_POS as u32 * units;
    let slice = first / capacity;
    if slice >= slices {
        terminate!();
    }
    // One unit asks, as all cubes at work ask for the same word.
    let mut filled = Shared::<[u32]>::new_slice(1usize);
    if UNIT_POS_X == 0 {
        filled[0] = work[entries.cursors() + slice as usize].load() + 1;
    }
    sync_cube();
    let (at, end) = (first + UNIT_POS_X, slice * capacity + min(filled[0], capacity));
    if first >= end {
        terminate!();
    }
    let record = records[min(at, end - 1) as usize];
    let (hash, position) = (record.extract(0usize), select(at < end, record.extract(1usize), NONE));
    // Staging has brought the survivors of a frequent id close together again.
    let mut rival = earlier_twin::<u32>(hash, hash, position, units);
    if at < end {
        let mut enters = rival == NONE;
        if !enters {
            enters = known.id::<K>(rival) != known.id::<K>(position);
        }
        if enters {
            let (_, met) = entry.table.insert::<K, Known<E>>(work, &known, hash, position);
            rival = met;
        }
        meet(work, &entry, position, rival);
    }
}

/// `rival` has the same id, or is `position` itself or `NONE` if there was none.
#[cube]
fn meet(work: &[Atomic<u32>], entry: &Entry, position: u32, rival: u32) {
    if rival != position && rival != NONE {
        lose(work, entry, max(position, rival));
    }
}

#[cube]
fn lose(work: &[Atomic<u32>], entry: &Entry, position: u32) {
    if position >= entry.seeds {
        let bit = position - entry.seeds;
        work[bitmap_word(entry.bitmap, bit)].fetch_and(!(1u32 << (bit % 32)));
    }
}
