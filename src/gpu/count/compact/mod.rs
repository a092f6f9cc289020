//! Graph id compaction, in the same few launches for any number of entries.
//!
//! A table keeps the first position of each id, and a bitmap marks the first occurrences in `src`.
//! Counting its bits numbers them in the order of first appearance. For ascending order they are
//! then sorted, unless the ids lie so close together that the bitmap can be over the ids
//! themselves.

mod ascending;
mod batch;
mod entry;
mod gaps;
mod insert;
mod number;
mod offsets;
mod pack;
mod relabel;

use burn_cubecl::tensor::CubeTensor;

use crate::gpu::context::Gpu;
use crate::gpu::primitives::bits::NONE;
use crate::op::{Compaction, IdOrder, Spec};
use batch::{Batch, Ranking};

pub(super) fn compact(
    gpu: &Gpu,
    mut inputs: Vec<CubeTensor>,
    op: &Compaction,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let indptrs = inputs.split_off(inputs.len() - op.edges.len());
    let batch = Batch::new(gpu, inputs, op);
    let (status_spec, specs) = specs.split_last().expect("a status");
    let status = gpu.output(status_spec);

    match batch.ranking {
        Ranking::Surveyed => ascending::clear_and_survey(gpu, &batch),
        _ => gpu.fill(&batch.work, NONE),
    }
    insert::mark_firsts(gpu, &batch);
    number::count_firsts(gpu, &batch, &status);
    if op.order == IdOrder::Ascending {
        ascending::list_by_value(gpu, &batch);
    }
    relabel::relabel(gpu, &batch, &status);
    offsets::check(gpu, indptrs, &op.edges, batch.elements, &status);

    let output = &batch.output;
    let view = |(at, spec)| gpu.view(&output.handle, at * output.width, spec);
    let mut outputs: Vec<_> = batch.output_offsets().zip(specs).map(view).collect();
    if op.joined.len() > 1 {
        outputs[0] = gaps::close(gpu, &batch, &specs[0]);
    }
    outputs.push(gpu.finish(status, status_spec));
    outputs
}
