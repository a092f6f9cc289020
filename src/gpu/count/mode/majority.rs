//! The mode of long rows of bools, one row to a cube, read a word at a time.

use cubecl::prelude::*;

use crate::gpu::context::{Gpu, launch};
use crate::gpu::count::tiling::{ITEMS, load_tile, striped, tiles};
use crate::gpu::layout::{Layout, Matrix, Rows};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::output::{Output, Sink};

/// The bools in each word that the kernel reads.
pub(super) fn lanes(rows: &Layout, width: usize) -> usize {
    if width == 1 && rows.has_vectors(4) { 4 } else { 1 }
}

pub(super) fn mode(gpu: &Gpu, input: &Matrix, output: &Output) {
    let (bools, units) = (&input.buffer, gpu.tuning.units);
    let lanes = lanes(&input.layout, bools.width);
    let words = gpu.buffer(bools.handle.clone(), bools.width * lanes);
    launch!(
        gpu,
        input.layout.count,
        units,
        majority(
            words.arg(),
            input.layout.arg(),
            output.arg(),
            lanes as u32,
            units as u32,
            [words.word(), bools.word(), output.indices.word()],
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn majority<W: Int, E: Int, I: Int>(
    words: &[W],
    rows: Rows,
    sink: &mut Sink<E, I>,
    #[comptime] lanes: u32,
    #[comptime] units: u32,
    #[define(W, E, I)] _types: [ElemType; 3],
) {
    let row = CUBE_POS;
    if row >= rows.count {
        terminate!();
    }
    // The first false, the first true, and the trues less one.
    let totals = Shared::<[Atomic<u32>]>::new_slice(3usize);
    if UNIT_POS_X < 3 {
        totals[UNIT_POS_X as usize].store(NONE);
    }
    sync_cube();
    let (start, len) = (rows.start(row) / lanes as usize, rows.len / lanes);
    let mut first_false = NONE.runtime();
    let mut first_true = NONE.runtime();
    let mut trues = 0u32;
    for tile in 0..tiles(len, units) {
        let bits = load_tile::<W, u32>(words, &rows, start, len, tile, units);
        #[unroll]
        for item in 0..ITEMS {
            let (at, flags) = (striped(tile, item, units), truths(bits[item as usize], lanes));
            trues += select(at < len, u32::count_ones(flags), 0u32);
            first_true = min(first_true, select(flags != 0, at, NONE));
            first_false =
                min(first_false, select(flags != truths(NONE.runtime(), lanes), at, NONE));
        }
    }
    totals[0].fetch_min(first_false);
    totals[1].fetch_min(first_true);
    totals[2].fetch_add(trues);
    sync_cube();

    if UNIT_POS_X == 0 {
        let wins = totals[2].load() + 1 > rows.len / 2;
        let at = totals[usize::cast_from(wins)].load();
        let word = u32::cast_from(words[start + rows.step(at)]);
        let flags = truths(word, lanes) ^ select(wins, 0u32, truths(NONE.runtime(), lanes));
        let lane = u32::trailing_zeros(flags) / 8;
        sink.put::<u32>(row, 0u32, word >> (8 * lane), at * lanes + lane);
    }
}

/// One bit in the byte of each bool of `word` that is true.
#[cube]
fn truths(word: u32, #[comptime] lanes: u32) -> u32 {
    if comptime!(lanes == 1) {
        min(word, 1u32)
    } else {
        (((word & 0x7f7f_7f7f) + 0x7f7f_7f7f) | word) & 0x8080_8080u32
    }
}
