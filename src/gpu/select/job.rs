//! What a team selects from, and what it is after.

use cubecl::prelude::*;

use super::tally::Progress;
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::reader::{Reader, Span};
use crate::gpu::primitives::sample::bounding_rank;
use crate::op::Nans;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The element of the wanted rank.
    Nth(Nans),
    /// All up to that rank, in any order.
    Unordered,
}

/// A launch's place in its strategy.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// Selects from whole rows.
    Direct,
    /// Finds a filter's upper bound, and its lower one, in a sample. An open bound has index
    /// `NONE`.
    Sample { samples: usize, bounds: usize },
    /// Selects from the survivors of the rows whose filters held.
    Finish,
    /// Selects from the other rows, whole.
    Rescue,
}

/// The part of a [`Role`] that changes the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Direct,
    Sample,
    Finish,
    Rescue,
}

/// How a launch's rows are shared between teams.
#[derive(CubeLaunch, CubeType)]
pub struct Jobs {
    per_row: usize,
    samples: u32,
    margin: f32,
    #[cube(comptime)]
    pub stage: Stage,
}

#[derive(CubeType)]
pub struct Job {
    pub row: usize,
    /// Which of its row's jobs this is.
    pub part: u32,
    /// Empty for a team with nothing to do.
    pub span: Span,
    /// The wanted rank, where a filter has moved it.
    pub filtered_rank: u32,
}

#[cube]
impl Jobs {
    pub(super) fn get<E: Int>(
        &self,
        number: usize,
        reader: &Reader<E>,
        progress: &Progress,
    ) -> Job {
        let row = min(number / self.per_row, reader.rows.count - 1);
        let part = (number % self.per_row) as u32;
        let mut start = 0u32;
        let mut len = reader.rows.len;
        let mut filtered_rank = progress.rank(len, 0u32);
        if comptime!(self.stage == Stage::Rescue) {
            let tally = progress.tally(row);
            start = select(tally.nan == NONE, 0u32, tally.nan);
            len = select(tally.nan == NONE, select(tally.len == 0, len, 0u32), 1u32);
        } else if comptime!(reader.indexed) {
            let tally = progress.tally(row);
            len = tally.len;
            filtered_rank = tally.rank;
        }
        len = select(number < reader.rows.count * self.per_row, len, 0u32);
        let mut span = reader.span(row, start, len);
        if comptime!(self.stage == Stage::Sample) {
            span.len = min(self.samples, len);
        }
        Job { row, part, span, filtered_rank }
    }

    pub fn exists(&self, number: usize, rows: usize) -> bool {
        number < rows * self.per_row
    }

    /// The rank in the sample of the job's bound, when `share` of the row precedes the wanted rank.
    /// `NONE` if the bound lies outside the sample.
    pub fn sample_rank(&self, job: &Job, share: f32) -> u32 {
        bounding_rank(job.span.len, share, self.margin, job.part == 0)
    }
}
