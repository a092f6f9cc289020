//! Chooses tile sizes and partition levels.

use super::network::{BLOCK, ITEMS};
use super::partition;
use super::segments::Segments;
use super::tile::TileShape;
use crate::gpu::layout::Layout;
use crate::gpu::tuning::Tuning;

/// Neighbouring columns that a tile takes together: 32 bytes of f32, one memory sector.
const INTERLEAVED_ROWS: usize = 8;

/// The smallest tile that fills a multiprocessor's four schedulers.
const BUSY_TILE: usize = 4 * BLOCK as usize;

/// A tile for at least `wanted` elements, or the largest that the device has.
fn tile(tuning: &Tuning, wanted: usize, key_width: usize, indexed: bool) -> TileShape {
    let shape = |size: usize| TileShape { size: size as u32, indexed };
    let most = wanted.next_power_of_two().min(tuning.row_tile).min(tuning.units * ITEMS as usize);
    shape(tuning.fitting(most, |size| shape(size).shared_bytes(key_width)).max(BLOCK as usize))
}

pub fn longest_tiled_row(tuning: &Tuning, key_width: usize) -> usize {
    tile(tuning, tuning.row_tile, key_width, false).size as usize
}

/// Whole rows in each tile.
#[derive(Clone, Copy, Debug)]
pub struct RowPlan {
    pub tile: TileShape,
    /// Each row takes `2^levels` slots.
    pub levels: u32,
}

impl RowPlan {
    pub(in crate::gpu) fn new(tuning: &Tuning, input: &Layout, output: &Layout, key_width: usize) -> Option<Self> {
        let slots = input.len.next_power_of_two().max(2);
        let interleaved = input.is_interleaved() || output.is_interleaved();
        let together = if interleaved { INTERLEAVED_ROWS.min(input.count) } else { 1 };
        let plentiful = input.count * slots >= tuning.busy_cubes * BUSY_TILE;
        let wanted = (slots * together).max(if plentiful { BUSY_TILE } else { 1 });
        let tile = tile(tuning, wanted, key_width, false);
        (slots <= tile.size as usize).then_some(Self { tile, levels: slots.ilog2() })
    }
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
        let tile = |wanted| tile(tuning, wanted, key_width, true);
        let units = tuning.fitting(tuning.units.min(256), |units| partition::shared_bytes(units, key_width));
        let single = tile(segments.expected_len);
        if indexed && segments.expected_len <= single.size as usize {
            return Self { levels: 0, fan_out: 1, sample_tile: single, bucket_tile: single, units };
        }

        // Too few samples for a splitter would make many buckets overflow.
        let most_samples = tile(usize::MAX / 4).size as usize;
        let widest = tuning.fan_out.min(units).min(most_samples / 16).max(2);
        let shape = |wanted| {
            let bucket_tile = tile(wanted);
            let buckets = (segments.expected_len * 100).div_ceil(bucket_tile.size as usize * tuning.bucket_fill);
            let levels = (1..).find(|&levels| widest.pow(levels) >= buckets).expect("powers grow");
            let fan_out = (2..=widest).find(|fan_out| fan_out.pow(levels) >= buckets).unwrap_or(widest);
            let sample_tile = tile(fan_out * tuning.oversampling);
            Self { levels, fan_out, sample_tile, bucket_tile, units }
        };
        // A larger tile is slower for each element, but much less so than another level.
        let (usual, doubled) = (shape(tuning.bucket_tile), shape(2 * tuning.bucket_tile));
        if doubled.levels < usual.levels { doubled } else { usual }
    }
}
