//! Runs a rule on every row, and turns the chosen positions into outputs.

use burn::tensor::Bytes;
use rayon::prelude::*;

use super::Input;
use super::parallel::{MIN_TASK, build_rows, splits_rows};
use super::rank::Ranker;
use super::view::{Rows, naturals, restore_dim};
use super::word::{Word, index_bytes, with_word};
use crate::op::{Keep, Rule, Spec};
use crate::order::Format;

/// Columns that are copied at once, so that each cache line is fetched once.
const COLUMNS_TOGETHER: usize = 16;

pub(super) fn pick<W: Word>(
    inputs: &[Input],
    dim: usize,
    rule: Rule,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let input = inputs[0];
    let (rows, k) = (Rows::<W>::new(input, dim), rule.count());
    let mut values = vec![W::zeroed(); rows.count * k];
    let mut indices = vec![0; rows.count * k];
    let ranks =
        matches!(rule, Rule::Ranks { .. }).then(|| Rows::<u32>::innermost(inputs[1]).get(0));
    let (ranks, split) = (ranks.as_deref().unwrap_or_default(), splits_rows(rows.count, rows.len));

    if !indices.is_empty() {
        let together = if rows.stride() == 1 || split { 1 } else { COLUMNS_TOGETHER };
        let block_rows = MIN_TASK.div_ceil(rows.len).next_multiple_of(together);
        let scratch = || (Ranker::new(Format::of(input.dtype), rule, split), Vec::new());
        let fill =
            |(ranker, copy): &mut (Ranker<W>, Vec<W>),
             (block, (values, indices)): (usize, (&mut [W], &mut [u32]))| {
                let elements = adjacent(&rows, block * block_rows, indices.len() / k, copy);
                let outputs = values.chunks_exact_mut(k).zip(indices.chunks_exact_mut(k));
                for (row, (values, indices)) in elements.chunks_exact(rows.len).zip(outputs) {
                    ranker.choose(row, rule, ranks, values, indices);
                }
            };
        if rows.count <= block_rows {
            fill(&mut scratch(), (0, (&mut values, &mut indices)));
        } else {
            let blocks =
                values.par_chunks_mut(block_rows * k).zip(indices.par_chunks_mut(block_rows * k));
            blocks.enumerate().for_each_init(scratch, fill);
        }
    }

    let last = &specs[specs.len() - 1];
    let shape = last.shape.as_slice();
    let values = keep.values().then(|| Bytes::from_elems(restore_dim(values, shape, dim)));
    let indices = keep.indices().then(|| match keep {
        Keep::Payload => with_word!(last.dtype, gather(inputs[1], &indices, dim)),
        _ => index_bytes(restore_dim(indices, shape, dim), last.dtype),
    });
    values.into_iter().chain(indices).collect()
}

/// `count` rows from row `first` on, one after another: where they lie, or else in `copy`.
fn adjacent<'a, W: Word>(
    rows: &Rows<'a, W>,
    first: usize,
    count: usize,
    copy: &'a mut Vec<W>,
) -> &'a [W] {
    let (len, stride) = (rows.len, rows.stride());
    let starts: Vec<isize> = (first..first + count).map(|row| rows.start(row)).collect();
    if stride == 1 && starts.windows(2).all(|pair| pair[1] - pair[0] == len as isize) {
        return rows.stored(starts[0], count * len);
    }
    copy.resize(count * len, W::zeroed());
    let together = if stride == 1 { 1 } else { COLUMNS_TOGETHER };
    for (starts, copy) in starts.chunks(together).zip(copy.chunks_mut(together * len)) {
        for column in 0..len {
            for (row, start) in starts.iter().enumerate() {
                copy[row * len + column] = rows.stored(start + column as isize * stride, 1)[0];
            }
        }
    }
    copy
}

/// Each row of `payload` in the order of its `indices`.
fn gather<W: Word>(payload: Input, indices: &[u32], dim: usize) -> Bytes {
    let rows = Rows::<W>::new(payload, dim);
    let moved = build_rows(rows.count, rows.len, |row, output| {
        let (source, indices) = (rows.get(row), &indices[row * rows.len..]);
        output
            .iter_mut()
            .zip(indices)
            .for_each(|(output, &index)| *output = source[index as usize]);
    });
    Bytes::from_elems(restore_dim(moved, payload.shape, dim))
}

pub(super) fn unpick<W: Word>(values: Input, indices: Input, dim: usize, spec: &Spec) -> Bytes {
    let (values, indices) = (Rows::<W>::new(values, dim), naturals(indices, dim));
    let rows = build_rows(values.count, spec.shape[dim], |row, output| {
        for (&value, &index) in values.get(row).iter().zip(&indices[row * values.len..]) {
            output[index as usize] = value;
        }
    });
    Bytes::from_elems(restore_dim(rows, spec.shape.as_slice(), dim))
}
