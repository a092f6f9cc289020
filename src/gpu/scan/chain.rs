//! Lets the tiles of a row hand their totals on within one launch, so that the row is read once.
//!
//! Every tile posts its total on a board, and the last of each `FAN` also posts that of its group,
//! and so on upwards. A tile's carry is the sum of up to `FAN - 1` posts at each level. Unlike the
//! usual look-back, which takes whatever is ready, that fixes the order of the additions.
//!
//! Tiles are numbered by tickets, so a cube waits only for cubes that have started. That they keep
//! running holds under CUDA and HIP, and other runtimes do not come here.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::NONE;

const FAN_BITS: u32 = 5;
const FAN: u32 = 1 << FAN_BITS;
pub(super) const MOST_LEVELS: u32 = 4;
/// One unit reads each post.
pub(super) const UNITS: usize = (FAN * MOST_LEVELS) as usize;

pub(super) fn levels(tiles: usize) -> u32 {
    tiles.next_power_of_two().ilog2().div_ceil(FAN_BITS)
}

/// The size of a board, which must start as all [`NONE`]. A word holds 16 bits of a total, and so
/// shows by itself that it has been written. The first counts the tickets.
pub(super) fn words(rows: usize, tiles: usize, bytes: usize) -> usize {
    FIRST_POST + rows * tiles * levels(tiles) as usize * bytes / 2
}

/// Keeps the posts off the cache line of the tickets.
const FIRST_POST: usize = 32;

/// The number of cubes that started before this one. All units must call it.
#[cube]
pub(super) fn take_ticket(board: &mut [Atomic<u32>]) -> u32 {
    let mut ticket = Shared::<[u32]>::new_slice(1usize);
    if UNIT_POS_X == 0 {
        ticket[0] = board[0].fetch_add(1u32) + 1;
    }
    sync_cube();
    ticket[0]
}

/// Posts the `total` of tile `number`, and returns the sum of the row's earlier tiles. All units
/// must call it. `W` holds the bits of an `A`.
#[cube]
pub(super) fn look_back<A: Numeric, W: Int>(
    board: &mut [Atomic<u32>],
    row: usize,
    tiles: usize,
    number: u32,
    total: A,
    #[comptime] levels: u32,
) -> A {
    let first = row * tiles * comptime!(levels as usize);
    let mut seen = Shared::<[A]>::new_slice(comptime!((levels * FAN + 1) as usize));
    if UNIT_POS_X == 0 {
        post::<A, W>(board, first + number as usize, total);
    }
    let (own_level, sibling) = (UNIT_POS_X / FAN, UNIT_POS_X % FAN);
    let group = number >> (min(own_level, levels - 1) * FAN_BITS);
    let wanted = own_level < levels && sibling < group % FAN;
    let at = first + own_level as usize * tiles + (group / FAN * FAN + sibling) as usize;
    // All levels are asked at once, but waited for in turn: a post must not wait for a higher one.
    let mut bits = W::new(0);
    let mut missing = wanted;
    if wanted {
        missing = !peek::<W>(board, at, &mut bits);
    }
    let mut carry = A::from_int(0);
    #[unroll]
    for level in 0..levels {
        if own_level == level {
            while missing {
                missing = !peek::<W>(board, at, &mut bits);
            }
            seen[UNIT_POS_X as usize] = A::reinterpret(bits);
        }
        sync_cube();
        if UNIT_POS_X == 0 {
            let mut sum = A::from_int(0);
            #[unroll]
            for earlier in 0..FAN - 1 {
                sum += seen[(level * FAN + earlier) as usize];
            }
            carry += sum;
            let above = comptime!((level + 1) * FAN_BITS);
            if comptime!(level + 1 < levels) && u32::trailing_zeros(number + 1) >= above {
                let at = first + comptime!(level as usize + 1) * tiles + (number >> above) as usize;
                post::<A, W>(board, at, carry + total);
            }
        }
    }
    if UNIT_POS_X == 0 {
        seen[comptime!((levels * FAN) as usize)] = carry;
    }
    sync_cube();
    seen[comptime!((levels * FAN) as usize)]
}

#[cube]
fn post<A: Numeric, W: Int>(board: &mut [Atomic<u32>], at: usize, total: A) {
    let bytes = W::size().comptime();
    #[unroll]
    for piece in 0..comptime!(bytes / 2) {
        let bits = W::reinterpret(total) >> W::new(comptime!(16 * piece as i64));
        board[FIRST_POST + at * comptime!(bytes / 2) + piece].store(u32::cast_from(bits) & 0xffff);
    }
}

/// Reads post `at` into `bits`, and returns whether it was all there.
#[cube]
fn peek<W: Int>(board: &mut [Atomic<u32>], at: usize, bits: &mut W) -> bool {
    let bytes = W::size().comptime();
    let mut any = 0u32;
    let mut joined = W::new(0);
    #[unroll]
    for piece in 0..comptime!(bytes / 2) {
        let word = board[FIRST_POST + at * comptime!(bytes / 2) + piece].load();
        any |= word;
        joined |= W::cast_from(word) << W::new(comptime!(16 * piece as i64));
    }
    *bits = joined;
    any != NONE
}
