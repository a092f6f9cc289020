//! The most frequent value.

use burn::tensor::{AsIndex, Int, Tensor, kind::Basic};

use crate::op::Rule;
use crate::tensor::pick::{Pick, last_index};

/// The mode of Float, Int and Bool tensors.
///
/// Among equally frequent values the smallest wins. A NaN equals nothing, itself included.
///
/// # Panics
///
/// Both methods panic if `dim` is out of range or has length 0, the tensor is quantized, or the
/// device's int dtype cannot hold the indices that they return.
pub trait ModeOps<const D: usize>: Sized {
    /// The most frequent value along `dim`. PyTorch: `torch.mode(x, dim, keepdim=True).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let votes = Tensor::<2, Int>::from_ints([[7, 3, 7], [1, 2, 2]], &Device::flex());
    /// assert_eq!(votes.mode(1).into_data(), [[7], [2]].into());
    /// ```
    fn mode(self, dim: impl AsIndex) -> Self;

    /// [`mode`](Self::mode) with the index of its first occurrence. PyTorch:
    /// `torch.mode(x, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1, Int>::from_ints([1, 2, 3, 3, 2], &Device::flex());
    /// let (value, index) = x.mode_with_indices(0);
    /// assert_eq!((value.into_scalar::<i32>(), index.into_scalar::<i32>()), (2, 1));
    /// ```
    fn mode_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>);
}

impl<const D: usize, K: Basic> ModeOps<D> for Tensor<D, K> {
    #[track_caller]
    fn mode(self, dim: impl AsIndex) -> Self {
        Pick::new("mode", self, dim, rule).values()
    }

    #[track_caller]
    fn mode_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>) {
        Pick::new("mode_with_indices", self, dim, rule).both()
    }
}

fn rule(len: usize) -> Result<Rule, String> {
    last_index(len).map(|_| Rule::Mode)
}
