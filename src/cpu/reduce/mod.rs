//! Reductions. `walk` cuts the rows into tiles for a kernel: one of the stock ones, or that
//! which runs a user's reducer.

mod block;
mod extremes;
mod machine;
mod recorded;
mod sums;
mod walk;
mod weighted;

use burn::tensor::Bytes;

use super::Input;
use super::number::with_float;
use super::word::with_word;
use crate::op::{Keep, Reduction, Spec};
use crate::order::Order;
pub(super) use weighted::contract;

pub(super) fn reduce(x: Input, dim: usize, reduction: &Reduction, specs: &[Spec]) -> Vec<Bytes> {
    match *reduction {
        Reduction::Extremes { .. } => with_word!(x.dtype, extremes::both(x, dim, specs)),
        Reduction::Moments { correction } => {
            with_float!(x.dtype, sums::moments(x, dim, correction), unreachable!("a Float op"))
        }
        Reduction::Numbers(statistic) => {
            with_float!(x.dtype, sums::numbers(x, dim, statistic), unreachable!("a Float op"))
        }
        Reduction::Custom(ref program) => recorded::reduce(x, dim, program, specs),
    }
}

/// Top-k with a k of 1.
pub(super) fn first(x: Input, dim: usize, order: Order, keep: Keep, specs: &[Spec]) -> Vec<Bytes> {
    with_word!(x.dtype, extremes::first(x, dim, order, keep, specs))
}
