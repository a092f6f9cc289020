//! The primitives that count or number equal elements.

use serde::{Deserialize, Serialize};

/// A primitive, with its `[inputs] -> [outputs]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Count {
    /// `[seeds, src, dst]*, indptr* -> [unique, src, dst]*, status`
    Compact(Compaction),
    /// `[x] -> [values, (first_index, inverse, counts)?, status]`. Only a `padded` result is sure
    /// to have zeros past its length.
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    Unique { consecutive: bool, padded: bool },
    /// `[ids] -> [counts, status]`, with counts of 32 or 64 bits.
    Bincount,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Compaction {
    pub order: IdOrder,
    /// A bound for every entry, or none.
    pub bounds: Vec<u64>,
    /// Each `indptr` is checked to rise from 0 to this.
    pub edges: Vec<usize>,
    /// Unless this is empty, there are just three inputs and three outputs, which hold one entry
    /// after another. These are the lengths of each entry's seeds, `src` and `dst`.
    pub joined: Vec<[usize; 3]>,
}

/// How [`unique_compact`](crate::unique_compact) numbers the ids that are not seeds.
///
/// PyTorch has no equivalent, and DGL chooses by itself.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let unique = |order| unique_compact(ids(&[9, 4]), ids(&[7]), ids(&[7]), order).unwrap().unique;
/// assert_eq!(unique(IdOrder::Ascending).into_data(), [7, 4, 9].into());
/// assert_eq!(unique(IdOrder::FirstSeen).into_data(), [7, 9, 4].into());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IdOrder {
    /// By value, as DGL's sort-based path does.
    Ascending,
    /// By first appearance in `src`, as DGL's CPU and hash paths do.
    FirstSeen,
}
