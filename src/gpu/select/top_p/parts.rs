//! Top-p for few long rows, each shared between several cubes.
//!
//! Cubes cannot wait for each other, so each round is a launch. In it every cube of a row adds up the
//! masses that all left in the round before, narrows its own copy of the bracket, and weighs its part.

use cubecl::prelude::*;

use super::prefix::{MASS_BINS, Prefix};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::all_ones;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::wide::Wide;
use crate::gpu::select::shape::TeamShape;

/// What a cube notes for later rounds. The bracket takes four words, and the lacking mass two.
const LEAST: usize = 0;
const GREATEST: usize = 1;
const DONE: usize = 2;
const TOP: usize = 3;
const LACKING: usize = 4;
const BRACKET: usize = 6;
const NOTES: usize = 10;

pub(super) fn mask(
    gpu: &Gpu,
    source: &Source,
    ordering: Ordering,
    spare_share: u32,
    (shape, part_len): (TeamShape, usize),
    output: &Output,
) {
    let (values, layout) = (&source.matrix.buffer, source.matrix.layout);
    let (parts, bins) = (layout.len.div_ceil(part_len), MASS_BINS * shape.teams.size);
    let cubes = layout.count * parts;
    let notes = gpu.scratch(cubes * NOTES, values.key_width());
    let masses = gpu.scratch(2 * cubes * bins as usize, 8);
    // The first round finds the range of the keys, and the last only writes. The others each settle
    // some bits of a key or an index.
    let bits = [ordering.format.bits, layout.len.next_power_of_two().ilog2()];
    for round in 0..2 + bits.map(|bits| bits.div_ceil(bins.ilog2())).iter().sum::<u32>() {
        launch!(
            gpu,
            cubes,
            shape.teams.units(),
            mask_parts(
                source.arg(),
                output.arg(),
                ordering.arg(),
                notes.arg(),
                masses.arg(),
                RoundLaunch::new(round, parts, part_len as u32, cubes),
                spare_share,
                0,
                shape,
                output.types(values),
            )
        );
    }
}

#[derive(CubeLaunch, CubeType)]
struct Round {
    number: u32,
    parts: usize,
    part_len: u32,
    cubes: usize,
}

#[cube]
impl Round {
    /// Where `cube` leaves the mass of this unit's `bin` in round `number`.
    fn place(&self, number: u32, cube: usize, bin: u32) -> usize {
        ((number % 2) as usize * self.cubes + cube) * (MASS_BINS * CUBE_DIM_X) as usize
            + (bin * CUBE_DIM_X + UNIT_POS_X) as usize
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn mask_parts<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    sink: &mut Sink<E, I>,
    keying: Keying,
    notes: &mut [K],
    masses: &mut [Vector<u32, Const<2>>],
    round: Round,
    spare_share: u32,
    zero: u32,
    #[comptime] shape: TeamShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    if CUBE_POS >= round.cubes {
        terminate!();
    }
    let (row, own) = (CUBE_POS / round.parts, CUBE_POS * NOTES);
    if round.number > 0 && notes[own + DONE] != K::new(0) {
        terminate!();
    }
    let start = (CUBE_POS % round.parts) as u32 * round.part_len;
    let span = reader.span(row, start, min(round.part_len, reader.rows.len - start));
    let mut prefix = Prefix::<K>::new(span, zero, shape);
    let chunks = prefix.bracket.chunk.count(span);
    if round.number == 0 {
        let (least, greatest) = prefix.bracket.key_range::<E>(&reader, &keying, span, chunks);
        if UNIT_POS_X == 0 {
            notes[own + LEAST] = least;
            notes[own + GREATEST] = greatest;
            notes[own + DONE] = K::new(0);
        }
        terminate!();
    }

    let (first_cube, end) = (row * round.parts, (row + 1) * round.parts);
    let bins = comptime!(MASS_BINS * shape.teams.size);
    if round.number == 1 {
        let mut least = all_ones::<K>();
        let mut greatest = K::new(0);
        for cube in first_cube..end {
            least = min(least, notes[cube * NOTES + LEAST]);
            greatest = max(greatest, notes[cube * NOTES + GREATEST]);
        }
        prefix.top = least;
        prefix.bracket.enclose(least, greatest);
    } else {
        prefix.top = notes[own + TOP];
        prefix.lacking.high = u32::cast_from(notes[own + LACKING]);
        prefix.lacking.low = u32::cast_from(notes[own + LACKING + 1]);
        prefix.bracket.restore(&*notes, own + BRACKET);
        #[unroll]
        for bin in 0..MASS_BINS {
            let mut sum = Wide::of(0u32);
            for cube in first_cube..end {
                let mass = masses[round.place(round.number - 1, cube, bin)];
                let next = sum.plus(Wide { high: mass.extract(0usize), low: mass.extract(1usize) });
                sum.set(next);
            }
            prefix.set_mass(bin, sum);
        }
        let division = prefix.bracket.division(reader.rows.len, bins);
        prefix.narrow(&division, spare_share, round.number == 2, true.runtime());
    }

    let division = prefix.bracket.division(reader.rows.len, bins);
    if round.number > 1 && prefix.is_settled(&keying, &division) {
        prefix.write::<E, I>(&reader, &keying, span, chunks, sink, row);
        if UNIT_POS_X == 0 {
            notes[own + DONE] = K::new(1);
        }
        terminate!();
    }
    prefix.clear();
    sync_cube();
    prefix.weigh::<E>(&reader, &keying, span, chunks, &division);
    sync_cube();
    #[unroll]
    for bin in 0..MASS_BINS {
        let mass = prefix.mass(bin);
        let mut words = Vector::<u32, Const<2>>::new(mass.high);
        words.insert(1usize, mass.low);
        masses[round.place(round.number, CUBE_POS, bin)] = words;
    }
    if UNIT_POS_X == 0 {
        notes[own + TOP] = prefix.top;
        notes[own + LACKING] = K::cast_from(prefix.lacking.high);
        notes[own + LACKING + 1] = K::cast_from(prefix.lacking.low);
        prefix.bracket.save(notes, own + BRACKET);
    }
}
