//! The search for the end of the prefix: a bracket that is narrowed by the mass in its bins.
//!
//! Every unit of the cube must call [`Prefix::narrow`].

use cubecl::prelude::*;

use super::weight::weight_of;
use crate::gpu::primitives::chunk::has;
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::output::Sink;
use crate::gpu::primitives::reader::{Reader, Span};
use crate::gpu::primitives::team::{member, region};
use crate::gpu::primitives::wide::Wide;
use crate::gpu::select::bracket::{Bracket, Division};
use crate::gpu::select::shape::{BINS, TeamShape};

/// The bins of each unit. A mass takes two words.
pub const MASS_BINS: u32 = BINS / 2;

#[derive(CubeType)]
pub struct Prefix<K: Int> {
    pub bracket: Bracket<K>,
    /// The row's first key.
    pub top: K,
    /// The mass within the bracket, and how much of it the prefix still lacks.
    within: Wide,
    pub lacking: Wide,
    bins: Shared<[Atomic<u32>]>,
    zero: u32,
    #[cube(comptime)]
    shape: TeamShape,
}

#[cube]
impl<K: Int> Prefix<K> {
    pub fn new(span: Span, zero: u32, #[comptime] shape: TeamShape) -> Prefix<K> {
        let words = comptime!(shape.teams.array(BINS * shape.teams.size));
        Prefix::<K> {
            bracket: Bracket::<K>::everything(span, shape),
            top: K::new(0),
            within: Wide::of(0u32),
            lacking: Wide::of(0u32),
            bins: Shared::<[Atomic<u32>]>::new_slice(words),
            zero,
            shape,
        }
    }

    /// The place of the team's bin `bin`.
    fn place(&self, bin: u32) -> usize {
        region(comptime!(self.shape.teams), comptime!(BINS * self.shape.teams.size))
            + 2 * bin as usize
    }

    fn own(&self, bin: u32) -> usize {
        self.place(MASS_BINS * member(comptime!(self.shape.teams)) + bin)
    }

    /// The mass in one of the unit's own bins.
    pub fn mass(&self, bin: u32) -> Wide {
        Wide::load(&self.bins, self.own(bin))
    }

    pub fn set_mass(&self, bin: u32, mass: Wide) {
        mass.store(&self.bins, self.own(bin));
    }

    pub fn clear(&self) {
        #[unroll]
        for bin in 0..MASS_BINS {
            self.set_mass(bin, Wide::of(0u32));
        }
    }

    fn weight(&self, keying: &Keying, key: K) -> Wide {
        Wide::of(weight_of::<K>(key, self.top, self.zero, comptime!(keying.format)))
    }

    /// Whether a narrowed bracket has one key left, none of whose elements can be spared.
    pub fn is_settled(&self, keying: &Keying, division: &Division<K>) -> bool {
        division.by_index
            && self.within.minus(self.lacking).is_below(self.weight(keying, division.least))
    }

    /// Adds the bracket's elements in the first `chunks` chunks to their bins.
    pub(super) fn weigh<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        chunks: u32,
        division: &Division<K>,
    ) {
        // A unit sums a run of one bin by itself, or ties would queue for that bin.
        let mut run_bin = 0u32;
        let mut run = Wide::of(0u32);
        for number in 0..chunks {
            self.bracket.visit::<E>(reader, keying, span, number);
            #[unroll]
            for item in 0..comptime!(self.shape.items) {
                if has(self.bracket.items_within, item) {
                    let key = self.bracket.chunk.keys[item as usize];
                    let index = reader.index(span, self.bracket.chunk.position(item));
                    let bin = select(
                        division.by_index,
                        division.bin_of_index(index),
                        division.bin_of_key(key),
                    );
                    if bin != run_bin {
                        run.add_to(&self.bins, self.place(run_bin));
                        run.set(Wide::of(0u32));
                        run_bin = bin;
                    }
                    let longer = run.plus(self.weight(keying, key));
                    run.set(longer);
                }
            }
        }
        run.add_to(&self.bins, self.place(run_bin));
    }

    /// Shrinks the bracket to the bin in which the prefix ends, if `needed`. Tells whether that bin has
    /// most of the mass.
    pub fn narrow(
        &mut self,
        division: &Division<K>,
        spare_share: u32,
        is_first: bool,
        needed: bool,
    ) -> bool {
        let shape = comptime!(self.shape);
        let mut sum = Wide::of(0u32);
        #[unroll]
        for bin in 0..MASS_BINS {
            let next = sum.plus(self.mass(bin));
            sum.set(next);
        }
        let (before, total) = sum.team_prefix(comptime!(shape.teams));
        if is_first {
            self.lacking.set(total.minus(total.scaled(spare_share)));
        }
        let (bin, rest, mass) =
            find_bin(&self.bins, self.own(0u32), before, sum, self.lacking, shape);
        if needed {
            self.bracket.shrink(division, bin);
            self.lacking.set(rest);
            self.within.set(mass);
        }
        total.minus(mass).is_below(mass)
    }

    /// Writes the mask of the first `chunks` chunks, in the place of indices.
    pub(super) fn write<E: Int, I: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        chunks: u32,
        sink: &mut Sink<E, I>,
        row: usize,
    ) {
        for number in 0..chunks {
            self.bracket.visit::<E>(reader, keying, span, number);
            let kept = self.bracket.items_below | self.bracket.items_within;
            #[unroll]
            for item in 0..comptime!(self.shape.items) {
                if has(self.bracket.chunk.present, item) {
                    let column = span.start + self.bracket.chunk.position(item);
                    sink.put::<K>(row, column, K::new(0), (kept >> item) & 1);
                }
            }
        }
    }
}

/// The bin in which the running mass reaches `wanted`, what is still wanted at its start, and its
/// mass.
#[cube]
fn find_bin(
    bins: &Shared<[Atomic<u32>]>,
    own: usize,
    before: Wide,
    sum: Wide,
    wanted: Wide,
    #[comptime] shape: TeamShape,
) -> (u32, Wide, Wide) {
    let teams = comptime!(shape.teams);
    let mut found = Shared::<[u32]>::new_slice(comptime!(teams.array(5)));
    let at = region(teams, 5u32);
    let mut rest = wanted.minus(before);
    if before.is_below(wanted) && !sum.is_below(rest) {
        let mut bin = 0u32;
        let mut mass = Wide::load(bins, own);
        while mass.is_below(rest) {
            let next = rest.minus(mass);
            rest.set(next);
            bin += 1;
            mass.set(Wide::load(bins, own + 2 * bin as usize));
        }
        found[at] = MASS_BINS * member(teams) + bin;
        found[at + 1] = rest.high;
        found[at + 2] = rest.low;
        found[at + 3] = mass.high;
        found[at + 4] = mass.low;
    }
    sync_cube();
    (
        found[at],
        Wide { high: found[at + 1], low: found[at + 2] },
        Wide { high: found[at + 3], low: found[at + 4] },
    )
}
