//! A cheap bound for a small k. The k-th best of the best pairs of some groups has k pairs up to
//! it.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::all_ones;
use crate::gpu::primitives::chunk::Chunk;
use crate::gpu::primitives::key::precedes;
use crate::gpu::primitives::team::{Teams, member, region, team};

/// Groups whose best pair each unit tracks.
pub const GROUPS: u32 = 4;

/// A key of all ones stands for a group with no element, and then bounds nothing.
#[derive(CubeType)]
pub struct Bests<K: Int> {
    keys: Array<K>,
    positions: Array<u32>,
    #[cube(comptime)]
    teams: Teams,
}

#[cube]
impl<K: Int> Bests<K> {
    pub fn new(#[comptime] teams: Teams) -> Bests<K> {
        let mut bests = Bests::<K> {
            keys: Array::<K>::new(GROUPS as usize),
            positions: Array::<u32>::new(GROUPS as usize),
            teams,
        };
        #[unroll]
        for group in 0..GROUPS as usize {
            bests.keys[group] = all_ones::<K>();
            bests.positions[group] = 0u32;
        }
        bests
    }

    pub fn see(&mut self, chunk: &Chunk<K>) {
        #[unroll]
        for group in 0..GROUPS {
            let mut least = chunk.keys[group as usize];
            #[unroll]
            for turn in 1..comptime!(chunk.items / GROUPS) {
                least = min(least, chunk.keys[comptime!((turn * GROUPS + group) as usize)]);
            }
            let mut first = comptime!(chunk.items - GROUPS + group).runtime();
            #[unroll]
            for turn in 2..comptime!(chunk.items / GROUPS + 1) {
                let item = comptime!(chunk.items - turn * GROUPS + group);
                first = select(chunk.keys[item as usize] == least, item, first);
            }
            if least < self.keys[group as usize] {
                self.keys[group as usize] = least;
                self.positions[group as usize] = chunk.position(first);
            }
        }
    }

    /// Merges the team's groups into `groups`, and returns the best pair of that `rank`. The whole
    /// cube must call it.
    pub fn of_rank(&self, rank: u32, groups: u32) -> (K, u32) {
        let (teams, size) = (comptime!(self.teams), comptime!(self.teams.size));
        // The last entries hold the results.
        let len = comptime!(teams.array(GROUPS * size));
        let mut keys = Shared::<[K]>::new_slice(comptime!(len + teams.count as usize));
        let mut positions = Shared::<[u32]>::new_slice(comptime!(len + teams.count as usize));
        let (first, result) = (region(teams, comptime!(GROUPS * size)), len + team(teams) as usize);
        #[unroll]
        for group in 0..GROUPS {
            let at = first + (group * size + member(teams)) as usize;
            keys[at] = self.keys[group as usize];
            positions[at] = self.positions[group as usize];
        }
        if member(teams) == 0 {
            keys[result] = all_ones::<K>();
            positions[result] = 0u32;
        }
        sync_cube();
        for group in range_stepped(member(teams), groups, size) {
            let own = first + group as usize;
            for part in range_stepped(group + groups, comptime!(GROUPS * size), groups) {
                let (key, position) =
                    (keys[first + part as usize], positions[first + part as usize]);
                if precedes::<K>(key, position, keys[own], positions[own]) {
                    keys[own] = key;
                    positions[own] = position;
                }
            }
        }
        sync_cube();
        for group in range_stepped(member(teams), groups, size) {
            let (key, position) = (keys[first + group as usize], positions[first + group as usize]);
            let mut ahead = 0u32;
            for eight in range_stepped(first, first + groups as usize, 8usize) {
                #[unroll]
                for step in 0..8usize {
                    ahead += u32::cast_from(precedes::<K>(
                        keys[eight + step],
                        positions[eight + step],
                        key,
                        position,
                    ));
                }
            }
            if ahead == rank && key != all_ones::<K>() {
                keys[result] = key;
                positions[result] = position;
            }
        }
        sync_cube();
        (keys[result], positions[result])
    }
}
