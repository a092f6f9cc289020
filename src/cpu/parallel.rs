//! When work is worth sharing between threads.

use rayon::prelude::*;

/// Fewer elements than this cost less to process than to hand to another thread.
pub(super) const MIN_TASK: usize = 1 << 14;

/// Calls `fill(first_row, rows)` on blocks of whole rows of `output`, in parallel when the rows,
/// each costing about `cost` elements of work, add up to enough.
pub(super) fn fill_rows<T: Send>(
    output: &mut [T],
    row_len: usize,
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) {
    if output.is_empty() {
        return;
    }
    let block_rows = MIN_TASK.div_ceil(cost.max(1));
    if output.len() <= block_rows * row_len {
        return fill(0, output);
    }
    let blocks = output.par_chunks_mut(block_rows * row_len).enumerate();
    blocks.for_each(|(block, rows)| fill(block * block_rows, rows));
}

/// Calls `fill(row_number, row)` on every row of a new zeroed buffer.
pub(super) fn build_rows<T: bytemuck::Zeroable + Send>(
    rows: usize,
    row_len: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut output = super::buffer::zeroed(rows * row_len);
    fill_rows(&mut output, row_len, row_len, |first, block| {
        for (offset, row) in block.chunks_exact_mut(row_len).enumerate() {
            fill(first + offset, row);
        }
    });
    output
}

/// Whether one row is long enough, among too few, to be split between threads itself.
pub(super) fn splits_rows(rows: usize, len: usize) -> bool {
    len >= 4 * MIN_TASK && rows < 2 * rayon::current_num_threads()
}
