//! The ops that count or number equal elements.

mod bincount;
mod compact;
mod unique;

use std::borrow::Cow;

use burn::tensor::Bytes;

use super::Input;
use super::parallel::build_rows;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::{Count, Spec};

pub(super) fn run(op: &Count, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let first = inputs[0];
    match *op {
        Count::Compact(ref op) => with_word!(first.dtype, compact::compact(inputs, op)),
        Count::Unique { consecutive, .. } => {
            with_word!(first.dtype, unique::unique(first, consecutive, specs))
        }
        Count::Bincount => with_word!(first.dtype, bincount::bincount(first, &specs[0])).into(),
    }
}

/// All elements in row-major order, where they lie if they are dense.
fn flattened<W: Word>(x: Input<'_>) -> Cow<'_, [W]> {
    let rows = Rows::<W>::innermost(x);
    let mut dims = x.shape.iter().zip(x.strides).rev();
    let dense_len = dims.try_fold(1, |inner, (&len, &stride)| {
        (len == 1 || stride == inner as isize).then_some(inner * len)
    });
    match dense_len {
        Some(len) if len > 0 => Cow::Borrowed(&bytemuck::cast_slice(x.bytes)[x.offset..][..len]),
        _ => build_rows(rows.count, rows.len, |row, copy| copy.copy_from_slice(&rows.get(row)))
            .into(),
    }
}
