//! LU factorisation, and solving with its factors.

use burn::tensor::{DType, Int, Shape, Tensor};

use super::call::Call;
use super::deferred::{Deferred, Fault};
use super::lu::{bad_pivot, matrix_dims, require_pivots};
use crate::error::Error;
use crate::op::{Linalg, Op, Spec};

/// Linear systems, above all many small ones. f16 and bf16 compute in f32 and round once.
pub trait SolveOps<const D: usize>: Sized {
    /// Factors matrices `[.., m, n]` as `A = P L U` with partial pivoting. Gives the packed factors
    /// `[.., m, n]` and LAPACK's pivots `[.., min(m, n)]`, whose rank `D1` is `D - 1`. PyTorch:
    /// `torch.linalg.lu_factor_ex(a)`.
    ///
    /// A singular matrix factors without NaNs, and leaves a zero on the diagonal of `U`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let a = Tensor::<2>::from_floats([[2.0, 2.5], [4.0, 3.0]], &Device::flex());
    /// let (lu, pivots) = a.lu_factor::<1>();
    /// assert_eq!(lu.into_data(), [[4.0f32, 3.0], [0.5, 1.0]].into());
    /// assert_eq!(pivots.into_data(), [2, 2].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If the tensor is not a matrix or is quantized, `D1` is not `D - 1`, or the device's int dtype
    /// cannot hold a row number.
    fn lu_factor<const D1: usize>(self) -> (Self, Tensor<D1, Int>);

    /// Solves `A X = B`, given the factors `[.., n, n]` and pivots `[.., n]` of `A`, and `B` as
    /// `[.., n, r]`. The batch dims of `A` and `B` broadcast. PyTorch:
    /// `torch.linalg.lu_solve(lu, pivots, b)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let a = Tensor::<2>::from_floats([[2.0, 2.5], [4.0, 3.0]], &device);
    /// let (lu, pivots) = a.lu_factor::<1>();
    /// let x = lu.lu_solve(pivots, Tensor::from_floats([[7.0], [10.0]], &device))?;
    /// assert_eq!(x.into_data(), [[1.0f32], [2.0]].into());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::BadPivot`] for the first pivot outside `1..=n`, and otherwise [`Error::Singular`]
    /// for the first matrix with a zero on the diagonal of `U`.
    ///
    /// # Panics
    ///
    /// If the shapes do not match, the dtypes or devices differ, or a tensor is quantized.
    #[track_caller]
    fn lu_solve<const D1: usize>(self, pivots: Tensor<D1, Int>, b: Self) -> Result<Self, Error> {
        self.lu_solve_deferred(pivots, b).wait()
    }

    /// [`lu_solve`](Self::lu_solve) without the wait: see [`Deferred`].
    ///
    /// PyTorch: `torch.linalg.lu_solve` on CUDA, when finished with `into_unchecked`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let (lu, pivots) = Tensor::<2>::from_floats([[2.0, 2.5], [4.0, 3.0]], &device).lu_factor::<1>();
    /// let b = Tensor::from_floats([[7.0], [10.0]], &device);
    /// let x = lu.lu_solve_deferred(pivots, b).into_unchecked();
    /// assert_eq!(x.into_data(), [[1.0f32], [2.0]].into());
    /// ```
    ///
    /// # Panics
    ///
    /// As [`lu_solve`](Self::lu_solve).
    fn lu_solve_deferred<const D1: usize>(self, pivots: Tensor<D1, Int>, b: Self)
    -> Deferred<Self>;
}

impl<const D: usize> SolveOps<D> for Tensor<D> {
    #[track_caller]
    fn lu_factor<const D1: usize>(self) -> (Self, Tensor<D1, Int>) {
        let (mut call, dims, dtype) = (Call::new("lu_factor", &self), self.dims(), self.dtype());
        let (batch, m, n) = matrix_dims(&call, &dims);
        call.require(
            D1 + 1 == D,
            format_args!("the pivots of shape {dims:?} have rank {}, not {D1}", D - 1),
        );
        call.require(
            m.max(n) <= i32::MAX as usize,
            format_args!("a side of shape {dims:?} is longer than {}", i32::MAX),
        );
        let a = widened(self);
        let pivots = Spec::new([batch, &[m.min(n)]].concat(), call.index_dtype(m));
        let specs = vec![Spec::new(dims, a.dtype()), pivots];
        call.input(a);
        let mut outputs = call.run(Op::Linalg(Linalg::Factor), specs);
        (rounded(outputs.take(), dtype), outputs.take())
    }

    #[track_caller]
    fn lu_solve_deferred<const D1: usize>(
        self,
        pivots: Tensor<D1, Int>,
        b: Self,
    ) -> Deferred<Self> {
        let (mut call, dims, sides) = (Call::new("lu_solve", &self), self.dims(), b.dims());
        let (batch, n, columns) = matrix_dims(&call, &dims);
        call.require(n == columns, format_args!("factors of shape {dims:?} are not square"));
        require_pivots(&call, &dims, &pivots.dims());
        call.row_dim(-1, &sides);
        let mut pairs = batch.iter().zip(&sides);
        call.require(
            sides[D - 2] == n && pairs.all(|(&a, &b)| a == b || a == 1 || b == 1),
            format_args!("factors of shape {dims:?} do not match right sides of shape {sides:?}"),
        );
        let (dtype, other) = (self.dtype(), b.dtype());
        call.require_plain(&self);
        call.require_plain(&b);
        call.require(other == dtype, format_args!("dtypes {dtype:?} and {other:?} differ"));

        let common: Vec<_> =
            batch.iter().zip(sides).map(|(&a, b)| if a == 1 { b } else { a }).collect();
        let (all_pivots, b) = (broadcast(pivots.clone(), &common), broadcast(widened(b), &common));
        let count = all_pivots.shape().num_elements();
        let specs = vec![Spec::new(b.dims(), b.dtype()), call.status_spec(0, 2 * count)];
        call.input(broadcast(widened(self), &common));
        call.input(all_pivots);
        call.input(b);
        let mut outputs = call.run(Op::Linalg(Linalg::Solve), specs);

        let blame = move |at: usize| {
            let (matrix, position) = (own_matrix(at % count / n, &common, &pivots.dims()), at % n);
            let fault = bad_pivot(pivots, matrix * n + position, n);
            match at < count {
                true => fault,
                false => Fault {
                    error: Box::new(move |_| Error::Singular { matrix, position }),
                    ..fault
                },
            }
        };
        let (padded, status) = (rounded(outputs.take(), dtype), outputs.take());
        Deferred { padded, status, trim: |value, _| value, blame: Box::new(blame) }
    }
}

fn is_half(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16)
}

fn widened<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    if is_half(x.dtype()) { x.cast(DType::F32) } else { x }
}

fn rounded<const D: usize>(x: Tensor<D>, dtype: DType) -> Tensor<D> {
    if is_half(dtype) { x.cast(dtype) } else { x }
}

/// `x` with `batch` as its leading dims.
fn broadcast<const D: usize, K: burn::tensor::kind::Basic>(
    x: Tensor<D, K>,
    batch: &[usize],
) -> Tensor<D, K> {
    let mut dims = x.dims();
    if dims.starts_with(batch) {
        return x;
    }
    dims[..batch.len()].copy_from_slice(batch);
    x.expand(Shape::new(dims))
}

/// The matrix of a tensor of `dims` that became number `matrix` of the broadcast `batch`.
fn own_matrix(mut matrix: usize, batch: &[usize], dims: &[usize]) -> usize {
    let (mut own, mut stride) = (0, 1);
    for (&len, &own_len) in batch.iter().zip(dims).rev() {
        own += matrix % len % own_len * stride;
        (matrix, stride) = (matrix / len, stride * own_len);
    }
    own
}
