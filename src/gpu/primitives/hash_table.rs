//! A hash table in device memory whose slots hold the position of an element.
//!
//! Positions need no sentinel key and no 64-bit atomics, and keeping the lowest makes the contents
//! independent of timing. The bits that a position leaves free hold more of the hash, which spares
//! nearly every look at an element with another key.

use cubecl::prelude::*;

use super::bits::{NONE, bit_length, hash, low_bits, mix, scale};

/// The elements that a table's positions refer to.
#[cube]
pub trait Keys<K: Int>: CubeType {
    fn key_at(&self, position: u32) -> K;
}

/// Slots for `keys` different keys. One always stays empty, which ends every probe.
pub fn slots_for(keys: usize) -> usize {
    /// While the cache holds the table, its longest probe decides the time, and later its size.
    const CACHED_KEYS: usize = 1 << 21;
    (keys + (keys / 2).max(2 * keys.min(CACHED_KEYS)) + 1).min(u32::MAX as usize)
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
}

#[cube]
impl Table {
    /// The lowest position of `key`, or `NONE`.
    pub fn find<K: Int, S: Keys<K>>(&self, words: &[Atomic<u32>], source: &S, key: K) -> u32 {
        let (_, content) = self.probe::<K, S>(words, source, key, NONE.runtime(), false);
        select(content == NONE, NONE, content & self.position_mask())
    }

    /// Offers `position`, whose key is `key`. Returns the word of its slot, and the position that
    /// it met there, which is itself if it came first.
    pub fn insert<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        key: K,
        position: u32,
    ) -> (usize, u32) {
        let mask = self.position_mask();
        let (word, mut content) = self.probe::<K, S>(words, source, key, position, true);
        if position < content & mask {
            content = words[word].fetch_min((content & !mask) | position);
        }
        (word, content & mask)
    }

    fn position_mask(&self) -> u32 {
        low_bits(bit_length::<u32>(self.elements))
    }

    /// The word of `key`'s slot and its content, or those of an empty slot unless it `claims` that.
    fn probe<K: Int, S: Keys<K>>(
        &self,
        words: &[Atomic<u32>],
        source: &S,
        key: K,
        position: u32,
        #[comptime] claims: bool,
    ) -> (usize, u32) {
        let (hash, mask) = (hash::<K>(key, self.seed), self.position_mask());
        let own = (mix(hash) & !mask) | position;
        let mut slot = scale(hash, self.slots);
        let mut content = NONE.runtime();
        loop {
            let word = self.word(slot);
            content = words[word].load();
            if claims {
                // WGSL's exchange can fail and still report the expected value, so read again.
                while content == NONE {
                    words[word].compare_exchange_weak(NONE, own);
                    content = words[word].load();
                }
            }
            let mut found = content == own;
            if !found && (content ^ mix(hash)) <= mask {
                found = source.key_at(content & mask) == key;
            }
            if found {
                break;
            }
            slot = select(slot + 1 == self.slots, 0u32, slot + 1);
        }
        (self.word(slot), content)
    }

    pub fn word(&self, slot: u32) -> usize {
        self.first + slot as usize * comptime!(self.spacing)
    }

    /// The position in a slot that is not empty.
    pub fn position(&self, content: u32) -> u32 {
        content & self.position_mask()
    }
}
