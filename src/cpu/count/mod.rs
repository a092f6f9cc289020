//! The ops that count or number equal elements.

mod bincount;
mod codes;
mod compact;
mod firsts;
mod marks;
mod numbering;
mod tally;
mod unique;

use burn::tensor::Bytes;

use super::Input;
use super::word::with_word;
use crate::op::{Count, Spec};

pub(super) fn run(op: &Count, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let first = inputs[0];
    match *op {
        Count::Compact(ref op) => with_word!(first.dtype, compact::compact(inputs, op)),
        Count::Unique { consecutive, padded } => {
            with_word!(first.dtype, unique::unique(first, consecutive, padded, specs))
        }
        Count::Bincount => with_word!(first.dtype, bincount::bincount(first, &specs[0])).into(),
    }
}
