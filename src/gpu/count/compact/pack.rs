//! Joins the vectors of a batch, as many to a launch as a kernel can bind.

use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu, launch};

/// Copies each `(vector, start, len)` to its place in a new buffer of `total` elements.
pub(super) fn pack<'a>(
    gpu: &Gpu,
    parts: impl Iterator<Item = (&'a Buffer, u32, u32)>,
    total: usize,
    width: usize,
) -> Buffer {
    let packed = gpu.scratch(total, width);
    let parts: Vec<_> = parts.filter(|&(_, _, len)| len > 0).collect();
    let (units, most) = (gpu.plain_units(), 1 << (gpu.tuning.bindings - 1).ilog2());
    for group in parts.chunks(most) {
        let (mut vectors, mut starts, mut lens) =
            (SequenceArg::new(), SequenceArg::new(), SequenceArg::new());
        // Repeating the last part up to a power of two lets other batch sizes reuse the kernel.
        for at in 0..group.len().next_power_of_two() {
            let (vector, start, len) = group[at.min(group.len() - 1)];
            vectors.push(vector.arg());
            starts.push(start);
            lens.push(if at < group.len() { len } else { 0 });
        }
        let (first, (_, start, len)) = (group[0].1, group[group.len() - 1]);
        launch!(
            gpu,
            ((start + len - first) as usize).div_ceil(units),
            units,
            join(vectors, starts, lens, packed.arg(), packed.word(),)
        );
    }
    packed
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn join<E: Int>(
    vectors: Sequence<Box<[E]>>,
    starts: Sequence<u32>,
    lens: Sequence<u32>,
    packed: &mut [E],
    #[define(E)] _word: ElemType,
) {
    let at = starts[0] + ABSOLUTE_POS as u32;
    #[unroll]
    for part in 0..vectors.len() {
        if at - starts[part] < lens[part] {
            packed[at as usize] = vectors[part][(at - starts[part]) as usize];
        }
    }
}
