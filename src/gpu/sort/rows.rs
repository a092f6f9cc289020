//! Sorts rows that fit a tile: one to a cube, or several when they are short or are columns.

use cubecl::prelude::*;

use super::plan::RowPlan;
use super::shape::{Extent, TileShape, padded};
use super::tile::{Items, Patience, STORES, Tile, patience};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::bits::bit_length;
use crate::gpu::primitives::elements::Elements;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};

pub(super) fn sort(gpu: &Gpu, input: &Matrix, ordering: Ordering, plan: RowPlan, output: &Output) {
    let together = if plan.tile.staged { plan.tile.size as usize >> plan.levels } else { 1 };
    launch!(
        gpu,
        input.layout.count.div_ceil(together),
        plan.tile.units(),
        sort_rows(
            input.buffer.elements(),
            input.layout.arg(),
            output.arg(),
            ordering.arg(),
            plan.levels,
            patience(&gpu.tuning),
            plan.tile,
            output.types(&input.buffer),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn sort_rows<E: Int, K: Int, I: Int>(
    input: Elements<E>,
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    levels: u32,
    patience: Patience,
    #[comptime] shape: TileShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let row_bits = if comptime!(shape.staged) {
        comptime!(shape.size.ilog2()) - levels
    } else {
        0u32.runtime()
    };
    let first_row = CUBE_POS << row_bits as usize;
    if first_row >= rows.count {
        terminate!();
    }
    let mut tile = Tile::<K>::new(shape);
    let mut items = Items::<K>::new(shape);
    if comptime!(shape.staged) {
        let last_row = min(rows.count - first_row, comptime!(shape.size as usize)) as u32 - 1;
        let block = Block { first_row, last_row, row_bits, levels };
        let extent = Extent { len: rows.len, levels, loaders: comptime!(shape.units()).runtime() };
        block.stage::<E, K>(&input, &rows, &mut tile, &mut items);
        tile.sort(&items, &keying, extent, &patience);
        block.write::<E, K, I>(&tile, extent, sink);
    } else {
        let extent = Extent::single(rows.len, shape);
        if UNIT_POS_X < extent.loaders {
            #[unroll]
            for item in 0..comptime!(shape.items) {
                let column = min(extent.column(item, shape), rows.len - 1);
                items.bits[item as usize] = K::cast_from(input.get(rows.at(first_row, column)));
            }
        }
        tile.sort(&items, &keying, extent, &patience);
        let kept = sink.rows.len;
        tile.write::<E, I>(extent, sink, first_row, 0u32, kept);
    }
}

/// The rows of a staged tile. An element's row, column and place are each the sum of a part that is
/// fixed for its unit and a part that the whole cube shares, which keeps addressing cheap.
#[derive(CubeType)]
struct Block {
    first_row: usize,
    /// The last row that exists, counted from the first.
    last_row: u32,
    row_bits: u32,
    levels: u32,
}

#[cube]
impl Block {
    /// Loads the rows in the order that they lie in memory, and hands each unit its consecutive
    /// slots.
    fn stage<E: Int, K: Int>(
        &self,
        input: &Elements<E>,
        rows: &Rows,
        tile: &mut Tile<K>,
        items: &mut Items<K>,
    ) {
        let (shape, units) = (comptime!(tile.shape), comptime!(tile.shape.units()));
        let (own_row, own_column) = rows.walk(UNIT_POS_X, self.row_bits, self.levels);
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let (row, column) =
                rows.walk(comptime!(item * units).runtime(), self.row_bits, self.levels);
            let row = self.first_row + min(own_row + row, self.last_row) as usize;
            items.bits[item as usize] =
                K::cast_from(input.get(rows.at(row, min(own_column + column, rows.len - 1))));
        }
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let place = if comptime!(rows.interleaved) {
                let (row, column) =
                    rows.walk(comptime!(item * units).runtime(), self.row_bits, self.levels);
                self.place(own_row, own_column, shape) + self.place(row, column, shape)
            } else {
                padded(UNIT_POS_X, shape) + comptime!(shape.padded(item * units))
            };
            tile.bits[place] = items.bits[item as usize];
        }
        sync_cube();
        #[unroll]
        for item in 0..comptime!(shape.items as usize) {
            items.bits[item] = tile.bits[padded(UNIT_POS_X * comptime!(shape.items), shape) + item];
        }
    }

    fn place(&self, row: u32, column: u32, #[comptime] shape: TileShape) -> usize {
        padded((row << self.levels) | column, shape)
    }

    /// Writes as much of each sorted row as `sink` has room for.
    fn write<E: Int, K: Int, I: Int>(&self, tile: &Tile<K>, extent: Extent, sink: &mut Sink<E, I>) {
        let (shape, units) = (comptime!(tile.shape), comptime!(tile.shape.units()));
        let kept_bits = bit_length::<u32>(sink.rows.len - 1);
        let turns = 1u32 << (self.row_bits + kept_bits);
        for turn in range_stepped(UNIT_POS_X, turns, comptime!(STORES * units)) {
            let (own_row, own_column) = sink.rows.walk(turn, self.row_bits, kept_bits);
            let own_place = self.place(own_row, own_column, shape);
            #[unroll]
            for item in 0..STORES {
                // Past the last turn, the first element is written again.
                let step = comptime!(item * units).runtime() & (turns - 1);
                let (row, column) = sink.rows.walk(step, self.row_bits, kept_bits);
                let word = tile.order[own_place + self.place(row, column, shape)];
                let (row, column) = (own_row + row, own_column + column);
                let (bits, index) = tile.element(row << self.levels, word, extent);
                if row <= self.last_row && column < sink.rows.len {
                    sink.put::<K>(self.first_row + row as usize, column, bits, index);
                }
            }
        }
    }
}
