//! Checks the `indptr` of blocks.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::atomic::lower;
use crate::order::Format;

/// Their entries count as the elements after the first `elements`.
pub(super) fn check(
    gpu: &Gpu,
    indptrs: Vec<CubeTensor>,
    edges: &[usize],
    mut elements: usize,
    status: &Buffer,
) {
    for (indptr, &edges) in indptrs.into_iter().zip(edges) {
        // As a word, a negative offset is past every one that its dtype can hold.
        let most = Format::of(indptr.dtype).max_integer().min(edges as u64) as u32;
        let (indptr, units) = (gpu.flattened(indptr), gpu.plain_units());
        let (offsets, len) = (&indptr.buffer, indptr.layout.len);
        launch!(
            gpu,
            len.div_ceil(units),
            units,
            check_offsets(
                offsets.arg(),
                status.arg(),
                len,
                most,
                edges as u32,
                elements as u32,
                status.len - 1,
                [offsets.word(), offsets.key()],
            )
        );
        elements += len;
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn check_offsets<E: Int, K: Int>(
    offsets: &[E],
    status: &mut [Atomic<u32>],
    len: usize,
    most: u32,
    edges: u32,
    first_element: u32,
    fault_word: usize,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let at = ABSOLUTE_POS;
    if at < len {
        let (offset, previous) = (K::cast_from(offsets[at]), offsets[max(at, 1usize) - 1]);
        let rises =
            K::cast_from(previous) <= offset && offset <= K::cast_from(select(at == 0, 0u32, most));
        if !rises || (at + 1 == len && offset != K::cast_from(edges)) {
            lower(&status[fault_word], first_element + at as u32);
        }
    }
}
