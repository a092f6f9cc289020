//! The result and the options that all forms of compaction share.

use burn::tensor::{Int, Tensor};

use crate::op::IdOrder;

/// Edges renumbered from 0, and the table that maps the new numbers back.
///
/// DGL returns these as a tuple.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let out = unique_compact(ids(&[90, 40]), ids(&[7, 7]), ids(&[7]), IdOrder::FirstSeen)?;
/// let Compacted { unique, src, .. } = out;
/// assert_eq!(unique.select(0, src).into_data(), [90, 40].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compacted {
    /// `unique_dst` as given, then each other id of `src` once.
    pub unique: Tensor<1, Int>,
    /// The place in `unique` of each source id.
    pub src: Tensor<1, Int>,
    /// The place in `unique` of each destination id.
    pub dst: Tensor<1, Int>,
}

/// An [`IdOrder`], and the node counts where the caller knows them.
///
/// PyTorch and DGL have no equivalent.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let options: CompactOptions = IdOrder::Ascending.with_node_count(10);
/// let out = unique_compact(ids(&[9, 4]), ids(&[7]), ids(&[7]), options)?;
/// assert_eq!(out.unique.into_data(), [7, 4, 9].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompactOptions {
    pub(super) order: IdOrder,
    pub(super) node_counts: Option<Vec<u64>>,
}

impl From<IdOrder> for CompactOptions {
    fn from(order: IdOrder) -> Self {
        Self { order, node_counts: None }
    }
}

impl IdOrder {
    /// Promises that every id is in `0..count`, which lets a GPU use the ids as indices. An id
    /// outside it is an [`Error::IdOutOfBounds`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
    /// let options = IdOrder::FirstSeen.with_node_count(10);
    /// assert!(unique_compact(ids(&[10]), ids(&[1]), ids(&[1]), options).is_err());
    /// ```
    pub fn with_node_count(self, count: u64) -> CompactOptions {
        self.with_node_counts([count])
    }

    /// [`with_node_count`](Self::with_node_count) for a batch: one count for each entry.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
    /// let entry = || (ids(&[4]), ids(&[1]), ids(&[1]));
    /// let options = IdOrder::Ascending.with_node_counts([5, 3]);
    /// let error = unique_compact_batched(vec![entry(), entry()], options).unwrap_err();
    /// assert_eq!(error.to_string(), "id 4 at src[0] of entry 1 is outside 0..3");
    /// ```
    pub fn with_node_counts(self, counts: impl Into<Vec<u64>>) -> CompactOptions {
        CompactOptions { order: self, node_counts: Some(counts.into()) }
    }
}
