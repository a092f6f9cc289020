//! The sizes of selecting teams, and the shared memory that they take.

use super::board::capacity;
use crate::gpu::primitives::team::Teams;

/// Histogram bins that each unit of a team clears and sums.
pub const BINS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TeamShape {
    pub teams: Teams,
    /// Keys that a unit holds.
    pub items: u32,
}

impl TeamShape {
    /// The room in a team's list.
    pub fn finalists(self) -> u32 {
        capacity(self.teams.size)
    }

    pub fn shared_bytes(self, key_width: usize) -> usize {
        let teams = self.teams;
        teams.array(BINS * teams.size) * 4
            + teams.array(self.finalists()) * (2 * key_width + 4)
            + teams.collective_bytes(2 * key_width + 12)
            + teams.count as usize * 32
    }
}

/// The shared memory of teams that take a [few](super::few) first elements.
pub fn few_shared_bytes(teams: Teams, key_width: usize) -> usize {
    teams.array(board_len(teams)) * 2 * key_width
        + (teams.array(teams.size) + teams.array(2) + 2) * 4
}

/// The last entry holds the bound.
pub fn board_len(teams: Teams) -> u32 {
    capacity(teams.size).max(teams.size) + 1
}
