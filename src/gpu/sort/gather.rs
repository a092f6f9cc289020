//! Partitions a single row by moving its indices alone, which halves the scratch. The values are
//! read from the input at those indices.

use super::part_plan::PartPlan;
use super::partition::Classified;
use super::parts;
use super::plan::Partitioned;
use super::segments::Segments;
use crate::gpu::context::Gpu;
use crate::gpu::layout::Layout;
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::reader::Source;

pub(super) fn sort(
    gpu: &Gpu,
    input: &Source,
    ordering: Ordering,
    plan: &Partitioned,
    output: &Output,
) {
    let (len, width) = (input.matrix.layout.len, input.matrix.buffer.width);
    // The levels alternate between two sets, and the last writes the first. The other is an output
    // that holds nothing yet, if there is one.
    let mut sets = vec![gpu.scratch(len, 4)];
    if plan.levels > 1 {
        let lent = [&output.indices, &output.values]
            .into_iter()
            .find(|buffer| output.layout.first == 0 && buffer.len * buffer.width >= 4 * len);
        sets.push(
            lent.map_or_else(|| gpu.scratch(len, 4), |lent| gpu.buffer(lent.handle.clone(), 4)),
        );
    }
    let (mut source, mut segments) = (input.clone(), Segments::whole_rows(&input.matrix.layout));
    let mut gathered = input.clone();
    for remaining in (0..plan.levels as usize).rev() {
        // A first level that leaves the scratch free puts the values there, for the next to classify.
        let carries = source.indices.is_none() && remaining % 2 == 1 && width <= 4;
        let values = carries.then(|| gpu.buffer(sets[0].handle.clone(), width));
        let target =
            Output::new(gpu, values, Some(sets[remaining % 2].clone()), Layout::dense(1, len));
        let classified =
            Classified::new(gpu, &source, &segments, ordering, plan).reading(&gathered);
        segments = classified.scatter(&target, output);
        gathered =
            Source { indices: Some(target.indices.clone()), gathered: true, ..input.clone() };
        source = if carries { Source::of_pairs(&target) } else { gathered.clone() };
    }
    parts::sort(gpu, &source, &segments, ordering, PartPlan::single(plan.bucket_tile), output);
}
