//! The stable sort.
//!
//! One cube sorts a [tile](tile::Tile) in shared memory. Rows that fit a tile take one launch.
//! Longer ones are first [partitioned](partition) into buckets that do.

mod buckets;
mod network;
mod partition;
mod plan;
mod repair;
mod rows;
pub mod segments;
mod shape;
mod splitters;
mod tile;
mod window;

use super::context::{Buffer, Gpu};
use super::layout::{Layout, Matrix};
use super::primitives::key::Ordering;
use super::primitives::output::Output;
pub use plan::longest_tiled_row;
use plan::{Partitioned, RowPlan};
use segments::Segments;

/// Elements to sort, with their indices unless those are their positions.
#[derive(Clone)]
pub(super) struct Source {
    pub matrix: Matrix,
    pub indices: Option<Buffer>,
}

impl Source {
    pub fn of_pairs(pairs: &Output) -> Self {
        Self { matrix: pairs.matrix(), indices: Some(pairs.indices.clone()) }
    }

    /// The indices, or any buffer to bind in their place.
    pub fn indices(&self) -> &Buffer {
        self.indices.as_ref().unwrap_or(&self.matrix.buffer)
    }
}

/// Writes the start of each sorted row, as much as `output` has room for.
pub(super) fn sort_rows(gpu: &Gpu, input: Matrix, ordering: Ordering, output: &Output) {
    let plan = |input: &Matrix, output: &Output| {
        RowPlan::new(&gpu.tuning, &input.layout, &output.layout, input.buffer.key_width())
    };
    if let Some(plan) = plan(&input, output) {
        return rows::sort(gpu, &input, ordering, plan, output);
    }
    let input = gpu.with_adjacent_elements(input);
    output.through_adjacent(gpu, |output| match plan(&input, output) {
        Some(plan) => rows::sort(gpu, &input, ordering, plan, output),
        None => {
            let segments = Segments::whole_rows(&input.layout);
            sort_segments(gpu, Source { matrix: input, indices: None }, segments, ordering, output);
        }
    });
}

/// Sorts each segment into the same columns of `output`, dropping those past its end.
///
/// A source with indices may be overwritten. One without must be longer than a tile.
pub(super) fn sort_segments(
    gpu: &Gpu,
    mut source: Source,
    mut segments: Segments,
    ordering: Ordering,
    output: &Output,
) {
    let Layout { count, len, .. } = source.matrix.layout;
    let (width, key_width) = (source.matrix.buffer.width, source.matrix.buffer.key_width());
    let plan = Partitioned::new(&gpu.tuning, &segments, key_width, source.indices.is_some());
    output.through_adjacent(gpu, |output| {
        // Partitions alternate between two sets of buffers, and end on the one that is not the
        // output.
        let last = (plan.levels > 0).then(|| Output::pairs(gpu, width, count, len));
        let other = (plan.levels > 1).then(|| {
            let spare = |wanted: bool, buffer: &Buffer, width| match wanted
                && buffer.len * buffer.width >= count * len * width
            {
                true => gpu.buffer(buffer.handle.clone(), width),
                false => gpu.scratch(count * len, width),
            };
            let values = spare(output.has_values, &output.values, width);
            let indices = spare(output.has_indices, &output.indices, 4);
            Output::new(gpu, Some(values), Some(indices), Layout::dense(count, len))
        });
        for remaining in (0..plan.levels).rev() {
            let target = if remaining % 2 == 0 { &last } else { &other };
            let target = target.as_ref().expect("buffers for each level");
            segments = partition::partition(gpu, &source, &segments, ordering, &plan, target);
            source = Source::of_pairs(target);
        }
        buckets::sort(gpu, &source, &segments, ordering, plan.bucket_tile, output);
    });
}
