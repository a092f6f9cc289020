//! Lists the keys that pass a test, without a branch for each.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use crate::cpu::buffer::{fetch_ahead, zeroed};
use crate::cpu::keys::Keying;
use crate::cpu::masks::{BLOCK, list_bits};
use crate::cpu::parallel::{Outputs, share};
use crate::cpu::simd::level;
use crate::cpu::word::{Key, Word};

/// Elements whose keys are made at once.
const BATCH: usize = 16 * BLOCK;

/// A place in the stable order, between blocks: after the smaller keys, and after `key` itself in
/// the blocks before `block`.
#[derive(Clone, Copy)]
pub struct Cut<K> {
    pub key: K,
    pub block: usize,
}

impl<K: Key> Cut<K> {
    pub const END: Self = Self { key: K::MAX, block: usize::MAX };

    /// The mask of the `keys` of block `number` that precede the cut.
    #[inline(always)]
    fn before<S: Simd>(self, simd: S, keys: &[K; BLOCK], number: usize) -> u32 {
        let strict = number >= self.block;
        if strict && self.key == K::ZERO {
            return 0;
        }
        let last = K::Vector::<S>::splat(simd, self.key.minus(K::wrap(strict.into())));
        let (lanes, mut mask) = (K::Vector::<S>::LEN, 0);
        for (part, keys) in keys.chunks_exact(lanes).enumerate() {
            let bits = K::Vector::<S>::from_slice(simd, keys).simd_le(last).to_bitmask();
            mask |= (bits as u32) << (part * lanes);
        }
        mask
    }
}

/// The elements from one cut to another.
#[derive(Clone, Copy)]
pub struct Window<K> {
    pub low: Option<Cut<K>>,
    pub high: Cut<K>,
    /// Once this many are kept, later ties with `high` are not wanted.
    pub enough: usize,
}

/// Keys of a row in their own order, with their positions.
pub struct Candidates<K> {
    pub keys: Vec<K>,
    pub positions: Vec<u32>,
    /// How many elements precede the window.
    pub below: usize,
    batch: Box<[K; BATCH]>,
    list: Box<[u32; BATCH + BLOCK]>,
}

impl<K: Key> Default for Candidates<K> {
    fn default() -> Self {
        let (batch, list) = (Box::new([K::ZERO; _]), Box::new([0; _]));
        // glibc may take a small buffer from another thread's arena, and then locks that to grow it.
        let (keys, positions) = (Vec::with_capacity(BATCH), Vec::with_capacity(BATCH));
        Self { keys, positions, below: 0, batch, list }
    }
}

impl<K: Key> Candidates<K> {
    pub fn clear(&mut self) {
        self.keys.clear();
        self.positions.clear();
        self.below = 0;
    }

    pub fn holds(&self, ranks: &Range<usize>) -> bool {
        self.below <= ranks.start && ranks.end <= self.below + self.keys.len()
    }

    /// Adds those of a part of a row, which starts at the multiple `first` of a block.
    pub fn add<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        part: &[W],
        first: usize,
        window: Window<K>,
    ) {
        for (first, batch) in (first..).step_by(BATCH).zip(part.chunks(BATCH)) {
            keying.fill(&mut *self.batch, batch);
            if part.len() > BATCH {
                fetch_ahead(batch);
            }
            self.add_batch(first, batch.len(), window);
        }
    }

    fn add_batch(&mut self, first: usize, len: usize, window: Window<K>) {
        let kept = dispatch!(level(), simd => self.list_batch(simd, first / BLOCK, len, window));
        let list = &self.list[..kept];
        self.keys.extend(list.iter().map(|&at| self.batch[at as usize % BATCH]));
        self.positions.extend(list.iter().map(|&at| first as u32 + at));
    }

    #[inline(always)]
    fn list_batch<S: Simd>(
        &mut self,
        simd: S,
        first_block: usize,
        len: usize,
        Window { low, mut high, enough }: Window<K>,
    ) -> usize {
        let (lacking, mut kept, mut below) = (enough.saturating_sub(self.keys.len()), 0, 0);
        let (mut masks, mut filled) = ([0; BATCH / BLOCK], 0u32);
        let blocks = &self.batch.as_chunks::<BLOCK>().0[..len.div_ceil(BLOCK)];
        for (number, (keys, within)) in blocks.iter().zip(&mut masks).enumerate() {
            if kept >= lacking {
                std::hint::cold_path();
                high.block = 0;
            }
            let present = u32::MAX >> ((number + 1) * BLOCK).saturating_sub(len);
            *within = high.before(simd, keys, first_block + number) & present;
            if let Some(low) = low {
                let earlier = low.before(simd, keys, first_block + number) & present;
                below += earlier.count_ones() as usize;
                *within &= !earlier;
            }
            kept += within.count_ones() as usize;
            filled |= u32::from(*within != 0) << number;
        }
        self.below += below;
        let mut listed = 0;
        while filled != 0 {
            let number = filled.trailing_zeros() as usize % masks.len();
            listed = list_bits(simd, masks[number], number * BLOCK, &mut *self.list, listed);
            filled &= filled - 1;
        }
        listed
    }

    /// Takes those of all `parts`, which follow each other.
    pub fn join(&mut self, parts: &[Self]) {
        let len = parts.iter().map(|part| part.keys.len()).sum();
        (self.keys, self.positions) = (zeroed(len), zeroed(len));
        self.below = parts.iter().map(|part| part.below).sum();
        let mut rest = (&mut self.keys[..], &mut self.positions[..]);
        let copies = parts.iter().map(|part| (part, rest.take(part.keys.len())));
        share(copies, |(part, (keys, positions))| {
            keys.copy_from_slice(&part.keys);
            positions.copy_from_slice(&part.positions);
        });
    }
}
