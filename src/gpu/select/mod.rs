//! Top-k and order statistics, at about one read of the input.
//!
//! A [few](few) first elements take one launch, as do more if the sort can stop at them. For one
//! rank, a [team](team) of units narrows a bracket in a row that it holds in registers. Longer rows
//! are first cut down by a [filter](filter) with bounds from a sample. Many first elements in the
//! order of their indices are [listed](listing) up to such a rank.

mod board;
mod bracket;
mod few;
mod filter;
mod finalists;
mod job;
mod listing;
mod pieces;
mod plan;
mod ranks;
mod shape;
mod tally;
mod team;
mod top_p;
mod unit;

use super::context::Gpu;
use super::layout::{Layout, Matrix};
use super::primitives::key::Ordering;
use super::primitives::output::Output;
use super::sort::segments::Segments;
use super::sort::{Source, sort_leading, sort_rows, sort_segments};
use crate::op::{Nans, Nth};
use crate::order::{Class, Format, Order};
use job::{Goal, Role};
use plan::{FirstStrategy, NthStrategy, Round};
pub(super) use ranks::ranks;
use tally::Tallies;
use team::Selection;
pub(super) use top_p::top_p_mask;

/// Fills `output` with the start of each sorted row.
pub(super) fn first(
    gpu: &Gpu,
    input: Matrix,
    format: Format,
    order: Order,
    by_index: bool,
    output: &Output,
) {
    let ordering = Ordering { format, order };
    let (Layout { count, .. }, k, width) = (input.layout, output.layout.len, input.buffer.width);
    // For the strategies that can only produce the order by rank.
    let ranked = |fill: &dyn Fn(&Output)| match by_index {
        true => in_index_order(gpu, width, fill, output),
        false => fill(output),
    };

    match FirstStrategy::new(&gpu.tuning, &input.layout, k, by_index, input.buffer.key_width()) {
        FirstStrategy::Sort => ranked(&|output| sort_rows(gpu, input.clone(), ordering, output)),
        FirstStrategy::Listed => {
            let (input, bounds) =
                (gpu.with_adjacent_elements(input.clone()), Output::pairs(gpu, width, count, 1));
            nth(gpu, input.clone(), ordering, Nth { rank: k - 1, nans: Nans::Last }, &bounds);
            let source = Source::of(input);
            output.through_adjacent(gpu, |output| {
                listing::list(gpu, &source, ordering, &bounds, output)
            });
        }
        FirstStrategy::Leading(plan) => {
            let input = gpu.with_adjacent_elements(input.clone());
            ranked(&|output| sort_leading(gpu, input.clone(), ordering, plan, output));
        }
        FirstStrategy::Few { parts: 1 } => {
            few::first(gpu, &Source::of(input.clone()), ordering, 1, by_index, output)
        }
        FirstStrategy::Few { parts } => {
            let pairs = Output::pairs(gpu, width, count, parts * k);
            few::first(gpu, &Source::of(input.clone()), ordering, parts, false, &pairs);
            few::first(gpu, &Source::of_pairs(&pairs), ordering, 1, by_index, output);
        }
        FirstStrategy::Filter(round) => {
            let (input, tallies) = (
                Source::of(gpu.with_adjacent_elements(input.clone())),
                Tallies::new(gpu, count, 1),
            );
            let selection =
                Selection::new(gpu, ordering, Goal::Unordered, k - 1, &input.matrix.layout)
                    .with(&tallies);
            let pairs = cut_down(gpu, &selection, &input, &round, 0);
            selection.after(1, round.capacity).run(Role::Rescue, &input, &pairs);
            let segments = Segments::listed(tallies.buffer.clone(), &pairs.layout, 1, round.likely);
            ranked(&|output| {
                sort_segments(gpu, Source::of_pairs(&pairs), segments.clone(), ordering, output)
            });
        }
    }
}

/// Sorts what `fill` writes by its indices, with the values of `width` bytes as the payload.
fn in_index_order(gpu: &Gpu, width: usize, fill: &dyn Fn(&Output), output: &Output) {
    let Layout { count, len, .. } = output.layout;
    let room = |width| gpu.scratch(count * len, width);
    let values = if output.has_values { output.values.clone() } else { room(width) };
    let indices = if output.has_indices { output.indices.clone() } else { room(4) };
    let (payload, keys) = (room(width), room(indices.width));
    let ranked = Output::new(gpu, Some(payload), Some(keys), Layout::dense(count, len));
    fill(&ranked);
    let format = Format { bits: 8 * indices.width as u32, class: Class::Unsigned };
    let swapped = Output::new(gpu, Some(indices), Some(values), output.layout);
    let swapped = Output { payload: Some(ranked.matrix()), ..swapped };
    let keys = Matrix { buffer: ranked.indices, layout: ranked.layout };
    sort_rows(gpu, keys, Ordering::ascending(format), &swapped);
}

/// Fills `output` with one element of each row. Only an ascending order can treat NaNs apart.
pub(super) fn nth(
    gpu: &Gpu,
    input: Matrix,
    ordering: Ordering,
    Nth { rank, nans }: Nth,
    output: &Output,
) {
    let nans = if ordering.format.nan_key().is_some() { nans } else { Nans::Last };
    let selection = Selection::new(gpu, ordering, Goal::Nth(nans), rank, &input.layout);
    match NthStrategy::new(&gpu.tuning, &input.layout, Nth { rank, nans }, input.buffer.key_width())
    {
        NthStrategy::Unit => unit::nth(gpu, &input, ordering, Nth { rank, nans }, output),
        NthStrategy::Team => selection.run(Role::Direct, &Source::of(input), output),
        NthStrategy::Filter(rounds) => {
            let tallies = Tallies::new(gpu, input.layout.count, rounds.len());
            let (selection, input) =
                (selection.with(&tallies), Source::of(gpu.with_adjacent_elements(input)));
            let mut rest = input.clone();
            for (number, round) in rounds.iter().enumerate() {
                rest = Source::of_pairs(&cut_down(gpu, &selection, &rest, round, number));
            }
            let selection = selection.after(rounds.len(), rest.matrix.layout.len);
            selection.run(Role::Finish, &rest, output);
            selection.run(Role::Rescue, &input, output);
        }
    }
}

/// One round of sampling and filtering. Returns the survivors, whose number is in the round's
/// tally.
fn cut_down(
    gpu: &Gpu,
    selection: &Selection,
    source: &Source,
    round: &Round,
    number: usize,
) -> Output {
    let Matrix { buffer, layout } = &source.matrix;
    let selection = selection.after(number, layout.len);
    let bounds = Output::pairs(gpu, buffer.width, layout.count, round.bounds);
    let survivors = Output::pairs(gpu, buffer.width, layout.count, round.capacity);
    selection.run(Role::Sample { samples: round.samples, bounds: round.bounds }, source, &bounds);
    filter::filter(&selection, source, &bounds, &survivors);
    survivors
}
