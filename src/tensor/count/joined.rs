//! Graph id compaction for a batch whose entries share three tensors.

use burn::tensor::{Int, Tensor};

use super::compacted::{CompactOptions, Compacted};
use super::entries::{Inputs, trim_entries};
use crate::error::Error;
use crate::tensor::call::Call;
use crate::tensor::deferred::Deferred;

/// How many ids of each argument belong to one entry.
///
/// DGL takes a dict of separate tensors instead.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let lens = [1, 2].map(|src| EntryLens { src, dst: 0, unique_dst: 1 });
/// let out = unique_compact_joined(ids(&[5, 5, 6]), ids(&[]), ids(&[5, 1]), &lens, IdOrder::FirstSeen)?;
/// assert_eq!(out.ids.src.into_data(), [0, 1, 2].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryLens {
    /// Its ids in `src`.
    pub src: usize,
    /// Its ids in `dst`.
    pub dst: usize,
    /// Its ids in `unique_dst`.
    pub unique_dst: usize,
}

/// The results of all entries, one after another.
///
/// DGL returns dicts of separate tensors instead.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let lens = [1, 2].map(|src| EntryLens { src, dst: 0, unique_dst: 1 });
/// let out = unique_compact_joined(ids(&[5, 5, 6]), ids(&[]), ids(&[5, 1]), &lens, IdOrder::FirstSeen)?;
/// let uniques = out.ids.unique.split_with_sizes(out.unique_lens, 0);
/// assert_eq!(uniques[1].to_data(), [1, 5, 6].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompactedJoined {
    /// The new numbers of each entry count from the start of its own part of `unique`.
    pub ids: Compacted,
    /// The length of each entry's part of `unique`. Empty in a [`Padded`](crate::Padded) result,
    /// whose `lens` has them.
    pub unique_lens: Vec<usize>,
}

/// [`unique_compact_batched`](crate::unique_compact_batched) for entries that lie one after another
/// in three tensors, and whose results do too. It costs about as much as one call on all the ids,
/// however many entries there are. DGL: `unique_and_compact` on a dict, with the values joined.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let lens = [EntryLens { src: 2, dst: 1, unique_dst: 1 }; 2];
/// let (src, dst, seeds) = (ids(&[9, 4, 4, 4]), ids(&[1, 2]), ids(&[1, 2]));
/// let out = unique_compact_joined(src, dst, seeds, &lens, IdOrder::Ascending)?;
/// assert_eq!(out.unique_lens, [3, 2]);
/// assert_eq!(out.ids.unique.into_data(), [1, 4, 9, 2, 4].into());
/// assert_eq!(out.ids.src.into_data(), [2, 1, 1, 1].into());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// As [`unique_compact`](crate::unique_compact), for the first entry with a fault. Positions count
/// from the start of that entry.
///
/// # Panics
///
/// As [`unique_compact_batched`](crate::unique_compact_batched), and if `lens` is empty or does not
/// add up to the lengths of the tensors.
#[track_caller]
pub fn unique_compact_joined(
    src: Tensor<1, Int>,
    dst: Tensor<1, Int>,
    unique_dst: Tensor<1, Int>,
    lens: &[EntryLens],
    options: impl Into<CompactOptions>,
) -> Result<CompactedJoined, Error> {
    unique_compact_joined_deferred(src, dst, unique_dst, lens, options).wait()
}

/// [`unique_compact_joined`] without the wait: see [`Deferred`]. All the padding of `unique` is at
/// its end.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let lens = [EntryLens { src: 2, dst: 1, unique_dst: 1 }; 2];
/// let (src, dst, seeds) = (ids(&[9, 9, 4, 4]), ids(&[1, 2]), ids(&[1, 2]));
/// let queued = unique_compact_joined_deferred(src, dst, seeds, &lens, IdOrder::FirstSeen);
/// assert_eq!(queued.into_padded().value.ids.unique.into_data(), [1, 9, 2, 4, 0, 0].into());
/// ```
///
/// # Panics
///
/// As [`unique_compact_joined`].
#[track_caller]
pub fn unique_compact_joined_deferred(
    src: Tensor<1, Int>,
    dst: Tensor<1, Int>,
    unique_dst: Tensor<1, Int>,
    lens: &[EntryLens],
    options: impl Into<CompactOptions>,
) -> Deferred<CompactedJoined> {
    let (name, ids) = ("unique_compact_joined", [unique_dst, src, dst]);
    let joined: Vec<_> = lens.iter().map(|lens| [lens.unique_dst, lens.src, lens.dst]).collect();
    let call = Call::new(name, &ids[0]);
    call.require(!lens.is_empty(), format_args!("there has to be at least one entry"));
    for (role, argument) in ["unique_dst", "src", "dst"].into_iter().enumerate() {
        let sum = joined.iter().map(|lens| lens[role]).fold(0, usize::saturating_add);
        let [len] = ids[role].dims();
        call.require(
            sum == len,
            format_args!("the entries have {sum} ids of {argument}, which has {len}"),
        );
    }
    let inputs = Inputs { entries: vec![ids], joined, offsets: Vec::new() };
    let Deferred { mut padded, status, blame, .. } = inputs.compact(name, options.into());
    let trim = |padded: CompactedJoined, lens: &[usize]| CompactedJoined {
        ids: trim_entries(vec![padded.ids], &[lens.iter().sum()]).remove(0),
        unique_lens: lens.to_vec(),
    };
    let padded = CompactedJoined { ids: padded.remove(0), unique_lens: Vec::new() };
    Deferred { padded, status, trim, blame }
}
