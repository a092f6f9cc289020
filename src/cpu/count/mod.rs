//! The ops that count or number equal elements.

mod compact;

use burn::tensor::Bytes;

use super::Input;
use super::word::with_word;
use crate::op::{Count, Spec};

pub(super) fn run(op: &Count, _specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    match *op {
        Count::Compact { order, ref bounds } => {
            with_word!(inputs[0].dtype, compact::compact(inputs, order, bounds))
        }
    }
}
