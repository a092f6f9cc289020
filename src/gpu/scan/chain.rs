//! Lets the tiles of a row hand their totals on within one launch.
//!
//! Every tile's total is posted on a board, and with the last of each `FAN` that of its group, and
//! so on upwards. A tile's carry is the sum of up to `FAN - 1` posts at each level. Unlike the usual
//! look-back, which takes whatever is ready, that fixes the order of the additions.
//!
//! Cubes are numbered by tickets, so a cube waits only for cubes that have started. That they keep
//! running holds under CUDA and HIP, and other runtimes do not come here.

use cubecl::prelude::*;

use super::Form;
use crate::gpu::context::Gpu;
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::team::team_scan;

const FAN_BITS: u32 = 5;
const FAN: u32 = 1 << FAN_BITS;
/// Keeps the posts off the cache line of the tickets.
const FIRST_POST: usize = 32;

fn levels(tiles: usize) -> u32 {
    tiles.next_power_of_two().ilog2().div_ceil(FAN_BITS)
}

/// The units that a cube needs for rows of `tiles`: one for each post that it reads.
pub(super) fn units(tiles: usize) -> usize {
    (levels(tiles) * FAN) as usize
}

/// An empty board for totals of `bytes` bytes.
pub(super) fn board(gpu: &Gpu, rows: usize, tiles: usize, bytes: usize) -> BoardLaunch {
    let words = gpu.scratch(FIRST_POST + rows * tiles * levels(tiles) as usize * bytes / 2, 4);
    gpu.fill(&words, NONE);
    BoardLaunch::new(words.arg(), tiles, levels(tiles))
}

/// Totals are an `A`, whose bits are a `W`. All units of a cube must call each method.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Board {
    /// The first counts the tickets. A later one holds 16 bits of a total, and so shows by itself
    /// that it has been written.
    words: Box<[Atomic<u32>]>,
    pub tiles: usize,
    levels: u32,
}

#[cube]
impl Board {
    /// The number of cubes that started before this one.
    pub fn take_ticket(&mut self) -> usize {
        let mut ticket = Shared::<[u32]>::new_slice(1usize);
        if UNIT_POS_X == 0 {
            ticket[0] = self.words[0].fetch_add(1u32) + 1;
        }
        sync_cube();
        ticket[0] as usize
    }

    /// Posts the `total` of tile `number`, and those of the groups that end with it.
    pub fn announce<A: Numeric, W: Int>(
        &mut self,
        row: usize,
        number: u32,
        total: A,
        #[comptime] form: Form,
    ) {
        let mut sum = total;
        self.post::<A, W>(row, 0u32, number, sum);
        for level in 0..min(u32::trailing_zeros(number + 1) / FAN_BITS, self.levels - 1) {
            sum += self.siblings::<A, W>(row, number, level, level + 1, form);
            self.post::<A, W>(row, level + 1, number >> ((level + 1) * FAN_BITS), sum);
            sync_cube();
        }
    }

    /// The sum of the tiles before tile `number`.
    pub fn carry<A: Numeric, W: Int>(&self, row: usize, number: u32, #[comptime] form: Form) -> A {
        self.siblings::<A, W>(row, number, 0u32, self.levels, form)
    }

    /// Waits for and adds up, at each of the levels `from..to`, the earlier posts of the tile's group.
    fn siblings<A: Numeric, W: Int>(
        &self,
        row: usize,
        number: u32,
        from: u32,
        to: u32,
        #[comptime] form: Form,
    ) -> A {
        let (level, sibling) = (from + UNIT_POS_X / FAN, UNIT_POS_X % FAN);
        let own = number >> (min(level, to - 1) * FAN_BITS);
        let bytes = W::size().comptime();
        let at = self.place::<W>(row, level, own / FAN * FAN + sibling);
        let mut bits = W::new(0);
        let mut missing = level < to && sibling < own % FAN;
        while missing {
            let mut any = 0u32;
            bits = W::new(0);
            #[unroll]
            for piece in 0..comptime!(bytes / 2) {
                let word = self.words[at + piece].load();
                any |= word;
                bits |= W::cast_from(word) << W::new(comptime!(16 * piece as i64));
            }
            missing = any == NONE;
        }
        let (_, sum) = team_scan::<A>(A::reinterpret(bits), form.teams, form.plane);
        sum
    }

    fn post<A: Numeric, W: Int>(&mut self, row: usize, level: u32, number: u32, total: A) {
        let bytes = W::size().comptime();
        if UNIT_POS_X < comptime!(bytes as u32 / 2) {
            let piece = u32::cast_from(W::reinterpret(total) >> W::cast_from(16 * UNIT_POS_X));
            let at = self.place::<W>(row, level, number);
            self.words[at + UNIT_POS_X as usize].store(piece & 0xffff);
        }
    }

    fn place<W: Int>(&self, row: usize, level: u32, number: u32) -> usize {
        let bytes = W::size().comptime();
        let post = (row * self.levels as usize + level as usize) * self.tiles + number as usize;
        FIRST_POST + post * comptime!(bytes / 2)
    }
}
