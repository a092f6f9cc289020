//! Counts a row whose values lie close together in one shared counter for each value.
//!
//! Counting starts before the range is known, on counters that wrap around, and is thrown away if
//! the range turns out to exceed them.

use cubecl::prelude::*;

use super::row::Row;
use super::shape::{CountShape, MINIMA};
use crate::gpu::count::census::coding::{has_ordinal, ordinal};
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::{NONE, all_ones};
use crate::gpu::primitives::team::{Vote, member, region};

/// The column of the row's mode, or `NONE` if any row of the cube has too wide a range. The whole
/// cube must call it.
#[cube]
pub(super) fn mode_column<E: Int, K: Int>(
    row: &Row<E>,
    counters: &Shared<[Atomic<u32>]>,
    #[comptime] shape: CountShape,
) -> u32 {
    let (teams, items) = (comptime!(shape.teams), comptime!(shape.items));
    let (size, capacity) = (comptime!(teams.size), comptime!(shape.capacity()));
    let minima = Shared::<[Atomic<u32>]>::new_slice(comptime!(teams.array(MINIMA)));
    let (own, first, member) = (region(teams, MINIMA), region(teams, capacity), member(teams));
    let mut vote = Vote::new();

    // Offsets count from a base that lies one capacity before the row's first element.
    let (reach, window) = (K::cast_from(capacity), K::cast_from(comptime!(2 * capacity)));
    let anchor = ordinal::<K>(row.keying, row.bits::<K>(0u32));
    let base = min(max(anchor, reach) - reach, all_ones::<K>() - window + K::new(1));
    let mut offsets = Array::<u32>::new(items as usize);
    let mut least = NONE.runtime();
    let mut most = 0u32;
    #[unroll]
    for item in 0..items {
        let bits = row.bits::<K>(min(item * size + member, row.len - 1));
        let offset = u32::cast_from(min(ordinal::<K>(row.keying, bits) - base, window));
        offsets[item as usize] = offset;
        least = min(least, offset);
        most = select(has_ordinal::<K>(row.keying, bits), max(most, offset), NONE);
    }
    #[unroll]
    for item in 0..items {
        counters[first + (item * size + member) as usize].store(0u32);
    }
    for at in range_stepped(member, MINIMA, size) {
        minima[own + at as usize].store(NONE);
    }
    sync_cube();

    lower(&minima[own], least);
    lower(&minima[own + 1], !most);
    if most < comptime!(2 * capacity) {
        #[unroll]
        for item in 0..items {
            if item * size + member < row.len {
                counters[first + (offsets[item as usize] % capacity) as usize].fetch_add(1u32);
            }
        }
    }
    sync_cube();

    least = minima[own].load();
    most = !minima[own + 1].load();
    let wide = most >= comptime!(2 * capacity) || most - least >= capacity;
    if !wide {
        // A count above its distance from the top, so that the smallest value wins a tie.
        let mut best = 0u32;
        for offset in range_stepped(least + member, most + 1, size) {
            let count = counters[first + (offset % capacity) as usize].load();
            best = max(best, (count << 16) | (most - offset));
        }
        lower(&minima[own + 2], !best);
    }
    let mut column = NONE.runtime();
    if !vote.any(wide) {
        let wanted = most - (!minima[own + 2].load() & 0xffff);
        #[unroll]
        for back in 0..items {
            let item = comptime!(items - 1 - back);
            column = select(offsets[item as usize] == wanted, item * size + member, column);
        }
        lower(&minima[own + 3], column);
        sync_cube();
        column = minima[own + 3].load();
    }
    column
}
