//! Brings the equal elements of long rows together: in a table of counts where a row's values lie
//! close enough, and by sorting where they do not.
//!
//! The kernels of both ways are launched, and those of the way not taken find nothing to do.

pub mod coding;
mod scatter;
mod slices;
pub mod tally;

use cubecl::prelude::*;

use super::stage::{Staging, clear_cursors};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::layout::{Layout, Matrix, Rows};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::Output;
use crate::gpu::primitives::team::Teams;
use crate::gpu::sort::segments::Segments;
use crate::gpu::sort::{Source, sort_segments};
use crate::order::{Class, Format};
use coding::{CODING_WORDS, Coding, Summary, Survey};
use tally::{Keeps, Slicing, Tally};

/// A table is the count of each code, then for each the complement of a position, so that zeros
/// clear both.
pub const PLANES: usize = 2;

pub(super) struct Census {
    /// The coding of each row, then the table of each, then the words that the caller asked for.
    pub work: Buffer,
    /// The codes that a table has room for.
    pub codes: usize,
    /// The rows that have no coding, sorted.
    pub sorted: Output,
    /// Still unused if the row has no coding.
    pub staging: Staging,
}

/// Where the table of `row` starts in the work of a census of `rows` rows.
#[cube]
pub fn table_start(rows: usize, codes: u32, row: usize) -> usize {
    rows * CODING_WORDS + row * codes as usize * PLANES
}

impl Census {
    /// The codes of a table for each of `rows`.
    pub fn codes(gpu: &Gpu, rows: &Layout, format: Format, keeps: Keeps) -> usize {
        let (tuning, sliced) = (&gpu.tuning.count, Slicing::new(gpu, rows, keeps).codes());
        let affordable = match rows.count == 1 && rows.len >= tuning.staged_elements {
            true => tuning.table_codes,
            false => sliced.min((tuning.table_codes / rows.count).max(rows.len / 8)),
        };
        (2 * rows.len).min(affordable).min(distinct_keys(format))
    }

    /// The elements of each row of `input` are adjacent.
    pub fn take(
        gpu: &Gpu,
        input: &Matrix,
        ordering: Ordering,
        keeps: Keeps,
        sorts_indices: bool,
        spare_words: usize,
    ) -> Self {
        let (values, layout, format) = (&input.buffer, input.layout, ordering.format);
        let Layout { count, len, .. } = layout;
        let codes = Self::codes(gpu, &layout, format, keeps);
        let slicing = Slicing::new(gpu, &layout, keeps);
        let staging =
            if codes > slicing.codes() { Staging::new(gpu, len) } else { Staging::none(gpu) };
        let work = gpu.scratch(count * (CODING_WORDS + codes * PLANES) + spare_words, 4);
        let (parts, cube) = (gpu.parts(count, len), Teams::whole_cube(gpu.plain_units() as u32));
        let summaries = gpu.scratch(count * parts * 4, values.key_width());
        let segments = gpu.scratch(2 * count, 4);
        launch!(
            gpu,
            count * parts,
            cube.size,
            survey_rows(
                values.arg(),
                layout.arg(),
                summaries.arg(),
                ordering.arg(),
                parts as u32,
                codes as u32,
                cube,
                [values.word(), values.key()],
            )
        );
        let clearers = gpu.parts(4 * count, codes);
        launch!(
            gpu,
            count * clearers,
            cube.size,
            settle_rows(
                summaries.arg(),
                layout.arg(),
                work.arg(),
                segments.arg(),
                staging.cursors.arg(),
                ordering.arg(),
                parts as u32,
                clearers,
                codes as u32,
                cube,
                values.key(),
            )
        );
        // No fault is reported, so any buffer can stand in for the status.
        Tally {
            input,
            ordering,
            work: &work,
            codes,
            slicing,
            staging: &staging,
            status: &summaries,
        }
        .run(gpu);

        let always_coded = format.nan_key().is_none() && codes == distinct_keys(format);
        let kept = if always_coded { Layout::dense(1, 1) } else { Layout::dense(count, len) };
        let sorted = sorted_rows(gpu, values.width, kept, sorts_indices);
        if !always_coded {
            let source = Source::of(input.clone());
            sort_segments(
                gpu,
                source,
                Segments::listed(segments, &layout, 1, len),
                ordering,
                &sorted,
            );
        }
        Self { work, codes, sorted, staging }
    }
}

impl Tally<'_> {
    pub fn run(&self, gpu: &Gpu) {
        let scatters = self.codes > self.slicing.codes();
        if scatters {
            scatter::scatter(gpu, self);
        }
        if !scatters || self.staging.room > 0 || self.slicing.keeps != Keeps::Fault {
            slices::count(gpu, self);
        }
    }
}

/// Room for sorted rows.
pub(super) fn sorted_rows(gpu: &Gpu, width: usize, rows: Layout, with_indices: bool) -> Output {
    let scratch = |width| gpu.scratch(rows.count * rows.len, width);
    Output::new(gpu, Some(scratch(width)), with_indices.then(|| scratch(4)), rows)
}

/// An upper bound on the different keys of a format.
pub fn distinct_keys(format: Format) -> usize {
    let bits = if format.class == Class::Bool { 1 } else { format.bits };
    1usize.checked_shl(bits).unwrap_or(usize::MAX)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn survey_rows<E: Int, K: Int>(
    input: &[E],
    rows: Rows,
    summaries: &mut [Summary<K>],
    keying: Keying,
    parts: u32,
    limit: u32,
    #[comptime] cube: Teams,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let row = CUBE_POS / parts as usize;
    if row >= rows.count {
        terminate!();
    }
    let survey = Survey { parts, limit, cube };
    let summary = survey.run::<E, K>(input, &rows, &keying, rows.start(row), rows.len);
    if UNIT_POS_X == 0 {
        summaries[CUBE_POS] = summary;
    }
}

/// Stores each row's coding and clears its table, or else lists the row for the sort.
#[cube(launch_unchecked, address_type = "dynamic")]
fn settle_rows<K: Int>(
    summaries: &[Summary<K>],
    rows: Rows,
    work: &mut [u32],
    segments: &mut [u32],
    cursors: &mut [u32],
    keying: Keying,
    parts: u32,
    clearers: usize,
    codes: u32,
    #[comptime] cube: Teams,
    #[define(K)] _key: ElemType,
) {
    clear_cursors(cursors);
    let row = CUBE_POS / clearers;
    if row >= rows.count {
        terminate!();
    }
    let coding = Coding::<K>::settle(summaries, row * parts as usize, parts, &keying, codes, cube);
    let units = comptime!(cube.size as usize);
    let own = CUBE_POS % clearers * units + UNIT_POS_X as usize;
    if own == 0 {
        coding.store(work, row * CODING_WORDS);
        segments[row] = select(coding.range == 0, rows.len, 0u32);
        segments[rows.count + row] = 0u32;
    }
    let table = table_start(rows.count, codes, row);
    for code in range_stepped(own, coding.range as usize, clearers * units) {
        work[table + code] = 0u32;
        work[table + codes as usize + code] = 0u32;
    }
}
