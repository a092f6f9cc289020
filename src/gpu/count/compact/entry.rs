//! An entry of a batch as kernels see it.

use cubecl::prelude::*;

use crate::gpu::count::census::coding::{CODING_WORDS, Coding, join};
use crate::gpu::primitives::bits::low_bits;
use crate::gpu::primitives::hash_table::{Keys, KeysExpand, Table};

/// The words that describe an entry. Starts and lengths are those of its seeds, `src` and `dst`.
pub const STARTS: usize = 0;
pub const LENS: usize = 3;
pub const FIRST_CUBE: usize = 6;
const FIRST_ELEMENT: usize = 7;
const FIRST_SLOT: usize = 8;
pub const SLOTS: usize = 9;
const SEED_SLOTS: usize = 10;
const FIRST_BITMAP_WORD: usize = 11;
pub const KIND: usize = 12;
const BOUND: usize = 13;
pub const CODING: usize = 15;
pub const WORDS: usize = CODING + CODING_WORDS;

/// Kinds of entry: any id is valid; ids are checked against a bound; an id is also its own slot.
pub const UNBOUNDED: u32 = 0;
pub const BOUNDED: u32 = 1;
pub const DIRECT: u32 = 2;

/// A [`Batch`](super::Batch) on the device. A single entry travels as scalars, which needs no
/// upload.
#[derive(CubeLaunch, CubeType)]
pub struct Entries {
    table: Box<[u32]>,
    single: Sequence<u32>,
    pub count: usize,
    bitmaps: usize,
    /// Where in the work the lengths are.
    pub lens: usize,
    pub src_outputs: usize,
    dst_outputs: usize,
    seed: u32,
    /// Whether a survey has put the codings in `table`, and whether every entry has one from the
    /// host.
    surveyed: u32,
    bounded: u32,
    #[cube(comptime)]
    uploaded: bool,
    #[cube(comptime)]
    pub ascending: bool,
    #[cube(comptime)]
    strong_exchange: bool,
}

#[cube]
impl Entries {
    fn word(&self, entry: usize, #[comptime] word: usize) -> u32 {
        if comptime!(self.uploaded) {
            self.table[entry * WORDS + word]
        } else {
            let mut value = self.single[word];
            if comptime!(word >= CODING && self.ascending) && self.surveyed != 0 {
                value = self.table[word];
            }
            value
        }
    }

    fn table(&self, first: usize, slots: u32, elements: u32) -> Table {
        let strong_exchange = comptime!(self.strong_exchange);
        Table { first, slots, elements, seed: self.seed, spacing: 1usize, strong_exchange }
    }

    pub fn get(&self, number: usize) -> Entry {
        let (seeds_start, src_start) =
            (self.word(number, STARTS) as usize, self.word(number, comptime!(STARTS + 1)) as usize);
        let dst_start = self.word(number, comptime!(STARTS + 2)) as usize;
        let (seeds, src) = (self.word(number, LENS), self.word(number, comptime!(LENS + 1)));
        let (first, slots) = (self.word(number, FIRST_SLOT) as usize, self.word(number, SLOTS));
        Entry {
            number,
            seeds_start,
            src_start,
            dst_start,
            seeds,
            src,
            dst: self.word(number, comptime!(LENS + 2)),
            first_cube: self.word(number, FIRST_CUBE),
            first_element: self.word(number, FIRST_ELEMENT),
            table: self.table(first, slots, seeds + src),
            seed_table: self.table(first + slots as usize, self.word(number, SEED_SLOTS), seeds),
            kind: self.word(number, KIND),
            bound_low: self.word(number, BOUND),
            bound_high: self.word(number, comptime!(BOUND + 1)),
            bitmap: self.bitmaps + self.word(number, FIRST_BITMAP_WORD) as usize,
            len: self.lens + number,
            unique_output: seeds_start + src_start,
            src_output: self.src_outputs + src_start,
            dst_output: self.dst_outputs + dst_start,
        }
    }

    /// Where in the work the cursors of the slices are.
    pub fn cursors(&self) -> usize {
        self.lens + self.count
    }

    pub fn coding<K: Int>(&self, number: usize) -> Coding<K> {
        Coding::<K>::from_words(
            self.word(number, CODING),
            self.word(number, comptime!(CODING + 1)),
            self.word(number, comptime!(CODING + 2)),
            self.word(number, comptime!(CODING + 3)),
        )
    }

    pub fn set_coding<K: Int>(&mut self, number: usize, coding: &Coding<K>) {
        coding.store(&mut self.table, number * WORDS + CODING);
    }

    /// Whether the entry's bitmap is over codes, and lies where its table would. Only its seeds are
    /// then hashed.
    pub fn is_coded(&self, number: usize) -> bool {
        if comptime!(self.ascending) {
            self.bounded != 0 || self.word(number, comptime!(CODING + 3)) != 0
        } else {
            false.runtime()
        }
    }

    /// This cube's entry, and this unit's place among its seeds, `src` and `dst`, which may be past
    /// them.
    pub fn locate(&self) -> (Entry, u32) {
        let mut low = 0usize;
        if comptime!(self.uploaded) {
            let mut high = self.count;
            while high - low > 1 {
                let middle = (low + high) / 2;
                if self.word(middle, FIRST_CUBE) <= CUBE_POS as u32 {
                    low = middle;
                } else {
                    high = middle;
                }
            }
        }
        let entry = self.get(low);
        let place = (CUBE_POS as u32 - entry.first_cube) * CUBE_DIM_X + UNIT_POS_X;
        (entry, place)
    }
}

#[derive(CubeType)]
pub struct Entry {
    pub number: usize,
    pub seeds_start: usize,
    pub src_start: usize,
    pub dst_start: usize,
    pub seeds: u32,
    pub src: u32,
    pub dst: u32,
    first_cube: u32,
    /// The number of ids in earlier entries.
    pub first_element: u32,
    /// The first positions among the seeds and `src`.
    pub table: Table,
    /// Those among the seeds alone. It may have no slots.
    pub seed_table: Table,
    pub kind: u32,
    bound_low: u32,
    bound_high: u32,
    /// Where in the work the bitmap over `src` is, and the length of `unique`.
    pub bitmap: usize,
    pub len: usize,
    pub unique_output: usize,
    pub src_output: usize,
    pub dst_output: usize,
}

#[cube]
impl Entry {
    pub fn admits<K: Int>(&self, id: K) -> bool {
        self.kind == UNBOUNDED || id < join::<K>(self.bound_low, self.bound_high)
    }
}

/// The word that holds `bit` of the bitmap at `bitmap`. The next word counts the earlier bits.
#[cube]
pub fn bitmap_word(bitmap: usize, bit: u32) -> usize {
    bitmap + 2 * (bit / 32) as usize
}

/// Whether `bit` of a counted bitmap is set, and how many set bits precede it.
#[cube]
pub fn rank(work: &[u32], bitmap: usize, bit: u32) -> (bool, u32) {
    let (bits, earlier) = (work[bitmap_word(bitmap, bit)], work[bitmap_word(bitmap, bit) + 1]);
    ((bits >> (bit % 32)) & 1 != 0, earlier + u32::count_ones(bits & low_bits(bit % 32)))
}

/// An entry's seeds followed by its `src`.
#[derive(CubeType)]
pub struct Known<'a, E: Int> {
    seeds: &'a [E],
    src: &'a [E],
    entry: &'a Entry,
}

#[cube]
impl<'a, E: Int, K: Int> Keys<K> for Known<'a, E> {
    fn key_at(&self, position: u32) -> K {
        self.id::<K>(position)
    }
}

#[cube]
impl<'a, E: Int> Known<'a, E> {
    pub fn new(seeds: &'a [E], src: &'a [E], entry: &'a Entry) -> Known<'a, E> {
        Known::<'a, E> { seeds, src, entry }
    }

    pub fn id<K: Int>(&self, position: u32) -> K {
        if position < self.entry.seeds {
            K::cast_from(self.seeds[self.entry.seeds_start + position as usize])
        } else {
            K::cast_from(self.src[self.entry.src_start + (position - self.entry.seeds) as usize])
        }
    }
}
