//! Runs a rule on every row, and turns the chosen positions into outputs.

use std::ops::Range;

use burn::tensor::Bytes;

use super::Input;
use super::buffer::{index_bytes, overwritten, room, zeroed};
use super::keys::Keying;
use super::parallel::{
    MIN_TASK, Outputs, pieces, ranges, share, splits_rows, task_len, threads_for,
};
use super::rank::{Ranker, gather, short};
use super::strided::{restore_dim, stored_in};
use super::view::{Rows, TOGETHER};
use super::word::{Word, with_word};
use crate::op::{Keep, Rule, Spec};
use crate::order::{Format, Order};

/// A top-k of less than this share of a row costs about one read.
const QUICK_SHARE: usize = 8;
/// What it costs beside that for each row, and for each element that it picks.
const QUICK_ROW_COST: usize = 256;
const QUICK_PICK_COST: usize = 16;
/// What the other rules cost for each element, in such reads.
const SORT_COST: usize = 4;

pub(super) fn pick<W: Word>(
    inputs: &[Input],
    dim: usize,
    rule: Rule,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let ranks =
        matches!(rule, Rule::Ranks { .. }).then(|| Rows::<u32>::innermost(inputs[1]).dense());
    let (values, indices) =
        pick_rows::<W>(inputs[0], dim, (rule, ranks.as_deref().unwrap_or_default()), keep);
    let last = &specs[specs.len() - 1];
    let shape = last.shape.as_slice();
    let values = keep.values().then(|| Bytes::from_elems(restore_dim(values, shape, dim)));
    let indices = keep.indices().then(|| match keep {
        Keep::Payload => with_word!(last.dtype, carry(inputs[1], &indices, dim)),
        _ => index_bytes(restore_dim(indices, shape, dim), last.dtype),
    });
    values.into_iter().chain(indices).collect()
}

/// The values and the indices that are kept of each row in turn.
pub(super) fn pick_rows<W: Word>(
    input: Input,
    dim: usize,
    rule: (Rule, &[u32]),
    keep: Keep,
) -> (Vec<W>, Vec<u32>) {
    let rows = Rows::<W>::new(input, dim);
    let (count, len, k) = (rows.count, rows.len, rule.0.count());
    let kept = |is_kept| if is_kept { count * k } else { 0 };
    let (mut values, mut indices) = (zeroed(kept(keep.values())), zeroed(kept(keep.indices())));
    if count * k > 0 {
        let order = if let Rule::First { order, .. } = rule.0 { order } else { Order::Ascending };
        let keying = Keying::new(Format::of(input.dtype), order);
        let job = Job { rows: &rows, keying, rule, split: splits_rows(count, len) };
        if rows.too_few_groups(threads_for(count * job.row_cost())) {
            let (copy, shape, strides) = (rows.dense(), [count, len], [len as isize, 1]);
            let rows = &Rows::innermost(stored_in(&copy, &shape, &strides));
            Job { rows, ..job }.run((&mut values, &mut indices));
        } else {
            job.run((&mut values, &mut indices));
        }
    }
    (values, indices)
}

struct Job<'a, W: Word> {
    rows: &'a Rows<'a, W>,
    keying: Keying<W::Key>,
    rule: (Rule, &'a [u32]),
    split: bool,
}

impl<W: Word> Job<'_, W> {
    fn row_cost(&self) -> usize {
        let (count, len) = (self.rows.count, self.rows.len);
        match self.rule.0 {
            Rule::First { k, .. }
                if len > QUICK_SHARE * k && !short::suits(count, len, self.rule.0) =>
            {
                len + QUICK_ROW_COST + QUICK_PICK_COST * k
            }
            _ => len * SORT_COST,
        }
    }

    /// An output that is not wanted is empty.
    fn run(&self, mut outputs: (&mut [W], &mut [u32])) {
        let (count, k) = (self.rows.count, self.rule.0.count());
        let task_rows = task_len(count, self.row_cost()).next_multiple_of(self.together());
        let tasks = ranges(count, task_rows).map(|rows| (outputs.take(rows.len() * k), rows));
        share(tasks, |((values, indices), rows)| self.fill(rows, values, indices));
    }

    /// How many rows are best read at once.
    fn together(&self) -> usize {
        let is_strided = self.rows.stride != 1;
        if is_strided || short::suits(self.rows.count, self.rows.len, self.rule.0) {
            TOGETHER
        } else {
            1
        }
    }

    fn fill(&self, rows: Range<usize>, mut values: &mut [W], mut indices: &mut [u32]) {
        let (len, k) = (self.rows.len, self.rule.0.count());
        let (mut spare_values, mut spare_indices, mut copy) = Default::default();
        let mut ranker = Ranker::new(self.split);
        let batch_rows = (MIN_TASK / len).max(1).next_multiple_of(self.together());
        for first in rows.clone().step_by(batch_rows) {
            let count = batch_rows.min(rows.end - first);
            let values = take_or(&mut values, count * k, &mut spare_values);
            let indices = take_or(&mut indices, count * k, &mut spare_indices);
            if short::suits(self.rows.count, len, self.rule.0) {
                short::choose(self.keying, (self.rows, first), self.rule, values, indices);
                continue;
            }
            let elements =
                self.rows.flat(first * len..(first + count) * len, &mut copy).chunks_exact(len);
            let outputs = values.chunks_exact_mut(k).zip(indices.chunks_exact_mut(k));
            for (row, (values, indices)) in elements.zip(outputs) {
                ranker.choose(self.keying, row, self.rule, values, indices);
            }
        }
    }
}

fn take_or<'a: 'b, 'b, T: Word>(
    output: &mut &'a mut [T],
    len: usize,
    spare: &'b mut Vec<T>,
) -> &'b mut [T] {
    if output.is_empty() { room(spare, len) } else { output.take(len) }
}

/// Each row of `payload` in the order of its `indices`.
fn carry<W: Word>(payload: Input, indices: &[u32], dim: usize) -> Bytes {
    let rows = Rows::<W>::new(payload, dim);
    let source = rows.dense();
    let moved = overwritten(indices.len(), 1, 1, |first, block| {
        for (row, column, part) in pieces(first, block, rows.len) {
            gather(part, &source[row * rows.len..], &indices[row * rows.len + column..]);
        }
    });
    Bytes::from_elems(restore_dim(moved, payload.shape, dim))
}
