//! Sorts segments of (value, index) pairs, a cube each.

use cubecl::prelude::*;

use super::Source;
use super::segments::{SegmentList, Segments};
use super::shape::{Extent, TileShape};
use super::tile::{Items, Tile};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};

pub(super) fn sort(
    gpu: &Gpu,
    source: &Source,
    segments: &Segments,
    ordering: Ordering,
    tile: TileShape,
    output: &Output,
) {
    let values = &source.matrix.buffer;
    launch!(
        gpu,
        segments.count,
        tile.units(),
        sort_buckets(
            values.arg(),
            source.indices().arg(),
            source.matrix.layout.pitch,
            segments.arg(gpu),
            output.arg(),
            ordering.arg(),
            gpu.tuning.repair_rounds,
            tile,
            output.types(values),
        )
    );
}

/// A segment longer than the tile is cut into half tiles, which a bitonic network orders in place,
/// with a sort of two halves as its comparator. A segment that fits is that network's one
/// comparator.
#[cube(launch_unchecked, address_type = "dynamic")]
fn sort_buckets<E: Int, K: Int, I: Int>(
    values: &mut [E],
    indices: &mut [u32],
    pitch: usize,
    segments: SegmentList,
    sink: &mut Sink<E, I>,
    keying: Keying,
    repair_rounds: u32,
    #[comptime] shape: TileShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (units, half) = (comptime!(shape.units()), comptime!(shape.size / 2));
    let segment = segments.get(CUBE_POS);
    if segment.len == 0 || segment.start >= sink.rows.len {
        terminate!();
    }
    let base = segment.row * pitch + segment.start as usize;
    let kept = min(segment.len, sink.rows.len - segment.start);
    let halves = max((segment.len - 1) / half + 1, 2u32);
    let mut tile = Tile::<K>::new(shape);

    let mut comparator = Comparator::first();
    while comparator.run < halves {
        let (low, high) = (comparator.low * half, comparator.high() * half);
        let extent = Extent::single(min(segment.len + half - high, comptime!(shape.size)), shape);
        let mut items = Items::<K>::new(shape);
        if UNIT_POS_X < extent.loaders {
            #[unroll]
            for item in 0..comptime!(shape.items) {
                let slot = min(extent.column(item, shape), extent.len - 1);
                let at = base + (slot + select(slot < half, low, high - half)) as usize;
                items.bits[item as usize] = K::cast_from(values[at]);
                items.indices[item as usize] = indices[at];
            }
        }
        tile.sort(&items, &keying, extent, repair_rounds);
        if halves == 2 {
            break;
        }
        for slot in range_stepped(UNIT_POS_X, extent.len, units) {
            let (bits, index) = tile.get(slot, extent);
            let at = base + (slot + select(slot < half, low, high - half)) as usize;
            values[at] = E::cast_from(bits);
            indices[at] = index;
        }
        sync_storage();
        comparator.advance(halves);
    }
    if halves == 2 {
        tile.write::<E, I>(
            Extent::single(segment.len, shape),
            sink,
            segment.row,
            segment.start,
            kept,
        );
    } else {
        for column in range_stepped(UNIT_POS_X, kept, units) {
            let at = base + column as usize;
            sink.put::<E>(segment.row, segment.start + column, values[at], indices[at]);
        }
    }
}

/// A place in a bitonic network whose comparators all ascend, so that missing inputs act as
/// padding.
#[derive(CubeType)]
struct Comparator {
    /// The length of the sorted runs that are being merged.
    run: u32,
    gap: u32,
    low: u32,
}

#[cube]
impl Comparator {
    fn first() -> Comparator {
        Comparator { run: 1u32, gap: 1u32, low: 0u32 }
    }

    /// The first step of a merge mirrors the second run.
    fn high(&self) -> u32 {
        self.low ^ select(self.gap == self.run, 2 * self.run - 1, self.gap)
    }

    /// Moves to the next comparator of `inputs` inputs. After the last, `run >= inputs`.
    fn advance(&mut self, inputs: u32) {
        loop {
            self.low += 1;
            if self.low == inputs {
                self.low = 0u32;
                self.gap /= 2;
                if self.gap == 0 {
                    self.run *= 2;
                    self.gap = self.run;
                }
            }
            if self.run >= inputs || (self.low < self.high() && self.high() < inputs) {
                break;
            }
        }
    }
}
