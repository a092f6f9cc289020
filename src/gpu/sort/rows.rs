//! Sorts rows that fit a tile, several to a cube when they are short.

use cubecl::prelude::*;

use super::network::{Extent, ITEMS};
use super::plan::RowPlan;
use super::tile::{Tile, TileShape};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::bits::bit_length;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};

/// Loads that a unit has in flight.
pub const LOADS: u32 = 16;
/// Stores that a unit prepares together.
pub const STORES: u32 = 4;

pub(super) fn sort(gpu: &Gpu, input: &Matrix, ordering: Ordering, plan: RowPlan, output: &Output) {
    let cubes = input.layout.count.div_ceil(plan.tile.size as usize >> plan.levels);
    launch!(gpu, cubes, plan.tile.units(), sort_rows(
        input.buffer.arg(), input.layout.arg(), output.arg(), ordering.arg(),
        plan.levels, gpu.tuning.repair_rounds, plan.tile, output.types(&input.buffer),
    ));
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn sort_rows<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    levels: u32,
    repair_rounds: u32,
    #[comptime] shape: TileShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let units = comptime!(shape.units());
    let row_bits = comptime!(shape.size.ilog2()) - levels;
    let first_row = CUBE_POS << row_bits as usize;
    if first_row >= rows.count {
        terminate!();
    }
    let last_row = min(rows.count - first_row, comptime!(shape.size as usize)) as u32 - 1;
    let extent = Extent { len: rows.len, levels, span: comptime!(shape.size).runtime() };
    let mut tile = Tile::<K>::new(shape);

    for batch in 0..comptime!(ITEMS / LOADS) {
        let mut loaded = Array::<K>::new(LOADS as usize);
        #[unroll]
        for item in 0..LOADS {
            let (row, column) = rows.walk((batch * LOADS + item) * units + UNIT_POS, row_bits, levels);
            let at = rows.at(first_row + min(row, last_row) as usize, min(column, rows.len - 1));
            loaded[item as usize] = K::cast_from(input[at]);
        }
        #[unroll]
        for item in 0..LOADS {
            let (row, column) = rows.walk((batch * LOADS + item) * units + UNIT_POS, row_bits, levels);
            tile.put((row << levels) | column, loaded[item as usize], column);
        }
    }

    tile.sort(&keying, extent, repair_rounds);

    let kept_bits = bit_length::<u32>(sink.rows.len - 1);
    let turns = 1u32 << (row_bits + kept_bits);
    for batch in range_stepped(0u32, turns, comptime!(STORES * units)) {
        #[unroll]
        for item in 0..STORES {
            let turn = batch + item * units + UNIT_POS;
            let (row, column) = sink.rows.walk(turn, row_bits, kept_bits);
            let (bits, index) = tile.get(((row << levels) | column) & comptime!(shape.size - 1), extent);
            if row <= last_row && column < sink.rows.len {
                sink.put::<K>(first_row + row as usize, column, bits, index);
            }
        }
    }
}
