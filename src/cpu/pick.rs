//! Runs a rule on every row, and turns the chosen positions into outputs.

use std::ops::Range;

use burn::tensor::Bytes;

use super::Input;
use super::buffer::{filled, zeroed};
use super::keys::{Keying, room};
use super::parallel::{MIN_TASK, build_rows, pieces, ranges, share, splits_rows, task_len};
use super::rank::{Ranker, gather, short};
use super::view::{Rows, TOGETHER, restore_dim};
use super::word::{Word, index_bytes, with_word};
use crate::op::{Keep, Rule, Spec};
use crate::order::{Format, Order};

/// A top-k of less than this share of a row costs about one read.
const QUICK_SHARE: usize = 8;
/// What the other rules cost for each element, in such reads.
const SORT_COST: usize = 4;

pub(super) fn pick<W: Word>(
    inputs: &[Input],
    dim: usize,
    rule: Rule,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let (rows, k) = (Rows::<W>::new(inputs[0], dim), rule.count());
    let kept = |is_kept| if is_kept { rows.count * k } else { 0 };
    let (mut values, mut indices) = (zeroed(kept(keep.values())), zeroed(kept(keep.indices())));
    if rows.count * k > 0 {
        let order = if let Rule::First { order, .. } = rule { order } else { Order::Ascending };
        let ranks =
            matches!(rule, Rule::Ranks { .. }).then(|| Rows::<u32>::innermost(inputs[1]).dense());
        let job = Job {
            keying: Keying::new(Format::of(inputs[0].dtype), order),
            rule: (rule, ranks.as_deref().unwrap_or_default()),
            split: splits_rows(rows.count, rows.len),
            rows: &rows,
        };
        job.run(&mut values, &mut indices);
    }

    let last = &specs[specs.len() - 1];
    let shape = last.shape.as_slice();
    let values = keep.values().then(|| Bytes::from_elems(restore_dim(values, shape, dim)));
    let indices = keep.indices().then(|| match keep {
        Keep::Payload => with_word!(last.dtype, carry(inputs[1], &indices, dim)),
        _ => index_bytes(restore_dim(indices, shape, dim), last.dtype),
    });
    values.into_iter().chain(indices).collect()
}

struct Job<'a, W: Word> {
    rows: &'a Rows<'a, W>,
    keying: Keying<W::Key>,
    rule: (Rule, &'a [u32]),
    split: bool,
}

impl<W: Word> Job<'_, W> {
    /// An output that is not wanted is empty.
    fn run(&self, mut values: &mut [W], mut indices: &mut [u32]) {
        let (count, len, k) = (self.rows.count, self.rows.len, self.rule.0.count());
        let is_quick = matches!(self.rule.0, Rule::First { .. })
            && len > QUICK_SHARE * k
            && !short::suits(count, len);
        let cost = if is_quick { len } else { len * SORT_COST };
        let task_rows = task_len(count, cost).next_multiple_of(self.together());
        let tasks = ranges(count, task_rows).map(|rows| {
            (take(&mut values, rows.len() * k), take(&mut indices, rows.len() * k), rows)
        });
        share(tasks, |(values, indices, rows)| self.fill(rows, values, indices));
    }

    /// How many rows are best read at once.
    fn together(&self) -> usize {
        let is_strided = self.rows.stride() != 1 && !self.split;
        if is_strided || short::suits(self.rows.count, self.rows.len) { TOGETHER } else { 1 }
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
            if short::suits(self.rows.count, len) {
                short::choose(self.keying, (self.rows, first), self.rule, values, indices);
                continue;
            }
            let elements = self.rows.adjacent(first, count, &mut copy).chunks_exact(len);
            let outputs = values.chunks_exact_mut(k).zip(indices.chunks_exact_mut(k));
            for (row, (values, indices)) in elements.zip(outputs) {
                ranker.choose(self.keying, row, self.rule, values, indices);
            }
        }
    }
}

/// The next `len` places of an output, if it has any.
fn take<'a, T>(output: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    output.split_off_mut(..len).unwrap_or_default()
}

fn take_or<'a: 'b, 'b, T: Word>(
    output: &mut &'a mut [T],
    len: usize,
    spare: &'b mut Vec<T>,
) -> &'b mut [T] {
    if output.is_empty() { room(spare, len) } else { take(output, len) }
}

/// Each row of `payload` in the order of its `indices`.
fn carry<W: Word>(payload: Input, indices: &[u32], dim: usize) -> Bytes {
    let rows = Rows::<W>::new(payload, dim);
    let source = rows.dense();
    let moved = filled(indices.len(), 1, 1, |first, block| {
        for (row, column, part) in pieces(first, block, rows.len) {
            gather(part, &source[row * rows.len..], &indices[row * rows.len + column..]);
        }
    });
    Bytes::from_elems(restore_dim(moved, payload.shape, dim))
}

pub(super) fn unpick<W: Word>(values: Input, indices: Input, dim: usize, spec: &Spec) -> Bytes {
    fn scatter<W: Word, I: Word>(values: Input, indices: Input, dim: usize, len: usize) -> Vec<W> {
        let rows = Rows::<W>::new(values, dim);
        let (values, indices) = (rows.dense(), Rows::<I>::new(indices, dim).dense());
        build_rows(rows.count, len, |row, output| {
            let picked = row * rows.len..(row + 1) * rows.len;
            for (&value, index) in values[picked.clone()].iter().zip(&indices[picked]) {
                output[index.widen() as usize] = value;
            }
        })
    }
    let scatter = match indices.dtype.size() {
        1 => scatter::<W, u8>,
        2 => scatter::<W, u16>,
        4 => scatter::<W, u32>,
        _ => scatter::<W, u64>,
    };
    let rows = scatter(values, indices, dim, spec.shape[dim]);
    Bytes::from_elems(restore_dim(rows, spec.shape.as_slice(), dim))
}
