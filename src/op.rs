//! What the public methods ask of a backend, as plain data.
//!
//! The caller checks every argument and states each output's shape and dtype. A backend fills
//! outputs made from those specs, so fusion's view of an op cannot differ from what runs.

use burn::tensor::{DType, Shape};

use crate::order::Order;

/// The shape and dtype of an output.
#[derive(Clone, Debug)]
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
#[derive(Clone, Debug)]
pub(crate) enum Op {
    /// `[x] -> [values, indices]`, less what `keep` leaves out.
    Pick { dim: usize, rule: Rule, keep: Keep },
    /// `[values, indices] -> [x]`: zeros, with each value at its index. Indices of a row differ.
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Unpick { dim: usize },
    /// `[logits] -> [mask]`: the shortest descending prefix that leaves out at most `spare_share`,
    /// in units of 2^-32, of the [mass](crate::mass).
    TopP { dim: usize, spare_share: u32 },
    /// `[starts, ends, shares] -> [result]`, all f32 or all f64, and of one shape.
    Lerp,
    /// `[m, u, v] -> [result]`, with `m` already broadcast.
    Addr { beta: Factor, alpha: Factor },
    /// `[pivots] -> [permutation, status]`
    Permutation,
    /// `[lu, pivots] -> [p, l, u, status]`
    LuUnpack,
    /// `[seeds, src, dst]* -> [unique, src, dst]*, status`, with a bound for every entry or none.
    Compact { order: IdOrder, bounds: Vec<u64> },
    /// `[x] -> [x[..len]]` for a dense vector, without a copy where the backend has views.
    Truncate,
}

/// Which elements of each row [`Op::Pick`] returns.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// The first `k` of the stable sort, in that order or else by index.
    First { k: usize, order: Order, by_index: bool },
    /// One element of the ascending stable sort.
    Nth(Nth),
    /// The first occurrence of the smallest most frequent value.
    Mode,
}

impl Rule {
    /// How many elements of a row the rule returns.
    pub fn count(self) -> usize {
        match self {
            Self::First { k, .. } => k,
            Self::Nth(_) | Self::Mode => 1,
        }
    }
}

/// A rank, counted from 0, and what NaNs do to it.
#[derive(Clone, Copy, Debug)]
pub struct Nth {
    pub rank: usize,
    pub nans: Nans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nans {
    /// NaNs are the largest elements.
    Last,
    /// A row with a NaN gives its first NaN.
    Win,
    /// The rank is the lower middle of the other elements. A row of only NaNs gives its first.
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Keep {
    Values,
    Indices,
    Both,
}

impl Keep {
    pub fn values(self) -> bool {
        self != Self::Indices
    }

    pub fn indices(self) -> bool {
        self != Self::Values
    }

    /// Splits an op's outputs into the values and the indices.
    #[cfg(feature = "cube")]
    pub fn split<T>(self, outputs: impl IntoIterator<Item = T>) -> (Option<T>, Option<T>) {
        let mut outputs = outputs.into_iter();
        let values = if self.values() { outputs.next() } else { None };
        (values, outputs.next())
    }
}

/// A scalar of `addr`. Integers and bools are held as wrapped two's complement bits.
#[derive(Clone, Copy, Debug)]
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

/// How [`unique_compact`](crate::unique_compact) numbers the ids that are not seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdOrder {
    /// By value, as DGL's sort-based path does.
    Ascending,
    /// By first appearance in `src`, as DGL's CPU and hash paths do.
    FirstSeen,
}

/// The dtype of a status: one length for each result whose size depends on the data, then the
/// position of the first faulty element among the op's inputs, or [`NO_FAULT`].
pub(crate) const STATUS_DTYPE: DType = DType::I32;

/// All ones, so that an unsigned atomic minimum keeps the first fault.
pub(crate) const NO_FAULT: i32 = -1;
