//! Sorts segments by ranges of their pairs, a cube to a range.
//!
//! A segment that fits a tile is one range. From a longer one, a cube picks out its range by reading
//! all of it, which also tells where the range goes. That needs no scratch and no second launch, and
//! when only the start of a row is wanted, as in top-k, one range and so one read will do.

use cubecl::prelude::*;

use super::part_plan::PartPlan;
use super::segments::{SegmentList, Segments};
use super::shape::{Extent, TileShape};
use super::tile::{Items, Patience, Tile, patience};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::{NONE, all_ones, excess, mix, pop_lowest, sample_position};
use crate::gpu::primitives::chunk::Chunk;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source, Span};
use crate::gpu::primitives::sample::bounding_rank;

pub(super) fn sort(
    gpu: &Gpu,
    source: &Source,
    segments: &Segments,
    ordering: Ordering,
    plan: PartPlan,
    output: &Output,
) {
    launch!(
        gpu,
        segments.count * plan.parts,
        plan.tile.units(),
        sort_parts(
            source.arg(),
            segments.arg(gpu),
            output.arg(),
            ordering.arg(),
            plan.parts as u32,
            plan.samples as u32,
            gpu.tuning.bracket_margin,
            patience(&gpu.tuning),
            plan.tile,
            // A bucket is read again so seldom that short code matters more.
            if plan.samples > 0 { 16 } else { 2 },
            output.types(&source.matrix.buffer),
        )
    );
}

/// Each cube first sorts the same sample, and the parts share as much of it as the output needs. A range that
/// overflows the tile is cut shorter, and the last goes on if it turns out not to fill the output.
#[cube(launch_unchecked, address_type = "dynamic")]
fn sort_parts<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    segments: SegmentList,
    sink: &mut Sink<E, I>,
    keying: Keying,
    parts: u32,
    samples: u32,
    margin: f32,
    patience: Patience,
    #[comptime] shape: TileShape,
    #[comptime] chunk_items: u32,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (segment, part) =
        (segments.get(CUBE_POS / parts as usize), (CUBE_POS % parts as usize) as u32);
    let start = segment.start;
    let listed = segment.len > comptime!(shape.size);
    if segment.len == 0 || start >= sink.rows.len || (part > 0 && !listed) {
        terminate!();
    }
    let (span, size) =
        (reader.span(segment.row, segment.start, segment.len), comptime!(shape.size));
    let mut tile = Tile::<K>::new(shape);
    let mut low = Pair::<K> { key: K::new(0), index: 0u32 };
    let mut high = Pair::<K> { key: all_ones::<K>(), index: NONE };
    let mut end = Pair::<K> { key: all_ones::<K>(), index: NONE };
    let mut sampling = listed && samples > 0;
    loop {
        let mut len = span.len;
        let mut held = span.len;
        let mut below = 0u32;
        if sampling {
            len = samples;
            held = samples;
            for slot in range_stepped(UNIT_POS_X, len, comptime!(shape.units())) {
                tile.order[slot as usize] = sample_position(slot, len, span.len, reader.seed);
            }
            sync_cube();
        } else if listed {
            let (within, chosen, before) =
                list::<E, K>(&reader, &keying, span, &low, &high, &mut tile, chunk_items);
            len = within;
            held = chosen;
            below = before;
        }
        let kept = min(len, excess(sink.rows.len, start + below));
        if !sampling && kept == 0 {
            break;
        }

        let extent = Extent::single(held, shape);
        let mut items = Items::<K>::new(shape);
        if UNIT_POS_X < extent.loaders {
            #[unroll]
            for item in 0..comptime!(shape.items) {
                let slot = min(extent.column(item, shape), extent.len - 1);
                let position = select(listed, tile.order[slot as usize], slot);
                items.bits[item as usize] = reader.bits::<K>(span, position);
                items.indices[item as usize] = reader.index(span, position);
            }
        }
        tile.sort(&items, &keying, extent, &patience);

        if sampling {
            let share =
                min(f32::cast_from(sink.rows.len - start) / f32::cast_from(span.len), 1.0f32);
            let reach = min(max(bounding_rank(samples, share, margin, true), parts), samples);
            if part > 0 {
                low.take(&tile, &keying, extent, part * reach / parts);
            }
            if part + 1 < parts || reach < samples {
                high.take(&tile, &keying, extent, (part + 1) * reach / parts);
            }
            if part + 1 < parts {
                end.set(&high);
            }
            sampling = false;
        } else if len > size {
            high.take(&tile, &keying, extent, max(held * comptime!(refill(shape)) / len, 1u32));
        } else {
            tile.write::<E, I>(extent, sink, segment.row, start + below, kept);
            if start + below + len >= sink.rows.len
                || (high.index == end.index && high.key == end.key)
            {
                break;
            }
            low.set(&high);
            high.set(&end);
        }
    }
}

#[derive(CubeType)]
struct Pair<K: Int> {
    key: K,
    index: u32,
}

#[cube]
impl<K: Int> Pair<K> {
    fn set(&mut self, other: &Pair<K>) {
        self.key = other.key;
        self.index = other.index;
    }

    fn take(&mut self, tile: &Tile<K>, keying: &Keying, extent: Extent, slot: u32) {
        let (bits, index) = tile.get(slot, extent);
        self.key = keying.key::<K>(bits);
        self.index = index;
    }
}

/// How many pairs a second try aims for, so that it seldom overflows again.
fn refill(shape: TileShape) -> u32 {
    shape.size * 3 / 4
}

/// Lists the positions of the pairs from `low` up to `high` in the tile's order, or a random choice
/// of at least two if they do not fit. Returns how many there are, how many it has listed, and how
/// many lie below them. The whole cube must call it.
#[cube]
fn list<E: Int, K: Int>(
    reader: &Reader<E>,
    keying: &Keying,
    span: Span,
    low: &Pair<K>,
    high: &Pair<K>,
    tile: &mut Tile<K>,
    #[comptime] chunk_items: u32,
) -> (u32, u32, u32) {
    let shape = comptime!(tile.shape);
    let sums = Shared::<[Atomic<u32>]>::new_slice(2usize);
    let mut chunk = Chunk::<K>::new(comptime!(shape.units()), chunk_items);
    // That of a pair to be listed, in units of 2^-32.
    let mut chance = NONE.runtime();
    let mut len = 0u32;
    loop {
        if UNIT_POS_X < 2 {
            sums[UNIT_POS_X as usize].store(0u32);
        }
        sync_cube();
        let mut below = 0u32;
        for number in 0..chunk.count(span) {
            chunk.load::<E>(reader, keying, span, number, UNIT_POS_X);
            let mut earlier = 0u32;
            if low.key != K::new(0) || low.index != 0 {
                earlier = chunk.before::<E>(reader, span, low.key, low.index);
            }
            let mut within = chunk.before::<E>(reader, span, high.key, high.index) & !earlier;
            below += u32::count_ones(earlier);
            let mut doubtful = select(chance == NONE, 0u32, within);
            while doubtful != 0 {
                let item = pop_lowest(&mut doubtful);
                within ^= u32::cast_from(mix(chunk.position(item) ^ reader.seed) > chance) << item;
            }
            if within != 0 {
                let mut slot = sums[0].fetch_add(u32::count_ones(within));
                while within != 0 && slot < comptime!(shape.size) {
                    tile.order[slot as usize] = chunk.position(pop_lowest(&mut within));
                    slot += 1;
                }
            }
        }
        sums[1].fetch_add(below);
        sync_cube();
        let (found, is_first) = (sums[0].load(), len == 0);
        len = select(is_first, found, len);
        if select(is_first, found <= comptime!(shape.size), found >= 2) {
            break;
        }
        chance = select(is_first, NONE / len * comptime!(refill(shape)), NONE);
        sync_cube();
    }
    (len, min(sums[0].load(), comptime!(shape.size)), sums[1].load())
}
