//! Stable sorting.

use burn::tensor::{AsIndex, Int, Tensor, kind::Basic};

use super::call::Call;
use super::pick::Pick;
use crate::op::Rule;
use crate::order::Order;

/// Once a row of the payload outgrows the cache, a gather of its own hides the misses better.
const LONGEST_CARRIED_ROW: usize = 1 << 22;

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

    /// The indices that sort along `dim`. PyTorch:
    /// `torch.argsort(x, dim, descending, stable=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([f32::NAN, 0.0, -0.0], &Device::flex());
    /// assert_eq!(x.argsort_stable(0, Order::Ascending).into_data(), [1, 2, 0].into());
    /// ```
    fn argsort_stable(self, dim: impl AsIndex, order: Order) -> Tensor<D, Int>;

    /// Sorts these keys along `dim`, and moves a `payload` of the same shape with them. PyTorch:
    /// `torch.sort`, then `payload.gather(dim, indices)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let nodes = Tensor::<1, Int>::from_ints([2, 0, 2], &Device::flex());
    /// let weights = Tensor::<1>::from_floats([0.5, 1.5, 2.5], &Device::flex());
    /// let (_, weights) = nodes.sort_by_key_stable(weights, 0, Order::Ascending);
    /// assert_eq!(weights.into_data(), [1.5f32, 0.5, 2.5].into());
    /// ```
    ///
    /// # Panics
    ///
    /// Also if the shapes or the devices differ.
    fn sort_by_key_stable<P: Basic>(
        self,
        payload: Tensor<D, P>,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, P>);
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

    #[track_caller]
    fn sort_by_key_stable<P: Basic>(
        self,
        payload: Tensor<D, P>,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, P>) {
        let (call, dims) = (Call::new("sort_by_key_stable", &self), self.dims());
        call.require_plain(&payload);
        call.require_same_device(&payload);
        call.require(
            payload.dims() == dims,
            format_args!("keys of shape {dims:?} and a payload of {:?} differ", payload.dims()),
        );
        // Gradients follow the indices, so under autodiff those have to be kept.
        let is_autodiff = self.device().is_autodiff() || payload.device().is_autodiff();
        let is_long = dims[call.dim(dim, D)] > LONGEST_CARRIED_ROW;
        let pick = Pick::new("sort_by_key_stable", self, dim, whole(order));
        if !is_autodiff && !is_long {
            return pick.carrying(payload);
        }
        let (keys, indices) = pick.both();
        (keys, if dims.contains(&0) { payload } else { payload.gather(dim, indices) })
    }
}

fn whole(order: Order) -> impl FnOnce(usize) -> Result<Rule, String> {
    move |k| Ok(Rule::First { k, order, by_index: false })
}
