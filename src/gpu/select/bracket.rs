//! A range of (key, index) pairs around the wanted rank, and the ways a team narrows it.
//!
//! Every unit of the cube must call the methods that take `teams`.

use cubecl::prelude::*;

use super::shape::{BINS, TeamShape};
use crate::gpu::primitives::bits::{NONE, all_ones, bit_length, excess, pop_lowest};
use crate::gpu::primitives::chunk::{Chunk, has};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::reader::{Reader, Span};
use crate::gpu::primitives::team::{member, region, team_min, team_prefix};

#[derive(CubeType)]
pub struct Bracket<K: Int> {
    low_key: K,
    low_index: u32,
    /// The first pair past the range.
    high_key: K,
    high_index: u32,
    /// Elements of the row that precede the range.
    pub below: u32,
    /// Elements of the row within it.
    pub len: u32,

    pub chunk: Chunk<K>,
    /// The items of the chunk that precede the range, and those within it.
    pub items_below: u32,
    pub items_within: u32,
    stale: bool,
    #[cube(comptime)]
    shape: TeamShape,
}

#[cube]
impl<K: Int> Bracket<K> {
    pub fn everything(span: Span, #[comptime] shape: TeamShape) -> Bracket<K> {
        Bracket::<K> {
            low_key: K::new(0),
            low_index: 0u32,
            high_key: all_ones::<K>(),
            high_index: NONE,
            below: 0u32,
            len: span.len,
            chunk: Chunk::<K>::new(comptime!(shape.teams.size), comptime!(shape.items)),
            items_below: 0u32,
            items_within: 0u32,
            stale: true,
            shape,
        }
    }

    /// Makes chunk `number` the current one. A row of one chunk is only ever read once.
    pub(super) fn load<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        number: u32,
    ) {
        if self.chunk.load::<E>(reader, keying, span, number, member(comptime!(self.shape.teams))) {
            self.stale = true;
        }
    }

    /// Loads chunk `number` and sorts its items into those below and within the range.
    pub(super) fn visit<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        number: u32,
    ) {
        self.load::<E>(reader, keying, span, number);
        if self.stale {
            self.stale = false;
            self.items_below = 0u32;
            self.items_within = self.chunk.present;
            if self.low_key != K::new(0) || self.low_index != 0 {
                self.items_below =
                    self.chunk.before::<E>(reader, span, self.low_key, self.low_index);
            }
            if self.high_key != all_ones::<K>() || self.high_index != NONE {
                self.items_within =
                    self.chunk.before::<E>(reader, span, self.high_key, self.high_index);
            }
            self.items_within &= !self.items_below;
        }
    }

    /// Shrinks the range to the histogram bin that holds `rank`, if `needed`.
    pub(super) fn narrow<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        rank: u32,
        index_end: u32,
        needed: bool,
    ) {
        let teams = comptime!(self.shape.teams);
        let bin_count = comptime!(BINS * teams.size);
        let bins = Shared::<[Atomic<u32>]>::new_slice(comptime!(teams.array(bin_count)));
        let first = region(teams, bin_count);
        #[unroll]
        for turn in 0..BINS {
            bins[first + (turn * comptime!(teams.size) + member(teams)) as usize].store(0u32);
        }
        let division = self.divide::<E>(reader, keying, span, index_end, needed, bin_count);
        for number in 0..select(needed, self.chunk.count(span), 0u32) {
            self.visit::<E>(reader, keying, span, number);
            if division.by_index {
                let mut pending = self.items_within;
                while pending != 0 {
                    let index = reader.index(span, self.chunk.position(pop_lowest(&mut pending)));
                    bins[first + division.bin_of_index(index) as usize].fetch_add(1u32);
                }
            } else {
                #[unroll]
                for item in 0..comptime!(self.shape.items) {
                    if has(self.items_within, item) {
                        bins[first + division.bin_of_key(self.chunk.keys[item as usize]) as usize]
                            .fetch_add(1u32);
                    }
                }
            }
        }
        sync_cube();

        let (bin, before, len) = self.find_bin(&bins, rank - self.below);
        if needed {
            self.shrink(&division, bin);
            self.below += before;
            self.len = len;
        }
    }

    /// Divides the range's keys into `bins` bins, or once one key is left its indices, which are
    /// below `index_end`. With `tight`, a pass over the row finds the keys that actually occur.
    pub(super) fn divide<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        index_end: u32,
        tight: bool,
        #[comptime] bins: u32,
    ) -> Division<K> {
        let chunks = select(tight, self.chunk.count(span), 0u32);
        let (least, greatest) = self.key_range::<E>(reader, keying, span, chunks);
        let (least, greatest) =
            (select(tight, least, self.low_key), select(tight, greatest, self.high_key));
        self.divide_between(least, greatest, index_end, bins)
    }

    /// [`Self::divide`] without a look at the row.
    pub fn division(&self, index_end: u32, #[comptime] bins: u32) -> Division<K> {
        self.divide_between(self.low_key, self.high_key, index_end, bins)
    }

    fn divide_between(
        &self,
        least: K,
        greatest: K,
        index_end: u32,
        #[comptime] bins: u32,
    ) -> Division<K> {
        let by_index = least == greatest;
        // The end's index only binds pairs with the end's key.
        let indices =
            min(select(least == self.high_key, self.high_index, NONE), index_end) - self.low_index;
        let range_bits =
            select(by_index, bit_length::<u32>(indices - 1), bit_length::<K>(greatest - least));
        let shift = excess(range_bits, comptime!(bins.ilog2()));
        Division::<K> { least, greatest, by_index, first_index: self.low_index, indices, shift }
    }

    pub fn shrink(&mut self, division: &Division<K>, bin: u32) {
        self.stale = true;
        if division.by_index {
            let skipped = bin << division.shift;
            self.low_key = division.least;
            self.high_key = division.least;
            self.low_index += skipped;
            self.high_index =
                self.low_index + min(division.indices - skipped, 1u32 << division.shift);
        } else {
            let shift = K::cast_from(division.shift);
            self.low_key = division.least + (K::cast_from(bin) << shift);
            let high_key = self.low_key
                + min(division.greatest - self.low_key, (K::new(1) << shift) - K::new(1));
            self.high_index = select(high_key == self.high_key, self.high_index, NONE);
            self.high_key = high_key;
        }
    }

    /// Writes the ends of the range to four words from `at`, for a later launch.
    pub fn save(&self, words: &mut [K], at: usize) {
        words[at] = self.low_key;
        words[at + 1] = self.high_key;
        words[at + 2] = K::cast_from(self.low_index);
        words[at + 3] = K::cast_from(self.high_index);
    }

    pub fn restore(&mut self, words: &[K], at: usize) {
        self.enclose(words[at], words[at + 1]);
        self.low_index = u32::cast_from(words[at + 2]);
        self.high_index = u32::cast_from(words[at + 3]);
    }

    pub fn enclose(&mut self, least: K, greatest: K) {
        self.stale = true;
        self.low_key = least;
        self.high_key = greatest;
    }

    /// The least and greatest key within the range, in the first `chunks` chunks.
    pub(super) fn key_range<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        chunks: u32,
    ) -> (K, K) {
        let mut least = all_ones::<K>();
        let mut greatest = K::new(0);
        for number in 0..chunks {
            self.visit::<E>(reader, keying, span, number);
            #[unroll]
            for item in 0..comptime!(self.shape.items) {
                if has(self.items_within, item) {
                    least = min(least, self.chunk.keys[item as usize]);
                    greatest = max(greatest, self.chunk.keys[item as usize]);
                }
            }
        }
        let mut range = Vector::<K, Const<2>>::new(least);
        range.insert(1usize, !greatest);
        let range = team_min::<K, Const<2>>(range, comptime!(self.shape.teams));
        (range.extract(0usize), !range.extract(1usize))
    }

    /// The bin that holds `rank`, the count of the bins before it, and its own count.
    fn find_bin(&self, bins: &Shared<[Atomic<u32>]>, rank: u32) -> (u32, u32, u32) {
        let teams = comptime!(self.shape.teams);
        let own = region(teams, comptime!(BINS * teams.size)) + (BINS * member(teams)) as usize;
        let mut sum = 0u32;
        #[unroll]
        for turn in 0..BINS {
            // Starting at different bins keeps neighbours on different banks.
            sum += bins[own + ((turn + member(teams) / 4) % BINS) as usize].load();
        }
        let (mut before, _) = team_prefix(sum, teams);
        let mut found = Shared::<[u32]>::new_slice(comptime!(teams.array(3)));
        let at = region(teams, 3u32);
        if before <= rank && rank - before < sum {
            let mut bin = 0u32;
            let mut len = bins[own].load();
            while before + len <= rank {
                before += len;
                bin += 1;
                len = bins[own + bin as usize].load();
            }
            found[at] = BINS * member(teams) + bin;
            found[at + 1] = before;
            found[at + 2] = len;
        }
        sync_cube();
        (found[at], found[at + 1], found[at + 2])
    }
}

/// Equal bins over the keys or the indices of a range.
#[derive(CubeType)]
pub struct Division<K: Int> {
    pub least: K,
    greatest: K,
    pub by_index: bool,
    first_index: u32,
    indices: u32,
    shift: u32,
}

#[cube]
impl<K: Int> Division<K> {
    pub fn bin_of_key(&self, key: K) -> u32 {
        u32::cast_from((key - self.least) >> K::cast_from(self.shift))
    }

    pub fn bin_of_index(&self, index: u32) -> u32 {
        (index - self.first_index) >> (self.shift % 32)
    }
}
