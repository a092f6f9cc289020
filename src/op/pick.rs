//! Which elements of a row an op returns.

use serde::{Deserialize, Serialize};

use crate::order::Order;

/// Which elements of each row [`Op::Pick`](super::Op::Pick) returns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Rule {
    /// The first `k` of the stable sort, in that order or else by index.
    First { k: usize, order: Order, by_index: bool },
    /// One element of the ascending stable sort.
    Nth(Nth),
    /// The elements of the ascending stable sort at the `count` ranks in a second input of 32-bit
    /// words. A row with a NaN gives its last NaN for each.
    Ranks { count: usize },
    /// The first occurrence of the smallest most frequent value.
    Mode,
}

impl Rule {
    /// How many elements of a row the rule returns.
    pub fn count(self) -> usize {
        match self {
            Self::First { k, .. } | Self::Ranks { count: k } => k,
            Self::Nth(_) | Self::Mode => 1,
        }
    }
}

/// A rank, counted from 0, and what NaNs do to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Nth {
    pub rank: usize,
    pub nans: Nans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Nans {
    /// NaNs are the largest elements.
    Last,
    /// A row with a NaN gives its first NaN.
    Win,
    /// The rank is the lower middle of the other elements. A row of only NaNs gives its first.
    Skip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Keep {
    Values,
    Indices,
    Both,
    /// The values, and the elements of a second input in place of the indices.
    Payload,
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
