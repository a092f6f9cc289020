//! A team's short list of pairs in shared memory, ranked by counting.

use cubecl::prelude::*;

use crate::gpu::primitives::key::precedes;
use crate::gpu::primitives::team::{Teams, member, region};

/// The room on a board for a team of `size`. Ranking a full one takes its square in steps.
pub fn capacity(size: u32) -> u32 {
    (8 * size).min(288)
}

#[derive(CubeType)]
pub struct Board<K: Int> {
    /// A key and a tie-breaker, which one load fetches.
    pairs: Shared<[Vector<K, Const<2>>]>,
    first: usize,
}

#[cube]
impl<K: Int> Board<K> {
    pub fn new(#[comptime] teams: Teams, #[comptime] len: u32) -> Board<K> {
        let pairs = Shared::<[Vector<K, Const<2>>]>::new_slice(comptime!(teams.array(len)));
        Board::<K> { pairs, first: region(teams, len) }
    }

    pub fn set(&mut self, entry: u32, key: K, index: u32) {
        let mut pair = Vector::<K, Const<2>>::new(key);
        pair.insert(1usize, K::cast_from(index));
        self.pairs[self.first + entry as usize] = pair;
    }

    pub fn get(&self, entry: u32) -> (K, u32) {
        let pair = self.pairs[self.first + entry as usize];
        (pair.extract(0usize), u32::cast_from(pair.extract(1usize)))
    }

    /// How many of the first `len` entries precede `entry`.
    pub fn rank(&self, entry: u32, len: u32) -> u32 {
        let (key, index) = self.get(entry);
        let mut ahead = 0u32;
        for other in 0..len {
            let (other_key, other_index) = self.get(other);
            ahead += u32::cast_from(precedes::<K>(other_key, other_index, key, index));
        }
        ahead
    }

    /// Copies the one of `rank` among the first `len` entries to entry `target`, which lies past
    /// them. The whole cube must call it; it ends with a barrier.
    pub fn elect(&mut self, rank: u32, len: u32, target: u32, #[comptime] teams: Teams) {
        for entry in range_stepped(member(teams), len, comptime!(teams.size)) {
            if self.rank(entry, len) == rank {
                let (key, index) = self.get(entry);
                self.set(target, key, index);
            }
        }
        sync_cube();
    }
}
