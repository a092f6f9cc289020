//! Joins the vectors of a batch, as many to a launch as a kernel can bind.

use cubecl::prelude::*;

use super::entry::{LENS, STARTS, WORDS};
use crate::gpu::context::{Buffer, Gpu, launch};

/// Elements that a unit copies.
const ITEMS: u32 = 4;

/// The seeds, `src` and `dst` of all entries, as parts of one buffer.
pub(super) fn pack(
    gpu: &Gpu,
    inputs: &[Buffer],
    entries: &[[u32; WORDS]],
    totals: [usize; 3],
) -> [Buffer; 3] {
    // An element to spare keeps the last part from being empty.
    let packed = gpu.scratch(totals.iter().sum::<usize>() + 1, inputs[0].width);
    let bases = [0, totals[0], totals[0] + totals[1]];
    let of_role = |role: usize| {
        let part = move |(ids, words): (_, &[u32; WORDS])| {
            (ids, bases[role] + words[STARTS + role] as usize, words[LENS + role] as usize)
        };
        inputs.iter().skip(role).step_by(3).zip(entries).map(part)
    };
    let parts: Vec<(&Buffer, _, _)> = (0..3).flat_map(of_role).filter(|part| part.2 > 0).collect();
    let (units, most) = (gpu.plain_units(), 1 << (gpu.tuning.bindings - 1).ilog2());
    for group in parts.chunks(most) {
        let (mut vectors, mut starts, mut lens) =
            (SequenceArg::new(), SequenceArg::new(), SequenceArg::new());
        // Repeating the last part up to a power of two lets other batch sizes reuse the kernel.
        for at in 0..group.len().next_power_of_two() {
            let (vector, start, len) = group[at.min(group.len() - 1)];
            vectors.push(vector.arg());
            starts.push(start as u32);
            lens.push(if at < group.len() { len as u32 } else { 0 });
        }
        let (first, (_, start, len)) = (group[0].1, group[group.len() - 1]);
        launch!(
            gpu,
            (start + len - first).div_ceil(units * ITEMS as usize),
            units,
            join(vectors, starts, lens, packed.arg(), packed.word())
        );
    }
    [0, 1, 2].map(|role| gpu.part(&packed, bases[role], totals[role].max(1)))
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn join<E: Int>(
    vectors: Sequence<Box<[E]>>,
    starts: Sequence<u32>,
    lens: Sequence<u32>,
    packed: &mut [E],
    #[define(E)] _word: ElemType,
) {
    let first = starts[0] + CUBE_POS as u32 * CUBE_DIM_X * ITEMS;
    let end = first + CUBE_DIM_X * ITEMS;
    #[unroll]
    for part in 0..vectors.len() {
        let (from, to) = (max(first, starts[part]), min(end, starts[part] + lens[part]));
        for at in range_stepped(from + UNIT_POS_X, to, CUBE_DIM_X) {
            packed[at as usize] = vectors[part][(at - starts[part]) as usize];
        }
    }
}
