//! Pivots to permutations. Each position traces the swaps backwards on its own, so nothing is
//! serial but the trace. Long lists are traced in chunks, whose maps are then composed.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::NONE;
use crate::op::Spec;
use crate::order::Format;

/// Swaps in a chunk. Composing costs a trip to memory for each chunk, so there are few.
const CHUNK: usize = 256;
const MOST_CHUNKS: usize = 32;

pub(in crate::gpu) fn permutation(
    gpu: &Gpu,
    pivots: CubeTensor,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (target, rows) = (gpu.output(&specs[0]), specs[0].shape[specs[0].shape.rank() - 1]);
    let status = apply_pivots(gpu, pivots, rows, &target, &specs[1]);
    vec![gpu.finish(target, &specs[0]), status]
}

/// Fills `target` with dense permutations of `rows`, and returns the status. A bad pivot swaps
/// nothing.
pub(super) fn apply_pivots(
    gpu: &Gpu,
    pivots: CubeTensor,
    rows: usize,
    target: &Buffer,
    status_spec: &Spec,
) -> CubeTensor {
    let status = gpu.output(status_spec);
    gpu.fill(&status, NONE);
    // As a word, a negative pivot is larger than any that its dtype can hold.
    let largest = Format::of(pivots.dtype).max_integer().min(rows as u64) as u32;
    let last = pivots.meta.rank() - 1;
    let pivots = gpu.rows(pivots, last);
    let (positions, units) = (pivots.layout.count * rows, gpu.plain_units());
    if positions > 0 {
        let idle = positions < gpu.tuning.busy_cubes * units;
        let chunks = if idle { (pivots.layout.len / CHUNK).clamp(1, MOST_CHUNKS) } else { 1 };
        let maps = if chunks > 1 { gpu.scratch(chunks * positions, 4) } else { target.clone() };
        launch!(
            gpu,
            (chunks * positions).div_ceil(units),
            units,
            trace(
                pivots.buffer.arg(),
                pivots.layout.arg(),
                maps.arg(),
                status.arg(),
                rows,
                chunks,
                pivots.layout.len.div_ceil(chunks) as u32,
                largest,
                [pivots.buffer.word(), pivots.buffer.key(), maps.word()],
            )
        );
        if chunks > 1 {
            launch!(
                gpu,
                positions.div_ceil(units),
                units,
                compose(maps.arg(), target.arg(), positions, rows, chunks, target.word(),)
            );
        }
    }
    gpu.finish(status, status_spec)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn trace<P: Int, K: Int, I: Int>(
    pivots: &[P],
    lists: Rows,
    maps: &mut [I],
    fault: &mut [Atomic<u32>],
    rows: usize,
    chunks: usize,
    chunk_len: u32,
    largest: u32,
    #[define(P, K, I)] _types: [ElemType; 3],
) {
    let (map, origin) = (ABSOLUTE_POS / rows, (ABSOLUTE_POS % rows) as u32);
    let (chunk, matrix) = (map / lists.count, map % lists.count);
    if chunk >= chunks {
        terminate!();
    }
    let base = lists.start(matrix);
    if chunk == 0 && origin < lists.len {
        let pivot = K::cast_from(pivots[base + lists.step(origin)]) - K::new(1);
        if pivot >= K::cast_from(largest) {
            fault[0].fetch_min(matrix as u32 * lists.len + origin);
        }
    }
    let start = min(chunk as u32 * chunk_len, lists.len);
    let end = min(start + chunk_len, lists.len);
    let mut position = origin;
    for step in start..end {
        let row = start + end - 1 - step;
        let pivot = K::cast_from(pivots[base + lists.step(row)]) - K::new(1);
        let other = select(pivot < K::cast_from(largest), u32::cast_from(pivot), row);
        position = select(position == row, other, select(position == other, row, position));
    }
    maps[ABSOLUTE_POS] = I::cast_from(position);
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn compose<I: Int>(
    maps: &[u32],
    target: &mut [I],
    positions: usize,
    rows: usize,
    chunks: usize,
    #[define(I)] _index: ElemType,
) {
    if ABSOLUTE_POS < positions {
        let mut position = ABSOLUTE_POS % rows;
        let first = ABSOLUTE_POS - position;
        for step in 0..chunks {
            position = maps[(chunks - 1 - step) * positions + first + position] as usize;
        }
        target[ABSOLUTE_POS] = I::cast_from(position);
    }
}
