//! What each round of filtering has found in each row.

use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::primitives::bits::{NONE, excess};
use crate::op::Nans;

/// The planes of a round. When nothing is dropped below, the first two are a table of segments.
pub const SURVIVORS: usize = 0;
pub const BELOW: usize = 1;
pub const NANS: usize = 2;
pub const FIRST_NAN: usize = 3;
const PLANES: usize = 4;

#[derive(Clone)]
pub(super) struct Tallies {
    pub buffer: Buffer,
}

impl Tallies {
    pub fn new(gpu: &Gpu, rows: usize, rounds: usize) -> Self {
        Self { buffer: gpu.scratch(rounds * PLANES * rows, 4) }
    }
}

/// How far a selection has come.
#[derive(CubeLaunch, CubeType)]
pub struct Progress {
    words: Box<[Atomic<u32>]>,
    rows: usize,
    /// Rounds that are complete.
    rounds: usize,
    /// The room that the last of them had.
    capacity: u32,
    pub full_len: u32,
    rank: u32,
    pub nans: NanRule,
}

/// A row after the last complete round.
#[derive(CubeType)]
pub struct Tally {
    /// The survivors, or 0 if they do not hold the answer.
    pub len: u32,
    /// The wanted rank among them.
    pub rank: u32,
    /// The answer's column if the NaN rule has settled it, else `NONE`.
    pub nan: u32,
}

#[cube]
impl Progress {
    /// The wanted rank in a whole row of `len` elements with `nans` NaNs.
    pub fn rank(&self, len: u32, nans: u32) -> u32 {
        self.nans.rank(self.rank, len, nans)
    }

    fn word(&self, round: usize, plane: usize, row: usize) -> usize {
        (round * PLANES + plane) * self.rows + row
    }

    fn last(&self, plane: usize, row: usize) -> u32 {
        self.words[self.word(self.rounds - 1, plane, row)].load()
    }

    pub fn tally(&self, row: usize) -> Tally {
        let (len, below, nans) =
            (self.last(SURVIVORS, row), self.last(BELOW, row), self.last(NANS, row));
        let rank = self.rank(self.full_len, nans);
        let settled = nans != 0 && rank == self.full_len - nans;
        let holds = len <= self.capacity && below <= rank && rank - below < len && !settled;
        Tally {
            len: select(holds, len, 0u32),
            rank: rank - below,
            nan: select(settled, self.last(FIRST_NAN, row), NONE),
        }
    }

    /// Starts the next round's tally from the last one's, if there is one.
    pub fn open(&self, row: usize, #[comptime] continues: bool) {
        self.words[self.word(self.rounds, SURVIVORS, row)].store(0u32);
        #[unroll]
        for plane in BELOW..PLANES {
            let initial = comptime!(if plane == FIRST_NAN { NONE } else { 0 }).runtime();
            let value = if continues { self.last(plane, row) } else { initial };
            self.words[self.word(self.rounds, plane, row)].store(value);
        }
    }

    /// Adds to the open round's tally, and returns what was there.
    pub fn add(&self, plane: usize, row: usize, amount: u32) -> u32 {
        self.words[self.word(self.rounds, plane, row)].fetch_add(amount)
    }

    pub fn note_nan(&self, row: usize, column: u32) {
        self.words[self.word(self.rounds, FIRST_NAN, row)].fetch_min(column);
    }

    pub fn correct_survivors(&self, row: usize, len: u32) {
        self.words[self.word(self.rounds - 1, SURVIVORS, row)].store(len);
    }
}

/// A [`Nans`] on the device. It is a run-time value, so that all three share their kernels.
#[derive(CubeLaunch, CubeType)]
pub struct NanRule {
    rule: u32,
}

pub fn nan_rule(nans: Nans) -> NanRuleLaunch {
    NanRuleLaunch::new(nans as u32)
}

#[cube]
impl NanRule {
    /// Whether NaNs can change the wanted rank.
    pub fn counts(&self) -> bool {
        self.rule != comptime!(Nans::Last as u32)
    }

    pub fn skips(&self) -> bool {
        self.rule == comptime!(Nans::Skip as u32)
    }

    /// NaNs sort last and by index, so the first NaN has rank `len - nans`.
    pub fn rank(&self, rank: u32, len: u32, nans: u32) -> u32 {
        select(
            self.skips(),
            excess(len - nans, 1u32) / 2,
            select(nans != 0 && self.counts(), len - nans, rank),
        )
    }
}
