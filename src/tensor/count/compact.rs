//! Graph id compaction.

use burn::tensor::{Int, Tensor};

use super::compacted::{CompactOptions, Compacted};
use super::entries::{Ids, Inputs, trim_entries};
use crate::error::Error;
use crate::tensor::deferred::Deferred;

/// Renumbers the ids of sampled edges from 0, seeds first. DGL: `dgl.graphbolt.unique_and_compact`.
///
/// `unique[out.src] == src` and `unique[out.dst] == dst`. An id repeated in `unique_dst` maps to
/// its first place. Outputs keep the ids' dtype.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let out = unique_compact(ids(&[90, 7, 40]), ids(&[7, 7, 7]), ids(&[7]), IdOrder::FirstSeen)?;
/// assert_eq!(out.unique.into_data(), [7, 90, 40].into());
/// assert_eq!(out.src.into_data(), [1, 0, 2].into());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// [`Error::MissingId`] for a `dst` id that is nowhere in `unique`, and [`Error::IdOutOfBounds`]
/// for an id outside a stated node count.
///
/// # Panics
///
/// If the dtypes or devices differ, or the ids' dtype or the device's int dtype cannot hold the
/// largest possible new number.
#[track_caller]
pub fn unique_compact(
    src: Tensor<1, Int>,
    dst: Tensor<1, Int>,
    unique_dst: Tensor<1, Int>,
    options: impl Into<CompactOptions>,
) -> Result<Compacted, Error> {
    unique_compact_deferred(src, dst, unique_dst, options).wait()
}

/// [`unique_compact`] without the wait: see [`Deferred`]. The padded `unique` has room for
/// `unique_dst` and all of `src`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let queued = unique_compact_deferred(ids(&[8, 8]), ids(&[5]), ids(&[5]), IdOrder::FirstSeen);
/// assert_eq!(queued.into_padded().value.unique.into_data(), [5, 8, 0].into());
/// ```
///
/// # Panics
///
/// As [`unique_compact`].
#[track_caller]
pub fn unique_compact_deferred(
    src: Tensor<1, Int>,
    dst: Tensor<1, Int>,
    unique_dst: Tensor<1, Int>,
    options: impl Into<CompactOptions>,
) -> Deferred<Compacted> {
    let entries = vec![[unique_dst, src, dst]];
    let Deferred { mut padded, status, blame, .. } =
        Inputs { entries, ..Inputs::default() }.compact("unique_compact", options.into());
    let trim = |entry, lens: &[usize]| trim_entries(vec![entry], lens).remove(0);
    Deferred { padded: padded.remove(0), status, trim, blame }
}

/// [`unique_compact`] for entries `(src, dst, unique_dst)` that each have their own id space, such
/// as node types, with one read-back for all. DGL: `unique_and_compact` on a dict.
///
/// Burn spends time on each tensor, so [`unique_compact_joined`](crate::unique_compact_joined) is
/// quicker for many small entries.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let users = (ids(&[9, 4]), ids(&[1]), ids(&[1]));
/// let items = (ids(&[4, 4]), ids(&[2]), ids(&[2]));
/// let out = unique_compact_batched(vec![users, items], IdOrder::Ascending)?;
/// assert_eq!(out[0].unique.to_data(), [1, 4, 9].into());
/// assert_eq!(out[1].unique.to_data(), [2, 4].into());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// As [`unique_compact`], for the first entry with a fault.
///
/// # Panics
///
/// As [`unique_compact`], across all entries, and if node counts are given but not one for each
/// entry.
#[track_caller]
pub fn unique_compact_batched(
    entries: Vec<(Ids, Ids, Ids)>,
    options: impl Into<CompactOptions>,
) -> Result<Vec<Compacted>, Error> {
    match entries.is_empty() {
        true => Ok(Vec::new()),
        false => unique_compact_batched_deferred(entries, options).wait(),
    }
}

/// [`unique_compact_batched`] without the wait: see [`Deferred`].
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let entries = vec![(ids(&[9, 4]), ids(&[1]), ids(&[1])), (ids(&[2]), ids(&[2]), ids(&[2]))];
/// let queued = unique_compact_batched_deferred(entries, IdOrder::FirstSeen);
/// assert_eq!(queued.into_padded().lens.into_data(), [3, 1].into());
/// ```
///
/// # Panics
///
/// As [`unique_compact_batched`].
#[track_caller]
pub fn unique_compact_batched_deferred(
    entries: Vec<(Ids, Ids, Ids)>,
    options: impl Into<CompactOptions>,
) -> Deferred<Vec<Compacted>> {
    let entries = entries.into_iter().map(|(src, dst, seeds)| [seeds, src, dst]);
    let inputs = Inputs { entries: entries.collect(), ..Inputs::default() };
    inputs.compact("unique_compact_batched", options.into())
}
