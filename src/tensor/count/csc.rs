//! Graph id compaction for sampled blocks in compressed sparse column form.

use burn::tensor::{Int, Tensor};

use super::compacted::CompactOptions;
use super::entries::{Ids, Inputs, trim_uniques};
use crate::error::Error;
use crate::tensor::call::Call;
use crate::tensor::deferred::Deferred;

/// A block whose sources are renumbered from 0, and the table that maps the new numbers back.
///
/// DGL: the unique nodes and a `CSCFormatBase`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let CompactedCsc { unique, indices, .. } =
///     unique_compact_csc(ids(&[0, 2]), ids(&[90, 40]), ids(&[7]), IdOrder::Ascending)?;
/// assert_eq!(unique.select(0, indices).into_data(), [90, 40].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompactedCsc {
    /// The seeds as given, then each other id of `indices` once.
    pub unique: Tensor<1, Int>,
    /// The `indptr` that was given.
    pub indptr: Tensor<1, Int>,
    /// The place in `unique` of each source id.
    pub indices: Tensor<1, Int>,
}

/// The sampled edges of one edge type. Node types are numbered from 0.
///
/// DGL: a `CSCFormatBase` under the name of its edge type.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let block = CscBlock { indptr: ids(&[0, 2]), indices: ids(&[9, 4]), src_type: 1, dst_type: 0 };
/// let out = unique_compact_csc_batched(vec![block], vec![ids(&[7]), ids(&[4])], IdOrder::FirstSeen)?;
/// assert_eq!(out.blocks[0].indices.to_data(), [1, 0].into());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CscBlock {
    /// The edges into seed `i` of `dst_type` are `indptr[i]..indptr[i + 1]`.
    pub indptr: Tensor<1, Int>,
    /// The source of each edge.
    pub indices: Tensor<1, Int>,
    /// The node type of the sources.
    pub src_type: usize,
    /// The node type of the seeds.
    pub dst_type: usize,
}

/// Blocks whose sources are renumbered from 0 within each node type.
///
/// DGL: a dict of unique nodes and a dict of `CSCFormatBase`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let block = CscBlock { indptr: ids(&[0, 2]), indices: ids(&[9, 4]), src_type: 1, dst_type: 0 };
/// let out = unique_compact_csc_batched(vec![block], vec![ids(&[7]), ids(&[4])], IdOrder::FirstSeen)?;
/// assert_eq!((out.unique[0].to_data(), out.unique[1].to_data()), ([7].into(), [4, 9].into()));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CompactedBlocks {
    /// For each node type, its seeds as given, then each of its other sources once.
    pub unique: Vec<Tensor<1, Int>>,
    /// The blocks, with `indices` as places in the `unique` of their `src_type`.
    pub blocks: Vec<CscBlock>,
}

/// Renumbers the sources of a sampled block from 0, seeds first. The edges into `seeds[i]` come
/// from `indices[indptr[i]..indptr[i + 1]]`. DGL: `dgl.graphbolt.unique_and_compact_csc_formats`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let (indptr, indices, seeds) = (ids(&[0, 2, 3]), ids(&[90, 8, 90]), ids(&[7, 8]));
/// let block = unique_compact_csc(indptr, indices, seeds, IdOrder::FirstSeen)?;
/// assert_eq!(block.unique.into_data(), [7, 8, 90].into());
/// assert_eq!(block.indices.into_data(), [2, 1, 2].into());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// [`Error::BadOffset`] unless `indptr` starts at 0, never falls, and ends at the length of
/// `indices`. [`Error::IdOutOfBounds`] for an id outside a stated node count; it calls the seeds
/// `unique_dst` and the indices `src`.
///
/// # Panics
///
/// If `indptr` is not one longer than `seeds`, and as [`unique_compact`](crate::unique_compact).
/// `indptr` may have its own int dtype.
#[track_caller]
pub fn unique_compact_csc(
    indptr: Tensor<1, Int>,
    indices: Tensor<1, Int>,
    seeds: Tensor<1, Int>,
    options: impl Into<CompactOptions>,
) -> Result<CompactedCsc, Error> {
    unique_compact_csc_deferred(indptr, indices, seeds, options).wait()
}

/// [`unique_compact_csc`] without the wait: see [`Deferred`].
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let (indptr, indices, seeds) = (ids(&[0, 2]), ids(&[9, 9]), ids(&[7]));
/// let queued = unique_compact_csc_deferred(indptr, indices, seeds, IdOrder::FirstSeen);
/// assert_eq!(queued.into_padded().value.unique.into_data(), [7, 9, 0].into());
/// ```
///
/// # Panics
///
/// As [`unique_compact_csc`].
#[track_caller]
pub fn unique_compact_csc_deferred(
    indptr: Tensor<1, Int>,
    indices: Tensor<1, Int>,
    seeds: Tensor<1, Int>,
    options: impl Into<CompactOptions>,
) -> Deferred<CompactedCsc> {
    let block = CscBlock { indptr, indices, src_type: 0, dst_type: 0 };
    let Deferred { mut padded, status, blame, .. } =
        compact_blocks("unique_compact_csc", vec![block], vec![seeds], options.into());
    let CscBlock { indptr, indices, .. } = padded.blocks.remove(0);
    let trim = |block: CompactedCsc, lens: &[usize]| CompactedCsc {
        unique: trim_uniques(vec![block.unique], lens).remove(0),
        ..block
    };
    let padded = CompactedCsc { unique: padded.unique.remove(0), indptr, indices };
    Deferred { padded, status, trim, blame }
}

/// [`unique_compact_csc`] for a graph with several node and edge types, with one read-back for all.
/// `seeds` has a tensor, which may be empty, for each node type. The sources of a type are seen in
/// the order of the blocks. DGL: `unique_and_compact_csc_formats` on dicts.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let (users, items) = (0, 1);
/// let block = |src_type, indices, dst_type| {
///     CscBlock { indptr: ids(&[0, 2]), indices: ids(indices), src_type, dst_type }
/// };
/// let blocks = vec![block(users, &[4, 1], users), block(users, &[6, 4], items)];
/// let out = unique_compact_csc_batched(blocks, vec![ids(&[1]), ids(&[30])], IdOrder::FirstSeen)?;
/// assert_eq!(out.unique[users].to_data(), [1, 4, 6].into());
/// assert_eq!(out.blocks[1].indices.to_data(), [2, 1].into());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
///
/// As [`unique_compact_csc`]. For an id, the entry is its node type, and the position counts
/// through the `indices` of all blocks with that `src_type`.
///
/// # Panics
///
/// As [`unique_compact_csc`], across all blocks, and if a block names a node type that has no
/// `seeds`, or node counts are given but not one for each node type.
#[track_caller]
pub fn unique_compact_csc_batched(
    blocks: Vec<CscBlock>,
    seeds: Vec<Tensor<1, Int>>,
    options: impl Into<CompactOptions>,
) -> Result<CompactedBlocks, Error> {
    match blocks.is_empty() && seeds.is_empty() {
        true => Ok(CompactedBlocks { unique: seeds, blocks }),
        false => unique_compact_csc_batched_deferred(blocks, seeds, options).wait(),
    }
}

/// [`unique_compact_csc_batched`] without the wait: see [`Deferred`].
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// let block = CscBlock { indptr: ids(&[0, 2]), indices: ids(&[4, 5]), src_type: 0, dst_type: 1 };
/// let seeds = vec![ids(&[1]), ids(&[30])];
/// let queued = unique_compact_csc_batched_deferred(vec![block], seeds, IdOrder::FirstSeen);
/// assert_eq!(queued.into_padded().lens.into_data(), [3, 1].into());
/// ```
///
/// # Panics
///
/// As [`unique_compact_csc_batched`].
#[track_caller]
pub fn unique_compact_csc_batched_deferred(
    blocks: Vec<CscBlock>,
    seeds: Vec<Tensor<1, Int>>,
    options: impl Into<CompactOptions>,
) -> Deferred<CompactedBlocks> {
    compact_blocks("unique_compact_csc_batched", blocks, seeds, options.into())
}

#[track_caller]
fn compact_blocks(
    name: &'static str,
    mut blocks: Vec<CscBlock>,
    seeds: Vec<Ids>,
    options: CompactOptions,
) -> Deferred<CompactedBlocks> {
    let mut sources = vec![Vec::new(); seeds.len()];
    for (number, block) in blocks.iter().enumerate() {
        check(name, number, block, &seeds);
        if block.indices.dims() != [0] {
            sources[block.src_type].push(block.indices.clone());
        }
    }
    let none = seeds.first().map(|ids| Tensor::empty([0], (&ids.device(), ids.dtype())));
    let entries = seeds.into_iter().zip(sources).map(|(seeds, mut sources)| {
        let none = none.clone().expect("there are seeds");
        let src = match sources.len() {
            0 | 1 => sources.pop().unwrap_or_else(|| none.clone()),
            _ => Tensor::cat(sources, 0),
        };
        [seeds, src, none]
    });
    let offsets = blocks.iter().map(|block| (block.indptr.clone(), block.indices.dims()[0]));
    let inputs =
        Inputs { entries: entries.collect(), offsets: offsets.collect(), joined: Vec::new() };
    let Deferred { padded: entries, status, blame, .. } = inputs.compact(name, options);

    let mut taken = vec![0; entries.len()];
    for block in blocks.iter_mut().filter(|block| block.indices.dims() != [0]) {
        let (all, [len]) = (entries[block.src_type].src.clone(), block.indices.dims());
        let start = taken[block.src_type];
        taken[block.src_type] += len;
        block.indices = if all.dims() == [len] { all } else { all.narrow(0, start, len) };
    }
    let unique = entries.into_iter().map(|entry| entry.unique).collect();
    let trim = |all: CompactedBlocks, lens: &[usize]| CompactedBlocks {
        unique: trim_uniques(all.unique, lens),
        ..all
    };
    Deferred { padded: CompactedBlocks { unique, blocks }, status, trim, blame }
}

#[track_caller]
fn check(name: &'static str, number: usize, block: &CscBlock, seeds: &[Ids]) {
    let call = Call::new(name, &block.indices);
    let (node_type, types) = (block.src_type.max(block.dst_type), seeds.len());
    call.require(
        node_type < types,
        format_args!("block {number} names node type {node_type}, but {types} types have seeds"),
    );
    let ([len], [columns]) = (block.indptr.dims(), seeds[block.dst_type].dims());
    call.require(
        len == columns + 1,
        format_args!("the indptr of block {number} has {len} entries for {columns} seeds"),
    );
    let (dtype, other) = (block.indices.dtype(), seeds[0].dtype());
    call.require(dtype == other, format_args!("dtypes {other:?} and {dtype:?} differ"));
    call.require_same_device(&seeds[0]);
}
