//! LAPACK's pivots and packed LU factors.

use burn::tensor::{Int, Tensor};

use super::call::Call;
use super::deferred::{Deferred, Fault};
use crate::error::Error;
use crate::op::{Op, Spec};

/// Row pivots in LAPACK's form: counted from 1, and applied as successive swaps.
pub trait PivotOps<const D: usize>: Sized {
    /// Turns pivots `[.., k]` into permutations `[.., rows]`: start from `0..rows` and, for each
    /// `i`, swap entries `i` and `pivots[i] - 1`. PyTorch only has it inside `torch.lu_unpack`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let pivots = Tensor::<1, Int>::from_ints([3, 3], &Device::flex());
    /// assert_eq!(pivots.pivots_to_permutation(3)?.into_data(), [2, 0, 1].into());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::BadPivot`] for the first pivot outside `1..=rows`.
    ///
    /// # Panics
    ///
    /// If there are more pivots than rows, or the device's int dtype cannot hold a row number.
    #[track_caller]
    fn pivots_to_permutation(self, rows: usize) -> Result<Tensor<D, Int>, Error> {
        self.pivots_to_permutation_deferred(rows).wait()
    }

    /// [`pivots_to_permutation`](Self::pivots_to_permutation) without the wait: see [`Deferred`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let pivots = Tensor::<1, Int>::from_ints([4], &Device::flex());
    /// let padded = pivots.pivots_to_permutation_deferred(3).into_padded();
    /// assert_eq!(padded.faulty.into_data(), [true].into());
    /// ```
    ///
    /// # Panics
    ///
    /// As [`pivots_to_permutation`](Self::pivots_to_permutation).
    fn pivots_to_permutation_deferred(self, rows: usize) -> Deferred<Tensor<D, Int>>;
}

impl<const D: usize> PivotOps<D> for Tensor<D, Int> {
    #[track_caller]
    fn pivots_to_permutation_deferred(self, rows: usize) -> Deferred<Self> {
        let mut call = Call::new("pivots_to_permutation", &self);
        let mut dims = self.dims();
        let count = std::mem::replace(&mut dims[D - 1], rows);
        call.require(count <= rows, format_args!("{count} pivots are too many for {rows} rows"));
        let specs = vec![
            Spec::new(dims, call.index_dtype(rows.saturating_sub(1))),
            status_spec(&call, &self, rows),
        ];
        call.input(self.clone());
        let mut outputs = call.run(Op::Permutation, specs);
        checked(outputs.take(), outputs.take(), self, rows)
    }
}

/// Packed LU factors, as LAPACK's `getrf` leaves them.
pub trait LuOps<const D: usize>: Sized {
    /// Unpacks factors `[.., m, n]` and pivots `[.., k]`, with `k = min(m, n)`, into
    /// `P [.., m, m]`, `L [.., m, k]` and `U [.., k, n]` such that `A = P L U`. PyTorch:
    /// `torch.lu_unpack(lu, pivots)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let lu = Tensor::<2>::from_floats([[4.0, 3.0], [0.5, 1.0]], &device);
    /// let (p, l, u) = lu.lu_unpack(Tensor::<1, Int>::from_ints([2, 2], &device))?;
    /// assert_eq!(p.matmul(l).matmul(u).into_data(), [[2.0f32, 2.5], [4.0, 3.0]].into());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::BadPivot`] for the first pivot outside `1..=m`.
    ///
    /// # Panics
    ///
    /// If the shapes do not match, the devices differ, or the factors are quantized.
    #[track_caller]
    fn lu_unpack<const D1: usize>(
        self,
        pivots: Tensor<D1, Int>,
    ) -> Result<(Self, Self, Self), Error> {
        self.lu_unpack_deferred(pivots).wait()
    }

    /// [`lu_unpack`](Self::lu_unpack) without the wait: see [`Deferred`].
    ///
    /// PyTorch: `torch.lu_unpack` on CUDA, when finished with `into_unchecked`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let (lu, pivots) = Tensor::<2>::from_floats([[2.0, 2.5], [4.0, 3.0]], &device).lu_factor::<1>();
    /// let (_, _, u) = lu.lu_unpack_deferred(pivots).into_unchecked();
    /// assert_eq!(u.into_data(), [[4.0f32, 3.0], [0.0, 1.0]].into());
    /// ```
    ///
    /// # Panics
    ///
    /// As [`lu_unpack`](Self::lu_unpack).
    fn lu_unpack_deferred<const D1: usize>(
        self,
        pivots: Tensor<D1, Int>,
    ) -> Deferred<(Self, Self, Self)>;
}

impl<const D: usize> LuOps<D> for Tensor<D> {
    #[track_caller]
    fn lu_unpack_deferred<const D1: usize>(
        self,
        pivots: Tensor<D1, Int>,
    ) -> Deferred<(Self, Self, Self)> {
        let mut call = Call::new("lu_unpack", &self);
        let dims = self.dims();
        let (batch, m, n) = matrix_dims(&call, &dims);
        let k = m.min(n);
        require_pivots(&call, &dims, &pivots.dims());
        let matrix = |rows, cols| Spec::new([batch, &[rows, cols]].concat(), self.dtype());
        let specs = vec![matrix(m, m), matrix(m, k), matrix(k, n), status_spec(&call, &pivots, m)];
        call.input(self);
        call.input(pivots.clone());
        let mut outputs = call.run(Op::LuUnpack, specs);
        let factors = (outputs.take(), outputs.take(), outputs.take());
        checked(factors, outputs.take(), pivots, m)
    }
}

#[track_caller]
fn status_spec<const D: usize>(call: &Call, pivots: &Tensor<D, Int>, rows: usize) -> Spec {
    call.status_spec(0, pivots.shape().num_elements().max(rows))
}

fn checked<T, const D: usize>(
    padded: T,
    status: Tensor<1, Int>,
    pivots: Tensor<D, Int>,
    rows: usize,
) -> Deferred<T> {
    let blame = move |at| bad_pivot(pivots, at, rows);
    Deferred { padded, status, trim: |value, _| value, blame: Box::new(blame) }
}

/// The fault of element `at` of the flattened pivots.
pub(super) fn bad_pivot<const D: usize>(pivots: Tensor<D, Int>, at: usize, rows: usize) -> Fault {
    let count = pivots.dims()[D - 1];
    let (matrix, position) = (at / count, at % count);
    Fault {
        element: pivots.reshape([-1]).slice(at..=at),
        error: Box::new(move |pivot| Error::BadPivot { pivot, matrix, position, rows }),
    }
}

/// The batch dims, the rows and the columns.
#[track_caller]
pub(super) fn matrix_dims<'a>(call: &Call, dims: &'a [usize]) -> (&'a [usize], usize, usize) {
    match *dims {
        [ref batch @ .., m, n] => (batch, m, n),
        _ => call.refuse(format_args!("a tensor of shape {dims:?} is not a matrix")),
    }
}

#[track_caller]
pub(super) fn require_pivots(call: &Call, factors: &[usize], pivots: &[usize]) {
    let (batch, m, n) = matrix_dims(call, factors);
    let expected = [batch, &[m.min(n)]].concat();
    call.require(
        pivots == expected,
        format_args!(
            "factors of shape {factors:?} need pivots of shape {expected:?}, not {pivots:?}"
        ),
    );
}
