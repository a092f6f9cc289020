//! What the public methods ask of a backend, as plain data.
//!
//! The caller checks every argument and states each output's shape and dtype. A backend fills
//! outputs made from those specs, so fusion's view of an op cannot differ from what runs.

#[cfg(any(feature = "remote", feature = "testing"))]
mod check;
mod count;
mod numeric;
mod pick;

use burn::tensor::{DType, Shape};
use serde::{Deserialize, Serialize};

pub use count::*;
pub use numeric::*;
pub use pick::*;

/// The shape and dtype of an output.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec {
    pub shape: Shape,
    pub dtype: DType,
}

impl Spec {
    pub fn new(shape: impl Into<Shape>, dtype: DType) -> Self {
        let shape = shape.into();
        Self { shape, dtype }
    }
}

/// A primitive, with its `[inputs] -> [outputs]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Op {
    /// `[x, payload?] -> [values, indices or payload]`, less what `keep` leaves out.
    Pick {
        dim: usize,
        rule: Rule,
        keep: Keep,
    },
    /// `[values, indices] -> [x]`: zeros, with each value at its index. Indices of a row differ.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Unpick {
        dim: usize,
    },
    /// The same for float values whose indices can repeat. Those are added in the order of the row.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    AddAt {
        dim: usize,
    },
    /// `[logits] -> [mask]`: the shortest descending prefix that leaves out at most `spare_share`,
    /// in units of 2^-32, of the [mass](crate::mass).
    TopP {
        dim: usize,
        spare_share: u32,
    },
    /// `[ends, weights] -> [points]`, all f32 or all f64. Along `dim` lie all starts and then all
    /// ends. A vector has the weight of each, and those of a pair add up to 1.
    Lerp {
        dim: usize,
    },
    /// `[m, u, v] -> [result]`, with `m` already broadcast.
    Addr {
        beta: Factor,
        alpha: Factor,
    },
    /// `[matrix, vector] -> [scale * matrix · vector]`, summed over `dim` in at least f32. Burn's
    /// matmul could round the factors to tf32.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Contract {
        dim: usize,
        scale: f64,
    },
    /// `[x, grad, mean?] -> [shares]`: the gradient of `x`, from that of its reduction along `dim`.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Spread {
        dim: usize,
        spread: Spread,
    },
    /// `[lower?, upper?] -> [matrices]`: what `lower` has below the diagonal and `upper` on and above
    /// it, among zeros. The output may have more rows and columns.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Triangles {
        lower: bool,
        upper: bool,
    },
    /// `[pivots] -> [permutation, status]`
    Permutation,
    /// `[lu, pivots] -> [p, l, u, status]`
    LuUnpack,
    Linalg(Linalg),
    /// `[x] -> [output]*`, each with `dim` of length 1.
    Reduce {
        dim: usize,
        reduction: Reduction,
    },
    /// `[x] -> [sums]`
    Scan {
        dim: usize,
        scan: Scan,
    },
    /// `[sorted, values] -> [places]`, along the last dims. `sorted` has one row, or one for each.
    Search(Side),
    Count(Count),
    /// `[x]* -> [x[..len]]*` for dense vectors, without a copy where the backend has views.
    Truncate,
}

/// A scalar of `addr`. Integers and bools are held as wrapped two's complement bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Factor {
    Float(f64),
    Int(u64),
}

impl Factor {
    pub fn is_zero(self) -> bool {
        self.float() == 0.0
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Int(bits) => bits as i64 as f64,
        }
    }

    #[cfg(any(feature = "flex", feature = "ndarray"))]
    pub fn int(self) -> u64 {
        match self {
            Self::Float(value) => value as i64 as u64,
            Self::Int(bits) => bits,
        }
    }
}

/// Positions within a row are 32-bit, with the largest values kept free as markers and for padding.
pub(crate) const MAX_ROW_LEN: usize = u32::MAX as usize - (1 << 20);

/// The dtype of a status: one length for each result whose size depends on the data, then the
/// position of the first faulty element among the op's inputs, or [`NO_FAULT`].
pub(crate) const STATUS_DTYPE: DType = DType::I32;

/// All ones, so that an unsigned atomic minimum keeps the first fault.
pub(crate) const NO_FAULT: i32 = -1;
