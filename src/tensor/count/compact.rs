//! Graph id compaction.

use burn::tensor::{Device, Int, Tensor};

use crate::error::Error;
use crate::op::{Count, IdOrder, NO_FAULT, Op, STATUS_DTYPE, Spec};
use crate::tensor::call::Call;
use crate::tensor::deferred::{Deferred, Fault, truncate};

type Ids = Tensor<1, Int>;

/// The arguments of an entry, in the order that backends take them and report faults in.
const ARGUMENTS: [&str; 3] = ["unique_dst", "src", "dst"];

/// Edges renumbered from 0, and the table that maps the new numbers back.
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
#[derive(Clone, Debug)]
pub struct CompactOptions {
    order: IdOrder,
    node_counts: Option<Vec<u64>>,
}

impl From<IdOrder> for CompactOptions {
    fn from(order: IdOrder) -> Self {
        Self { order, node_counts: None }
    }
}

impl IdOrder {
    /// Promises that every id is in `0..count`, which lets a direct table replace the hash. An id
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
    pub fn with_node_counts(self, counts: impl Into<Vec<u64>>) -> CompactOptions {
        CompactOptions { order: self, node_counts: Some(counts.into()) }
    }
}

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
#[track_caller]
pub fn unique_compact_deferred(
    src: Tensor<1, Int>,
    dst: Tensor<1, Int>,
    unique_dst: Tensor<1, Int>,
    options: impl Into<CompactOptions>,
) -> Deferred<Compacted> {
    let Deferred { mut padded, status, blame, .. } =
        compact("unique_compact", vec![[unique_dst, src, dst]], options.into());
    Deferred { padded: padded.remove(0), status, trim: |entry, lens| entry.trim(lens[0]), blame }
}

/// [`unique_compact`] for entries `(src, dst, unique_dst)` that each have their own id space, such
/// as node types, with one read-back for all. DGL: `unique_and_compact` on a dict.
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
#[track_caller]
pub fn unique_compact_batched_deferred(
    entries: Vec<(Ids, Ids, Ids)>,
    options: impl Into<CompactOptions>,
) -> Deferred<Vec<Compacted>> {
    let entries = entries.into_iter().map(|(src, dst, seeds)| [seeds, src, dst]);
    compact("unique_compact_batched", entries.collect(), options.into())
}

impl Compacted {
    fn trim(self, len: usize) -> Self {
        Self { unique: truncate(self.unique, len), ..self }
    }
}

#[track_caller]
fn compact(
    name: &'static str,
    entries: Vec<[Ids; 3]>,
    options: CompactOptions,
) -> Deferred<Vec<Compacted>> {
    let CompactOptions { order, node_counts } = options;
    let (padded, status) = match entries.is_empty() {
        true => (Vec::new(), Tensor::full([1], NO_FAULT, (&Device::default(), STATUS_DTYPE))),
        false => run(name, &entries, order, node_counts.as_deref()),
    };
    Deferred {
        padded,
        status,
        trim: |entries, lens| {
            entries.into_iter().zip(lens).map(|(entry, &len)| entry.trim(len)).collect()
        },
        blame: Box::new(move |at| blame(entries, node_counts, at)),
    }
}

#[track_caller]
fn run(
    name: &'static str,
    entries: &[[Ids; 3]],
    order: IdOrder,
    bounds: Option<&[u64]>,
) -> (Vec<Compacted>, Ids) {
    let mut call = Call::new(name, &entries[0][0]);
    if let Some(bounds) = bounds {
        call.require(
            bounds.len() == entries.len(),
            format_args!("{} node counts for {} entries", bounds.len(), entries.len()),
        );
    }
    let dtype = entries[0][0].dtype();
    let distinct_ids = 1usize.checked_shl(8 * dtype.size() as u32).unwrap_or(usize::MAX);
    let (mut specs, mut elements) = (Vec::new(), 0);
    for entry in entries {
        let [seeds, src, dst] = entry.each_ref().map(|ids| ids.dims()[0]);
        let most = seeds + src.min(distinct_ids);
        call.require_room(dtype, most.saturating_sub(1));
        call.index_dtype(most);
        specs.extend([seeds + src, src, dst].map(|len| Spec::new([len], dtype)));
        elements += seeds + src + dst;
        for ids in entry {
            call.require(
                ids.dtype() == dtype,
                format_args!("dtypes {dtype:?} and {:?} differ", ids.dtype()),
            );
            call.input(ids.clone());
        }
    }
    specs.push(call.status_spec(entries.len(), elements));
    let bounds = bounds.unwrap_or_default().to_vec();
    let mut outputs = call.run(Op::Count(Count::Compact { order, bounds }), specs);
    let padded = entries
        .iter()
        .map(|_| Compacted { unique: outputs.take(), src: outputs.take(), dst: outputs.take() })
        .collect();
    (padded, outputs.take())
}

fn blame(entries: Vec<[Ids; 3]>, bounds: Option<Vec<u64>>, mut position: usize) -> Fault {
    for (number, ids) in entries.into_iter().flatten().enumerate() {
        let [len] = ids.dims();
        if position >= len {
            position -= len;
            continue;
        }
        let (entry, tensor) = (number / 3, ARGUMENTS[number % 3]);
        let error = move |id: i128| match bounds.map(|bounds| bounds[entry]) {
            Some(bound) if !(0..bound.into()).contains(&id) => {
                Error::IdOutOfBounds { id, tensor, position, entry, bound }
            }
            _ => Error::MissingId { id, position, entry },
        };
        return Fault { element: ids.slice(position..=position), error: Box::new(error) };
    }
    unreachable!("a fault lies within the inputs")
}
