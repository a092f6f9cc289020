//! The size of a counting team, and the shared memory that it takes.

use crate::gpu::primitives::team::Teams;

/// A team's minima: its least offset, the complements of its greatest and of its best, and the
/// first column of that.
pub const MINIMA: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountShape {
    pub teams: Teams,
    /// Elements that a unit takes.
    pub items: u32,
}

impl CountShape {
    /// Elements that a team takes, and slots that it has. A position and a count share 32 bits.
    pub fn capacity(self) -> u32 {
        self.teams.size * self.items
    }

    pub fn shared_bytes(self, key_width: usize) -> usize {
        self.teams.array(self.capacity()) * (key_width + 4)
            + self.teams.collective_bytes(key_width + 4)
            + self.teams.array(MINIMA) * 4
            + 16
    }
}
