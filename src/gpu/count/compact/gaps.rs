//! Joins the `unique` of all entries without the padding between them.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::batch::Batch;
use super::entry::Entries;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::team::{Teams, team_prefix};
use crate::op::Spec;

pub(super) fn close(gpu: &Gpu, batch: &Batch, spec: &Spec) -> CubeTensor {
    let (joined, cube) = (gpu.output(spec), Teams::whole_cube(gpu.plain_units() as u32));
    launch!(
        gpu,
        batch.inserting_cubes(gpu),
        cube.size,
        close_gaps(
            batch.output.arg(),
            batch.arg(),
            batch.work.arg(),
            joined.arg(),
            spec.shape[0] as u32,
            cube,
            joined.word(),
        )
    );
    gpu.finish(joined, spec)
}

/// The ids fill `joined` from its start, and the zeros after them from its end.
#[cube(launch_unchecked, address_type = "dynamic")]
fn close_gaps<E: Int>(
    padded: &[E],
    entries: Entries,
    work: &[u32],
    joined: &mut [E],
    len: u32,
    #[comptime] cube: Teams,
    #[define(E)] _word: ElemType,
) {
    let (entry, place) = entries.locate();
    if place - UNIT_POS_X >= entry.seeds + entry.src {
        terminate!();
    }
    let mut own = 0u32;
    for earlier in range_stepped(UNIT_POS_X as usize, entry.number, comptime!(cube.size as usize)) {
        own += work[entries.lens + earlier];
    }
    let (_, before) = team_prefix(own, cube);
    if place < entry.seeds + entry.src {
        let (from, kept) = (entry.unique_output as u32 + place, work[entry.len]);
        let to = select(place < kept, before + place, len - 1 - (from - before - kept));
        joined[to as usize] = padded[from as usize];
    }
}
