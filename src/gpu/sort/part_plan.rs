//! Chooses the [parts](super::parts) of a row, and whether they pay.

use super::segments::Segments;
use super::shape::TileShape;
use super::tiler::{FEWEST_ITEMS, Tiler};
use crate::gpu::layout::Layout;
use crate::gpu::primitives::sample::spread;
use crate::gpu::tuning::Tuning;

/// Each part reads its whole row.
const MOST_LEADING_PARTS: usize = 2;
/// Units that each of the `busy_cubes` stands for when cubes read whole rows.
const LEADING_UNITS: usize = 256;
const SAMPLES_PER_PART: usize = 64;

/// A cube for each of `parts` ranges, whose bounds come from `samples` samples.
#[derive(Clone, Copy, Debug)]
pub struct PartPlan {
    pub tile: TileShape,
    pub parts: usize,
    pub samples: usize,
}

impl PartPlan {
    pub fn single(tile: TileShape) -> Self {
        Self { tile, parts: 1, samples: 0 }
    }

    /// The fewest parts that seldom overflow the tile, for the first `kept` of a row of `len`.
    pub fn sampled(tuning: &Tuning, tile: TileShape, len: usize, kept: usize) -> Self {
        let size = tile.size as usize;
        let of = |parts: usize| {
            // More samples leave fewer spare elements to sort.
            let wanted = (2 * tuning.sample_factor * len.isqrt()).max(parts * SAMPLES_PER_PART);
            let samples = wanted.next_multiple_of(tile.block() as usize).min(size);
            Self { tile, parts, samples }
        };
        let most = size / FEWEST_ITEMS;
        (kept.div_ceil(size)..most)
            .map(of)
            .find(|plan| plan.fits(tuning, len, kept))
            .unwrap_or(of(most))
    }

    fn fits(&self, tuning: &Tuning, len: usize, kept: usize) -> bool {
        let (samples, share) = (self.samples as f64, kept as f64 / len as f64);
        let reach =
            share * samples + spread(share * samples * (1.0 - share), tuning.bracket_margin.into());
        let own = reach.min(samples) / self.parts as f64;
        let likely = own + spread(own * (1.0 - own / samples), tuning.bracket_margin.into());
        likely * len as f64 <= samples * f64::from(self.tile.size)
    }

    /// A sort of segments, up to their first `kept`, if it is small enough for one launch to pay.
    pub(in crate::gpu) fn small(
        tuning: &Tuning,
        segments: &Segments,
        kept: usize,
        key_width: usize,
    ) -> Option<Self> {
        let (len, elements) = (segments.expected_len, segments.count * segments.expected_len);
        let tile = Tiler { tuning, elements, key_width, indexed: true, staged: false }
            .tile(tuning.part_tile);
        let plan = (len > tile.size as usize && len <= tuning.parted_row)
            .then(|| Self::sampled(tuning, tile, len, kept.min(len)))?;
        (plan.parts * elements <= tuning.reread_elements).then_some(plan)
    }

    /// The first `k` of each row, if few parts hold them and the cubes keep the device busy or have
    /// little to read.
    pub(in crate::gpu) fn leading(
        tuning: &Tuning,
        rows: &Layout,
        k: usize,
        key_width: usize,
    ) -> Option<Self> {
        let tiler = Tiler { tuning, elements: 0, key_width, indexed: true, staged: false };
        // Among few rows, large cubes read sooner.
        let least = tuning.busy_cubes * LEADING_UNITS * FEWEST_ITEMS / rows.count;
        let sizes = std::iter::successors(Some(tuning.part_tile), |size| Some(size / 2));
        let tiles = sizes.take_while(|&size| size > 0).map(|size| tiler.tile(size));
        let mut plans = tiles
            .filter(|tile| (tile.size as usize) < rows.len)
            .map(|tile| Self::sampled(tuning, tile, rows.len, k));
        let largest = plans.next()?;
        let smaller = plans.take_while(|plan| plan.parts == 1 && plan.tile.size as usize >= least);
        let plan = smaller.last().unwrap_or(largest);
        let is_busy = rows.count >= tuning.fewest_large_cubes();
        (plan.parts <= MOST_LEADING_PARTS && (is_busy || rows.len <= tuning.parted_row))
            .then_some(plan)
    }
}
