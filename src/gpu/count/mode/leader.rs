//! The best value so far: the most frequent, and among those the smallest.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::all_ones;
use crate::gpu::primitives::team::{Teams, team_min};

#[derive(CubeType)]
pub struct Leader<K: Int> {
    /// 0 until a value has been seen.
    pub count: u32,
    pub key: K,
    /// Where to find the value's first occurrence.
    pub place: u32,
}

#[cube]
impl<K: Int> Leader<K> {
    pub fn new() -> Leader<K> {
        Leader::<K> { count: 0u32, key: all_ones::<K>(), place: 0u32 }
    }

    pub fn consider(&mut self, count: u32, key: K, place: u32) {
        if count > self.count || (count == self.count && key < self.key) {
            self.count = count;
            self.key = key;
            self.place = place;
        }
    }

    /// The team's best count, and whether this unit's leader is the team's. No unit's is if the
    /// count is 0. The whole cube must call it.
    pub fn elect(&self, #[comptime] teams: Teams) -> (u32, bool) {
        let count = !team_min::<u32, Const<1>>(Vector::new(!self.count), teams).extract(0usize);
        let key = select(self.count == count, self.key, all_ones::<K>());
        let least = team_min::<K, Const<1>>(Vector::new(key), teams).extract(0usize);
        (count, count != 0 && self.count == count && self.key == least)
    }

    /// Stores the cube's best count and its place, for a later kernel to choose among the cubes.
    pub fn publish(&self, leaders: &mut [u32], #[comptime] cube: Teams) {
        let (count, leads) = self.elect(cube);
        if leads || (count == 0 && UNIT_POS_X == 0) {
            leaders[2 * CUBE_POS] = count;
            leaders[2 * CUBE_POS + 1] = self.place;
        }
    }
}
