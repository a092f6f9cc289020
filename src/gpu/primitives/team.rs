//! Teams: equal groups of a cube's units, each working on its own row.
//!
//! Every unit of the cube must call the collective functions here, and each receives its team's
//! result. They go through shared memory, so they hold for any plane size and with no plane ops.

use cubecl::prelude::*;

/// Partial results that a unit combines in one step.
const FAN: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Teams {
    /// Units in a team: a power of two.
    pub size: u32,
    /// Teams in a cube.
    pub count: u32,
    /// Whether consecutive units belong to different teams, which suits rows that are columns.
    pub interleaved: bool,
}

impl Teams {
    pub fn whole_cube(units: u32) -> Self {
        Self { size: units, count: 1, interleaved: false }
    }

    pub fn units(self) -> u32 {
        self.size * self.count
    }

    /// The length of an array with `len` entries for each team. See [`region`].
    pub fn array(self, len: u32) -> usize {
        (self.count * (len | 1)) as usize
    }

    /// An upper bound on the shared memory of one collective call on values of `bytes` bytes.
    pub fn collective_bytes(self, bytes: usize) -> usize {
        self.array(self.size + 3 * (self.size / FAN)) * bytes
    }
}

#[cube]
pub fn team(#[comptime] teams: Teams) -> u32 {
    if comptime!(teams.interleaved) { UNIT_POS_X % teams.count } else { UNIT_POS_X / teams.size }
}

#[cube]
pub fn member(#[comptime] teams: Teams) -> u32 {
    if comptime!(teams.interleaved) { UNIT_POS_X / teams.count } else { UNIT_POS_X % teams.size }
}

/// Where this team's `len` entries of a shared array start. An odd pitch spreads teams over the
/// banks.
#[cube]
pub fn region(#[comptime] teams: Teams, #[comptime] len: u32) -> usize {
    (team(teams) * comptime!(len | 1)) as usize
}

/// The lane-wise minimum over the team. Complement a lane to get its maximum.
///
/// A barrier must lie between two runs of the same call.
#[cube]
pub fn team_min<T: Int, N: Size>(value: Vector<T, N>, #[comptime] teams: Teams) -> Vector<T, N> {
    let size = comptime!(teams.size);
    let mut values = Shared::<[Vector<T, N>]>::new_slice(comptime!(teams.array(size)));
    let (first, member) = (region(teams, size), member(teams));
    values[first + member as usize] = value;
    sync_cube();
    let mut least = value;
    if comptime!(size > FAN) {
        if member < FAN {
            for step in 1..comptime!(size / FAN) {
                least = min(least, values[first + (step * FAN + member) as usize]);
            }
            values[first + member as usize] = least;
        }
        sync_cube();
    }
    if comptime!(size <= 2 * FAN) || member == 0 {
        for other in 0..comptime!(size.min(FAN)) {
            least = min(least, values[first + other as usize]);
        }
    }
    if comptime!(size > 2 * FAN) {
        if member == 0 {
            values[first] = least;
        }
        sync_cube();
        least = values[first];
    }
    least
}

/// The sum over the team's earlier members, and the sum over all of them.
///
/// A barrier must lie between two runs of the same call.
#[cube]
pub fn team_prefix(value: u32, #[comptime] teams: Teams) -> (u32, u32) {
    let (size, groups) = (comptime!(teams.size), comptime!(teams.size / FAN));
    // Each group's values, then the totals of the group, of those before it, and of all.
    let pitch = comptime!(FAN + 3);
    let len = comptime!(size.max(groups * pitch));
    let mut values = Shared::<[u32]>::new_slice(comptime!(teams.array(len)));
    let (first, member) = (region(teams, len), member(teams));
    let group = first + (member / FAN * pitch) as usize;
    values[group + (member % FAN) as usize] = value;
    sync_cube();
    if comptime!(size <= FAN) {
        sum_split(&values, first, member, 1u32, size)
    } else {
        let own = first + (member * pitch) as usize;
        if member < groups {
            let mut sum = 0u32;
            #[unroll]
            for at in 0..FAN as usize {
                let next = sum + values[own + at];
                values[own + at] = sum;
                sum = next;
            }
            values[own + FAN as usize] = sum;
        }
        sync_cube();
        if member < groups {
            let (before, total) = sum_split(&values, first + FAN as usize, member, pitch, groups);
            values[own + FAN as usize + 1] = before;
            values[own + FAN as usize + 2] = total;
        }
        sync_cube();
        (
            values[group + FAN as usize + 1] + values[group + (member % FAN) as usize],
            values[group + FAN as usize + 2],
        )
    }
}

/// The sums of the first `split` and of all `len` values, which lie `pitch` apart from `first`.
#[cube]
fn sum_split(
    values: &Shared<[u32]>,
    first: usize,
    split: u32,
    #[comptime] pitch: u32,
    #[comptime] len: u32,
) -> (u32, u32) {
    let mut before = 0u32;
    let mut total = 0u32;
    for at in 0..len {
        before = select(at == split, total, before);
        total += values[first + (at * pitch) as usize];
    }
    (before, total)
}

/// Repeated votes of the whole cube, at one barrier each.
#[derive(CubeType)]
pub struct Vote {
    /// Two flags in turn, so that a vote cannot overtake the reading of the one before.
    flags: Shared<[Atomic<u32>]>,
    round: u32,
}

#[cube]
impl Vote {
    /// A barrier must lie between this and the first vote.
    pub fn new() -> Vote {
        let flags = Shared::<[Atomic<u32>]>::new_slice(2usize);
        if UNIT_POS_X < 2 {
            flags[UNIT_POS_X as usize].store(0u32);
        }
        Vote { flags, round: 0u32 }
    }

    /// The largest `ballot` of any unit. Ballots are below 4. Also a barrier.
    pub fn max(&mut self, ballot: u32) -> u32 {
        self.round += 1;
        let flag = (self.round & 1) as usize;
        if ballot != 0 {
            self.flags[flag].fetch_max(self.round * 4 + ballot);
        }
        sync_cube();
        max(self.flags[flag].load(), self.round * 4) & 3
    }

    pub fn any(&mut self, ballot: bool) -> bool {
        self.max(u32::cast_from(ballot)) != 0
    }
}
