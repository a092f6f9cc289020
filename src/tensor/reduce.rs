//! Reductions in one pass.

use burn::tensor::{AsIndex, Int, Tensor, kind::Basic};

use super::call::{Call, Outputs};
use crate::op::{Op, Reduction, Spec};
use crate::reducer::program::{MOST_FIELDS, MOST_OUTPUTS, Program, Yield};
use crate::reducer::stock::Numbers;
use crate::reducer::{self, Reducer};

/// Values and their indices.
type Indexed<const D: usize, K> = (Tensor<D, K>, Tensor<D, Int>);

/// Reductions of Float, Int and Bool tensors. The reduced dim stays, with length 1.
pub trait ReduceOps<const D: usize, K: Basic> {
    /// The smallest and the largest element along `dim`, in one pass. A row with a NaN gives its
    /// first NaN for both. PyTorch: `torch.aminmax(x, dim=dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let (min, max) = Tensor::<1, Int>::from_ints([3, -1, 7], &Device::flex()).aminmax(0);
    /// assert_eq!((min.into_data(), max.into_data()), ([-1].into(), [7].into()));
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range or has length 0, or the tensor is quantized.
    fn aminmax(self, dim: impl AsIndex) -> (Tensor<D, K>, Tensor<D, K>);

    /// [`aminmax`](Self::aminmax) as `((min, argmin), (max, argmax))`. Among equal elements the
    /// first wins. PyTorch: `x.min(dim, keepdim=True)` and `x.max(dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([2.0, 9.0, 2.0, 9.0], &Device::flex());
    /// let ((_, argmin), (_, argmax)) = x.aminmax_with_indices(0);
    /// assert_eq!((argmin.into_data(), argmax.into_data()), ([0].into(), [1].into()));
    /// ```
    ///
    /// # Panics
    ///
    /// As `aminmax`, and if the device's int dtype cannot hold an index.
    fn aminmax_with_indices(self, dim: impl AsIndex) -> (Indexed<D, K>, Indexed<D, K>);

    /// Runs a [`Reducer`] of your own along `dim`, and gives a tensor for each of its outputs.
    /// PyTorch has no equivalent.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// use burn_extra_ops::reducer::{Entry, Reducer, Uint};
    ///
    /// struct CountAbove(f64);
    ///
    /// impl Reducer for CountAbove {
    ///     type Accumulator = Uint;
    ///     type Output = Uint;
    ///
    ///     fn start(&self) -> Uint { 0.into() }
    ///     fn fold(&self, count: Uint, entry: Entry) -> Uint {
    ///         entry.value.greater(self.0).select(count + 1, count)
    ///     }
    ///     fn combine(&self, a: Uint, b: Uint) -> Uint { a + b }
    ///     fn project(&self, count: Uint, _len: Uint) -> Uint { count }
    /// }
    ///
    /// let x = Tensor::<1>::from_floats([0.2, 0.9, 0.7], &Device::flex());
    /// assert_eq!(x.reduce_with(0, &CountAbove(0.5)).into_data(), [2].into());
    /// ```
    ///
    /// # Panics
    ///
    /// - If `dim` is out of range, or the tensor is quantized.
    /// - If the reducer has more than 4 outputs, or more than 16 numbers in its accumulator.
    /// - If it uses a [`Real`](reducer::Real) and the tensor is not Float, or has a
    ///   [`Chosen`](reducer::Chosen) output and `dim` has length 0.
    /// - If it has a float output and the tensor is tracked by autodiff. A reducer has no gradient,
    ///   so `detach` the tensor first.
    fn reduce_with<R: Reducer + ?Sized>(
        self,
        dim: impl AsIndex,
        reducer: &R,
    ) -> <R::Output as reducer::Outputs>::Tensors<D, K>;
}

impl<const D: usize, K: Basic> ReduceOps<D, K> for Tensor<D, K> {
    #[track_caller]
    fn aminmax(self, dim: impl AsIndex) -> (Self, Self) {
        let reduction = Reduction::Extremes { indices: false };
        let mut outputs = reduce("aminmax", self, dim, reduction, &[Yield::Chosen; 2]);
        (outputs.take(), outputs.take())
    }

    #[track_caller]
    fn aminmax_with_indices(self, dim: impl AsIndex) -> (Indexed<D, K>, Indexed<D, K>) {
        let reduction = Reduction::Extremes { indices: true };
        let yields = [Yield::Chosen, Yield::Chosen, Yield::Uint, Yield::Uint];
        let mut outputs = reduce("aminmax_with_indices", self, dim, reduction, &yields);
        let (min, max) = (outputs.take(), outputs.take());
        ((min, outputs.take()), (max, outputs.take()))
    }

    #[track_caller]
    fn reduce_with<R: Reducer + ?Sized>(
        self,
        dim: impl AsIndex,
        reducer: &R,
    ) -> <R::Output as reducer::Outputs>::Tensors<D, K> {
        let (call, program) = (Call::new("reduce_with", &self), Program::of(reducer));
        let (code, dtype) = (program.code, self.dtype());
        let (outputs, fields) = (code.yields.len(), code.fields());
        call.require_plain(&self);
        call.require(
            outputs <= MOST_OUTPUTS,
            format_args!("{outputs} outputs exceed the limit of {MOST_OUTPUTS}"),
        );
        call.require(
            (1..=MOST_FIELDS).contains(&fields),
            format_args!("an accumulator of {fields} numbers is outside 1..={MOST_FIELDS}"),
        );
        call.require(
            dtype.is_float() || !program.has_reals(),
            format_args!("a reducer that uses `Real` needs a Float tensor, not {dtype:?}"),
        );
        let mut outputs =
            reduce("reduce_with", self, dim, Reduction::Custom(program), &code.yields);
        <R::Output as reducer::Outputs>::tensors::<D, K>(&mut || outputs.take_any())
    }
}

/// Statistics of Float tensors. The reduced dim stays, with length 1. f16 and bf16 accumulate in
/// f32, and results repeat from run to run.
pub trait FloatReduceOps: Sized {
    /// `(variance, mean)` along `dim`, in one pass by Welford's method. The variance has the divisor
    /// `max(n - correction, 0)`. A row that is empty, or has a NaN or an infinity, gives NaN for
    /// both. PyTorch: `torch.var_mean(x, dim, correction=correction, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let (variance, mean) = Tensor::<1>::from_floats([1.0, 5.0], &Device::flex()).moments(0, 1);
    /// assert_eq!((variance.into_data(), mean.into_data()), ([8.0f32].into(), [3.0f32].into()));
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, or the tensor is quantized.
    fn moments(self, dim: impl AsIndex, correction: usize) -> (Self, Self);

    /// The sum along `dim` of the elements that are not NaN, or 0 if there are none. PyTorch:
    /// `torch.nansum(x, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([1.0, f32::NAN, 5.0], &Device::flex());
    /// assert_eq!(x.nansum(0).into_data(), [6.0f32].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, or the tensor is quantized.
    fn nansum(self, dim: impl AsIndex) -> Self;

    /// The mean along `dim` of the elements that are not NaN, or NaN if there are none. PyTorch:
    /// `torch.nanmean(x, dim, keepdim=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1>::from_floats([1.0, f32::NAN, 5.0], &Device::flex());
    /// assert_eq!(x.nanmean(0).into_data(), [3.0f32].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, or the tensor is quantized.
    fn nanmean(self, dim: impl AsIndex) -> Self;
}

impl<const D: usize> FloatReduceOps for Tensor<D> {
    #[track_caller]
    fn moments(self, dim: impl AsIndex, correction: usize) -> (Self, Self) {
        let reduction = Reduction::Moments { correction };
        let mut outputs = reduce("moments", self, dim, reduction, &[Yield::Real; 2]);
        (outputs.take(), outputs.take())
    }

    #[track_caller]
    fn nansum(self, dim: impl AsIndex) -> Self {
        reduce("nansum", self, dim, Reduction::Numbers(Numbers::Sum), &[Yield::Real]).take()
    }

    #[track_caller]
    fn nanmean(self, dim: impl AsIndex) -> Self {
        reduce("nanmean", self, dim, Reduction::Numbers(Numbers::Mean), &[Yield::Real]).take()
    }
}

#[track_caller]
fn reduce<const D: usize, K: Basic>(
    name: &'static str,
    x: Tensor<D, K>,
    dim: impl AsIndex,
    reduction: Reduction,
    yields: &[Yield],
) -> Outputs {
    let (mut call, mut dims) = (Call::new(name, &x), x.dims());
    let dim = call.row_dim(dim, &dims);
    call.require(
        dims[dim] > 0 || !yields.contains(&Yield::Chosen),
        format_args!("a dim of length 0 has no value to return (dim {dim} of shape {dims:?})"),
    );
    let len = std::mem::replace(&mut dims[dim], 1);
    // A reducer from outside may count the elements.
    let largest = if matches!(reduction, Reduction::Custom(_)) { len } else { len.max(1) - 1 };
    let mut specs = Vec::with_capacity(yields.len());
    for &output in yields {
        let dtype = if output == Yield::Uint { call.index_dtype(largest) } else { x.dtype() };
        specs.push(Spec::new(dims, dtype));
    }
    call.input(x);
    call.run(Op::Reduce { dim, reduction }, specs)
}
