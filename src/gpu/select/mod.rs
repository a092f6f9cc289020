//! Top-k and order statistics, at about one read of the input.
//!
//! A [team](team) of units selects from a row that it holds in registers. Longer rows are first cut
//! down, by teams on their parts or by a [filter](filter) with bounds from a sample.

mod bracket;
mod filter;
mod finalists;
mod groups;
mod job;
mod plan;
mod tally;
mod team;
mod top_p;
mod unit;
mod weight;

use super::context::Gpu;
use super::layout::{Layout, Matrix};
use super::primitives::key::Ordering;
use super::primitives::output::Output;
use super::sort::segments::Segments;
use super::sort::{Source, sort_rows, sort_segments};
use crate::op::{Nans, Nth};
use crate::order::{Format, Order};
use job::{Goal, Role};
use plan::{FirstStrategy, NthStrategy, Round};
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
    let ordering = Ordering { format, order: Some(order) };
    let (Layout { count, .. }, k, width) = (input.layout, output.layout.len, input.buffer.width);
    let selection = |goal| Selection::new(gpu, ordering, goal, k - 1, &input.layout);
    let sort_pairs = |pairs: &Output, ordering, output: &Output| {
        sort_segments(
            gpu,
            Source::of_pairs(pairs),
            Segments::whole_rows(&pairs.layout),
            ordering,
            output,
        );
    };
    let arranged = if by_index { ordering.by_index() } else { ordering };
    // For the strategies that can only produce the order by rank.
    let ranked = |fill: &dyn Fn(&Output)| {
        if !by_index {
            return fill(output);
        }
        let pairs = Output::pairs(gpu, width, count, k);
        fill(&pairs);
        sort_pairs(&pairs, arranged, output);
    };

    let source = |matrix| Source { matrix, indices: None };
    match FirstStrategy::new(&gpu.tuning, &input.layout, k, input.buffer.key_width()) {
        FirstStrategy::Sort => ranked(&|output| sort_rows(gpu, input.clone(), ordering, output)),
        FirstStrategy::Counted => {
            selection(Goal::Counted { by_index }).run(Role::Direct, &source(input.clone()), output)
        }
        FirstStrategy::Unordered => {
            let pairs = Output::pairs(gpu, width, count, k);
            selection(Goal::Unordered).run(Role::Direct, &source(input.clone()), &pairs);
            sort_pairs(&pairs, arranged, output);
        }
        FirstStrategy::Parts(parts) => {
            let (input, pairs) = (
                gpu.with_adjacent_elements(input.clone()),
                Output::pairs(gpu, width, count, parts * k),
            );
            selection(Goal::Counted { by_index: false }).run(
                Role::Parts(parts),
                &source(input),
                &pairs,
            );
            selection(Goal::Counted { by_index }).run(
                Role::Direct,
                &Source::of_pairs(&pairs),
                output,
            );
        }
        FirstStrategy::Filter(round) => {
            let (input, tallies) =
                (source(gpu.with_adjacent_elements(input.clone())), Tallies::new(gpu, count, 1));
            let selection = selection(Goal::Unordered).with(&tallies);
            let pairs = cut_down(gpu, &selection, &input, &round, 0);
            selection.after(1, round.capacity).run(Role::Rescue, &input, &pairs);
            let segments = Segments::listed(tallies.buffer.clone(), &pairs.layout, 1, round.likely);
            ranked(&|output| {
                sort_segments(gpu, Source::of_pairs(&pairs), segments.clone(), ordering, output)
            });
        }
    }
}

/// Fills `output` with one element of each row.
pub(super) fn nth(
    gpu: &Gpu,
    input: Matrix,
    format: Format,
    Nth { rank, nans }: Nth,
    output: &Output,
) {
    let ordering = Ordering::ascending(format);
    let nans = if format.nan_key().is_some() { nans } else { Nans::Last };
    let selection = Selection::new(gpu, ordering, Goal::Nth(nans), rank, &input.layout);
    let source = |matrix| Source { matrix, indices: None };
    match NthStrategy::new(&gpu.tuning, &input.layout, Nth { rank, nans }, input.buffer.key_width())
    {
        NthStrategy::Unit => unit::nth(gpu, &input, ordering, Nth { rank, nans }, output),
        NthStrategy::Team => selection.run(Role::Direct, &source(input), output),
        NthStrategy::Filter(rounds) => {
            let tallies = Tallies::new(gpu, input.layout.count, rounds.len());
            let (selection, input) =
                (selection.with(&tallies), source(gpu.with_adjacent_elements(input)));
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
