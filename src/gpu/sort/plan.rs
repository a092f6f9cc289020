//! Chooses how to sort, and the sizes of tiles and partitions.

use super::part_plan::PartPlan;
use super::segments::Segments;
use super::shape::TileShape;
use super::tiler::{FEWEST_ITEMS, SMALLEST_TILE, Tiler, favours_small_tiles, staged_tile};
use crate::gpu::layout::{COLUMNS_TOGETHER, Layout};
use crate::gpu::primitives::team::Teams;
use crate::gpu::tuning::Tuning;
use crate::order::{Class, Format};

/// Longer columns are quicker to transpose there and back.
const LARGEST_INTERLEAVED_TILE: u32 = 8192;
/// With fewer samples behind a splitter, many buckets would overflow.
const LEAST_OVERSAMPLING: usize = 16;
/// From this many elements on, cubes twice the size pay, as each bucket then gets longer runs.
const HUGE_SORT: usize = 1 << 25;

/// How to sort rows of adjacent elements.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    Rows(RowPlan),
    Parts(PartPlan),
    Digits(DigitPlan),
    Partitions(Partitioned),
    /// Partitions of a single row's indices alone, which take less memory.
    Gathered(Partitioned),
}

impl Strategy {
    pub(in crate::gpu) fn new(
        tuning: &Tuning,
        rows: &Layout,
        format: Format,
        key_width: usize,
    ) -> Self {
        if let Some(plan) = RowPlan::new(tuning, rows, rows, key_width) {
            return Self::Rows(plan);
        }
        let passes = if format.class == Class::Bool { 1 } else { format.bits / 8 };
        match SegmentPlan::new(tuning, &Segments::whole_rows(rows), rows.len, key_width) {
            SegmentPlan::Parts(plan) => Self::Parts(plan),
            _ if passes <= tuning.most_digits => {
                Self::Digits(DigitPlan::new(tuning, rows, key_width, passes))
            }
            SegmentPlan::Partitions(plan) => Self::Partitions(plan),
        }
    }
}

/// How to sort segments by comparing their pairs.
#[derive(Clone, Copy, Debug)]
pub(super) enum SegmentPlan {
    Parts(PartPlan),
    Partitions(Partitioned),
}

impl SegmentPlan {
    pub fn new(tuning: &Tuning, segments: &Segments, kept: usize, key_width: usize) -> Self {
        match PartPlan::small(tuning, segments, kept, key_width) {
            Some(plan) => Self::Parts(plan),
            None => Self::Partitions(Partitioned::new(tuning, segments, key_width)),
        }
    }

    /// How often the pairs are written to scratch on their way.
    pub fn stages(self) -> u32 {
        match self {
            Self::Parts(_) => 0,
            Self::Partitions(plan) => plan.levels,
        }
    }
}

pub const DIGITS: u32 = 256;
/// The shared memory that a counting cube needs beside its tile.
const DIGIT_BYTES: usize = 4 * 4 * DIGITS as usize;

/// A counting pass for each byte of the keys, with a cube for each stretch of a row.
#[derive(Clone, Copy, Debug)]
pub struct DigitPlan {
    pub passes: u32,
    pub tile: TileShape,
    pub stretches: usize,
    pub stretch_len: usize,
}

impl DigitPlan {
    pub(super) fn new(tuning: &Tuning, rows: &Layout, key_width: usize, passes: u32) -> Self {
        let shape = |size: usize| {
            let items = (size / DIGITS as usize).max(FEWEST_ITEMS) as u32;
            TileShape { size: size as u32, items, indexed: true, staged: false }
        };
        let tile =
            shape(tuning.fitting(tuning.digit_tile, |size| {
                shape(size).shared_bytes(key_width) + DIGIT_BYTES
            }));
        // Every cube reads the counts of all stretches of its row.
        let wanted = tuning.most_stretches.min((8 * tuning.busy_cubes).div_ceil(rows.count));
        let stretch_len = rows.len.div_ceil(wanted).next_multiple_of(tuning.digit_tile);
        Self { passes, tile, stretches: rows.len.div_ceil(stretch_len), stretch_len }
    }

    /// The size of the counts, for each element.
    pub fn table_bytes(self) -> f64 {
        f64::from(4 * DIGITS) / self.stretch_len as f64
    }
}

/// Whole rows in each tile.
#[derive(Clone, Copy, Debug)]
pub struct RowPlan {
    pub tile: TileShape,
    /// Each row takes `2^levels` slots.
    pub levels: u32,
}

impl RowPlan {
    pub(in crate::gpu) fn new(
        tuning: &Tuning,
        input: &Layout,
        output: &Layout,
        key_width: usize,
    ) -> Option<Self> {
        let slots = input.len.next_power_of_two().max(2);
        let interleaved = input.is_interleaved() || output.is_interleaved();
        let together = if interleaved { COLUMNS_TOGETHER.min(input.count) } else { 1 };
        let staged = interleaved || slots < SMALLEST_TILE;
        let tiler =
            Tiler { tuning, elements: input.count * slots, key_width, indexed: false, staged };
        let least = if staged && !tiler.is_sparse() { staged_tile(tuning, interleaved) } else { 1 };
        let tile = tiler.tile((slots * together).max(least));
        let room = if interleaved { tile.size.min(LARGEST_INTERLEAVED_TILE) } else { tile.size };
        (slots * together <= room as usize).then_some(Self { tile, levels: slots.ilog2() })
    }
}

/// Elements that a partitioning unit takes from each batch of its segment. Their bucket numbers take a byte
/// each.
pub const BATCH_ITEMS: u32 = 8;

fn partition_bytes(units: usize, key_width: usize) -> usize {
    units * BATCH_ITEMS as usize * (key_width + 8)
        + 8 * (units + 1)
        + 2 * Teams::whole_cube(units as u32).collective_bytes(4)
}

/// Partitions, then a tile for each bucket.
#[derive(Clone, Copy, Debug)]
pub struct Partitioned {
    pub levels: u32,
    /// Buckets that each level makes of a segment.
    pub fan_out: usize,
    /// The size that buckets aim for. A short segment leaves its last ones empty.
    pub bucket_len: usize,
    pub sample_tile: TileShape,
    pub bucket_tile: TileShape,
    /// Units of a partitioning cube.
    pub units: usize,
}

impl Partitioned {
    pub(in crate::gpu) fn new(tuning: &Tuning, segments: &Segments, key_width: usize) -> Self {
        let len = segments.expected_len;
        let tiler = Tiler {
            tuning,
            elements: segments.count * len,
            key_width,
            indexed: true,
            staged: false,
        };
        let most_units = tuning.partition_units << usize::from(tiler.elements >= HUGE_SORT);
        let units =
            tuning.fitting(tuning.units.min(most_units), |units| partition_bytes(units, key_width));
        let single = tiler.tile(len);
        if len <= single.size as usize {
            return Self {
                levels: 0,
                fan_out: 1,
                bucket_len: len,
                sample_tile: single,
                bucket_tile: single,
                units,
            };
        }

        // An idle device has room for emptier buckets, which need fewer samples and so less
        // waiting.
        let (fill, oversampling, smallest) =
            match tiler.elements <= 2 * tuning.busy_cubes * SMALLEST_TILE {
                true => (tuning.bucket_fill * 5 / 7, LEAST_OVERSAMPLING, tuning.bucket_tile / 2),
                false => (tuning.bucket_fill, tuning.oversampling, tuning.bucket_tile),
            };
        let sampler = Tiler { elements: 0, ..tiler };
        let widest = tuning
            .fan_out
            .min(units)
            .min(sampler.tile(usize::MAX).size as usize / LEAST_OVERSAMPLING);
        let shape = |wanted| {
            let bucket_tile = tiler.tile(wanted);
            let buckets = (len * 100).div_ceil(bucket_tile.size as usize * fill);
            let levels = (1..).find(|&levels| widest.pow(levels) >= buckets).expect("powers grow");
            // The segments of a later level vary in length, and the longest need more buckets.
            let spare = if levels > 1 { buckets * 4 / 3 } else { buckets };
            let fan_out =
                (2..=widest).find(|fan_out| fan_out.pow(levels) >= spare).unwrap_or(widest);
            Self {
                levels,
                fan_out,
                bucket_len: len / buckets,
                sample_tile: sampler.tile((fan_out * oversampling) * buckets / spare),
                bucket_tile,
                units,
            }
        };
        // A larger tile is slower for each element, but much less so than another level.
        let smallest = if favours_small_tiles(tuning) { SMALLEST_TILE } else { smallest };
        let sizes = std::iter::successors(Some(smallest), |size| Some(2 * size));
        let shapes =
            sizes.take_while(|&size| size <= smallest.max(2 * tuning.bucket_tile)).map(shape);
        shapes.min_by_key(|shape| shape.levels).expect("the usual size is among them")
    }
}
