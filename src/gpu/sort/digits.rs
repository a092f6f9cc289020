//! A counting sort of long rows by one byte of their keys, which is stable. A pass for each byte,
//! from the lowest up, sorts narrow keys with no splitters, and carries indices only if they are
//! wanted.

use cubecl::prelude::*;

use super::bins::Bins;
use super::network::sort_words;
use super::plan::{DIGITS, DigitPlan};
use super::shape::{Extent, TileShape, padded};
use super::tile::{Patience, Tile, patience};
use crate::gpu::context::{Gpu, launch, word};
use crate::gpu::primitives::bits::constant;
use crate::gpu::primitives::chunk::{Chunk, has};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source, Span};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// What a pass sorts by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digit {
    /// This byte of the key, counted from the lowest.
    Byte(u32),
    /// Where a float lies among the zeros and NaNs. Only those two are written, and they land where a
    /// whole sort would put them.
    ZerosAndNans,
}

/// The width of the values between passes. If the output has none, a key of two bytes needs only one.
pub(super) fn stage_width(gpu: &Gpu, width: usize, output: &Output) -> usize {
    if width == 2 && !output.has_values && gpu.supports(word(1)) { 1 } else { width }
}

pub(super) fn pass(
    gpu: &Gpu,
    source: &Source,
    ordering: Ordering,
    digit: Digit,
    plan: DigitPlan,
    target: &Output,
) {
    let (values, rows) = (&source.matrix.buffer, source.matrix.layout.count);
    let cubes = rows * plan.stretches;
    let counts = gpu.scratch(cubes * DIGITS as usize, 4);
    let byte = if let Digit::Byte(byte) = digit { Some(byte) } else { None };
    let pass = || {
        PassLaunch::new(
            ordering.arg(),
            8 * byte.unwrap_or(0),
            plan.stretches,
            plan.stretch_len as u32,
            byte.is_none(),
        )
    };
    let units = gpu.tuning.units.min(512);
    let [element, key, index] = target.types(values);
    // A narrower target takes just the byte that is left to sort by.
    let narrows = target.has_values && target.values.width < values.width;
    launch!(
        gpu,
        cubes,
        units,
        count_digits(
            source.arg(),
            pass(),
            counts.arg(),
            units as u32,
            [values.word(), values.key()]
        )
    );
    launch!(
        gpu,
        cubes,
        plan.tile.units(),
        move_digits(
            source.arg(),
            pass(),
            counts.arg(),
            target.arg(),
            patience(&gpu.tuning),
            TileShape { indexed: source.indices.is_some(), ..plan.tile },
            narrows,
            [element, key, index, if narrows { target.values.word() } else { element }],
        )
    );
}

/// A cube takes one stretch of a row.
#[derive(CubeLaunch, CubeType)]
struct Pass {
    keying: Keying,
    shift: u32,
    stretches: usize,
    stretch_len: u32,
    #[cube(comptime)]
    zeros_and_nans: bool,
}

#[cube]
impl Pass {
    fn row(&self) -> usize {
        CUBE_POS / self.stretches
    }

    fn stretch<E: Int>(&self, reader: &Reader<E>) -> Span {
        let start = (CUBE_POS % self.stretches) as u32 * self.stretch_len;
        reader.span(self.row(), start, min(self.stretch_len, reader.rows.len - start))
    }

    fn digit<K: Int>(&self, key: K) -> usize {
        if comptime!(self.zeros_and_nans) {
            // Even digits for what lies before, between and after the two.
            let zero = self.keying.key::<K>(K::new(0));
            let nan =
                self.keying.key::<K>(constant::<K>(comptime!(self.keying.format.infinity() + 1)));
            usize::cast_from(key >= zero)
                + usize::cast_from(key > zero)
                + usize::cast_from(key >= nan)
                + usize::cast_from(key > nan)
        } else {
            (u32::cast_from(key >> K::cast_from(self.shift)) % DIGITS) as usize
        }
    }

    fn writes(&self, digit: usize) -> bool {
        comptime!(!self.zeros_and_nans) || digit & 1 != 0
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn count_digits<E: Int, K: Int>(
    reader: Reader<E>,
    pass: Pass,
    counts: &mut [u32],
    #[comptime] units: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    if pass.row() >= reader.rows.count {
        terminate!();
    }
    let own = Shared::<[Atomic<u32>]>::new_slice(DIGITS as usize);
    for digit in range_stepped(UNIT_POS_X, DIGITS, units) {
        own[digit as usize].store(0u32);
    }
    sync_cube();
    let span = pass.stretch::<E>(&reader);
    let mut chunk = Chunk::<K>::new(units, 8u32);
    for number in 0..chunk.count(span) {
        chunk.load::<E>(&reader, &pass.keying, span, number, UNIT_POS_X);
        #[unroll]
        for item in 0..8u32 {
            if has(chunk.present, item) {
                own[pass.digit::<K>(chunk.keys[item as usize])].fetch_add(1u32);
            }
        }
    }
    sync_cube();
    for digit in range_stepped(UNIT_POS_X, DIGITS, units) {
        counts[CUBE_POS * DIGITS as usize + digit as usize] = own[digit as usize].load();
    }
}

/// Sorts each tile of the stretch by digit, so that each digit's share is written as one run.
#[cube(launch_unchecked, address_type = "dynamic")]
fn move_digits<E: Int, K: Int, I: Int, V: Int>(
    reader: Reader<E>,
    pass: Pass,
    all_counts: &[u32],
    sink: &mut Sink<V, I>,
    patience: Patience,
    #[comptime] shape: TileShape,
    #[comptime] narrows: bool,
    #[define(E, K, I, V)] _types: [ElemType; 4],
) {
    if pass.row() >= reader.rows.count {
        terminate!();
    }
    let own_counts = CUBE_POS * DIGITS as usize;
    if comptime!(pass.zeros_and_nans)
        && all_counts[own_counts + 1] + all_counts[own_counts + 3] == 0
    {
        terminate!();
    }
    let (units, share) = (comptime!(shape.units()), comptime!((DIGITS / shape.units()) as usize));
    let (span, own) = (pass.stretch::<E>(&reader), UNIT_POS_X as usize * share);
    let mut cursors = first_places(&pass, all_counts, share, units);
    let mut tile = Tile::<K>::new(shape);
    let mut bins = Bins::new(patience.merge_rounds, shape);
    // A digit's count in the tile, and then its first slot above that.
    let runs = Shared::<[Atomic<u32>]>::new_slice(comptime!(DIGITS as usize + 1));
    let mut shifts = Shared::<[u32]>::new_slice(DIGITS as usize);

    for done in range_stepped(0u32, span.len, comptime!(shape.size)) {
        let len = min(span.len - done, comptime!(shape.size));
        // Padding is sorted along, so that every column is a constant.
        let extent = Extent::single(comptime!(shape.size).runtime(), shape);
        #[unroll]
        for digit in 0..share {
            runs[own + digit].store(0u32);
        }
        let mut bits = Array::<K>::new(comptime!(shape.items as usize));
        let mut words = Array::<u32>::new(comptime!(shape.items as usize));
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let position = done + min(extent.column(item, shape), len - 1);
            bits[item as usize] = reader.bits::<K>(span, position);
            words[item as usize] = reader.index(span, position);
        }
        sync_cube();
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let column = extent.column(item, shape);
            tile.bits[column as usize] = bits[item as usize];
            if comptime!(shape.indexed) {
                tile.indices[column as usize] = words[item as usize];
            }
            let digit = pass.digit::<K>(pass.keying.key::<K>(bits[item as usize]));
            words[item as usize] = select(column < len, digit as u32, DIGITS);
            runs[words[item as usize] as usize].fetch_add(1u32);
        }
        sync_cube();

        let mut sum = 0u32;
        #[unroll]
        for digit in 0..share {
            sum += runs[own + digit].load();
        }
        let (mut first, _) = team_prefix(sum, comptime!(Teams::whole_cube(units)));
        #[unroll]
        for digit in 0..share {
            let count = runs[own + digit].load();
            runs[own + digit].store((first << 16) | count);
            shifts[own + digit] = cursors[digit] - first;
            cursors[digit] += count;
            first += count;
        }
        sync_cube();

        // The slot that an element would get if its digit were spread evenly over the tile orders as
        // the digit and the column do, and fills the bins evenly however skewed the digits are.
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let (column, run) =
                (extent.column(item, shape), runs[words[item as usize] as usize].load());
            let guess = (run >> 16) + (run & 0xffff) * column / comptime!(shape.size);
            words[item as usize] =
                select(column < len, guess, column) * comptime!(shape.size) + column;
        }
        let ceiling = comptime!(shape.size * shape.size).runtime();
        let rounds = bins.distribute(&mut words, &mut tile.order, ceiling, extent);
        sort_words(&mut words, &mut tile.order, rounds, extent, shape);

        #[unroll]
        for item in 0..comptime!(shape.items) {
            let slot = extent.column(item, shape);
            let (bits, index) = tile.element(0u32, tile.order[padded(slot, shape)], extent);
            let digit = pass.digit::<K>(pass.keying.key::<K>(bits));
            let column = shifts[digit] + slot;
            if slot < len && pass.writes(digit) && column < sink.rows.len {
                let index =
                    if comptime!(shape.indexed) { index } else { span.start + done + index };
                let value = if narrows { pass.keying.key::<K>(bits) >> K::new(8) } else { bits };
                sink.put::<K>(pass.row(), column, value, index);
            }
        }
    }
}

/// Where the cube's first element goes, for each of the unit's `share` of the digits.
#[cube]
fn first_places(
    pass: &Pass,
    counts: &[u32],
    #[comptime] share: usize,
    #[comptime] units: u32,
) -> Array<u32> {
    let mut places = Array::<u32>::new(share);
    let mut sum = 0u32;
    #[unroll]
    for digit in 0..share {
        let mut earlier = 0u32;
        let mut total = 0u32;
        for stretch in pass.row() * pass.stretches..(pass.row() + 1) * pass.stretches {
            let count = counts[stretch * DIGITS as usize + UNIT_POS_X as usize * share + digit];
            earlier += select(stretch < CUBE_POS, count, 0u32);
            total += count;
        }
        places[digit] = sum + earlier;
        sum += total;
    }
    let (before, _) = team_prefix(sum, comptime!(Teams::whole_cube(units)));
    #[unroll]
    for digit in 0..share {
        places[digit] += before;
    }
    places
}
