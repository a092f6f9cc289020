//! The ops that count or number equal elements.

mod compact;
mod mode;

use burn_cubecl::tensor::CubeTensor;

use super::context::Gpu;
use crate::op::{Count, Spec};
pub(super) use mode::mode;

pub(super) fn run(
    gpu: &Gpu,
    op: &Count,
    inputs: Vec<CubeTensor>,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    match *op {
        Count::Compact { order, ref bounds } => compact::compact(gpu, inputs, order, bounds, specs),
    }
}
