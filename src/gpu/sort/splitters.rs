//! The (key, index) pairs that divide a segment into buckets of about equal size.
//!
//! Pairs are distinct, so the buckets balance whatever the keys are.

use cubecl::prelude::*;

use super::plan::Partitioned;
use super::segments::{SegmentList, Segments};
use super::shape::{Extent, TileShape};
use super::tile::{Items, Patience, Tile, patience};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, all_ones, bit_length, sample_position};
use crate::gpu::primitives::key::{Keying, Ordering, precedes};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::team::Vote;

/// The planes of a bucket table. The first two make it a table of [`Segments`], of what has been
/// moved.
pub const CURSOR_PLANE: usize = 0;
pub const START_PLANE: usize = 1;
pub const LEN_PLANE: usize = 2;
const INDEX_PLANE: usize = 3;
const PLANES: usize = 4;

/// For each bucket, the largest pair that it takes, and its zeroed counters.
pub(super) struct Buckets {
    pub keys: Buffer,
    pub table: Buffer,
}

pub(super) fn choose(
    gpu: &Gpu,
    source: &Source,
    segments: &Segments,
    ordering: Ordering,
    plan: &Partitioned,
) -> Buckets {
    let (values, buckets) = (&source.matrix.buffer, segments.count * plan.fan_out);
    let (keys, table) =
        (gpu.scratch(buckets, values.key_width()), gpu.scratch(PLANES * buckets, 4));
    // A tile takes long to compile, so sources with and without indices share this kernel.
    let indices = source.indices.clone().unwrap_or_else(|| gpu.unused());
    launch!(
        gpu,
        segments.count,
        plan.sample_tile.units(),
        choose_splitters(
            Source { indices: Some(indices), ..source.clone() }.arg(),
            source.indices.is_some().into(),
            segments.arg(gpu),
            keys.arg(),
            table.arg(),
            ordering.arg(),
            plan.fan_out as u32,
            plan.bucket_len as u32,
            patience(&gpu.tuning),
            plan.sample_tile,
            [values.word(), values.key()],
        )
    );
    Buckets { keys, table }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn choose_splitters<E: Int, K: Int>(
    reader: Reader<E>,
    indexed: u32,
    segments: SegmentList,
    keys: &mut [K],
    table: &mut [u32],
    keying: Keying,
    fan_out: u32,
    bucket_len: u32,
    patience: Patience,
    #[comptime] shape: TileShape,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (units, samples) = (comptime!(shape.units()), comptime!(shape.size));
    if CUBE_POS >= segments.count {
        terminate!();
    }
    let segment = segments.get(CUBE_POS);
    let (plane, first) = (segments.count * fan_out as usize, CUBE_POS * fan_out as usize);
    for bucket in range_stepped(UNIT_POS_X, fan_out, units) {
        table[LEN_PLANE * plane + first + bucket as usize] = 0u32;
        table[START_PLANE * plane + first + bucket as usize] = segment.start;
        table[CURSOR_PLANE * plane + first + bucket as usize] = 0u32;
    }
    if segment.len == 0 {
        terminate!();
    }

    let mut tile = Tile::<K>::new(shape);
    let mut items = Items::<K>::new(shape);
    let extent = Extent::single(samples.runtime(), shape);
    let span = reader.span(segment.row, segment.start, segment.len);
    #[unroll]
    for item in 0..comptime!(shape.items) {
        let position = sample_position(extent.column(item, shape), samples, span.len, reader.seed);
        items.bits[item as usize] = reader.bits::<K>(span, position);
        items.indices[item as usize] = span.start + position;
        if indexed != 0 {
            items.indices[item as usize] = reader.index(span, position);
        }
    }
    tile.sort(&items, &keying, extent, &patience);

    let used = min((segment.len - 1) / bucket_len + 1, fan_out);
    for bucket in range_stepped(UNIT_POS_X, fan_out, units) {
        let (bits, index) = tile.get(min(bucket + 1, used) * samples / used - 1, extent);
        let is_last = bucket + 1 >= used;
        keys[first + bucket as usize] = select(is_last, all_ones::<K>(), keying.key::<K>(bits));
        table[INDEX_PLANE * plane + first + bucket as usize] = select(is_last, NONE, index);
    }
}

/// A segment's splitters in shared memory, padded with pairs that nothing exceeds.
#[derive(CubeType)]
pub struct Splitters<K: Int> {
    /// In breadth-first order from entry 1, so that a search has few bank conflicts.
    keys: Shared<[K]>,
    indices: Shared<[u32]>,
    pub depth: u32,
    /// Whether several share a key, so that a search has to compare indices at each step.
    pub repeat: bool,
}

#[cube]
impl<K: Int> Splitters<K> {
    /// The whole cube must call it, with at least `fan_out` units.
    pub fn load(
        all_keys: &[K],
        table: &[Atomic<u32>],
        plane: usize,
        first: usize,
        fan_out: u32,
        #[comptime] units: u32,
    ) -> Splitters<K> {
        let mut keys = Shared::<[K]>::new_slice(units as usize);
        let mut indices = Shared::<[u32]>::new_slice(units as usize);
        let mut vote = Vote::new();
        let (depth, own) =
            (bit_length::<u32>(fan_out - 1), first + min(UNIT_POS_X, fan_out - 1) as usize);
        let (key, index) = (all_keys[own], table[INDEX_PLANE * plane + own].load());
        let repeats = UNIT_POS_X > 0 && index != NONE && all_keys[max(own, first + 1) - 1] == key;
        if UNIT_POS_X < 1u32 << depth {
            let node = node_after((1u32 << depth) + UNIT_POS_X);
            keys[node] = key;
            indices[node] = index;
        }
        sync_cube();
        Splitters::<K> { keys, indices, depth, repeat: vote.any(repeats) }
    }

    /// One step down the tree, from node 1, towards the first bucket that can take `key`.
    pub fn descend(&self, node: u32, key: K) -> u32 {
        2 * node + u32::cast_from(key > self.keys[node as usize])
    }

    /// The same, towards the bucket of a pair.
    pub fn descend_by_pair(&self, node: u32, key: K, index: u32) -> u32 {
        let at = node as usize;
        2 * node + u32::cast_from(precedes::<K>(self.keys[at], self.indices[at], key, index))
    }

    /// The key that ends the bucket of `leaf`, where `depth` steps lead.
    pub fn end_key(&self, leaf: u32) -> K {
        self.keys[node_after(leaf)]
    }

    pub fn end_index(&self, leaf: u32) -> u32 {
        self.indices[node_after(leaf)]
    }

    pub fn bucket(&self, leaf: u32) -> u32 {
        leaf - (1u32 << self.depth)
    }
}

/// The node that parts `leaf` from the next. For the last leaf, the otherwise unused 0.
#[cube]
fn node_after(leaf: u32) -> usize {
    ((leaf + 1) >> (u32::trailing_zeros(leaf + 1) + 1)) as usize
}
