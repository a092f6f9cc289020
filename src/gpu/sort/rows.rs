//! Sorts rows that fit a tile: one to a cube, or several when they are short or are columns.

use cubecl::prelude::*;

use super::shape::{Extent, TileRows, TileShape, own_slot};
use super::tile::{Held, Items, Ranked, Tile, pair_word};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};

pub(super) fn sort(gpu: &Gpu, input: &Matrix, ordering: Ordering, tile: TileShape, output: &Output) {
    let together = match tile.rows {
        TileRows::Consecutive => tile.size as usize / input.layout.len,
        // Whole memory sectors.
        TileRows::Interleaved => 1 << (tile.size as usize / input.layout.len).ilog2(),
        _ => 1,
    };
    launch!(gpu, input.layout.count.div_ceil(together), tile.units(), sort_rows(
        input.buffer.arg(), input.layout.arg(), output.arg(), ordering.arg(), together, tile, output.types(&input.buffer),
    ));
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn sort_rows<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    together: usize,
    #[comptime] shape: TileShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (units, first_row) = (comptime!(shape.units()), CUBE_POS * together);
    if first_row >= rows.count {
        terminate!();
    }
    let extent = Extent::new(min(together, rows.count - first_row) as u32, rows.len);
    let mut items = Items::<K>::new(shape);
    #[unroll]
    for item in 0..comptime!(shape.items) {
        let (row, column) = extent.source(item, shape);
        items.bits[item as usize] = K::cast_from(input[rows.at(first_row + row as usize, column)]);
        // Unlike the clamped column, this takes no register.
        items.indices[item as usize] = if comptime!(shape.rows == TileRows::Single) { own_slot(item, shape) } else { column };
    }
    let tile = Tile::sort::<K>(&items, &keying, extent, shape);

    let mut held = Held::<K>::new(shape);
    for number in range_stepped(UNIT_POS_X, extent.count, units) {
        let element = tile.ranked::<K>(number);
        let (row, rank) = if comptime!(shape.rows == TileRows::Single) {
            (0u32.runtime(), element.place)
        } else {
            extent.len.div_mod(element.place)
        };
        let bits = bits_of::<E, K>(&element, &keying, input, rows.at(first_row + row as usize, element.column));
        if comptime!(shape.rows == TileRows::Interleaved) {
            held.set((number / units) as usize, rank * extent.rows.value + row, bits, element.index);
        } else if rank < sink.rows.len {
            sink.put::<K>(first_row + row as usize, rank, bits, element.index);
        }
    }
    if comptime!(shape.rows == TileRows::Interleaved) {
        write_across::<E, K, I>(&tile, &held, sink, first_row);
    }
}

/// The bits of an element, from its key where that tells them and else from `source[at]`.
#[cube]
pub fn bits_of<E: Int, K: Int>(element: &Ranked<K>, keying: &Keying, source: &[E], at: usize) -> K {
    let (mut bits, known) = keying.bits::<K>(element.key);
    if !known {
        bits = K::cast_from(source[at]);
    }
    bits
}

/// Passes the sorted rows through shared memory again, to write them column by column.
#[cube]
fn write_across<E: Int, K: Int, I: Int>(tile: &Tile, held: &Held<K>, sink: &mut Sink<E, I>, first_row: usize) {
    let (shape, units) = (comptime!(tile.shape), comptime!(tile.shape.units()));
    sync_cube();
    for number in range_stepped(UNIT_POS_X, tile.extent.count, units) {
        let item = (number / units) as usize;
        #[unroll]
        for word in 0..comptime!(shape.pair_words()) {
            let value = pair_word::<K>(held.items.bits[item], held.items.indices[item], word, shape);
            tile.words[(word * shape.size + swizzled(held.places[item])) as usize].store(value);
        }
    }
    sync_cube();
    for slot in range_stepped(UNIT_POS_X, tile.extent.rows.value * sink.rows.len, units) {
        let (row, rank) = tile.extent.locate(slot, shape);
        let mut bits = K::cast_from(tile.words[swizzled(slot) as usize].load());
        if comptime!(shape.key_words == 2) {
            bits = (bits << K::new(32)) | K::cast_from(tile.words[(shape.size + swizzled(slot)) as usize].load());
        }
        let index = tile.words[(comptime!(shape.key_words * shape.size) + swizzled(slot)) as usize].load();
        sink.put::<K>(first_row + row as usize, rank, bits, index);
    }
}

/// Spreads slots that are a power of two apart over the banks.
#[cube]
fn swizzled(slot: u32) -> u32 {
    slot ^ (((slot >> 5) ^ (slot >> 10)) & 31)
}
