//! Reductions of your own, written once and run on every device.
//!
//! A [`Reducer`] is plain Rust on the symbolic numbers of this module. The engine calls each of its
//! steps once to record the arithmetic, and turns that into a GPU kernel or a CPU loop. It supplies
//! the vector loads, the strides, and the split of long rows over the machine. PyTorch has no
//! equivalent of anything here.

mod example;
pub(crate) mod program;
pub(crate) mod stock;
mod tape;
mod tuples;
mod values;

pub use tuples::{Outputs, Values};
pub use values::{Chosen, Entry, Flag, Key, Real, Uint};

/// A reduction of each row to a few numbers. Run it with
/// [`reduce_with`](crate::ReduceOps::reduce_with). PyTorch has no equivalent.
///
/// The engine deals the elements of a row out to several accumulators, folds each share in rising
/// order of index, and combines the accumulators in a fixed order. So `combine` must be associative
/// and commutative, up to rounding, with `start` as its identity.
///
/// Constants are passed at run time, so a reducer's parameters can change without a new kernel.
///
/// ```
/// use burn::prelude::*;
/// use burn_extra_ops::prelude::*;
/// use burn_extra_ops::reducer::{Entry, Real, Reducer, Uint};
///
/// struct LogSumExp;
///
/// impl Reducer for LogSumExp {
///     /// The largest element, and the sum of `exp(x - largest)`.
///     type Accumulator = (Real, Real);
///     type Output = Real;
///
///     fn start(&self) -> (Real, Real) {
///         (f64::NEG_INFINITY.into(), 0.0.into())
///     }
///
///     fn fold(&self, so_far: (Real, Real), entry: Entry) -> (Real, Real) {
///         self.combine(so_far, (entry.value, 1.0.into()))
///     }
///
///     fn combine(&self, a: (Real, Real), b: (Real, Real)) -> (Real, Real) {
///         let (high, low) = a.0.lower(b.0).select((b, a), (a, b));
///         // Equal infinities have no difference.
///         let scale = low.0.equal(high.0).select(1.0.into(), (low.0 - high.0).exp());
///         (high.0, high.1 + low.1 * scale)
///     }
///
///     fn project(&self, (largest, sum): (Real, Real), _len: Uint) -> Real {
///         largest + sum.ln()
///     }
/// }
///
/// let x = Tensor::<2>::from_floats([[1000.0, 1000.0], [f32::NEG_INFINITY, 3.0]], &Device::flex());
/// let result = x.reduce_with(1, &LogSumExp);
/// assert_eq!(result.into_data(), [[1000.0 + 2f32.ln()], [3.0]].into());
/// ```
pub trait Reducer {
    /// What is carried along a row: a [`Real`], [`Uint`], [`Key`] or [`Flag`], or a tuple of them.
    type Accumulator: Values;
    /// What a row gives: a [`Real`], [`Uint`] or [`Chosen`], or a tuple of up to four in all.
    type Output: Outputs;

    /// The accumulator of no elements.
    fn start(&self) -> Self::Accumulator;

    /// Adds one element to an accumulator.
    fn fold(&self, accumulator: Self::Accumulator, entry: Entry) -> Self::Accumulator;

    /// Merges the accumulators of two disjoint sets of elements. Either set may be empty.
    fn combine(&self, a: Self::Accumulator, b: Self::Accumulator) -> Self::Accumulator;

    /// Turns the accumulator of a whole row of `len` elements into the row's outputs.
    fn project(&self, accumulator: Self::Accumulator, len: Uint) -> Self::Output;
}
