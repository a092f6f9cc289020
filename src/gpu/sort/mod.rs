//! The stable sort.
//!
//! One cube sorts a [tile](tile::Tile) in shared memory. Rows that fit a tile, or a few
//! [parts](parts) of that size, take one launch. Longer ones are first [partitioned](partition) into
//! buckets that fit, or if their keys are narrow sorted by their [digits](digits).

mod bins;
mod budget;
mod digits;
mod gather;
mod level;
mod network;
mod part_plan;
mod partition;
mod parts;
mod plan;
mod repair;
mod rows;
pub mod segments;
mod shape;
mod splitters;
mod squeeze;
mod tile;
mod tile_sort;
mod tiler;

use burn::tensor::DType;

use super::context::{Buffer, Gpu};
use super::layout::{Layout, Matrix};
use super::primitives::key::Ordering;
use super::primitives::output::Output;
pub(super) use super::primitives::reader::Source;
use crate::order::Format;
use budget::Slices;
use digits::Digit;
pub(super) use part_plan::PartPlan;
use partition::Classified;
use plan::{DigitPlan, Partitioned, RowPlan, SegmentPlan, Strategy};
use segments::Segments;
pub use tiler::longest_tiled_row;

/// Writes the start of each sorted row, as much as `output` has room for.
pub(super) fn sort_rows(gpu: &Gpu, input: Matrix, ordering: Ordering, output: &Output) {
    let key_width = input.buffer.key_width();
    if let Some(plan) = RowPlan::new(&gpu.tuning, &input.layout, &output.layout, key_width) {
        return rows::sort(gpu, &input, ordering, plan, output);
    }
    let Slices { rows, transposed, strategy } = Slices::new(gpu, &input, ordering.format, output);
    for first in (0..input.layout.count).step_by(rows) {
        let (input, output) = (input.slice(first, rows), output.slice(first, rows));
        let matrix = if transposed { gpu.with_adjacent_elements(input) } else { input };
        let source = Source::of(matrix);
        let sort = |output: &Output| run(gpu, source, ordering, strategy, output);
        if transposed { output.through_adjacent(gpu, sort) } else { sort(&output) }
    }
}

fn run(gpu: &Gpu, source: Source, ordering: Ordering, strategy: Strategy, output: &Output) {
    let (layout, width) = (source.matrix.layout, source.matrix.buffer.width);
    let segments = Segments::whole_rows(&layout);
    match strategy {
        Strategy::Rows(plan) => rows::sort(gpu, &source.matrix, ordering, plan, output),
        Strategy::Parts(plan) => parts::sort(gpu, &source, &segments, ordering, plan, output),
        Strategy::Digits(plan) => by_digits(gpu, source, ordering, plan, output),
        Strategy::Partitions(plan) => {
            let stages =
                relay(gpu, plan.levels, (width, output.has_indices.then_some(4)), layout, output);
            sort_buckets(gpu, source.clone(), segments, ordering, &plan, &stages, output);
            if !output.has_indices && ordering.format.nan_key().is_some() {
                // Without indices, equal keys arrive in any order. Only among zeros and NaNs does that
                // show.
                let plan =
                    DigitPlan::new(&gpu.tuning, &layout, source.matrix.buffer.key_width(), 1);
                digits::pass(gpu, &source, ordering, Digit::ZerosAndNans, plan, output);
            }
        }
        Strategy::Gathered(plan) => gather::sort(gpu, &source, ordering, &plan, output),
    }
}

/// The passes are stable, so a payload moves along in place of the indices.
fn by_digits(
    gpu: &Gpu,
    mut source: Source,
    mut ordering: Ordering,
    plan: DigitPlan,
    output: &Output,
) {
    let (layout, width) = (source.matrix.layout, source.matrix.buffer.width);
    let widths = (digits::stage_width(gpu, width, output), output.carried_width());
    let mut byte = 0;
    let mut payload = output.payload.clone();
    let stages = relay(gpu, plan.passes - 1, widths, layout, output);
    for target in stages.iter().chain([output]) {
        let target = Output { payload: payload.take(), ..target.clone() };
        digits::pass(gpu, &source, ordering, Digit::Byte(byte), plan, &target);
        source = Source::of_pairs(&target);
        match widths.0 < width {
            true => ordering = Ordering::ascending(Format::of(DType::U8)),
            false => byte += 1,
        }
        if target.payload.is_some() {
            payload = source.indices.take().map(|buffer| Matrix { buffer, layout: target.layout });
        }
    }
}

/// As [`sort_rows`], by a plan for just the start.
pub(super) fn sort_leading(
    gpu: &Gpu,
    input: Matrix,
    ordering: Ordering,
    plan: PartPlan,
    output: &Output,
) {
    let (segments, source) = (Segments::whole_rows(&input.layout), Source::of(input));
    parts::sort(gpu, &source, &segments, ordering, plan, output);
}

/// Sorts each segment into the same columns of `output`, dropping those past its end.
pub(super) fn sort_segments(
    gpu: &Gpu,
    source: Source,
    segments: Segments,
    ordering: Ordering,
    output: &Output,
) {
    let Matrix { buffer, layout } = source.matrix.clone();
    let plan = SegmentPlan::new(&gpu.tuning, &segments, output.layout.len, buffer.key_width());
    let sort = |output: &Output| {
        let stages = relay(gpu, plan.stages(), (buffer.width, Some(4)), layout, output);
        sort_through(gpu, source, segments, ordering, plan, &stages, output);
    };
    if plan.stages() == 0 { sort(output) } else { output.through_adjacent(gpu, sort) }
}

/// The indices of each sorted segment of the first of two dense sets of `pairs`, in the same columns.
/// Both sets are used up, which spares the scratch that [`sort_segments`] takes.
pub(super) fn argsort_segments(
    gpu: &Gpu,
    pairs: [Output; 2],
    segments: Segments,
    ordering: Ordering,
) -> Buffer {
    let (source, layout) = (Source::of_pairs(&pairs[0]), pairs[0].layout);
    let plan = SegmentPlan::new(&gpu.tuning, &segments, layout.len, pairs[0].values.key_width());
    let mut stages: Vec<_> =
        pairs.into_iter().cycle().skip(1).take(plan.stages() as usize + 1).collect();
    let output = Output::new(gpu, None, stages.pop().map(|last| last.indices), layout);
    sort_through(gpu, source, segments, ordering, plan, &stages, &output);
    output.indices
}

fn sort_through(
    gpu: &Gpu,
    source: Source,
    segments: Segments,
    ordering: Ordering,
    plan: SegmentPlan,
    stages: &[Output],
    output: &Output,
) {
    match plan {
        SegmentPlan::Parts(plan) => parts::sort(gpu, &source, &segments, ordering, plan, output),
        SegmentPlan::Partitions(plan) => {
            sort_buckets(gpu, source, segments, ordering, &plan, stages, output)
        }
    }
}

/// Partitions the segments into each of `stages` in turn, and sorts the last buckets.
fn sort_buckets(
    gpu: &Gpu,
    mut source: Source,
    mut segments: Segments,
    ordering: Ordering,
    plan: &Partitioned,
    stages: &[Output],
    output: &Output,
) {
    for target in stages {
        let classified = Classified::new(gpu, &source, &segments, ordering, plan);
        (segments, source) = (classified.scatter(target, output), Source::of_pairs(target));
    }
    parts::sort(gpu, &source, &segments, ordering, PartPlan::single(plan.bucket_tile), output);
}

/// Dense rows for each of `stages` passes to write. They alternate between two sets of buffers, and
/// the set that is not written last borrows from an `output` that holds nothing yet.
fn relay(
    gpu: &Gpu,
    stages: u32,
    (width, index_width): (usize, Option<usize>),
    Layout { count, len, .. }: Layout,
    output: &Output,
) -> Vec<Output> {
    let set = |lender: Option<&Output>| {
        let buffer = |lent: Option<&Buffer>, width| match lent {
            Some(lent) if lent.len * lent.width >= count * len * width => {
                gpu.buffer(lent.handle.clone(), width)
            }
            _ => gpu.scratch(count * len, width),
        };
        let values =
            buffer(lender.filter(|lender| lender.has_values).map(|lender| &lender.values), width);
        let indices = |width| {
            buffer(lender.filter(|lender| lender.has_indices).map(|lender| &lender.indices), width)
        };
        Output::new(gpu, Some(values), index_width.map(indices), Layout::dense(count, len))
    };
    let lenders = [None, (output.layout.first == 0).then_some(output)];
    let sets: Vec<_> = lenders.into_iter().take(stages as usize).map(set).collect();
    (0..stages as usize).rev().map(|remaining| sets[remaining % 2].clone()).collect()
}
