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

pub(super) fn pick<W: Word>(
    inputs: &[Input],
    dim: usize,
    rule: Rule,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let input = inputs[0];
    let (rows, k) = (Rows::<W>::new(input, dim), rule.count());
    let mut values = vec![W::zeroed(); if keep.values() { rows.count * k } else { 0 }];
    let mut indices = vec![0; rows.count * k];

    let ranks =
        matches!(rule, Rule::Ranks { .. }).then(|| Rows::<u32>::innermost(inputs[1]).get(0));
    let split = splits_rows(rows.count, rows.len);
    let fill = |first: usize, indices: &mut [u32], values: &mut [W]| {
        let mut ranker = Ranker::new(Format::of(input.dtype), split);
        let mut values = values.chunks_exact_mut(k);
        for (offset, indices) in indices.chunks_exact_mut(k).enumerate() {
            let row = rows.get(first + offset);
            ranker.choose(&row, rule, ranks.as_deref().unwrap_or_default(), indices);
            for (value, &index) in values.next().unwrap_or_default().iter_mut().zip(&*indices) {
                *value = row[index as usize];
            }
        }
    };
    if !indices.is_empty() {
        let block_rows = MIN_TASK.div_ceil(rows.len);
        let mut value_blocks = values.chunks_mut(block_rows * k);
        if rows.count <= block_rows {
            fill(0, &mut indices, value_blocks.next().unwrap_or_default());
        } else {
            let blocks = indices.chunks_mut(block_rows * k);
            let blocks: Vec<_> =
                blocks.map(|block| (block, value_blocks.next().unwrap_or_default())).collect();
            let blocks = blocks.into_par_iter().enumerate();
            blocks.for_each(|(block, (indices, values))| fill(block * block_rows, indices, values));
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
