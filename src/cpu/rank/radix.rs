//! The stable order of keys that fit the cache.
//!
//! Counting passes sort words, each the leading bits of a squeezed key above its position, by a few
//! more bits than it takes to tell most apart. The runs that remain are short, or are sorted the
//! same way by their next bits, so no data takes more than a few rounds.

use super::tiny;
use crate::cpu::keys::{Extremes, Key, Keying};
use crate::cpu::simd::vectorised;

/// Wider digits would need more counters than the first cache level holds beside the words.
const WIDEST_DIGIT: u32 = 11;
/// Bits beyond those of the length that leave few words in runs.
const SPARE_BITS: u32 = 5;
const LONGEST_INSERTION: usize = 12;

/// Scratch that successive rows reuse.
#[derive(Default)]
pub struct Radix {
    words: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
}

impl Radix {
    /// Words whose low halves are the positions of `keys` in stable order.
    pub fn order<K: Key>(&mut self, keys: &[K], keying: &Keying<K>) -> &[u64] {
        self.words.resize(keys.len(), 0);
        if keys.len() <= tiny::LONGEST {
            self.words.iter_mut().zip(tiny::order(keys)).for_each(|(word, at)| *word = at.into());
            return &self.words;
        }
        self.spare.resize(keys.len(), 0);
        let mut sorter = Sorter { keys, none: keying.extremes(), counts: &mut self.counts };
        sorter.sort(&mut self.words, &mut self.spare, keys, 0..u32::MAX);
        &self.words
    }
}

struct Sorter<'a, K> {
    keys: &'a [K],
    none: Extremes<K>,
    counts: &'a mut Vec<u32>,
}

impl<K: Key> Sorter<'_, K> {
    /// Fills `words` with the ascending `positions`, in the order of their `keys`.
    fn sort(
        &mut self,
        words: &mut [u64],
        spare: &mut [u64],
        keys: &[K],
        positions: impl Iterator<Item = u32>,
    ) {
        let squeeze = self.none.of(keys).squeeze();
        let (bits, len_bits) = (squeeze.bits(), keys.len().next_power_of_two().ilog2());
        let dropped = bits.saturating_sub(32);
        let widest = len_bits.clamp(6, WIDEST_DIGIT);
        let passes = bits.min(len_bits + SPARE_BITS).min(32).div_ceil(widest);
        let digit = (bits - dropped).div_ceil(passes.max(1)).min(widest);
        let unsorted = (bits - dropped).saturating_sub(passes * digit);

        let (mut from, mut to) = if passes.is_multiple_of(2) {
            (&mut *words, &mut *spare)
        } else {
            (&mut *spare, &mut *words)
        };
        vectorised(
            #[inline(always)]
            || {
                for ((word, &key), position) in from.iter_mut().zip(keys).zip(positions) {
                    *word = (squeeze.code(key) >> dropped).widen() << 32 | u64::from(position);
                }
            },
        );
        for pass in 0..passes {
            self.pass(from, to, 32 + unsorted + pass * digit, digit);
            std::mem::swap(&mut from, &mut to);
        }
        if unsorted + dropped > 0 {
            self.repair(words, spare, 32 + unsorted, dropped == 0);
        }
    }

    fn pass(&mut self, from: &[u64], to: &mut [u64], shift: u32, bits: u32) {
        self.counts.clear();
        self.counts.resize(1 << bits, 0);
        let counts = &mut self.counts[..];
        let mask = counts.len() - 1;
        for &word in from {
            counts[(word >> shift) as usize & mask] += 1;
        }
        let mut sum = 0;
        for count in &mut *counts {
            sum += std::mem::replace(count, sum);
        }
        for &word in from {
            let next = &mut counts[(word >> shift) as usize & mask];
            to[*next as usize] = word;
            *next += 1;
        }
    }

    /// Sorts the runs of words that agree from bit `shift` up. Words that hold their `whole` key show
    /// which runs need it.
    fn repair(&mut self, words: &mut [u64], spare: &mut [u64], shift: u32, whole: bool) {
        let joined = |a: u64, b: u64| (a ^ b) >> shift == 0;
        let mut done = 0;
        loop {
            let mut pairs = words[done..].windows(2);
            let found = match whole {
                true => pairs.position(|pair| pair[0] > pair[1]),
                false => pairs.position(|pair| joined(pair[0], pair[1])),
            };
            let Some(at) = found.map(|offset| done + offset) else { return };
            let in_run = |&&word: &&u64| joined(word, words[at]);
            let start = at - words[done..at].iter().rev().take_while(in_run).count();
            done = at + words[at..].iter().take_while(in_run).count();
            self.sort_run(&mut words[start..done], &mut spare[start..done]);
        }
    }

    fn sort_run(&mut self, run: &mut [u64], spare: &mut [u64]) {
        let key = |word: u64| self.keys[word as u32 as usize];
        if run.len() <= LONGEST_INSERTION {
            return run.sort_by_key(|&word| key(word));
        }
        let (keys, positions): (Vec<_>, Vec<_>) =
            run.iter().map(|&word| (key(word), word as u32)).unzip();
        if keys.len() <= tiny::LONGEST {
            let order = tiny::order(&keys).map(usize::from);
            return run.iter_mut().zip(order).for_each(|(word, at)| *word = positions[at].into());
        }
        self.sort(run, spare, &keys, positions.into_iter());
    }
}
