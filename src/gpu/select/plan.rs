//! Chooses how to select, and the teams that do it.

use super::team::TeamShape;
use crate::gpu::layout::{COLUMNS_TOGETHER, Layout};
use crate::gpu::primitives::team::Teams;
use crate::gpu::sort::longest_tiled_row;
use crate::gpu::tuning::Tuning;
use crate::op::{Nans, Nth};

/// Fewer units would leave a team's histogram too few bins.
const SMALLEST_TEAM: usize = 8;
const FEWEST_ITEMS: usize = 8;
const SMALLEST_CUBE: usize = 128;
/// Ordering k by counting takes about `k * k` steps, which must stay within a few for each element.
const COUNTING_STEPS: usize = 8;
/// A sample takes at most one element in this many.
const SAMPLE_SPACING: usize = 16;

/// Keys that a unit holds. Wide keys take two registers each.
fn items(tuning: &Tuning, key_width: usize) -> usize {
    (tuning.team_items * 4 / key_width).max(FEWEST_ITEMS)
}

/// Teams for `jobs` rows of `len`, each of at least `least` units if the device allows. That
/// is 0 unless they order by counting.
pub fn teams(
    tuning: &Tuning,
    jobs: usize,
    len: usize,
    least: usize,
    interleaved: bool,
    key_width: usize,
) -> TeamShape {
    let most_items = items(tuning, key_width);
    let shape = |size: usize, units: usize| {
        let items = len.div_ceil(size).next_power_of_two().clamp(FEWEST_ITEMS, most_items) as u32;
        let count = (units.max(size) / size) as u32;
        TeamShape { teams: Teams { size: size as u32, count, interleaved }, items }
    };
    let for_items = |items| len.div_ceil(items).max(least).next_power_of_two();
    // With few rows the device is idle anyway, and more units finish sooner. Only every other size
    // is used then, so that fewer kernels are compiled.
    let wanted = match jobs * len < tuning.busy_cubes * SMALLEST_CUBE * FEWEST_ITEMS {
        true => 2 << (for_items(FEWEST_ITEMS).max(32).ilog2() & !1),
        false => for_items(most_items).max(SMALLEST_TEAM),
    };
    let together = if interleaved { COLUMNS_TOGETHER.min(jobs.next_power_of_two()) } else { 1 };
    let mut preferred = tuning.units / together;
    if least > 0 && jobs >= tuning.busy_cubes / 2 {
        preferred = preferred.min(tuning.counting_team_units);
    }
    let size = wanted.min(preferred.max(least)).min(tuning.team_units).min(tuning.units);
    let size = tuning.fitting(size, |size| shape(size, size).shared_bytes(key_width));
    let units = (size * together).max(SMALLEST_CUBE).min(tuning.units);
    shape(size, tuning.fitting(units, |units| shape(size, units).shared_bytes(key_width)))
}

/// Teams for top-p, which passes over its row several times and does more for each element.
pub(super) fn weighing_teams(tuning: &Tuning, rows: &Layout, key_width: usize) -> TeamShape {
    let tuning =
        Tuning { team_units: tuning.weighing_units, team_items: tuning.weighing_items, ..*tuning };
    teams(&tuning, rows.count, rows.len, 0, rows.is_interleaved(), key_width)
}

/// The largest team, and the elements that it holds at once.
fn largest_team(tuning: &Tuning, key_width: usize) -> (usize, usize) {
    let TeamShape { teams, items } = teams(tuning, 1, u32::MAX as usize / 2, 0, false, key_width);
    (teams.size as usize, (teams.size * items) as usize)
}

/// Whether one team for each row is best, even if it has to read the row again from the cache.
fn suits_one_team(tuning: &Tuning, rows: &Layout, held: usize) -> bool {
    let plentiful = rows.count >= tuning.busy_cubes / 4;
    rows.len <= held
        || (plentiful && rows.len <= tuning.reread_row << usize::from(rows.is_interleaved()))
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
        // As `Job::sample_rank` has it, with one more for rounding.
        let spread =
            |variance: f64, margin: f64| margin * variance.sqrt() + margin * margin / 6.0 + 2.0;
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
    /// A team finds the first k and orders them by counting.
    Counted,
    /// A team finds the first k, which are then sorted.
    Unordered,
    /// Teams take the first k of this many parts, and one more team the first k of those.
    Parts(usize),
    /// A little more than the first k survive a filter, and are then sorted.
    Filter(Round),
}

impl FirstStrategy {
    pub(in crate::gpu) fn new(tuning: &Tuning, rows: &Layout, k: usize, key_width: usize) -> Self {
        let (team, held) = largest_team(tuning, key_width);
        let counted = k <= tuning.counted_k && k <= 2 * team && k * k <= COUNTING_STEPS * rows.len;
        let tiled = rows.len <= longest_tiled_row(tuning, key_width);
        // A second launch gives each row a whole tile, which short rows do not earn back.
        let second_launch_pays = !tiled || (rows.len > 1024 && k <= rows.len / 4);
        if rows.len <= tuning.unit_row || k > rows.len / 2 || !(counted || second_launch_pays) {
            return Self::Sort;
        }
        if suits_one_team(tuning, rows, held) {
            return if counted { Self::Counted } else { Self::Unordered };
        }
        let parts = rows.len.div_ceil(held);
        if counted && parts * k <= held && rows.count * rows.len <= tuning.filtered_elements {
            return Self::Parts(parts);
        }
        Self::Filter(Round::new(tuning, rows.count, rows.len, held, k as f64 / rows.len as f64, 1))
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
        let (_, held) = largest_team(tuning, key_width);
        let (mut rounds, mut len) = (Vec::new(), rows.len);
        // Only the first round knows where in its row the rank lies. The middle needs the most
        // room.
        let mut share =
            if nth.nans == Nans::Skip { 0.5 } else { (nth.rank as f64 + 0.5) / len as f64 };
        // A round's launches cost about as much as a team's passes over a few more chunks.
        while len > 3 * held && !suits_one_team(tuning, rows, held) {
            let round = Round::new(tuning, rows.count, len, held, share, 2);
            if round.capacity >= len {
                break;
            }
            (len, share) = (round.capacity, 0.5);
            rounds.push(round);
        }
        if rounds.is_empty() { Self::Team } else { Self::Filter(rounds) }
    }
}
