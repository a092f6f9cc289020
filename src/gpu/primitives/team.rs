//! Teams: equal groups of a cube's units, each working on its own row.
//!
//! Every unit of the cube must call the collective functions here, and each receives its team's
//! result. They go through shared memory, so they hold for any plane size and need no plane ops.

use cubecl::prelude::*;

use super::bits::NONE;
use super::key::precedes;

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

    /// The entries that a team's sums take: each group's values, then the totals of the group, of
    /// those before it, and of all.
    pub fn sums(self) -> u32 {
        self.size + 3 * (self.size / FAN)
    }

    /// An upper bound on the shared memory of one collective call on values of `bytes` bytes.
    pub fn collective_bytes(self, bytes: usize) -> usize {
        self.array(self.sums()) * bytes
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

/// The `tag` of the team's member with the lowest key, and among those the lowest tag. Groups of
/// `plane` units settle theirs by shuffles, so 1 uses no plane ops.
///
/// A barrier must lie between two runs of the same call.
#[cube]
pub fn team_first<K: Int>(
    key: K,
    tag: u32,
    #[comptime] teams: Teams,
    #[comptime] plane: u32,
) -> u32 {
    let lanes = comptime!(if teams.interleaved { 1 } else { plane.min(teams.size) });
    if comptime!(lanes > 1) {
        gather_plane();
    }
    let mut least = key;
    #[unroll]
    for level in 0..comptime!(lanes.ilog2()) {
        least = min(least, shuffle_xor::<K>(least, comptime!(1u32 << level)));
    }
    let mut first = select(key == least, tag, NONE);
    #[unroll]
    for level in 0..comptime!(lanes.ilog2()) {
        first = min(first, plane_shuffle_xor(first, comptime!(1u32 << level)));
    }

    let groups = comptime!(teams.size / lanes);
    if comptime!(groups > 1) {
        let mut keys = Shared::<[K]>::new_slice(comptime!(teams.array(groups)));
        let mut tags = Shared::<[u32]>::new_slice(comptime!(teams.array(groups)));
        let (start, group) = (region(teams, groups), member(teams) / lanes);
        let leads = member(teams) == group * lanes;
        // Each round leaves a quarter of the groups' results, until all units can read all.
        #[unroll]
        for round in 0..comptime!(groups.ilog2().div_ceil(2)) {
            let left = comptime!(groups >> (2 * round));
            let apart = comptime!((left / 4).max(1));
            if group < left && leads {
                keys[start + group as usize] = least;
                tags[start + group as usize] = first;
            }
            sync_cube();
            if comptime!(apart == 1) || (group < apart && leads) {
                #[unroll]
                for step in 0..comptime!(left.min(4)) {
                    let at = start + (step * apart + group % apart) as usize;
                    let (other, other_tag) = (keys[at], tags[at]);
                    first = select(precedes::<K>(other, other_tag, least, first), other_tag, first);
                    least = min(least, other);
                }
            }
        }
    }
    first
}

/// On CUDA a shuffle reaches only the units that happen to run together, and after a branch or a
/// wait that need not be all.
#[cube]
fn gather_plane() {
    sync_plane();
}

/// In 32-bit halves, which every device with plane ops can shuffle.
#[cube]
fn shuffle_xor<K: Int>(value: K, #[comptime] mask: u32) -> K {
    let width = K::size_bits().comptime();
    let low = K::cast_from(plane_shuffle_xor(u32::cast_from(value), mask));
    if comptime!(width > 32) {
        low | (K::cast_from(plane_shuffle_xor(u32::cast_from(value >> K::new(32)), mask))
            << K::new(32))
    } else {
        low
    }
}

/// [`team_sums`] of one count.
#[cube]
pub fn team_prefix(value: u32, #[comptime] teams: Teams) -> (u32, u32) {
    team_scan::<u32>(value, teams, 1u32)
}

/// [`team_sums`] of one number. Groups of `plane` units add theirs by shuffles, so 1 uses no plane
/// ops. Each `plane` has its own order of additions.
#[cube]
pub fn team_scan<T: Numeric>(value: T, #[comptime] teams: Teams, #[comptime] plane: u32) -> (T, T) {
    if comptime!(plane == 1 || teams.size < plane || teams.interleaved) {
        let (before, total) = team_sums::<T, Const<1>>(Vector::new(value), teams);
        (before.extract(0usize), total.extract(0usize))
    } else {
        let (lane, group, groups) =
            (UNIT_POS_X % plane, member(teams) / plane, comptime!(teams.size / plane));
        gather_plane();
        let mut sum = value;
        #[unroll]
        for level in 0..comptime!(plane.ilog2()) {
            let distance = comptime!(1u32 << level);
            let earlier = plane_shuffle_up(sum, distance);
            sum += select(lane >= distance, earlier, T::from_int(0));
        }
        let within = select(lane > 0, plane_shuffle_up(sum, 1u32), T::from_int(0));
        let mut totals = Shared::<[Vector<T, Const<1>>]>::new_slice(comptime!(teams.array(groups)));
        if lane == plane - 1 {
            totals[region(teams, groups) + group as usize] = Vector::new(sum);
        }
        sync_cube();
        let (before, total) =
            sum_split::<T, Const<1>>(&totals, region(teams, groups), group, 1u32, groups);
        (before.extract(0usize) + within, total.extract(0usize))
    }
}

/// The lane-wise sum over the team's earlier members, and that over all of them, in a fixed order.
///
/// A barrier must lie between two runs of the same call.
#[cube]
pub fn team_sums<T: Numeric, N: Size>(
    value: Vector<T, N>,
    #[comptime] teams: Teams,
) -> (Vector<T, N>, Vector<T, N>) {
    let mut values = Shared::<[Vector<T, N>]>::new_slice(comptime!(teams.array(teams.sums())));
    team_sums_in::<T, N>(&mut values, value, teams)
}

/// [`team_sums`], in shared memory that several calls take turns in.
#[cube]
pub fn team_sums_in<T: Numeric, N: Size>(
    values: &mut Shared<[Vector<T, N>]>,
    value: Vector<T, N>,
    #[comptime] teams: Teams,
) -> (Vector<T, N>, Vector<T, N>) {
    let (size, groups) = (comptime!(teams.size), comptime!(teams.size / FAN));
    let pitch = comptime!(FAN + 3);
    let (first, member) = (region(teams, comptime!(teams.sums())), member(teams));
    let group = first + (member / FAN * pitch) as usize;
    values[group + (member % FAN) as usize] = value;
    sync_cube();
    if comptime!(size <= FAN) {
        sum_split::<T, N>(&*values, first, member, 1u32, size)
    } else {
        let own = first + (member * pitch) as usize;
        if member < groups {
            let mut sum = Vector::<T, N>::new(T::from_int(0));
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
            let (before, total) =
                sum_split::<T, N>(&*values, first + FAN as usize, member, pitch, groups);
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
fn sum_split<T: Numeric, N: Size>(
    values: &Shared<[Vector<T, N>]>,
    first: usize,
    split: u32,
    #[comptime] pitch: u32,
    #[comptime] len: u32,
) -> (Vector<T, N>, Vector<T, N>) {
    let mut before = Vector::<T, N>::new(T::from_int(0));
    let mut total = Vector::<T, N>::new(T::from_int(0));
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
