//! A hash table in device memory whose slots hold the position of an element.
//!
//! Positions need no sentinel key and no 64-bit atomics, and keeping the lowest makes the contents
//! independent of timing. The bits that a position leaves free hold more of the hash, which spares
//! nearly every look at an element with another key.

use cubecl::prelude::*;

use super::bits::{NONE, bit_length, hash, low_bits, mix, scale};
use crate::gpu::context::Gpu;

/// The elements that a table's positions refer to.
#[cube]
pub trait Keys<K: Int>: CubeType {
    fn key_at(&self, position: u32) -> K;
}

/// Slots for `keys` different keys. One always stays empty, which ends every probe.
pub fn slots_for(keys: usize, spare_percent: usize) -> usize {
    let slots = keys as u64 * (100 + spare_percent as u64) / 100 + 1;
    slots.min(u32::MAX.into()) as usize
}

impl Gpu {
    /// Whether a compare-exchange that reports the expected value has stored. WGSL's may not have.
    pub fn has_strong_exchange(&self) -> bool {
        self.client.name() == "cuda"
    }
}

/// `slots` slots, `spacing` words apart from word `first` on, filled with `NONE` at the start.
#[derive(CubeType)]
pub struct Table {
    pub first: usize,
    pub slots: u32,
    /// Every position is below this.
    pub elements: u32,
    pub seed: u32,
    #[cube(comptime)]
    pub spacing: usize,
    #[cube(comptime)]
    pub strong_exchange: bool,
}

#[cube]
impl Table {
    pub fn hash<K: Int>(&self, key: K) -> u32 {
        hash::<K>(key, self.seed)
    }

    /// The lowest position of `key`, or `NONE`. Plain loads keep a frequent key in the near cache.
    pub fn find<K: Int, S: Keys<K>>(&self, words: &[u32], source: &S, key: K) -> u32 {
        let hash = self.hash::<K>(key);
        let mut slot = scale(hash, self.slots);
        let mut content = NONE.runtime();
        loop {
            // The units of a plane wait for each other here, and then fetch their keys together.
            content = words[self.word(slot)];
            while content != NONE && !self.may_hold(content, hash) {
                slot = self.after(slot);
                content = words[self.word(slot)];
            }
            let mut ends = content == NONE;
            if !ends {
                ends = source.key_at(self.position(content)) == key;
            }
            if ends {
                break;
            }
            slot = self.after(slot);
        }
        select(content == NONE, NONE, self.position(content))
    }

    /// Offers `position`, whose key has `hash`. Returns the word of its slot, and the position that
    /// it met there, which is itself if it came first.
    pub fn insert<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        hash: u32,
        position: u32,
    ) -> (usize, u32) {
        let own = (mix(hash) & !self.position_mask()) | position;
        let mut slot = scale(hash, self.slots);
        let mut content = NONE.runtime();
        loop {
            content = self.claim(words, self.word(slot), own);
            while !self.may_hold(content, hash) {
                slot = self.after(slot);
                content = self.claim(words, self.word(slot), own);
            }
            let mut ends = content == own;
            if !ends {
                ends = source.key_at(self.position(content)) == source.key_at(position);
            }
            if ends {
                break;
            }
            slot = self.after(slot);
        }
        if own < content {
            content = words[self.word(slot)].fetch_min(own);
        }
        (self.word(slot), self.position(content))
    }

    /// Stores `own` if the word is empty, and returns what it then holds.
    fn claim(&self, words: &[Atomic<u32>], word: usize, own: u32) -> u32 {
        let mut content = NONE.runtime();
        if comptime!(self.strong_exchange) {
            content = words[word].compare_exchange_weak(NONE, own);
            content = select(content == NONE, own, content);
        } else {
            while content == NONE {
                content = words[word].compare_exchange_weak(NONE, own);
                if content == NONE {
                    content = words[word].load();
                }
            }
        }
        content
    }

    fn may_hold(&self, content: u32, hash: u32) -> bool {
        (content ^ mix(hash)) <= self.position_mask()
    }

    fn after(&self, slot: u32) -> u32 {
        select(slot + 1 == self.slots, 0u32, slot + 1)
    }

    fn position_mask(&self) -> u32 {
        low_bits(bit_length::<u32>(self.elements))
    }

    pub fn word(&self, slot: u32) -> usize {
        self.first + slot as usize * comptime!(self.spacing)
    }

    /// The position in a slot that is not empty.
    pub fn position(&self, content: u32) -> u32 {
        content & self.position_mask()
    }
}
