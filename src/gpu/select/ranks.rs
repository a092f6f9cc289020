//! Several ranks of each row, from a sort that drops every bucket without one.

use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::layout::{Layout, Matrix, Rows};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::sort::sort_rows;
use crate::order::Format;

/// With more ranks than a partition has buckets, few would be dropped.
const MOST_SOUGHT: usize = 256;
/// The buffers that a partition binds when it is told the ranks.
const BINDINGS: usize = 8;

/// `ranks` is one dense row of 32-bit words.
pub(in crate::gpu) fn ranks(
    gpu: &Gpu,
    input: Matrix,
    format: Format,
    ranks: &Matrix,
    output: &Output,
) {
    let (Layout { count, len, .. }, ordering) = (input.layout, Ordering::ascending(format));
    let values = gpu.scratch(count * len, input.buffer.width);
    let indices = output.has_indices.then(|| gpu.scratch(count * len, 4));
    let mut sorted = Output::new(gpu, Some(values), indices, Layout::dense(count, len));
    let ranks = Buffer { len: ranks.layout.len, ..ranks.buffer.clone() };
    sorted.columns =
        (ranks.len <= MOST_SOUGHT && gpu.tuning.bindings >= BINDINGS).then(|| ranks.clone());
    sort_rows(gpu, input, ordering, &sorted);
    let units = gpu.plain_units();
    launch!(
        gpu,
        (count * ranks.len).div_ceil(units),
        units,
        take_ranks(
            sorted.values.arg(),
            sorted.indices.arg(),
            sorted.layout.arg(),
            ranks.arg(),
            output.arg(),
            ordering.arg(),
            output.types(&sorted.values),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn take_ranks<E: Int, K: Int, I: Int>(
    values: &[E],
    indices: &[u32],
    rows: Rows,
    ranks: &[u32],
    sink: &mut Sink<E, I>,
    keying: Keying,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (row, column) =
        (ABSOLUTE_POS / sink.rows.len as usize, ABSOLUTE_POS % sink.rows.len as usize);
    if row < rows.count {
        let last = rows.at(row, rows.len - 1);
        let has_nan = keying.is_nan::<K>(keying.key::<K>(K::cast_from(values[last])));
        let at = select(has_nan, last, rows.at(row, ranks[column]));
        let index = if comptime!(sink.has_indices) { indices[at] } else { 0u32.runtime() };
        sink.put::<E>(row, column as u32, values[at], index);
    }
}
