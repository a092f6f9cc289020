//! Top-k and order statistics.

use burn::tensor::{AsIndex, Bool, Int, Tensor, kind::Basic};

use super::call::Call;
use super::pick::{Pick, last_index};
use super::quantile::{Interpolation, quantile};
use crate::mass::spare_share;
use crate::op::{Nans, Nth, Op, Rule, Spec};
use crate::order::Order;

/// Selection from Float, Int and Bool tensors, in the crate's one [`Order`].
///
/// # Panics
///
/// Every method panics if `dim` or `k` is out of range, the tensor is quantized, or the device's
/// int dtype cannot hold the indices that it returns. A median panics on a dim of length 0.
pub trait SelectOps<const D: usize>: Sized {
    /// The first `k` of the stable sort: `Descending` gives the largest. PyTorch:
    /// `torch.topk(x, k, dim, largest).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([2.0, 9.0, 4.0], &Device::flex());
    /// assert_eq!(x.topk_stable(2, 0, Order::Descending).into_data(), [9.0f32, 4.0].into());
    /// ```
    fn topk_stable(self, k: usize, dim: impl AsIndex, order: Order) -> Self;

    /// [`topk_stable`](Self::topk_stable) with the indices. PyTorch:
    /// `torch.topk(x, k, dim, largest)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let masked = f32::NEG_INFINITY;
    /// let x = Tensor::<1>::from_floats([masked, 1.0, masked], &Device::flex());
    /// let (_, indices) = x.topk_stable_with_indices(2, 0, Order::Descending);
    /// assert_eq!(indices.into_data(), [1, 0].into());
    /// ```
    fn topk_stable_with_indices(
        self,
        k: usize,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, Int>);

    /// The elements of [`topk_stable`](Self::topk_stable), in ascending index order. PyTorch:
    /// `torch.topk(x, k, dim, largest, sorted=False).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, 2.0, 9.0], &Device::flex());
    /// assert_eq!(x.topk_unsorted(2, 0, Order::Descending).into_data(), [4.0f32, 9.0].into());
    /// ```
    fn topk_unsorted(self, k: usize, dim: impl AsIndex, order: Order) -> Self;

    /// [`topk_unsorted`](Self::topk_unsorted) with the indices. PyTorch:
    /// `torch.topk(x, k, dim, largest, sorted=False)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, 2.0, 9.0], &Device::flex());
    /// let (_, indices) = x.topk_unsorted_with_indices(2, 0, Order::Descending);
    /// assert_eq!(indices.into_data(), [0, 2].into());
    /// ```
    fn topk_unsorted_with_indices(
        self,
        k: usize,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, Int>);

    /// The `k`-th smallest element, counted from 1. PyTorch:
    /// `torch.kthvalue(x, k, dim, keepdim=True).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, 2.0, 9.0], &Device::flex());
    /// assert_eq!(x.kthvalue(2, 0).into_data(), [4.0f32].into());
    /// ```
    fn kthvalue(self, k: usize, dim: impl AsIndex) -> Self;

    /// [`kthvalue`](Self::kthvalue) with its index. PyTorch:
    /// `torch.kthvalue(x, k, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([7.0, 7.0, 7.0], &Device::flex());
    /// assert_eq!(x.kthvalue_with_indices(2, 0).1.into_data(), [1].into());
    /// ```
    fn kthvalue_with_indices(self, k: usize, dim: impl AsIndex) -> (Self, Tensor<D, Int>);

    /// The lower middle element, or the first NaN of a row that has one. PyTorch:
    /// `torch.median(x, dim, keepdim=True).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, 1.0, 3.0, 2.0], &Device::flex());
    /// assert_eq!(x.median_stable(0).into_data(), [2.0f32].into());
    /// ```
    fn median_stable(self, dim: impl AsIndex) -> Self;

    /// [`median_stable`](Self::median_stable) with its index. PyTorch:
    /// `torch.median(x, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, f32::NAN, 1.0], &Device::flex());
    /// assert_eq!(x.median_stable_with_indices(0).1.into_data(), [1].into());
    /// ```
    fn median_stable_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>);
}

impl<const D: usize, K: Basic> SelectOps<D> for Tensor<D, K> {
    #[track_caller]
    fn topk_stable(self, k: usize, dim: impl AsIndex, order: Order) -> Self {
        Pick::new("topk_stable", self, dim, first(k, order, false)).values()
    }

    #[track_caller]
    fn topk_stable_with_indices(
        self,
        k: usize,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, Int>) {
        Pick::new("topk_stable_with_indices", self, dim, first(k, order, false)).both()
    }

    #[track_caller]
    fn topk_unsorted(self, k: usize, dim: impl AsIndex, order: Order) -> Self {
        Pick::new("topk_unsorted", self, dim, first(k, order, true)).values()
    }

    #[track_caller]
    fn topk_unsorted_with_indices(
        self,
        k: usize,
        dim: impl AsIndex,
        order: Order,
    ) -> (Self, Tensor<D, Int>) {
        Pick::new("topk_unsorted_with_indices", self, dim, first(k, order, true)).both()
    }

    #[track_caller]
    fn kthvalue(self, k: usize, dim: impl AsIndex) -> Self {
        Pick::new("kthvalue", self, dim, kth(k)).values()
    }

    #[track_caller]
    fn kthvalue_with_indices(self, k: usize, dim: impl AsIndex) -> (Self, Tensor<D, Int>) {
        Pick::new("kthvalue_with_indices", self, dim, kth(k)).both()
    }

    #[track_caller]
    fn median_stable(self, dim: impl AsIndex) -> Self {
        Pick::new("median_stable", self, dim, middle(Nans::Win)).values()
    }

    #[track_caller]
    fn median_stable_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>) {
        Pick::new("median_stable_with_indices", self, dim, middle(Nans::Win)).both()
    }
}

/// Selection that only Float tensors have.
///
/// # Panics
///
/// Every method panics if `dim` is out of range or has length 0, the tensor is quantized, or the
/// device's int dtype cannot hold the indices that it returns.
pub trait FloatSelectOps<const D: usize>: Sized {
    /// The lower middle of the elements that are not NaN. A row of only NaNs gives its first.
    /// PyTorch: `torch.nanmedian(x, dim, keepdim=True).values`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, f32::NAN, 1.0, 3.0], &Device::flex());
    /// assert_eq!(x.nanmedian(0).into_data(), [3.0f32].into());
    /// ```
    fn nanmedian(self, dim: impl AsIndex) -> Self;

    /// [`nanmedian`](Self::nanmedian) with its index. PyTorch:
    /// `torch.nanmedian(x, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, f32::NAN, 1.0, 3.0], &Device::flex());
    /// assert_eq!(x.nanmedian_with_indices(0).1.into_data(), [3].into());
    /// ```
    fn nanmedian_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>);

    /// The quantiles `qs` along `dim`, which gets their number as its length. A row with a NaN
    /// gives NaN. PyTorch: `torch.quantile(x, qs, dim, interpolation=..)`, which puts that dim
    /// first.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([4.0, 1.0, 3.0, 2.0], &Device::flex());
    /// let quantiles = x.quantile(&[0.5, 1.0], 0, Interpolation::Linear);
    /// assert_eq!(quantiles.into_data(), [2.5f32, 4.0].into());
    /// ```
    ///
    /// # Panics
    ///
    /// Also if a quantile is outside `0..=1`.
    fn quantile(self, qs: &[f64], dim: impl AsIndex, interpolation: Interpolation) -> Self;

    /// True for the shortest prefix of the descending stable sort whose softmax mass reaches `p`:
    /// the tokens that nucleus sampling keeps. PyTorch needs a sort, a softmax, a cumsum and a
    /// scatter.
    ///
    /// A logit that is 22 or more below the largest has no mass. A dim of length 0 gives an empty
    /// mask.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let logits = Tensor::<1>::from_floats([0.1, 0.6, 0.3], &Device::flex()).log();
    /// assert_eq!(logits.top_p_mask(0.8, 0).into_data(), [false, true, true].into());
    /// ```
    ///
    /// # Panics
    ///
    /// Also if `p` is outside `0..=1`.
    fn top_p_mask(self, p: f64, dim: impl AsIndex) -> Tensor<D, Bool>;
}

impl<const D: usize> FloatSelectOps<D> for Tensor<D> {
    #[track_caller]
    fn nanmedian(self, dim: impl AsIndex) -> Self {
        Pick::new("nanmedian", self, dim, middle(Nans::Skip)).values()
    }

    #[track_caller]
    fn nanmedian_with_indices(self, dim: impl AsIndex) -> (Self, Tensor<D, Int>) {
        Pick::new("nanmedian_with_indices", self, dim, middle(Nans::Skip)).both()
    }

    #[track_caller]
    fn quantile(self, qs: &[f64], dim: impl AsIndex, interpolation: Interpolation) -> Self {
        quantile(self, qs, dim, interpolation)
    }

    #[track_caller]
    fn top_p_mask(self, p: f64, dim: impl AsIndex) -> Tensor<D, Bool> {
        let (mut call, dims, device) = (Call::new("top_p_mask", &self), self.dims(), self.device());
        let dim = call.row_dim(dim, &dims);
        call.require((0.0..=1.0).contains(&p), format_args!("p = {p} is outside 0..=1"));
        call.input(self);
        let spec = Spec::new(dims, device.settings().bool_dtype.into());
        if p == 0.0 {
            call.require_buffer(&spec);
            return Tensor::full(dims, false, &device);
        }
        call.run(Op::TopP { dim, spare_share: spare_share(p) }, vec![spec]).take()
    }
}

fn first(k: usize, order: Order, by_index: bool) -> impl FnOnce(usize) -> Result<Rule, String> {
    move |len| match k <= len {
        true => Ok(Rule::First { k, order, by_index }),
        false => Err(format!("k = {k} is outside 0..={len}")),
    }
}

fn kth(k: usize) -> impl FnOnce(usize) -> Result<Rule, String> {
    move |len| match (1..=len).contains(&k) {
        true => Ok(Rule::Nth(Nth { rank: k - 1, nans: Nans::Last })),
        false => Err(format!("k = {k} is outside 1..={len}")),
    }
}

fn middle(nans: Nans) -> impl FnOnce(usize) -> Result<Rule, String> {
    move |len| Ok(Rule::Nth(Nth { rank: last_index(len)? / 2, nans }))
}
