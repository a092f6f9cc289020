//! The primitives that reduce, scan and search rows, and those of linear algebra.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::reducer::program::Program;
use crate::reducer::stock::{Numbers, Stock};

/// The stock reductions have names, for their gradients and their reference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reduction {
    /// `[min, max, argmin?, argmax?]`
    Extremes {
        indices: bool,
    },
    /// `[variance, mean]`
    Moments {
        correction: usize,
    },
    Numbers(Numbers),
    Custom(Program),
}

impl Reduction {
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    pub fn program(&self) -> Cow<'_, Program> {
        Cow::Owned(match *self {
            Self::Extremes { indices } => Stock::Extremes { indices }.program(),
            Self::Moments { correction } => Stock::Moments { correction }.program(),
            Self::Numbers(statistic) => Stock::Numbers(statistic).program(),
            Self::Custom(ref program) => return Cow::Borrowed(program),
        })
    }
}

/// What each element of a row gets of the row's gradient.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
pub(crate) enum Spread {
    /// All of it, or zero for a NaN.
    ToNumbers,
    /// `(x - mean) * (grad * scale)`, in at least f32.
    ByDeviation { scale: f64 },
}

/// Which running sums a scan gives.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scan {
    /// Whether each sum leaves out its own element.
    pub exclusive: bool,
    /// Whether the sums run from the end of the row.
    pub reverse: bool,
}

/// Where [`searchsorted`](crate::SearchOps::searchsorted) puts a value among elements equal to it.
///
/// PyTorch: the `side` argument.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// assert_eq!(ids(&[1, 3, 3]).searchsorted(ids(&[3]), Side::Left).into_data(), [1].into());
/// assert_eq!(ids(&[1, 3, 3]).searchsorted(ids(&[3]), Side::Right).into_data(), [3].into());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// Before them: the result counts the smaller elements.
    Left,
    /// After them: the result also counts the equal ones.
    Right,
}

/// A primitive on batches of f32 or f64 matrices, with its `[inputs] -> [outputs]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
pub(crate) enum Linalg {
    /// `[a] -> [lu, pivots]`
    Factor,
    /// `[lu, pivots, b] -> [x, status]`. Faults are numbered over the pivots, then the diagonals.
    Solve,
    /// `[t, b] -> [x]` with `t x = b`, for one triangle of a square `t`.
    Substitute(Triangle),
    /// `[a, b] -> [a b]`. Burn's matmul could round the factors to tf32.
    Product,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Triangle {
    pub upper: bool,
    /// Whether the diagonal counts as ones.
    pub unit: bool,
}

impl Triangle {
    /// The two halves of packed factors.
    pub const L: Self = Self { upper: false, unit: true };
    pub const U: Self = Self { upper: true, unit: false };
}
