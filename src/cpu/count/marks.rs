//! A bitmap that numbers its marks.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::cpu::buffer::zeroed;
use crate::cpu::masks::{BLOCK, WORD, list_bits, ones, running_counts};
use crate::cpu::parallel::{Outputs, share, task_len};
use crate::cpu::simd::{level, vectorised};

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

    /// The word that holds `place`.
    #[inline(always)]
    pub fn word(&self, place: usize) -> u64 {
        self.words[place / WORD][0]
    }

    /// The marks among `places`, which begin a word. `list` has room for a block more than those.
    pub fn list<'a>(&self, places: Range<usize>, list: &'a mut [u32]) -> &'a [u32] {
        let mut len = 0;
        dispatch!(level(), simd => for first in places.step_by(BLOCK) {
            len = list_bits(simd, (self.word(first) >> (first % WORD)) as u32, first, list, len);
        });
        &list[..len]
    }

    /// The number of the last mark up to each place from `first` on, which begins a word.
    pub fn latest(&self, first: usize, numbers: &mut [u32]) {
        vectorised(
            #[inline(always)]
            || {
                let words = &self.words[first / WORD..];
                for (numbers, &[bits, before]) in numbers.chunks_mut(WORD).zip(words) {
                    let base = (before as u32).wrapping_sub(1);
                    for (number, count) in numbers.iter_mut().zip(&running_counts(bits)) {
                        *number = base.wrapping_add((*count).into());
                    }
                }
            },
        );
    }

    /// The first mark from `place` on, which begins a word, or else the number of places.
    pub fn next(&self, place: usize) -> usize {
        let word = place.div_ceil(WORD);
        let Some(&[_, before]) = self.words.get(word) else { return self.len };
        let word = self.words.partition_point(|&[_, other]| other <= before) - 1;
        ones(self.words[word][0]).next().map_or(self.len, |bit| word * WORD + bit)
    }

    /// Splits `list`, which has an item for each mark or is empty, by the tasks that they are in.
    pub fn split<'a, T: Send>(
        &self,
        mut list: &'a mut [T],
    ) -> impl ExactSizeIterator<Item = &'a mut [T]> {
        self.tasks().map(move |places| {
            let end = if places.end == self.len { self.count } else { self.before(places.end) };
            list.take(end - self.before(places.start))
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
