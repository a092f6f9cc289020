//! Stable sorting.

use burn::tensor::{AsIndex, Int, Tensor, kind::Basic};

use super::pick::Pick;
use crate::op::Rule;
use crate::order::Order;

/// Stable sorting of Float, Int and Bool tensors, in the crate's one [`Order`].
///
/// # Panics
///
/// Every method panics if `dim` is out of range, the tensor is quantized, or the device's int dtype
/// cannot hold the indices that it returns.
pub trait SortOps<const D: usize>: Sized {
    /// Sorts along `dim`. PyTorch: `torch.sort(x, dim, descending, stable=True).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([3.0, 1.0, 2.0], &Device::flex());
    /// let sorted = x.sort_stable(0, Order::Ascending);
    /// assert_eq!(sorted.into_data(), [1.0f32, 2.0, 3.0].into());
    /// ```
    fn sort_stable(self, dim: impl AsIndex, order: Order) -> Self;

    /// Sorts along `dim` and tells where each element came from. PyTorch:
    /// `torch.sort(x, dim, descending, stable=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([1.0, 5.0, 1.0], &Device::flex());
    /// let (values, indices) = x.sort_stable_with_indices(0, Order::Descending);
    /// assert_eq!(values.into_data(), [5.0f32, 1.0, 1.0].into());
    /// assert_eq!(indices.into_data(), [1, 0, 2].into());
    /// ```
    fn sort_stable_with_indices(self, dim: impl AsIndex, order: Order) -> (Self, Tensor<D, Int>);

    /// The indices that sort along `dim`. PyTorch: `torch.argsort(x, dim, descending, stable=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([f32::NAN, 0.0, -0.0], &Device::flex());
    /// assert_eq!(x.argsort_stable(0, Order::Ascending).into_data(), [1, 2, 0].into());
    /// ```
    fn argsort_stable(self, dim: impl AsIndex, order: Order) -> Tensor<D, Int>;
}

impl<const D: usize, K: Basic> SortOps<D> for Tensor<D, K> {
    #[track_caller]
    fn sort_stable(self, dim: impl AsIndex, order: Order) -> Self {
        Pick::new("sort_stable", self, dim, whole(order)).values()
    }

    #[track_caller]
    fn sort_stable_with_indices(self, dim: impl AsIndex, order: Order) -> (Self, Tensor<D, Int>) {
        Pick::new("sort_stable_with_indices", self, dim, whole(order)).both()
    }

    #[track_caller]
    fn argsort_stable(self, dim: impl AsIndex, order: Order) -> Tensor<D, Int> {
        Pick::new("argsort_stable", self, dim, whole(order)).indices()
    }
}

fn whole(order: Order) -> impl FnOnce(usize) -> Result<Rule, String> {
    move |k| Ok(Rule::First { k, order, by_index: false })
}
