//! Running sums, and the search that inverts them.

use burn::tensor::kind::{Basic, Numeric};
use burn::tensor::{AsIndex, Int, Tensor};

use super::call::Call;
use crate::op::{Op, Scan, Side, Spec};

/// Running sums of Float and Int tensors, in linear time.
///
/// The result keeps the dtype. Integers wrap, f16 and bf16 accumulate in f32 or better, and float
/// sums repeat from run to run.
pub trait ScanOps {
    /// Each element plus all before it along `dim`. PyTorch: `torch.cumsum(x, dim, dtype=x.dtype)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let lens = Tensor::<1, Int>::from_ints([3, 1, 4], &Device::flex());
    /// assert_eq!(lens.prefix_sum(0).into_data(), [3, 4, 8].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, or the tensor is quantized.
    fn prefix_sum(self, dim: impl AsIndex) -> Self;

    /// The sum of all elements before each along `dim`, so the first is 0. PyTorch: `torch.cumsum`,
    /// shifted by one place.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let lens = Tensor::<1, Int>::from_ints([3, 1, 4], &Device::flex());
    /// assert_eq!(lens.exclusive_prefix_sum(0).into_data(), [0, 3, 4].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, or the tensor is quantized.
    fn exclusive_prefix_sum(self, dim: impl AsIndex) -> Self;
}

impl<const D: usize, K: Numeric> ScanOps for Tensor<D, K> {
    #[track_caller]
    fn prefix_sum(self, dim: impl AsIndex) -> Self {
        scan("prefix_sum", self, dim, false)
    }

    #[track_caller]
    fn exclusive_prefix_sum(self, dim: impl AsIndex) -> Self {
        scan("exclusive_prefix_sum", self, dim, true)
    }
}

#[track_caller]
fn scan<const D: usize, K: Basic>(
    name: &'static str,
    x: Tensor<D, K>,
    dim: impl AsIndex,
    exclusive: bool,
) -> Tensor<D, K> {
    let (mut call, dims) = (Call::new(name, &x), x.dims());
    let (dim, spec) = (call.row_dim(dim, &dims), Spec::new(dims, x.dtype()));
    call.input(x);
    call.run(Op::Scan { dim, scan: Scan { exclusive, reverse: false } }, vec![spec]).take()
}

/// Search in the sorted rows of Float, Int and Bool tensors.
pub trait SearchOps<K: Basic> {
    /// For each of `values`, the index at which inserting it keeps its row of `self` sorted.
    /// PyTorch: `torch.searchsorted(sorted, values, side=side)`.
    ///
    /// Rows run along the last dim, and ascend in the [one order](crate::Order), so NaNs come last.
    /// Either `self` is a single row, which serves `values` of any shape, or the two agree in all
    /// other dims. A row that is not sorted gives some index in `0..=n`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let edges = Tensor::<1>::from_floats([1.0, 3.0, 3.0, 5.0], &device);
    /// let values = Tensor::<2>::from_floats([[0.0, 3.0], [4.0, 9.0]], &device);
    /// assert_eq!(edges.searchsorted(values, Side::Right).into_data(), [[0, 3], [3, 4]].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If the shapes do not match, the dtypes or devices differ, a tensor is quantized, or the
    /// device's int dtype cannot hold the length of a row.
    fn searchsorted<const D2: usize>(self, values: Tensor<D2, K>, side: Side) -> Tensor<D2, Int>;
}

impl<const D: usize, K: Basic> SearchOps<K> for Tensor<D, K> {
    #[track_caller]
    fn searchsorted<const D2: usize>(self, values: Tensor<D2, K>, side: Side) -> Tensor<D2, Int> {
        let mut call = Call::new("searchsorted", &self);
        let (dims, wanted) = (self.dims(), values.dims());
        let last = call.row_dim(-1, &dims);
        call.row_dim(-1, &wanted);
        call.require(
            dims[..last].iter().all(|&len| len == 1) || dims[..last] == wanted[..D2 - 1],
            format_args!("sorted rows of shape {dims:?} do not match values of shape {wanted:?}"),
        );
        let spec = Spec::new(wanted, call.index_dtype(dims[last]));
        let (dtype, other) = (self.dtype(), values.dtype());
        call.input(self);
        call.input(values);
        call.require(other == dtype, format_args!("dtypes {dtype:?} and {other:?} differ"));
        call.run(Op::Search(side), vec![spec]).take()
    }
}
