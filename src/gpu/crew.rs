//! Crews: [teams](super::primitives::team) whose size is a run-time value, so that one kernel serves all sizes.

use cubecl::prelude::*;

/// Cubes of `units` units, in crews of `size`. Both are powers of two. If `interleaved`,
/// consecutive units belong to different crews, which suits rows that are columns.
pub fn crews(units: usize, size: usize, interleaved: bool) -> CrewsLaunch {
    let count = units / size;
    let (crew_shift, member_shift) =
        if interleaved { (0, count.ilog2()) } else { (size.ilog2(), 0) };
    CrewsLaunch::new(size as u32, count as u32, crew_shift, member_shift)
}

#[derive(CubeLaunch, CubeType)]
pub struct Crews {
    pub size: u32,
    pub count: u32,
    crew_shift: u32,
    member_shift: u32,
}

#[cube]
impl Crews {
    /// This unit's crew within the cube.
    pub fn crew(&self) -> u32 {
        (UNIT_POS_X >> self.crew_shift) & (self.count - 1)
    }

    /// This unit's crew within the launch, if its cube is number `cube`.
    pub fn number(&self, cube: usize) -> usize {
        cube * self.count as usize + self.crew() as usize
    }

    pub fn member(&self) -> u32 {
        (UNIT_POS_X >> self.member_shift) & (self.size - 1)
    }

    /// The unit that is `distance` members after this one.
    pub fn ahead(&self, distance: u32) -> u32 {
        UNIT_POS_X + (distance << self.member_shift)
    }
}
