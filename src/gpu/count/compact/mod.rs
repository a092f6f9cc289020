//! Graph id compaction, in the same few launches for any number of entries.
//!
//! A table keeps the first position of each id, and a bitmap marks the first occurrences in `src`.
//! Counting its bits numbers them in the order of first appearance.

mod ascending;
mod entries;
mod number;
mod pack;
mod relabel;

use burn_cubecl::tensor::CubeTensor;

use crate::gpu::context::Gpu;
use crate::gpu::primitives::bits::NONE;
use crate::op::{IdOrder, Spec};
use crate::order::Format;
use entries::Batch;

pub(super) fn compact(
    gpu: &Gpu,
    inputs: Vec<CubeTensor>,
    order: IdOrder,
    bounds: &[u64],
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let format = Format::of(inputs[0].dtype);
    let batch = Batch::new(gpu, inputs, order, bounds);
    let (status_spec, specs) = specs.split_last().expect("a status");
    let (output, status) =
        (gpu.scratch(batch.output_len(), batch.ids[0].width), gpu.output(status_spec));

    gpu.fill(&batch.cleared(), NONE);
    number::mark_firsts(gpu, &batch);
    number::count_firsts(gpu, &batch, &status);
    if order == IdOrder::Ascending {
        ascending::renumber(gpu, &batch, format, &status);
    }
    relabel::relabel(gpu, &batch, order, &output, &status);

    let views = batch
        .output_offsets()
        .zip(specs)
        .map(|(at, spec)| gpu.view(&output.handle, at * output.width, spec));
    views.chain([gpu.finish(status, status_spec)]).collect()
}
