//! The ops that count or number equal elements.

mod compact;

use super::Array;
use crate::op::{Count, Spec};

pub(super) fn run(op: &Count, _specs: &[Spec], inputs: &[Array]) -> Vec<Array> {
    match *op {
        Count::Compact { order, ref bounds } => compact::compact(inputs, order, bounds),
    }
}
