//! The stable order of keys that fit the cache.
//!
//! A network sorts words, each the leading bits of a key's code above its position. The few that
//! agree in those bits are then settled by insertion, or sorted the same way by their next bits.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::sample::{Stretches, sorted_sample};
use super::{network, tiny};
use crate::cpu::buffer::{aligned, room};
use crate::cpu::keys::Keying;
use crate::cpu::masks::{BLOCK, list_bits};
use crate::cpu::simd::{level, vectorised};
use crate::cpu::squeeze::Survey;
use crate::cpu::word::Key;

/// Longer rows leave a word too few bits of its key.
pub const LONGEST: usize = 1 << 14;
/// Shorter rows have bits to spare, and are not worth a sample.
const SHORTEST_SAMPLED: usize = 513;
/// A run that goes on for this many words after one that is out of place is sorted anew.
const LONGEST_INSERTION: usize = 12;

/// Scratch that successive rows reuse.
#[derive(Default)]
pub struct Tile {
    words: Vec<u32>,
    sorted: Vec<u32>,
    for_runs: Option<Box<Tile>>,
}

impl Tile {
    /// The positions of `keys` in stable order.
    pub fn order<K: Key>(&mut self, keys: &[K], keying: &Keying<K>) -> &[u32] {
        self.order_by(keys, keying, keys.len() >= SHORTEST_SAMPLED)
    }

    /// The same, for keys that are known to lie close together.
    pub fn order_close<K: Key>(&mut self, keys: &[K], keying: &Keying<K>) -> &[u32] {
        self.order_by(keys, keying, false)
    }

    fn order_by<K: Key>(&mut self, keys: &[K], keying: &Keying<K>, sampled: bool) -> &[u32] {
        let len = keys.len();
        if len <= tiny::LONGEST {
            let order = &mut room(&mut self.sorted, tiny::LONGEST)[..len];
            tiny::order(keys, order);
            return order;
        }
        let padded = len.next_power_of_two().max(network::SHORTEST);
        let words = aligned(&mut self.words, padded + BLOCK);
        let sorted = aligned(&mut self.sorted, padded + BLOCK);
        let exact = if sampled {
            let stretches = Stretches::of(&sorted_sample(keys, |key| key));
            encode(&mut words[..padded], keys, stretches.bits(), move |key| stretches.code(key));
            false
        } else {
            let squeeze = Survey::of(keying.of_keys(), keys).squeeze();
            encode(&mut words[..padded], keys, squeeze.bits(), move |key| squeeze.code(key))
        };
        network::sort(&mut words[..padded], &mut sorted[..padded]);

        let mask = padded as u32 - 1;
        let listed = match exact {
            true => 0,
            false => dispatch!(level(), simd => list_alike(simd, sorted, len, mask, words)),
        };
        let sorted = &mut sorted[..len];
        Repair { keys, keying, mask, tile: &mut self.for_runs }.settle(sorted, &words[..listed]);
        vectorised(
            #[inline(always)]
            || sorted.iter_mut().for_each(|word| *word &= mask),
        );
        sorted
    }
}

/// Makes the words from codes of `bits` bits, and returns whether all of those fit.
fn encode<K: Key>(words: &mut [u32], keys: &[K], bits: u32, code: impl Fn(K) -> K) -> bool {
    let position_bits = words.len().ilog2();
    let dropped = bits.saturating_sub(u32::BITS - position_bits);
    words[keys.len()..].fill(u32::MAX);
    vectorised(
        #[inline(always)]
        move || {
            for (position, (word, &key)) in words.iter_mut().zip(keys).enumerate() {
                *word = ((code(key) >> dropped).widen() as u32) << position_bits | position as u32;
            }
        },
    );
    dropped == 0
}

/// Lists the places among the first `len` whose word has the code of the one before.
#[inline(always)]
fn list_alike<S: Simd>(simd: S, words: &[u32], len: usize, mask: u32, list: &mut [u32]) -> usize {
    let (lanes, mut listed) = (S::u32s::LEN, 0);
    for first in (0..len - 1).step_by(BLOCK) {
        let (block, mut alike) = (&words[first..first + BLOCK + 1], 0);
        for part in 0..BLOCK / lanes {
            let earlier = S::u32s::from_slice(simd, &block[part * lanes..][..lanes]);
            let later = S::u32s::from_slice(simd, &block[part * lanes + 1..][..lanes]);
            alike |= ((earlier ^ later).simd_le(mask).to_bitmask() as u32) << (part * lanes);
        }
        let present = u32::MAX >> (first + BLOCK).saturating_sub(len - 1);
        listed = list_bits(simd, alike & present, first + 1, list, listed);
    }
    listed
}

struct Repair<'a, K> {
    keys: &'a [K],
    keying: &'a Keying<K>,
    /// The bits of a word that hold its position.
    mask: u32,
    tile: &'a mut Option<Box<Tile>>,
}

impl<K: Key> Repair<'_, K> {
    fn key(&self, word: u32) -> K {
        self.keys[(word & self.mask) as usize]
    }

    fn settle(&mut self, words: &mut [u32], places: &[u32]) {
        let mut places = places.iter().map(|&place| place as usize);
        while let Some(mut place) = places.next() {
            let (word, key) = (words[place], self.key(words[place]));
            if self.key(words[place - 1]) <= key {
                continue;
            }
            let in_run = |&other: &u32| (other ^ word) <= self.mask;
            if words.get(place + LONGEST_INSERTION).is_some_and(in_run) {
                let start = place - words[..place].iter().copied().rev().take_while(in_run).count();
                let end = place + words[place..].partition_point(in_run);
                self.sort_run(&mut words[start..end]);
                places.nth(end - place - 2);
                continue;
            }
            loop {
                words[place] = words[place - 1];
                place -= 1;
                if place == 0 || self.key(words[place - 1]) <= key {
                    break;
                }
            }
            words[place] = word;
        }
    }

    /// Without a sample, so that every round is sure to settle more bits.
    #[cold]
    fn sort_run(&mut self, run: &mut [u32]) {
        let (keys, words) = (Vec::from_iter(run.iter().map(|&word| self.key(word))), run.to_vec());
        let order = self.tile.get_or_insert_default().order_close(&keys, self.keying);
        run.iter_mut().zip(order).for_each(|(word, &at)| *word = words[at as usize]);
    }
}
