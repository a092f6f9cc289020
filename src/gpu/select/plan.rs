//! Chooses how to select, and the teams that do it.

use super::shape::{TeamShape, few_shared_bytes};
use crate::gpu::layout::{COLUMNS_TOGETHER, Layout};
use crate::gpu::primitives::sample::spread;
use crate::gpu::primitives::team::Teams;
use crate::gpu::sort::{PartPlan, longest_tiled_row};
use crate::gpu::tuning::Tuning;
use crate::op::{Nans, Nth};

/// Fewer units would leave a team's histogram too few bins.
const SMALLEST_TEAM: usize = 8;
const FEWEST_ITEMS: usize = 8;
const SMALLEST_CUBE: usize = 128;
/// A part of a row has at least this many times k elements, which keeps its results small.
const PART_SIZES: usize = 64;
/// A team weighs a shorter row in less time than the launches take that share it out.
const FEWEST_SHARED_CHUNKS: usize = 4;
/// A sample takes at most one element in this many.
const SAMPLE_SPACING: usize = 16;
/// A round's launches cost about as much as a team's passes over this many chunks.
const FINISHED_CHUNKS: usize = 4;
/// Above one element in this many, a filter drops too few to repay its read.
const FILTERED_SHARE: usize = 8;
/// A group's unit has about as much else to do as ranking this many groups.
const GROUP_OVERHEAD: usize = 40;

/// Keys that a unit holds. Wide keys take two registers each.
fn items(tuning: &Tuning, key_width: usize) -> usize {
    (tuning.team_items * 4 / key_width).max(FEWEST_ITEMS)
}

/// Teams for `jobs` rows of `len`, of which so many `columns` interleave.
pub fn teams(
    tuning: &Tuning,
    jobs: usize,
    len: usize,
    columns: usize,
    key_width: usize,
) -> TeamShape {
    let (most_items, interleaved) = (items(tuning, key_width), columns > 1);
    let shape = |size: usize, units: usize| {
        let items = len.div_ceil(size).next_power_of_two().clamp(FEWEST_ITEMS, most_items) as u32;
        let count = (units.max(size) / size) as u32;
        TeamShape { teams: Teams { size: size as u32, count, interleaved }, items }
    };
    let for_items = |items| len.div_ceil(items).next_power_of_two();
    // With few rows the device is idle anyway, and more units finish sooner. Only every other size
    // is used then, so that fewer kernels are compiled.
    let wanted = match jobs * len < tuning.busy_cubes * SMALLEST_CUBE * FEWEST_ITEMS {
        true => 2 << (for_items(FEWEST_ITEMS).max(32).ilog2() & !1),
        false => for_items(most_items).max(SMALLEST_TEAM),
    };
    // Columns share a cube only while that leaves enough cubes.
    let sharing = (jobs / tuning.fewest_large_cubes().max(1)).next_power_of_two();
    let together = columns.min(COLUMNS_TOGETHER).next_power_of_two().min(sharing);
    let size = wanted.min((tuning.units / together).max(1)).min(tuning.team_units);
    let size = tuning.fitting(size, |size| shape(size, size).shared_bytes(key_width));
    let units = (size * together).max(SMALLEST_CUBE).min(tuning.units);
    shape(size, tuning.fitting(units, |units| shape(size, units).shared_bytes(key_width)))
}

/// Teams for top-p, which passes over its row several times and does more for each element.
pub(super) fn weighing_teams(tuning: &Tuning, rows: &Layout, key_width: usize) -> TeamShape {
    let tuning =
        Tuning { team_units: tuning.weighing_units, team_items: tuning.weighing_items, ..*tuning };
    teams(&tuning, rows.count, rows.len, rows.columns(), key_width)
}

/// The elements of a row of top-p that one team takes.
pub(super) fn weighing_part(tuning: &Tuning, rows: &Layout, shape: TeamShape) -> usize {
    let TeamShape { teams, items } = shape;
    let chunk = (teams.size * items) as usize;
    let chunks = rows.len.div_ceil(chunk);
    let parts = tuning.busy_cubes * SMALLEST_CUBE / teams.size as usize / rows.count;
    match teams.count == 1 && chunks >= FEWEST_SHARED_CHUNKS {
        true => chunks.div_ceil(parts.clamp(1, tuning.weighing_parts)) * chunk,
        false => rows.len,
    }
}

/// The elements that the largest team holds at once.
fn held(tuning: &Tuning, key_width: usize) -> usize {
    let TeamShape { teams, items } = teams(tuning, 1, u32::MAX as usize / 2, 1, key_width);
    (teams.size * items) as usize
}

/// Whether one team for each row is best, even if it has to read the row again from the cache.
fn suits_one_team(tuning: &Tuning, rows: &Layout, held: usize) -> bool {
    let plentiful = rows.count >= tuning.large_cubes();
    rows.len <= held
        || (plentiful && rows.len <= tuning.reread_row << usize::from(rows.is_interleaved()))
}

/// With twice k groups, the k best of them let about 1.4 k elements through.
pub fn groups(k: usize) -> usize {
    (2 * k).next_power_of_two().max(SMALLEST_TEAM)
}

/// Teams for the first `k` of each of `parts` parts of a row.
pub(super) fn few_teams(
    tuning: &Tuning,
    rows: &Layout,
    parts: usize,
    k: usize,
    key_width: usize,
) -> Teams {
    let (len, interleaved) = (rows.len / parts, rows.is_interleaved());
    let together =
        if interleaved { tuning.few_columns.min(rows.count.next_power_of_two()) } else { 1 };
    // Among few rows the device is idle anyway, and more units finish sooner.
    let idle = (tuning.busy_cubes * SMALLEST_CUBE / (rows.count * parts)).min(len / FEWEST_ITEMS);
    let wanted = (len / tuning.few_items)
        .max(idle)
        .next_power_of_two()
        .min(tuning.units / together)
        .max(groups(k));
    let teams = |size: usize, units: usize| Teams {
        size: size as u32,
        count: (units.max(size) / size) as u32,
        interleaved,
    };
    let size = tuning.fitting(wanted, |size| few_shared_bytes(teams(size, size), key_width));
    let units = (size * together).max(SMALLEST_CUBE).min(tuning.units);
    teams(size, tuning.fitting(units, |units| few_shared_bytes(teams(size, units), key_width)))
}

/// One round of sampling and filtering.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub samples: usize,
    /// 1 for an upper bound alone, 2 with a lower one.
    pub bounds: usize,
    /// Survivors in all but a few rows.
    pub likely: usize,
    /// Room for survivors. A row with more is rescued.
    pub capacity: usize,
}

impl Round {
    /// `share` of the row precedes the wanted rank.
    fn new(
        tuning: &Tuning,
        rows: usize,
        len: usize,
        held: usize,
        share: f64,
        bounds: usize,
    ) -> Self {
        // Each sample costs a memory sector, and saves survivors. With few rows, only waiting
        // counts.
        let affordable = (tuning.sample_factor * len.isqrt())
            .max(tuning.busy_cubes * 64 / rows)
            .next_power_of_two();
        let samples =
            tuning.bracket_samples.min(affordable).min(held).min(len / SAMPLE_SPACING).max(1);
        let (count, margin) = (samples as f64, f64::from(tuning.bracket_margin));
        let beside = spread(count * share * (1.0 - share), margin);
        let within = if bounds == 1 { share * count + beside } else { 2.0 * beside };
        let survivors = |margin| {
            (((within + spread(within, margin)) / count * len as f64) as usize).clamp(1, len)
        };
        Self { samples, bounds, likely: survivors(margin / 3.0), capacity: survivors(margin) }
    }
}

#[derive(Clone, Debug)]
pub enum FirstStrategy {
    /// Sort, and keep the start.
    Sort,
    /// Teams take the first k of each of this many parts, and if there are several, one more team the
    /// first k of those.
    Few { parts: usize },
    /// For the order by index: the k-th pair is selected, and then those up to it are listed.
    Listed,
    /// A cube keeps what precedes a bound from its own sample, and sorts that.
    Leading(PartPlan),
    /// A little more than the first k survive a filter, and are then sorted.
    Filter(Round),
}

impl FirstStrategy {
    pub(in crate::gpu) fn new(
        tuning: &Tuning,
        rows: &Layout,
        k: usize,
        by_index: bool,
        key_width: usize,
    ) -> Self {
        let Layout { count, len, .. } = *rows;
        // Each group's unit ranks all groups.
        let steps = groups(k) * (groups(k) + GROUP_OVERHEAD);
        if k <= tuning.few_k && groups(k) <= tuning.units && steps <= tuning.counting_steps * len {
            let together = if rows.is_interleaved() { tuning.few_columns.min(count) } else { 1 };
            let (cubes, is_long) = (count.div_ceil(together), len * together > tuning.parted_row);
            let parts = if is_long && cubes < tuning.fewest_large_cubes() {
                tuning.large_cubes() / cubes
            } else {
                1
            };
            return Self::Few { parts: parts.min(len / (PART_SIZES * k)).max(1) };
        }
        let is_tiled = len <= longest_tiled_row(tuning, key_width);
        if by_index && !is_tiled && k > len / tuning.listed_share {
            return Self::Listed;
        }
        let held = held(tuning, key_width);
        let leading = (k <= len / FILTERED_SHARE && len >= tuning.leading_row)
            .then(|| PartPlan::leading(tuning, rows, k, key_width));
        match leading.flatten() {
            Some(plan) => Self::Leading(plan),
            None if k > len / FILTERED_SHARE || is_tiled => Self::Sort,
            None => Self::Filter(Round::new(
                tuning,
                rows.count,
                rows.len,
                held,
                k as f64 / rows.len as f64,
                1,
            )),
        }
    }
}

#[derive(Clone, Debug)]
pub enum NthStrategy {
    Unit,
    Team,
    /// Rounds of filtering, until a team can finish.
    Filter(Vec<Round>),
}

impl NthStrategy {
    pub(in crate::gpu) fn new(tuning: &Tuning, rows: &Layout, nth: Nth, key_width: usize) -> Self {
        if rows.len <= tuning.unit_row {
            return Self::Unit;
        }
        let held = held(tuning, key_width);
        let (mut rounds, mut len, mut likely) = (Vec::new(), rows.len, rows.len);
        // Only the first round knows where in its row the rank lies. The middle needs the most
        // room.
        let mut share =
            if nth.nans == Nans::Skip { 0.5 } else { (nth.rank as f64 + 0.5) / len as f64 };
        while likely > FINISHED_CHUNKS * held && !suits_one_team(tuning, rows, held) {
            let round = Round::new(tuning, rows.count, len, held, share, 2);
            if round.capacity >= len {
                break;
            }
            (len, likely, share) = (round.capacity, round.likely, 0.5);
            rounds.push(round);
        }
        if rounds.is_empty() { Self::Team } else { Self::Filter(rounds) }
    }
}
