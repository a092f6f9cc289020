//! Exact selection from a row of any length by one team: narrow a bracket, then rank what is left.

use cubecl::prelude::*;

use super::bracket::Bracket;
use super::finalists::Finalists;
use super::job::{Goal, Job, Jobs, JobsLaunch, Role, Stage};
use super::plan;
use super::shape::TeamShape;
use super::tally::{Progress, ProgressLaunch, Tallies, nan_rule};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::layout::Layout;
use crate::gpu::primitives::bits::{NONE, pop_lowest};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::team::{Teams, Vote, member, team, team_prefix};
use crate::op::Nans;

/// What all launches of one selection share.
#[derive(Clone)]
pub(super) struct Selection<'a> {
    pub gpu: &'a Gpu,
    pub ordering: Ordering,
    goal: Goal,
    rank: usize,
    rows: Layout,
    tallies: Option<Buffer>,
    rounds: usize,
    capacity: usize,
}

impl<'a> Selection<'a> {
    pub fn new(gpu: &'a Gpu, ordering: Ordering, goal: Goal, rank: usize, rows: &Layout) -> Self {
        Self { gpu, ordering, goal, rank, rows: *rows, tallies: None, rounds: 0, capacity: 0 }
    }

    pub fn with(self, tallies: &Tallies) -> Self {
        Self { tallies: Some(tallies.buffer.clone()), ..self }
    }

    /// The selection after `rounds` rounds of filtering, the last with room for `capacity`.
    pub fn after(&self, rounds: usize, capacity: usize) -> Self {
        Self { rounds, capacity, ..self.clone() }
    }

    pub fn progress(&self) -> ProgressLaunch {
        let words = self.tallies.clone().unwrap_or_else(|| self.gpu.unused());
        let nans = if let Goal::Nth(nans) = self.goal { nans } else { Nans::Last };
        let Layout { count, len, .. } = self.rows;
        ProgressLaunch::new(
            words.arg(),
            count,
            self.rounds,
            self.capacity as u32,
            len as u32,
            self.rank as u32,
            nan_rule(nans),
        )
    }

    pub fn run(&self, role: Role, source: &Source, output: &Output) {
        let (gpu, layout, values) = (self.gpu, source.matrix.layout, &source.matrix.buffer);
        let (stage, per_row, len) = match role {
            Role::Direct => (Stage::Direct, 1, layout.len),
            Role::Sample { samples, bounds } => (Stage::Sample, bounds, samples),
            Role::Finish => (Stage::Finish, 1, layout.len),
            Role::Rescue => (Stage::Rescue, 1, layout.len),
        };
        let jobs = layout.count * per_row;
        let shape = plan::teams(&gpu.tuning, jobs, len, layout.columns(), values.key_width());
        // Ranking this many by counting costs about as much as one more histogram.
        let limit = 6 * (shape.teams.size as usize).isqrt();
        let jobs_arg = JobsLaunch::new(per_row, len as u32, gpu.tuning.bracket_margin, stage);
        launch!(
            gpu,
            jobs.div_ceil(shape.teams.count as usize),
            shape.teams.units(),
            select_in_teams(
                source.reader(stage == Stage::Sample),
                jobs_arg,
                self.progress(),
                output.arg(),
                self.ordering.arg(),
                shape.finalists().min(limit as u32),
                self.goal == Goal::Unordered && stage != Stage::Sample,
                shape,
                output.types(values),
            )
        );
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn select_in_teams<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    jobs: Jobs,
    progress: &mut Progress,
    sink: &mut Sink<E, I>,
    keying: Keying,
    limit: u32,
    #[comptime] unordered: bool,
    #[comptime] shape: TeamShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (teams, stage) = (comptime!(shape.teams), comptime!(jobs.stage));
    let number = CUBE_POS * comptime!(teams.count as usize) + team(teams) as usize;
    let job = jobs.get::<E>(number, &reader, &*progress);
    let mut span = job.span;
    let mut finalists = Finalists::<K>::new(shape);
    let mut vote = Vote::new();
    finalists.clear();
    sync_cube();
    if comptime!(stage == Stage::Rescue) {
        let idle = !vote.any(span.len != 0);
        if idle {
            terminate!();
        }
    }

    let mut bracket = Bracket::<K>::everything(span, shape);
    let rank = wanted_rank::<E, K>(
        &reader,
        &jobs,
        &job,
        &*progress,
        &keying,
        &mut bracket,
        unordered,
        teams,
    );
    if comptime!(stage == Stage::Sample) {
        if member(teams) == 0 && jobs.exists(number, reader.rows.count) {
            if job.part == 0 {
                progress.open(job.row, comptime!(reader.indexed));
            }
            if rank == NONE {
                sink.put::<K>(job.row, job.part, K::new(0), NONE);
            }
        }
        span.len = select(rank == NONE, 0u32, span.len);
        bracket.len = span.len;
    }

    loop {
        let needed = bracket.len > limit;
        if !vote.any(needed) {
            break;
        }
        bracket.narrow::<E>(&reader, &keying, span, rank, progress.full_len, needed);
    }
    for number in 0..bracket.chunk.count(span) {
        bracket.visit::<E>(&reader, &keying, span, number);
        finalists.add(&bracket.chunk, bracket.items_within);
        if unordered {
            emit_below::<E, K, I>(&reader, &job, &bracket, &finalists, sink);
        }
    }
    sync_cube();

    let len = finalists.len();
    finalists.fetch::<E>(&reader, &keying, span, len);
    for entry in range_stepped(member(teams), len, comptime!(teams.size)) {
        let bits = reader.bits::<K>(span, finalists.position(entry));
        let place = bracket.below + finalists.rank(entry, len);
        if comptime!(!unordered) {
            if place == rank {
                sink.put::<K>(job.row, job.part, bits, finalists.index(entry));
            }
        } else if place <= rank {
            sink.put::<K>(job.row, place, bits, finalists.index(entry));
        }
    }
    if comptime!(stage == Stage::Rescue && unordered) {
        let reports = member(teams) == 0 && span.len != 0;
        if reports {
            progress.correct_survivors(job.row, rank + 1);
        }
    }
}

/// The rank that the job is after, counting the NaNs first where that depends on them.
#[cube]
fn wanted_rank<E: Int, K: Int>(
    reader: &Reader<E>,
    jobs: &Jobs,
    job: &Job,
    progress: &Progress,
    keying: &Keying,
    bracket: &mut Bracket<K>,
    #[comptime] unordered: bool,
    #[comptime] teams: Teams,
) -> u32 {
    let sampled = comptime!(jobs.stage == Stage::Sample);
    let may_count = comptime!(!unordered && !reader.indexed && keying.format.infinity() != 0);
    let mut rank = job.filtered_rank;
    let mut len = job.span.population;
    // A sample can tell the share of NaNs, but not whether there is any.
    if may_count && (if sampled { progress.nans.skips() } else { progress.nans.counts() }) {
        let mut nans = 0u32;
        for number in 0..bracket.chunk.count(job.span) {
            bracket.load::<E>(reader, keying, job.span, number);
            nans += u32::count_ones(bracket.chunk.nans(keying));
        }
        let (_, nans) = team_prefix(nans, teams);
        len = job.span.len;
        rank = progress.rank(len, nans);
    }
    if sampled {
        rank = jobs.sample_rank(job, (f32::cast_from(rank) + 0.5) / f32::cast_from(max(len, 1u32)));
    }
    rank
}

/// Writes the chunk's items that precede the bracket, which are sure to be wanted.
#[cube]
fn emit_below<E: Int, K: Int, I: Int>(
    reader: &Reader<E>,
    job: &Job,
    bracket: &Bracket<K>,
    finalists: &Finalists<K>,
    sink: &mut Sink<E, I>,
) {
    let mut pending = bracket.items_below;
    if pending != 0 {
        let mut place = finalists.reserve(u32::count_ones(pending));
        while pending != 0 {
            let position = bracket.chunk.position(pop_lowest(&mut pending));
            reader.copy::<I>(job.span, position, sink, job.row, place);
            place += 1;
        }
    }
}
