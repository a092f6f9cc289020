//! 64-bit sums from 32-bit words, as WebGPU has no 64-bit integers and WGSL no such atomics.

use cubecl::prelude::*;

use super::team::{Teams, team_prefix};

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Wide {
    pub high: u32,
    pub low: u32,
}

#[cube]
impl Wide {
    pub fn of(low: u32) -> Wide {
        Wide { high: 0u32, low }
    }

    pub fn set(&mut self, other: Wide) {
        self.high = other.high;
        self.low = other.low;
    }

    pub fn plus(&self, other: Wide) -> Wide {
        let low = self.low + other.low;
        Wide { high: self.high + other.high + u32::cast_from(low < other.low), low }
    }

    pub fn minus(&self, other: Wide) -> Wide {
        Wide {
            high: self.high - other.high - u32::cast_from(self.low < other.low),
            low: self.low - other.low,
        }
    }

    pub fn is_below(&self, other: Wide) -> bool {
        select(self.high == other.high, self.low < other.low, self.high < other.high)
    }

    /// `self * share / 2^32`, rounded down.
    pub fn scaled(&self, share: u32) -> Wide {
        let upper = Wide { high: u32::mul_hi(self.high, share), low: self.high * share };
        upper.plus(Wide::of(u32::mul_hi(self.low, share)))
    }

    /// Adds this to the sum whose high word is at `at` and whose low word follows it.
    pub fn add_to(&self, words: &Shared<[Atomic<u32>]>, at: usize) {
        if self.high | self.low != 0 {
            // Devices merge a plane's additions of a constant 1.
            if words[at + 1].fetch_add(self.low) > !self.low {
                words[at].fetch_add(1u32);
            }
            if self.high != 0 {
                words[at].fetch_add(self.high);
            }
        }
    }

    pub fn store(&self, words: &Shared<[Atomic<u32>]>, at: usize) {
        words[at].store(self.high);
        words[at + 1].store(self.low);
    }

    pub fn load(words: &Shared<[Atomic<u32>]>, at: usize) -> Wide {
        Wide { high: words[at].load(), low: words[at + 1].load() }
    }

    /// [`team_prefix`], in three parts that cannot overflow.
    pub fn team_prefix(&self, #[comptime] teams: Teams) -> (Wide, Wide) {
        let (high, all_high) = team_prefix(self.high, teams);
        let (middle, all_middle) = team_prefix(self.low >> 16, teams);
        let (low, all_low) = team_prefix(self.low & 0xffff, teams);
        (join(high, middle, low), join(all_high, all_middle, all_low))
    }
}

#[cube]
fn join(high: u32, middle: u32, low: u32) -> Wide {
    let upper = Wide { high: high + (middle >> 16), low: middle << 16 };
    upper.plus(Wide::of(low))
}
