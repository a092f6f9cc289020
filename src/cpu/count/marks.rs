//! A bitmap that numbers its marks.

use std::ops::Range;

use crate::cpu::buffer::zeroed;
use crate::cpu::parallel::{share, task_len};
use crate::cpu::simd::vectorised;

/// The places in a word of the bitmap.
pub(super) const WORD: usize = 64;

pub(super) struct Marks {
    /// A word, and the number of marks before it.
    words: Vec<[u64; 2]>,
    len: usize,
    pub count: usize,
}

impl Marks {
    /// The places in each task, of `len` in all.
    pub fn step(len: usize) -> usize {
        task_len(len, 1).next_multiple_of(WORD)
    }

    /// Calls `mark(task, first_place, words)` for each [`Self::step`] of `len` places. It sets the
    /// first half of each word.
    pub fn new<I: Send>(
        len: usize,
        tasks: impl ExactSizeIterator<Item = I>,
        mark: impl Fn(I, usize, &mut [[u64; 2]]) + Sync,
    ) -> Self {
        let (mut words, step) = (zeroed(len.div_ceil(WORD)), Self::step(len) / WORD);
        let counts = share(words.chunks_mut(step).zip(tasks).enumerate(), |(at, (words, task))| {
            mark(task, at * step * WORD, words);
            number(words, 0)
        });
        let mut count = 0;
        let befores = counts.iter().map(|&own| {
            count += own;
            count - own
        });
        share(words.chunks_mut(step).zip(befores), |(words, before)| number(words, before));
        Self { words, len, count: count as usize }
    }

    /// The number of marks before `place`.
    #[inline(always)]
    pub fn before(&self, place: usize) -> usize {
        let [bits, before] = self.words[place / WORD];
        before as usize + (bits & ((1 << (place % WORD)) - 1)).count_ones() as usize
    }

    /// The word that begins at `place`.
    #[inline(always)]
    pub fn word(&self, place: usize) -> u64 {
        self.words[place / WORD][0]
    }

    /// The first mark from `place` on, which begins a word, or else the number of places.
    pub fn next(&self, place: usize) -> usize {
        let word = place.div_ceil(WORD);
        let Some(&[_, before]) = self.words.get(word) else { return self.len };
        let word = self.words.partition_point(|&[_, other]| other <= before) - 1;
        ones(self.words[word][0]).next().map_or(self.len, |bit| word * WORD + bit)
    }

    /// Splits `list`, which has an item for each mark or is empty, by the tasks that they are in.
    pub fn split<'a, T>(
        &self,
        mut list: &'a mut [T],
    ) -> impl ExactSizeIterator<Item = &'a mut [T]> {
        self.tasks().map(move |places| {
            let end = if places.end == self.len { self.count } else { self.before(places.end) };
            list.split_off_mut(..end - self.before(places.start)).unwrap_or_default()
        })
    }

    pub fn tasks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        crate::cpu::parallel::ranges(self.len, Self::step(self.len))
    }
}

/// Numbers `words` on from `count`, and returns where that ends.
fn number(words: &mut [[u64; 2]], mut count: u64) -> u64 {
    vectorised(
        #[inline(always)]
        || {
            for [bits, before] in words {
                (*before, count) = (count, count + u64::from(bits.count_ones()));
            }
            count
        },
    )
}

/// Up to a word of `flags`, the first in the lowest bit.
#[inline(always)]
pub(super) fn pack(flags: impl Iterator<Item = bool>) -> u64 {
    let mut bytes = [0u8; WORD];
    for (byte, flag) in bytes.iter_mut().zip(flags) {
        *byte = flag.into();
    }
    let mut word = 0;
    for (at, &eight) in bytes.as_chunks().0.iter().enumerate() {
        // The product has the low bit of each byte in its top byte.
        word |= u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * at);
    }
    word
}

/// The places of the ones in `word`, lowest first.
#[inline(always)]
pub(super) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}
