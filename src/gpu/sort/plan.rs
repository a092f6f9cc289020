//! Chooses tile sizes and partition levels.

use super::partition;
use super::segments::Segments;
use super::shape::{TileRows, TileShape};
use crate::gpu::layout::Layout;
use crate::gpu::tuning::Tuning;

/// Neighbouring columns that a tile should take together: 32 bytes of f32, one memory sector.
const INTERLEAVED_ROWS: usize = 8;
/// Smaller tiles would save little, and cost more kernels to compile.
const SMALLEST_TILE: usize = 1024;
/// The slots of a unit when the time for one tile matters more than the work for all.
const FEWEST_ITEMS: usize = 8;
/// More would spill out of the registers.
const MOST_ITEMS: usize = 16;
/// With fewer samples behind a splitter, many buckets would overflow.
const LEAST_OVERSAMPLING: usize = 16;

/// Makes the tiles of a launch over `elements` elements.
#[derive(Clone, Copy)]
struct Tiler<'a> {
    tuning: &'a Tuning,
    elements: usize,
    key_width: usize,
    rows: TileRows,
}

impl Tiler<'_> {
    fn is_sparse(self) -> bool {
        self.elements <= self.tuning.busy_cubes * SMALLEST_TILE
    }

    /// A tile for at least `wanted` elements, or the largest that the device has.
    fn tile(self, wanted: usize) -> TileShape {
        let Self { tuning, key_width, rows, .. } = self;
        let indexed = rows == TileRows::Indexed;
        let usual = if indexed { tuning.bucket_items } else { tuning.row_items };
        let shape = |size: usize| {
            let items = if self.is_sparse() { FEWEST_ITEMS } else { usual }.max(size / tuning.units);
            let bins = (items * if indexed { tuning.bucket_bins } else { tuning.row_bins } / 100 - 1).max(items) | 1;
            TileShape { size: size as u32, items: items as u32, bins: bins as u32, key_words: key_width as u32 / 4, rows }
        };
        let most = wanted.max(SMALLEST_TILE).min(tuning.row_tile).min(tuning.units * MOST_ITEMS);
        shape(tuning.fitting(most.next_power_of_two(), |size| shape(size).shared_bytes()))
    }
}

pub fn longest_tiled_row(tuning: &Tuning, key_width: usize) -> usize {
    Tiler { tuning, elements: usize::MAX, key_width, rows: TileRows::Single }.tile(usize::MAX).size as usize
}

/// The tile that takes whole rows where they lie, if there is one.
pub(super) fn row_tile(tuning: &Tuning, input: &Layout, output: &Layout, key_width: usize) -> Option<TileShape> {
    let tiler = |rows| Tiler { tuning, elements: input.count * input.len, key_width, rows };
    let least = if tiler(TileRows::Single).is_sparse() { SMALLEST_TILE } else { tuning.shared_tile };
    let (tile, together) = if input.is_interleaved() || output.is_interleaved() {
        let together = INTERLEAVED_ROWS.min(input.count);
        (tiler(TileRows::Interleaved).tile((input.len * together).max(least)), together.div_ceil(2))
    } else if 2 * input.len <= SMALLEST_TILE {
        (tiler(TileRows::Consecutive).tile(least), 1)
    } else {
        (tiler(TileRows::Single).tile(input.len), 1)
    };
    (input.len * together <= tile.size as usize).then_some(tile)
}

/// Partitions, then a tile for each bucket.
#[derive(Clone, Copy, Debug)]
pub struct Partitioned {
    pub levels: u32,
    /// Buckets that each level makes of a segment.
    pub fan_out: usize,
    pub sample_tile: TileShape,
    pub bucket_tile: TileShape,
    /// Units of a partitioning cube.
    pub units: usize,
}

impl Partitioned {
    pub(in crate::gpu) fn new(tuning: &Tuning, segments: &Segments, key_width: usize, indexed: bool) -> Self {
        let len = segments.expected_len;
        let tiler = Tiler { tuning, elements: segments.count * len, key_width, rows: TileRows::Indexed };
        let units = tuning.fitting(tuning.units.min(tuning.partition_units), |units| partition::shared_bytes(units, key_width));
        let single = tiler.tile(len);
        if indexed && len <= single.size as usize {
            return Self { levels: 0, fan_out: 1, sample_tile: single, bucket_tile: single, units };
        }

        // An idle device has room for emptier buckets, which need fewer samples and so less waiting.
        let (fill, oversampling, smallest) = match tiler.is_sparse() {
            true => (tuning.bucket_fill * 5 / 7, LEAST_OVERSAMPLING, tuning.bucket_tile / 2),
            false => (tuning.bucket_fill, tuning.oversampling, tuning.bucket_tile),
        };
        let sampler = Tiler { elements: 0, ..tiler };
        let widest = tuning.fan_out.min(units).min(sampler.tile(usize::MAX).size as usize / LEAST_OVERSAMPLING);
        let shape = |wanted| {
            let bucket_tile = tiler.tile(wanted);
            let buckets = (len * 100).div_ceil(bucket_tile.size as usize * fill);
            let levels = (1..).find(|&levels| widest.pow(levels) >= buckets).expect("powers grow");
            let fan_out = (2..=widest).find(|fan_out| fan_out.pow(levels) >= buckets).unwrap_or(widest);
            Self { levels, fan_out, sample_tile: sampler.tile(fan_out * oversampling), bucket_tile, units }
        };
        // A larger tile is slower for each element, but much less so than another level.
        let sizes = std::iter::successors(Some(smallest), |size| Some(2 * size));
        let shapes = sizes.take_while(|&size| size <= 2 * tuning.bucket_tile).map(shape);
        shapes.min_by_key(|shape| shape.levels).expect("the usual size is among them")
    }
}
