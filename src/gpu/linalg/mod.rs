//! The rank-1 update, pivots, and LU factors: making, unpacking and solving with them.

mod addr;
mod block;
mod factor;
mod panel;
mod pivots;
mod product;
mod solve;
mod sweep;
mod triangles;
mod unpack;

use burn_cubecl::tensor::CubeTensor;

pub(super) use addr::addr;
pub(super) use pivots::permutation;
pub(super) use triangles::triangles;
pub(super) use unpack::lu_unpack;

use super::context::Gpu;
use super::take;
use crate::op::{Linalg, Spec};

pub(super) fn run(
    gpu: &Gpu,
    op: Linalg,
    inputs: Vec<CubeTensor>,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    match op {
        Linalg::Factor => factor::factor(gpu, take(inputs), specs),
        Linalg::Solve => solve::solve(gpu, take(inputs), specs),
        Linalg::Substitute(triangle) => {
            vec![solve::substitute(gpu, take(inputs), triangle, &specs[0])]
        }
        Linalg::Product => vec![product::product(gpu, take(inputs), &specs[0])],
    }
}
