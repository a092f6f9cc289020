//! A hash table in device memory whose slots hold the position of an element.
//!
//! Positions need no sentinel key and no 64-bit atomics, and keeping the lowest makes the contents
//! independent of timing.

use cubecl::prelude::*;

use super::bits::{NONE, hash, scale};

/// The elements that a table's positions refer to.
#[cube]
pub trait Keys<K: Int>: CubeType {
    fn key_at(&self, position: u32) -> K;
}

/// Slots for `keys` different keys. One always stays empty, which ends every probe.
pub fn slots_for(keys: usize) -> usize {
    (keys + keys / 2 + 1).min(u32::MAX as usize)
}

/// `slots` slots, `spacing` words apart from word `first` on, filled with `NONE` at the start.
#[derive(CubeType)]
pub struct Table {
    pub first: usize,
    pub slots: u32,
    pub seed: u32,
    #[cube(comptime)]
    pub spacing: usize,
}

#[cube]
impl Table {
    /// The word of `key`'s slot and the position in it, or else those of an empty slot.
    pub fn find<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        key: K,
    ) -> (usize, u32) {
        self.probe::<K, S>(words, source, key, NONE.runtime(), false)
    }

    /// As [`Self::find`], but takes the empty slot for `position`, whose key is `key`.
    pub fn claim<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        key: K,
        position: u32,
    ) -> (usize, u32) {
        self.probe::<K, S>(words, source, key, position, true)
    }

    fn probe<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        key: K,
        position: u32,
        #[comptime] claims: bool,
    ) -> (usize, u32) {
        let mut slot = scale(hash::<K>(key, self.seed), self.slots);
        let mut holder = NONE.runtime();
        loop {
            let word = self.word(slot);
            holder = words[word].load();
            if claims {
                // WGSL's exchange can fail and still report the expected value, so read again.
                while holder == NONE {
                    words[word].compare_exchange_weak(NONE, position);
                    holder = words[word].load();
                }
            }
            if holder == position {
                break;
            }
            if source.key_at(holder) == key {
                break;
            }
            slot = select(slot + 1 == self.slots, 0u32, slot + 1);
        }
        (self.word(slot), holder)
    }

    pub fn word(&self, slot: u32) -> usize {
        self.first + slot as usize * comptime!(self.spacing)
    }
}
