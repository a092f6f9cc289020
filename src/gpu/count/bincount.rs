//! How often each id occurs: a tally whose table is the output.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::census::tally::{Keeps, Slicing, Tally};
use super::stage::{Staging, clear_cursors};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::key::Ordering;
use crate::op::Spec;
use crate::order::Format;

pub(super) fn bincount(gpu: &Gpu, ids: CubeTensor, specs: &[Spec]) -> Vec<CubeTensor> {
    let ordering = Ordering::ascending(Format::of(ids.dtype));
    let (ids, bins) = (gpu.flattened(ids), specs[0].shape[0]);
    let (counts, status) = (gpu.output(&specs[0]), gpu.output(&specs[1]));
    let slicing = Slicing::new(gpu, &ids.layout, Keeps::Fault);
    let staging = Staging::new(gpu, if bins > slicing.codes() { ids.layout.len } else { 0 });
    launch!(
        gpu,
        gpu.parts(1, bins),
        gpu.plain_units(),
        clear_bins(counts.arg(), status.arg(), staging.cursors.arg(), bins, counts.word())
    );
    if ids.layout.len > 0 {
        let (input, work) = (&ids, &counts);
        Tally { input, ordering, work, codes: bins, slicing, staging: &staging, status: &status }
            .run(gpu);
    }
    vec![gpu.finish(counts, &specs[0]), gpu.finish(status, &specs[1])]
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn clear_bins<I: Int>(
    counts: &mut [I],
    status: &mut [u32],
    cursors: &mut [u32],
    bins: usize,
    #[define(I)] _word: ElemType,
) {
    for bin in range_stepped(ABSOLUTE_POS, bins, CUBE_COUNT * CUBE_DIM_X as usize) {
        counts[bin] = I::new(0);
    }
    clear_cursors(cursors);
    if ABSOLUTE_POS == 0 {
        status[0] = NONE;
    }
}
