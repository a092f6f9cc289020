//! Atomic updates that many units make to one word.

use cubecl::prelude::*;

/// An atomic minimum. Reading first keeps the units from queueing on the word.
#[cube]
pub fn lower(word: &Atomic<u32>, value: u32) {
    if value < word.load() {
        word.fetch_min(value);
    }
}
