//! Moving and filling words.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::context::{Buffer, Gpu, launch};
use super::layout::{Layout, Matrix, Rows};
use super::primitives::elements::{Elements, Target};
use crate::op::Spec;

/// Elements that a unit moves, all in flight at once.
const ITEMS: u32 = 8;

impl Gpu {
    /// Sets every 32-bit word of `buffer` to `value`.
    pub fn fill(&self, buffer: &Buffer, value: u32) {
        let (words, units) = (self.buffer(buffer.handle.clone(), 4), self.plain_units());
        let len = (buffer.len * buffer.width).div_ceil(4);
        launch!(self, len.div_ceil(units * ITEMS as usize), units, fill(words.arg(), len, value));
    }

    /// `tensor` in row-major order without gaps. Burn's own copy misplaces elements if there are
    /// between 2^31 and 2^32.
    pub fn dense(&self, tensor: CubeTensor) -> CubeTensor {
        let (spec, width) =
            (Spec::new(tensor.meta.shape().clone(), tensor.dtype), tensor.dtype.size());
        let (len, units) = (spec.shape.num_elements(), self.plain_units());
        if tensor.is_contiguous() || len == 0 {
            return tensor;
        }
        let (from, to) = (self.buffer(tensor.handle.clone(), width), self.scratch(len, width));
        launch!(
            self,
            len.div_ceil(units),
            units,
            gather(
                from.elements(),
                to.target(true),
                spec.shape.iter().rev().copied().collect(),
                tensor.meta.strides().iter().rev().copied().collect(),
                len,
                to.word(),
            )
        );
        self.view(&to.handle, 0, &spec)
    }

    /// `matrix` with the elements of each row adjacent, copied if they are not.
    pub fn with_adjacent_elements(&self, matrix: Matrix) -> Matrix {
        if matrix.layout.stride <= 1 {
            return matrix;
        }
        let Layout { count, len, .. } = matrix.layout;
        let buffer = self.scratch(count * len, matrix.buffer.width);
        let dense = Matrix { buffer, layout: Layout::dense(count, len) };
        self.transpose(&matrix, &dense);
        dense
    }

    /// Copies between two layouts through shared memory, so that both sides are coalesced.
    pub fn transpose(&self, from: &Matrix, to: &Matrix) {
        let units = self.plain_units();
        let block_bits = (units as u32 * ITEMS).ilog2();
        let bits = |len: usize| len.next_power_of_two().ilog2();
        let Layout { count, len, .. } = from.layout;
        let row_bits =
            bits(count).min(5.max(block_bits.saturating_sub(bits(len)))).min(units.ilog2());
        let column_blocks = len.div_ceil(1 << (block_bits - row_bits));
        let cubes = count.div_ceil(1 << row_bits) * column_blocks;
        launch!(
            self,
            cubes,
            units,
            transpose(
                from.buffer.elements(),
                to.buffer.target(true),
                from.layout.arg(),
                to.layout.arg(),
                row_bits,
                column_blocks,
                block_bits,
                [from.buffer.word(), from.buffer.key()],
            )
        );
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn fill(words: &mut [u32], len: usize, value: u32) {
    #[unroll]
    for item in 0..ITEMS {
        let at =
            CUBE_POS * (CUBE_DIM_X * ITEMS) as usize + (item * CUBE_DIM_X + UNIT_POS_X) as usize;
        if at < len {
            words[at] = value;
        }
    }
}

/// The last dim comes first.
#[cube(launch_unchecked, address_type = "dynamic")]
fn gather<E: Int>(
    source: Elements<E>,
    target: &mut Target<E>,
    dims: Sequence<FastDivmod<usize>>,
    strides: Sequence<usize>,
    len: usize,
    #[define(E)] _word: ElemType,
) {
    if ABSOLUTE_POS < len {
        let mut rest = ABSOLUTE_POS;
        let mut at = 0usize;
        #[unroll]
        for dim in 0..dims.len() {
            let (outer, index) = dims[dim].div_mod(rest);
            at += index * strides[dim];
            rest = outer;
        }
        target.set(ABSOLUTE_POS, source.get(at));
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn transpose<E: Int, K: Int>(
    source: Elements<E>,
    target: &mut Target<E>,
    from: Rows,
    to: Rows,
    row_bits: u32,
    column_blocks: usize,
    #[comptime] block_bits: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let column_bits = block_bits - row_bits;
    let first_row = (CUBE_POS / column_blocks) << row_bits as usize;
    let first_column = ((CUBE_POS % column_blocks) as u32) << column_bits;
    let mut block = Shared::<[K]>::new_slice(comptime!((1usize << block_bits) * 33 / 32));
    let (own_row, _) = from.walk(UNIT_POS_X, row_bits, column_bits);
    #[unroll]
    for item in 0..ITEMS {
        let (row, column) = place(&from, own_row, item, row_bits, column_bits);
        let slot = (row << column_bits) | column;
        let row = min(first_row + row as usize, from.count - 1);
        let element = source.get(from.at(row, min(first_column + column, from.len - 1)));
        block[(slot + slot / 32) as usize] = K::cast_from(element);
    }
    sync_cube();
    let (own_row, _) = to.walk(UNIT_POS_X, row_bits, column_bits);
    #[unroll]
    for item in 0..ITEMS {
        let (row, column) = place(&to, own_row, item, row_bits, column_bits);
        let slot = (row << column_bits) | column;
        let at = to.at(first_row + row as usize, first_column + column);
        if first_row + (row as usize) < to.count && first_column + column < to.len {
            target.set(at, E::cast_from(block[(slot + slot / 32) as usize]));
        }
    }
}

/// The row and column of a unit's `item`. Among interleaved rows a unit stays in its own, and saying
/// so lets compilers find that row's start once.
#[cube]
fn place(rows: &Rows, own_row: u32, item: u32, row_bits: u32, column_bits: u32) -> (u32, u32) {
    let (row, column) = rows.walk(item * CUBE_DIM_X + UNIT_POS_X, row_bits, column_bits);
    (if comptime!(rows.interleaved) { own_row } else { row }, column)
}
