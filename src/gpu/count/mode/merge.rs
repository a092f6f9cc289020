//! The mode of long rows. Each cube counts a chunk and adds its counts to the row's hash table.
//!
//! The last cube to add to a key sees its full count, so the table is never scanned.

use cubecl::prelude::*;

use super::leader::Leader;
use super::row::Row;
use super::shape::CountShape;
use super::team::{Counter, team_slots};
use crate::gpu::context::{Gpu, launch, seed};
use crate::gpu::count::census::distinct_keys;
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::bits::{NONE, pop_lowest};
use crate::gpu::primitives::hash_table::{Table, slots_for};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::team::Teams;

/// A slot is a position, then its count less one, so that one fill clears both.
const SLOT_WORDS: usize = 2;
/// The cache holds these tables, so that their longest probe decides the time.
const SPARE_PERCENT: usize = 200;

pub(super) fn mode(
    gpu: &Gpu,
    input: &Matrix,
    ordering: Ordering,
    shape: CountShape,
    output: &Output,
) {
    let (values, layout, format) = (&input.buffer, input.layout, ordering.format);
    let slots = slots_for(layout.len.min(distinct_keys(format)), SPARE_PERCENT);
    let chunks = layout.len.div_ceil(shape.capacity() as usize);
    let (tables, leaders) = (
        gpu.scratch(layout.count * slots * SLOT_WORDS, 4),
        gpu.scratch(layout.count * chunks * 2, 4),
    );
    gpu.fill(&tables, NONE);
    launch!(
        gpu,
        layout.count * chunks,
        shape.teams.units(),
        count_chunks(
            values.arg(),
            layout.arg(),
            tables.arg(),
            leaders.arg(),
            ordering.arg(),
            slots as u32,
            chunks,
            seed(),
            gpu.has_strong_exchange(),
            shape,
            [values.word(), values.key()],
        )
    );
    let cube = Teams::whole_cube(gpu.plain_units() as u32);
    launch!(
        gpu,
        layout.count,
        cube.size,
        elect_leaders(
            values.arg(),
            layout.arg(),
            tables.arg(),
            leaders.arg(),
            output.arg(),
            ordering.arg(),
            slots as u32,
            chunks,
            cube,
            output.types(values),
        )
    );
}

#[cube]
fn table_of(
    rows: &Rows,
    row: usize,
    slots: u32,
    seed: u32,
    #[comptime] strong_exchange: bool,
) -> Table {
    Table {
        first: row * slots as usize * SLOT_WORDS,
        slots,
        elements: rows.len,
        seed,
        spacing: SLOT_WORDS,
        strong_exchange,
    }
}

/// Leaves in `leaders` the best count that each cube has seen, and its slot.
#[cube(launch_unchecked, address_type = "dynamic")]
fn count_chunks<E: Int, K: Int>(
    input: &[E],
    rows: Rows,
    tables: &mut [Atomic<u32>],
    leaders: &mut [u32],
    keying: Keying,
    slots: u32,
    chunks: usize,
    seed: u32,
    #[comptime] strong_exchange: bool,
    #[comptime] shape: CountShape,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (row, start) =
        (CUBE_POS / chunks, (CUBE_POS % chunks) as u32 * comptime!(shape.capacity()));
    if row >= rows.count {
        terminate!();
    }
    let (table, source) = (
        table_of(&rows, row, slots, seed, strong_exchange),
        Row::<E>::new(input, &rows, &keying, row),
    );
    let mut counter = Counter::<K>::load::<E>(&source, start, team_slots(shape), seed, shape);
    let mut leader = Leader::<K>::new();
    loop {
        let mut firsts = counter.count_round();
        while firsts != 0 {
            let (count, key, position) = counter.take(pop_lowest(&mut firsts));
            let (word, _) = table.insert::<K, Row<'_, E>>(
                &*tables,
                &source,
                table.hash::<K>(key),
                start + position,
            );
            let total = tables[word + 1].fetch_add(count) + count + 1;
            leader.consider(total, key, ((word - table.first) / SLOT_WORDS) as u32);
        }
        if !counter.next_round() {
            break;
        }
    }
    leader.publish(leaders, comptime!(shape.teams));
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn elect_leaders<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    tables: &[u32],
    leaders: &[u32],
    sink: &mut Sink<E, I>,
    keying: Keying,
    slots: u32,
    chunks: usize,
    #[comptime] cube: Teams,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let row = CUBE_POS;
    if row >= rows.count {
        terminate!();
    }
    let table = table_of(&rows, row, slots, 0u32, false);
    let mut leader = Leader::<K>::new();
    for chunk in range_stepped(
        row * chunks + UNIT_POS_X as usize,
        (row + 1) * chunks,
        comptime!(cube.size as usize),
    ) {
        let count = leaders[2 * chunk];
        if count != 0 && count >= leader.count {
            let column = table.position(tables[table.word(leaders[2 * chunk + 1])]);
            leader.consider(
                count,
                keying.key::<K>(K::cast_from(input[rows.at(row, column)])),
                column,
            );
        }
    }
    let (count, leads) = leader.elect(cube);
    if leads || (count == 0 && UNIT_POS_X == 0) {
        sink.put::<E>(row, 0u32, input[rows.at(row, leader.place)], leader.place);
    }
}
