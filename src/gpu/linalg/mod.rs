//! The rank-1 update, pivots and LU unpacking.

mod addr;
mod pivots;
mod unpack;

pub(super) use addr::addr;
pub(super) use pivots::permutation;
pub(super) use unpack::lu_unpack;

use super::context::Gpu;

impl Gpu {
    /// The widest vector of `width`-byte elements that `fits`, as 1 always does.
    fn vector_size(&self, width: usize, fits: impl Fn(usize) -> bool) -> usize {
        self.client.io_optimized_vector_sizes(width).filter(|&size| fits(size)).max().unwrap_or(1)
    }
}
