//! Counts slices of the codes in shared memory, from the row or from its staged buckets.

use cubecl::prelude::*;

use super::tally::{Keeps, Plan, Table, Tally};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::count::stage::Record;
use crate::gpu::count::tiling::{ITEMS, load_tile, striped, tiles};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::{NONE, excess};
use crate::gpu::primitives::key::Keying;

pub(super) fn count(gpu: &Gpu, tally: &Tally) {
    let (values, layout, units) = (&tally.input.buffer, tally.input.layout, gpu.tuning.units);
    let records =
        if tally.staging.room > 0 { &tally.staging.records } else { &tally.staging.cursors };
    launch!(
        gpu,
        layout.count * tally.slicing.parts,
        units,
        count_slices(
            values.arg(),
            layout.arg(),
            records.arg(),
            tally.staging.cursors.arg(),
            tally.words(gpu).arg(),
            tally.status.arg(),
            tally.ordering.arg(),
            tally.plan(gpu),
            units as u32,
            tally.slicing.words as u32,
            [values.word(), values.key()],
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn count_slices<E: Int, K: Int>(
    input: &[E],
    rows: Rows,
    records: &[Record],
    cursors: &[u32],
    work: &mut [Atomic<u32>],
    status: &mut [Atomic<u32>],
    keying: Keying,
    plan: Plan,
    #[comptime] units: u32,
    #[comptime] words: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (row, part) = (CUBE_POS / plan.parts as usize, (CUBE_POS % plan.parts as usize) as u32);
    if row >= rows.count {
        terminate!();
    }
    let (work, keeps) = (&*work, comptime!(plan.keeps));
    let mut table = plan.table::<K>(work, rows.count, row);
    let range = table.coding.range;
    if comptime!(keeps != Keeps::Fault) && range == 0 {
        terminate!();
    }
    let shared = Shared::<[Atomic<u32>]>::new_slice(words as usize);

    if range <= plan.sliced_codes {
        let slices = max(range, 1u32).div_ceil(plan.slice);
        let (low, exact) = (part % slices * plan.slice, comptime!(keeps == Keeps::Firsts));
        let slice = Slice::new(&shared, low, min(range - low, plan.slice), exact, units, words);
        let (tiles, start) = (tiles(rows.len, units), rows.start(row));
        let span_tiles = tiles.div_ceil(plan.parts / slices);
        let first = part / slices * span_tiles;
        for tile in first..min(tiles, first + span_tiles) {
            let bits = load_tile::<E, K>(input, &rows, start, rows.len, tile, units);
            #[unroll]
            for item in 0..ITEMS {
                let position = striped(tile, item, units);
                slice.add(table.code(&keying, bits[item as usize], position, rows.len), position);
            }
        }
        slice.flush::<K>(work, &table, first * comptime!(units * ITEMS), keeps);
        table.report(&*status);
    } else {
        let (buckets, exact) = (plan.buckets(range), comptime!(keeps != Keeps::Fault));
        for bucket in range_stepped(part, buckets.count, plan.parts) {
            let (low, capacity) = (bucket * buckets.codes, buckets.capacity);
            let width = min(excess(range, low), buckets.width(range));
            let slice = Slice::new(&shared, low, width, exact, units, words);
            let len = min(cursors[bucket as usize] + 1, capacity);
            for tile in 0..tiles(len, units) {
                let mut staged = Array::<Record>::new(ITEMS as usize);
                #[unroll]
                for item in 0..ITEMS {
                    let at = min(striped(tile, item, units), len - 1);
                    staged[item as usize] = records[(bucket * capacity + at) as usize];
                }
                #[unroll]
                for item in 0..ITEMS {
                    let (record, real) = (staged[item as usize], striped(tile, item, units) < len);
                    slice.add(select(real, record.extract(0usize), NONE), record.extract(1usize));
                }
            }
            slice.flush::<K>(work, &table, 0u32, keeps);
        }
    }
}

/// Counters for `width` codes from `low` on. The whole cube must make and flush it.
#[derive(CubeType)]
struct Slice<'a> {
    shared: &'a Shared<[Atomic<u32>]>,
    low: u32,
    width: u32,
    /// Where the first positions are, if they are kept.
    #[cube(comptime)]
    firsts: Option<u32>,
    #[cube(comptime)]
    units: u32,
}

#[cube]
impl<'a> Slice<'a> {
    fn new(
        shared: &'a Shared<[Atomic<u32>]>,
        low: u32,
        width: u32,
        #[comptime] exact: bool,
        #[comptime] units: u32,
        #[comptime] words: u32,
    ) -> Slice<'a> {
        for at in range_stepped(UNIT_POS_X, width, units) {
            shared[at as usize].store(0u32);
            if exact {
                shared[(comptime!(words / 2) + at) as usize].store(NONE);
            }
        }
        sync_cube();
        Slice::<'a> { shared, low, width, firsts: comptime!(exact.then_some(words / 2)), units }
    }

    fn add(&self, code: u32, position: u32) {
        let at = code - self.low;
        if at < self.width {
            self.shared[at as usize].fetch_add(1u32);
            if comptime!(self.firsts.is_some()) {
                lower(&self.shared[(comptime!(self.firsts.unwrap()) + at) as usize], position);
            }
        }
    }

    /// Adds to the table. No position that was counted lies before `hint`.
    fn flush<K: Int>(
        &self,
        work: &[Atomic<u32>],
        table: &Table<K>,
        hint: u32,
        #[comptime] keeps: Keeps,
    ) {
        sync_cube();
        for at in range_stepped(UNIT_POS_X, self.width, comptime!(self.units)) {
            let (count, code) = (self.shared[at as usize].load(), self.low + at);
            if count != 0 {
                table.add(work, code, count);
                if comptime!(self.firsts.is_some()) {
                    let first = self.shared[(comptime!(self.firsts.unwrap()) + at) as usize].load();
                    table.place(work, code, first);
                } else if comptime!(keeps == Keeps::Hints) {
                    table.place(work, code, hint);
                }
            }
        }
    }
}
