//! Numbers the groups along the line, and writes the value, first index and count of each.

use cubecl::prelude::*;

use super::Job;
use super::line::{Kind, Line};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::count::census::coding::CODING_WORDS;
use crate::gpu::count::tiling::ITEMS;
use crate::gpu::primitives::bits::{NONE, bit_length, pop_lowest};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::{Teams, team_prefix};
use crate::order::Class;

/// `lists` has the first indices, and the counts that far behind them.
pub(super) fn list(
    gpu: &Gpu,
    job: &Job,
    values: &Buffer,
    lists: Option<(&Buffer, usize)>,
    status: &Buffer,
    padded: bool,
) {
    let ([ordered, indices], cube) = (&job.ordered, Teams::whole_cube(gpu.plain_units() as u32));
    if job.spans > 1 {
        launch!(
            gpu,
            job.spans,
            cube.size,
            count_groups(
                ordered.arg(),
                job.work.arg(),
                job.line(),
                job.ordering.arg(),
                cube,
                [ordered.word(), ordered.key()],
            )
        );
    }
    let (unused, indexed) = (gpu.unused(), lists.is_some());
    let (lists, pitch) = lists.unwrap_or((&unused, 0));
    launch!(
        gpu,
        job.spans,
        cube.size,
        list_groups(
            job.input.buffer.arg(),
            ordered.arg(),
            indices.arg(),
            job.work.arg(),
            GroupsLaunch::new(values.arg(), lists.arg(), pitch, padded.into(), indexed),
            status.arg(),
            job.line(),
            job.ordering.arg(),
            cube,
            [ordered.word(), ordered.key(), lists.word()],
        )
    );
}

/// Sums and maxima over a cube that few units add to.
#[cube]
fn cleared_words() -> Shared<[Atomic<u32>]> {
    let words = Shared::<[Atomic<u32>]>::new_slice(3usize);
    if UNIT_POS_X < 3 {
        words[UNIT_POS_X as usize].store(0u32);
    }
    sync_cube();
    words
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn count_groups<E: Int, K: Int>(
    ordered: &[E],
    work: &mut [u32],
    line: Line,
    keying: Keying,
    #[comptime] cube: Teams,
    #[define(E, K)] _types: [ElemType; 2],
) {
    if CUBE_POS >= line.spans as usize {
        terminate!();
    }
    let (units, range) = (comptime!(cube.size), line.coding::<K>(&*work).range);
    let (start, end) = line.span(range, units);
    let mut groups = 0u32;
    let mut last = 0u32;
    for tile in start..end {
        let first = (tile * units + UNIT_POS_X) * ITEMS;
        let heads = line.heads::<E, K>(ordered, &*work, &keying, range, first);
        groups += u32::count_ones(heads);
        last = select(heads == 0, last, first + bit_length::<u32>(heads) - 1);
    }
    let words = cleared_words();
    words[0].fetch_add(groups);
    words[1].fetch_max(last);
    sync_cube();
    if UNIT_POS_X < 2 {
        work[line.totals + 2 * CUBE_POS + UNIT_POS_X as usize] = words[UNIT_POS_X as usize].load();
    }
}

#[derive(CubeLaunch, CubeType)]
struct Groups<E: Int, I: Int> {
    values: Box<[E]>,
    lists: Box<[I]>,
    pitch: usize,
    padded: u32,
    #[cube(comptime)]
    indexed: bool,
}

#[cube]
impl<E: Int, I: Int> Groups<E, I> {
    fn put(&mut self, group: u32, bits: E, first: u32) {
        self.values[group as usize] = bits;
        if comptime!(self.indexed) {
            self.lists[group as usize] = I::cast_from(first);
        }
    }

    fn put_count(&mut self, group: u32, count: u32) {
        if comptime!(self.indexed) {
            self.lists[self.pitch + group as usize] = I::cast_from(count);
        }
    }
}

/// The groups before this cube's span, where the last of them begins, and the groups of all spans.
#[cube]
fn earlier_spans(line: &Line, work: &[u32], #[comptime] units: u32) -> (u32, u32, u32) {
    let words = cleared_words();
    if line.spans > 1 {
        for span in range_stepped(UNIT_POS_X, line.spans, units) {
            let (at, earlier) = (line.totals + 2 * span as usize, (span as usize) < CUBE_POS);
            words[0].fetch_add(select(earlier, work[at], 0u32));
            words[1].fetch_max(select(earlier, work[at + 1], 0u32));
            words[2].fetch_add(work[at]);
        }
    }
    sync_cube();
    (words[0].load(), words[1].load(), words[2].load())
}

/// The places where a tile's groups begin pass through shared memory, so that neighbouring units
/// write neighbouring groups. A run is counted when the next one begins.
#[cube(launch_unchecked, address_type = "dynamic")]
fn list_groups<E: Int, K: Int, I: Int>(
    input: &[E],
    ordered: &[E],
    indices: &[u32],
    work: &mut [u32],
    groups: &mut Groups<E, I>,
    status: &mut [u32],
    line: Line,
    keying: Keying,
    #[comptime] cube: Teams,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    if CUBE_POS >= line.spans as usize {
        terminate!();
    }
    let (units, indexed) = (comptime!(cube.size), comptime!(groups.indexed));
    let coding = line.coding::<K>(&*work);
    let (before, last, all) = earlier_spans(&line, &*work, units);
    let mut listed = before;
    let mut previous = last;
    let mut places = Shared::<[u32]>::new_slice(comptime!((units * ITEMS) as usize));
    let (start, end) = line.span(coding.range, units);
    for tile in start..end {
        let first = (tile * units + UNIT_POS_X) * ITEMS;
        let mut heads = line.heads::<E, K>(ordered, &*work, &keying, coding.range, first);
        let (earlier, found) = team_prefix(u32::count_ones(heads), cube);
        if indexed && coding.range == 0 && first < line.len {
            let mark = line.marks + 2 * (first / ITEMS) as usize;
            work[mark] = listed + earlier;
            work[mark + 1] = heads;
        }
        let mut slot = earlier as usize;
        while heads != 0 {
            places[slot] = first + pop_lowest(&mut heads);
            slot += 1;
        }
        sync_cube();

        for at in range_stepped(UNIT_POS_X, found, units) {
            let (group, place) = (listed + at, places[at as usize]);
            if coding.range != 0 {
                let index = !work[line.firsts + place as usize];
                let bits = match comptime!(keying.format.class) {
                    Class::Signed | Class::Unsigned => E::cast_from(coding.integer(&keying, place)),
                    // A code has lost the sign of a zero, and the bits of a bool.
                    _ => input[index as usize],
                };
                groups.put(group, bits, index);
                groups.put_count(group, work[CODING_WORDS + place as usize]);
                if indexed {
                    work[line.marks + place as usize] = group;
                }
            } else {
                let moved = comptime!(indexed && line.kind != Kind::Runs);
                let index = if moved { indices[place as usize] } else { place };
                groups.put(group, ordered[place as usize], index);
                if group != 0 {
                    let begun = select(at == 0, previous, places[max(at, 1u32) as usize - 1]);
                    groups.put_count(group - 1, place - begun);
                }
            }
        }
        previous = select(found == 0, previous, places[max(found, 1u32) as usize - 1]);
        listed += found;
        sync_cube();
    }

    let total = select(line.spans > 1, all, listed);
    if CUBE_POS + 1 == line.spans as usize && UNIT_POS_X == 0 {
        status[0] = total;
        status[1] = NONE;
        if coding.range == 0 && total != 0 {
            groups.put_count(total - 1, line.len - previous);
        }
    }
    if groups.padded != 0 {
        for group in range_stepped(total + ABSOLUTE_POS as u32, line.len, line.spans * units) {
            groups.put(group, E::new(0), 0u32);
            groups.put_count(group, 0u32);
        }
    }
}
