//! The mode of the longest rows, from a census: the largest count in a table, or else the longest
//! run of the sorted row. Along both, a lower place means a smaller value.

use cubecl::prelude::*;

use super::leader::Leader;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::count::census::coding::{CODING_WORDS, Coding};
use crate::gpu::count::census::tally::Keeps;
use crate::gpu::count::census::{Census, table_start};
use crate::gpu::count::tiling::{ITEMS, load_tile, striped, tiles};
use crate::gpu::layout::{Layout, Matrix, Rows};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::team::{Teams, Vote};

pub(super) fn mode(gpu: &Gpu, input: &Matrix, ordering: Ordering, output: &Output) {
    let Census { work, codes, sorted, .. } =
        Census::take(gpu, input, ordering, Keeps::Hints, true, 0);
    let (values, layout) = (&input.buffer, input.layout);
    let parts = gpu.parts(layout.count, layout.len);
    let leaders = gpu.scratch(layout.count * parts * 2, 4);
    let cube = Teams::whole_cube(gpu.plain_units() as u32);
    launch!(
        gpu,
        layout.count * parts,
        cube.size,
        find_leaders(
            sorted.values.arg(),
            Layout::dense(layout.count, layout.len).arg(),
            work.arg(),
            leaders.arg(),
            ordering.arg(),
            codes as u32,
            parts as u32,
            cube,
            [values.word(), values.key()],
        )
    );
    let cube = Teams::whole_cube(gpu.tuning.units as u32);
    launch!(
        gpu,
        layout.count,
        cube.size,
        locate_leader(
            values.arg(),
            layout.arg(),
            sorted.indices.arg(),
            work.arg(),
            leaders.arg(),
            output.arg(),
            ordering.arg(),
            codes as u32,
            parts as u32,
            cube,
            output.types(values),
        )
    );
}

/// Leaves in `leaders` the best count in each cube's share of a row, and its place.
#[cube(launch_unchecked, address_type = "dynamic")]
fn find_leaders<E: Int, K: Int>(
    sorted: &[E],
    rows: Rows,
    work: &[u32],
    leaders: &mut [u32],
    keying: Keying,
    codes: u32,
    parts: u32,
    #[comptime] cube: Teams,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (row, part) = (CUBE_POS / parts as usize, (CUBE_POS % parts as usize) as u32);
    if row >= rows.count {
        terminate!();
    }
    let (units, range) = (comptime!(cube.size), Coding::<K>::load(work, row * CODING_WORDS).range);
    let mut leader = Leader::<u32>::new();
    if range != 0 {
        let table = table_start(rows.count, codes, row);
        for code in range_stepped(part * units + UNIT_POS_X, range, parts * units) {
            leader.consider(work[table + code as usize], code, code);
        }
    } else {
        let start = rows.start(row);
        for tile in range_stepped(part, tiles(rows.len, units), parts) {
            let bits = load_tile::<E, K>(sorted, &rows, start, rows.len, tile, units);

            #[unroll]
            for item in 0..ITEMS {
                let (place, key) =
                    (striped(tile, item, units), keying.key::<K>(bits[item as usize]));
                let run = Run::<E, K>::new(sorted, &keying, start, rows.len, place, key);

                run.challenge(&mut leader);
            }
        }
    }
    leader.publish(leaders, cube);
}

/// The elements equal to `key` from `place` on, in the sorted row at `start`.
#[derive(CubeType)]
struct Run<'a, E: Int, K: Int> {
    sorted: &'a [E],
    keying: &'a Keying,
    start: usize,
    place: u32,
    /// The rest of the row, or 0 if there is nothing to count.
    room: u32,
    key: K,
}

#[cube]
impl<'a, E: Int, K: Int> Run<'a, E, K> {
    fn new(
        sorted: &'a [E],
        keying: &'a Keying,
        start: usize,
        row_len: u32,
        place: u32,
        key: K,
    ) -> Run<'a, E, K> {
        let room = select(place < row_len && !keying.is_nan::<K>(key), row_len - place, 0u32);
        Run::<'a, E, K> { sorted, keying, start, place, room, key }
    }

    /// Only the head of a run that outlasts the leader's is worth measuring.
    fn challenge(&self, leader: &mut Leader<u32>) {
        if self.exceeds(leader.count) && self.is_head() {
            leader.consider(self.len(leader.count), self.place, self.place);
        }
    }

    fn holds(&self, column: u32) -> bool {
        self.keying.key::<K>(K::cast_from(self.sorted[self.start + column as usize])) == self.key
    }

    fn exceeds(&self, len: u32) -> bool {
        self.holds(select(len < self.room, self.place + len, 0u32)) && len < self.room
    }

    fn is_head(&self) -> bool {
        !self.holds(select(self.room == 0, 0u32, max(self.place, 1u32) - 1)) || self.place == 0
    }

    /// The length of a run that exceeds `known`, in steps that double and then halve.
    fn len(&self, known: u32) -> u32 {
        let mut last = known;
        let mut step = 1u32;
        let mut grows = true;
        while step != 0 {
            let reaches = self.exceeds(last + min(step, self.room - last));
            last += select(reaches, step, 0u32);
            grows = grows && reaches;
            step = select(grows, min(step, 1u32 << 30) * 2, step / 2);
        }
        last + 1
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn locate_leader<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    indices: &[u32],
    work: &[u32],
    leaders: &[u32],
    sink: &mut Sink<E, I>,
    keying: Keying,
    codes: u32,
    parts: u32,
    #[comptime] cube: Teams,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (row, units) = (CUBE_POS, comptime!(cube.size));
    if row >= rows.count {
        terminate!();
    }
    // The leader's place, then its first column.
    let found = Shared::<[Atomic<u32>]>::new_slice(2usize);
    if UNIT_POS_X < 2 {
        found[UNIT_POS_X as usize].store(NONE);
    }
    let mut vote = Vote::new();
    let mut leader = Leader::<u32>::new();
    for part in range_stepped(UNIT_POS_X, parts, units) {
        let at = 2 * (row * parts as usize + part as usize);
        leader.consider(leaders[at], leaders[at + 1], leaders[at + 1]);
    }
    let (_, leads) = leader.elect(cube);
    if leads {
        found[0].store(leader.place);
    }
    sync_cube();

    let (coding, place) = (Coding::<K>::load(work, row * CODING_WORDS), found[0].load());
    // A row of only NaNs has no leader, and gives its first.
    let mut column = 0u32;
    if coding.range != 0 {
        let hint = !work[table_start(rows.count, codes, row) + (codes + place) as usize];
        for tile in hint / comptime!(units * ITEMS)..tiles(rows.len, units) {
            let bits = load_tile::<E, K>(input, &rows, rows.start(row), rows.len, tile, units);
            let mut own = NONE.runtime();
            #[unroll]
            for item in 0..ITEMS {
                let matches = coding.code(&keying, bits[item as usize]) == place;
                own = min(own, select(matches, striped(tile, item, units), NONE));
            }
            if own != NONE {
                found[1].fetch_min(own);
            }
            if vote.any(own != NONE) {
                break;
            }
        }
        column = found[1].load();
    } else if place != NONE {
        // Mesa's software Vulkan reads this even where the branch is not taken.
        column = indices[row * rows.len as usize + min(place, rows.len - 1) as usize];
    }
    if UNIT_POS_X == 0 {
        sink.put::<E>(row, 0u32, input[rows.at(row, column)], column);
    }
}
