//! The ops that routing and sampling need, from this crate or from stock Burn.

use burn::prelude::*;
use burn::tensor::activation::softmax;
use burn_extra_ops::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum Ops {
    Extra,
    Stock,
}

impl Ops {
    /// The `k` largest of each row, largest first, and their indices.
    pub fn topk(self, x: Tensor<2>, k: usize) -> (Tensor<2>, Tensor<2, Int>) {
        match self {
            Self::Extra => x.topk_stable_with_indices(k, 1, Order::Descending),
            Self::Stock => x.topk_with_indices(k, 1),
        }
    }

    pub fn argsort(self, ids: Tensor<1, Int>) -> Tensor<1, Int> {
        match self {
            Self::Extra => ids.argsort_stable(0, Order::Ascending),
            // On Flex these indices are i64, whatever the device's int dtype.
            Self::Stock => ids.clone().argsort(0).cast(ids.dtype()),
        }
    }

    /// The ids come from a top-k, so they are in range and need no check that would wait.
    pub fn bincount(self, ids: Tensor<1, Int>, bins: usize) -> Tensor<1, Int> {
        match self {
            Self::Extra => ids.bincount_deferred(bins).into_unchecked(),
            Self::Stock => {
                let bins = Tensor::<1, Int>::arange(0..bins as i64, &ids.device());
                bins.unsqueeze_dim::<2>(1).equal(ids.unsqueeze()).int().sum_dim(1).squeeze_dim(1)
            }
        }
    }

    pub fn exclusive_prefix_sum(self, counts: Tensor<1, Int>) -> Tensor<1, Int> {
        match self {
            Self::Extra => counts.exclusive_prefix_sum(0),
            Self::Stock => counts.clone().cumsum(0) - counts,
        }
    }

    /// Which logits nucleus sampling keeps. The stock form needs each row to fall.
    pub fn top_p_mask(self, logits: Tensor<2>, p: f64) -> Tensor<2, Bool> {
        match self {
            Self::Extra => logits.top_p_mask(p, 1),
            Self::Stock => {
                let mass = softmax(logits, 1);
                (mass.clone().cumsum(1) - mass).lower_elem(p)
            }
        }
    }
}
