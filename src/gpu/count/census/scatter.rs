//! Sends the elements of a row with many codes on their way: to the stage, or where that has no
//! room, straight to the table.

use cubecl::prelude::*;

use super::tally::{Keeps, Plan, Table, Tally};
use crate::gpu::context::{Gpu, launch, seed};
use crate::gpu::count::stage::{Record, Stage, StageShape};
use crate::gpu::count::tiling::{ITEMS, load_tile, striped, tiles};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::{NONE, mix};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::Vote;

pub(super) fn scatter(gpu: &Gpu, tally: &Tally) {
    let (values, layout, shape) =
        (&tally.input.buffer, tally.input.layout, StageShape::fitting(gpu));
    launch!(
        gpu,
        shape.cubes(gpu, layout.len),
        shape.units,
        scatter_codes(
            values.arg(),
            layout.arg(),
            tally.staging.records.arg(),
            tally.staging.cursors.arg(),
            tally.words(gpu).arg(),
            tally.status.arg(),
            tally.ordering.arg(),
            tally.plan(gpu),
            seed(),
            shape,
            [values.word(), values.key()],
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn scatter_codes<E: Int, K: Int>(
    input: &[E],
    rows: Rows,
    records: &mut [Record],
    cursors: &mut [Atomic<u32>],
    work: &mut [Atomic<u32>],
    status: &mut [Atomic<u32>],
    keying: Keying,
    plan: Plan,
    seed: u32,
    #[comptime] shape: StageShape,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (work, units) = (&*work, comptime!(shape.units));
    let mut table = plan.table::<K>(work, 1usize, 0usize);
    if table.coding.range <= plan.sliced_codes {
        terminate!();
    }
    let shared = Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.words()));
    let (buckets, start) = (plan.buckets(table.coding.range), rows.start(0usize));
    let (factor, capacity) = (buckets.factor(), buckets.capacity);
    let stage = Stage { factor, capacity, first_cursor: 0usize, shape };
    let mut vote = Vote::new();
    sync_cube();
    for tile in range_stepped(CUBE_POS as u32, tiles(rows.len, units), CUBE_COUNT as u32) {
        let bits = load_tile::<E, K>(input, &rows, start, rows.len, tile, units);
        let mut codes = Array::<u32>::new(ITEMS as usize);
        let mut positions = Array::<u32>::new(ITEMS as usize);
        let mut left = 0u32;
        #[unroll]
        for item in 0..ITEMS {
            let at = item as usize;
            positions[at] = striped(tile, item, units);
            codes[at] = table.code(&keying, bits[at], positions[at], rows.len);
            left |= u32::cast_from(codes[at] != NONE) << item;
        }
        if buckets.count != 0 {
            left = stage.put(records, &*cursors, &shared, &codes, &positions, left);
        }
        if vote.any(left != 0) {
            #[unroll]
            for item in 0..ITEMS {
                codes[item as usize] = select((left >> item) & 1 != 0, codes[item as usize], NONE);
            }
            let merger =
                Merger { factor: mix(seed + tile) | 1, units, keeps: comptime!(plan.keeps) };
            merger.add::<K>(work, &table, &shared, &codes, &positions);
        }
    }
    table.report(&*status);
}

/// Merges a tile's equal codes, so that a frequent one cannot jam its word of the table.
#[derive(CubeType)]
struct Merger {
    factor: u32,
    #[cube(comptime)]
    units: u32,
    #[cube(comptime)]
    keeps: Keeps,
}

#[cube]
impl Merger {
    /// Any one of the codes that hash to a slot takes it, and one of that code's elements then
    /// speaks for all. The other codes' elements speak for themselves. The whole cube must call it.
    fn add<K: Int>(
        &self,
        work: &[Atomic<u32>],
        table: &Table<K>,
        shared: &Shared<[Atomic<u32>]>,
        codes: &Array<u32>,
        positions: &Array<u32>,
    ) {
        let (slots, placed) =
            (comptime!(self.units * ITEMS / 2), comptime!(self.keeps != Keeps::Fault));
        let (counts, firsts) = (comptime!(slots as usize), comptime!(2 * slots as usize));
        let shift = comptime!(32 - slots.ilog2());
        #[unroll]
        for item in 0..ITEMS as usize {
            if codes[item] != NONE {
                shared[((codes[item] * self.factor) >> shift) as usize].exchange(codes[item]);
            }
        }
        for slot in range_stepped(UNIT_POS_X, slots, comptime!(self.units)) {
            shared[counts + slot as usize].store(0u32);
            shared[firsts + slot as usize].store(NONE);
        }
        sync_cube();

        let mut joined = 0u32;
        let mut speakers = 0u32;
        #[unroll]
        for item in 0..ITEMS {
            let code = codes[item as usize];
            let slot = ((code * self.factor) >> shift) as usize;
            if code != NONE && shared[slot].load() == code {
                joined |= 1u32 << item;
                speakers |= u32::cast_from(shared[counts + slot].fetch_add(1u32) == 0) << item;
                if placed {
                    lower(&shared[firsts + slot], positions[item as usize]);
                }
            }
        }
        sync_cube();

        #[unroll]
        for item in 0..ITEMS {
            let (code, speaks) = (codes[item as usize], (speakers >> item) & 1 != 0);
            let slot = ((code * self.factor) >> shift) as usize;
            if speaks || (code != NONE && (joined >> item) & 1 == 0) {
                table.add(work, code, select(speaks, shared[counts + slot].load(), 1u32));
                if placed {
                    let first =
                        select(speaks, shared[firsts + slot].load(), positions[item as usize]);
                    table.place(work, code, first);
                }
            }
        }
        sync_cube();
    }
}
