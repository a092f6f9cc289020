//! Counts the codes of rows into tables in device memory.
//!
//! Shared atomics are many times faster than global ones, so a cube counts a slice of the codes in
//! shared memory. With a few slices, the cubes of each read the whole row between them. With more,
//! the row is [scattered](super::scatter) first.

use cubecl::prelude::*;

use super::coding::{CODING_WORDS, Coding, identity};
use super::table_start;
use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::count::stage::{StageShape, Staging};
use crate::gpu::count::tiling::ITEMS;
use crate::gpu::layout::{Layout, Matrix};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::key::{Keying, Ordering};

/// What a tally keeps beside the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keeps {
    /// The first position of each code.
    Firsts,
    /// A position at most one cube's span before the first, which leaves more room for counters.
    Hints,
    /// The first element that has no code. The codes are the ids, and the table is all of `work`.
    Fault,
}

/// How cubes with shared counters divide rows.
#[derive(Clone, Copy)]
pub(in crate::gpu::count) struct Slicing {
    /// The length of the shared array.
    pub words: usize,
    /// The cubes of a row.
    pub parts: usize,
    /// The codes of a slice, and the most slices that are counted straight from the row.
    slice: usize,
    most_slices: usize,
    pub keeps: Keeps,
}

impl Slicing {
    pub fn new(gpu: &Gpu, rows: &Layout, keeps: Keeps) -> Self {
        let tuning = &gpu.tuning;
        let words = tuning.count.tally_words.min(tuning.shared_bytes / 4);
        let (tiles, reads) = (rows.len.div_ceil(tuning.units * ITEMS as usize), tuning.count.reads);
        let parts = (tiles * reads).min(tuning.count.processors / rows.count).max(1);
        let slice = if keeps == Keeps::Firsts { words / 2 } else { words };
        Self { words, parts, slice, most_slices: reads.min(parts), keeps }
    }

    /// The most codes that need no scattering.
    pub fn codes(&self) -> usize {
        self.slice * self.most_slices
    }
}

pub(in crate::gpu::count) struct Tally<'a> {
    pub input: &'a Matrix,
    pub ordering: Ordering,
    /// With tables that are cleared.
    pub work: &'a Buffer,
    /// The codes that a table has room for. Only a single row can have more than `slicing`.
    pub codes: usize,
    pub slicing: Slicing,
    pub staging: &'a Staging,
    /// Where a fault goes.
    pub status: &'a Buffer,
}

impl Tally<'_> {
    pub fn words(&self, gpu: &Gpu) -> Buffer {
        gpu.buffer(self.work.handle.clone(), 4)
    }

    pub fn plan(&self, gpu: &Gpu) -> PlanLaunch {
        let Slicing { words, parts, slice, keeps, .. } = self.slicing;
        let [zero_low, zero_high, ..] = identity(self.ordering.format, 0);
        let counters = if keeps == Keeps::Fault { words } else { words / 2 };
        PlanLaunch::new(
            self.codes as u32,
            self.work.width / 4,
            zero_low,
            zero_high,
            parts as u32,
            slice as u32,
            self.slicing.codes() as u32,
            (counters - counters / 32) as u32,
            self.staging.room as u32,
            StageShape::fitting(gpu).units,
            keeps,
        )
    }
}

/// A [`Tally`] on the device.
#[derive(CubeLaunch, CubeType)]
pub struct Plan {
    codes: u32,
    /// The words from one count to the next.
    spacing: usize,
    /// The halves of the ordinal of 0.
    zero_low: u32,
    zero_high: u32,
    pub parts: u32,
    pub slice: u32,
    /// Rows with more codes than this are scattered.
    pub sliced_codes: u32,
    /// The most codes of a bucket of staged elements, which leaves counters to spare.
    bucket_codes: u32,
    room: u32,
    most_buckets: u32,
    #[cube(comptime)]
    pub keeps: Keeps,
}

#[cube]
impl Plan {
    /// The table of `row` among `rows`.
    pub fn table<K: Int>(&self, work: &[Atomic<u32>], rows: usize, row: usize) -> Table<K> {
        let (checks, at) = (comptime!(self.keeps == Keeps::Fault), row * CODING_WORDS);
        let coding = Coding::<K>::from_words(
            if checks { self.zero_low } else { work[at].load() },
            if checks { self.zero_high } else { work[at + 1].load() },
            if checks { 0u32.runtime() } else { work[at + 2].load() },
            if checks { self.codes } else { work[at + 3].load() },
        );
        let first = if checks { 0usize.runtime() } else { table_start(rows, self.codes, row) };
        let (spacing, plane) = (self.spacing, self.codes as usize);
        Table::<K> { coding, first, spacing, plane, fault: NONE.runtime(), checks }
    }

    /// The buckets of a scattered row: if there can be, as many for each counting cube.
    pub fn buckets(&self, range: u32) -> Buckets {
        let needed = range.div_ceil(self.bucket_codes);
        let count = min(needed.div_ceil(self.parts) * self.parts, self.most_buckets);
        let staged = self.room != 0 && needed <= count;
        Buckets {
            count: select(staged, count, 0u32),
            codes: range.div_ceil(count),
            capacity: self.room / count,
        }
    }
}

#[derive(CubeType)]
pub struct Buckets {
    /// 0 if the row is not staged.
    pub count: u32,
    /// From the first code of one bucket to that of the next.
    pub codes: u32,
    pub capacity: u32,
}

#[cube]
impl Buckets {
    /// A [`Stage`](crate::gpu::count::stage::Stage)'s factor.
    pub fn factor(&self) -> u32 {
        NONE / self.codes
    }

    /// The counters of a bucket. The factor is rounded down, so it gets a few codes of the next.
    pub fn width(&self, range: u32) -> u32 {
        self.codes + 2 * u32::mul_hi(range, self.codes) + 2
    }
}

/// A row's codes, and where their counts go.
#[derive(CubeType)]
pub struct Table<K: Int> {
    pub coding: Coding<K>,
    first: usize,
    spacing: usize,
    plane: usize,
    /// The unit's first element without a code.
    fault: u32,
    #[cube(comptime)]
    checks: bool,
}

#[cube]
impl<K: Int> Table<K> {
    /// The code of the element at `position` in a row of `len`, or `NONE` if it is not to be
    /// counted.
    pub fn code(&mut self, keying: &Keying, bits: K, position: u32, len: u32) -> u32 {
        let mut code = NONE.runtime();
        if comptime!(self.checks) {
            code = self.coding.checked_code(keying, bits);
            if code == self.coding.range {
                // An element past the end repeats the last, and so comes after a true fault.
                self.fault = min(self.fault, position);
                code = NONE;
            }
        } else {
            code = self.coding.code(keying, bits);
        }
        select(position < len, code, NONE)
    }

    pub fn add(&self, work: &[Atomic<u32>], code: u32, count: u32) {
        work[self.first + code as usize * self.spacing].fetch_add(count);
    }

    /// Keeps the lowest `position` of each code.
    pub fn place(&self, work: &[Atomic<u32>], code: u32, position: u32) {
        work[self.first + self.plane + code as usize].fetch_max(!position);
    }

    pub fn report(&self, status: &[Atomic<u32>]) {
        if comptime!(self.checks) && self.fault != NONE {
            status[0].fetch_min(self.fault);
        }
    }
}
