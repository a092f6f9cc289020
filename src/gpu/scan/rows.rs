//! Scans along adjacent elements. Vectors stay in the registers that loaded them, and only their
//! totals pass through shared memory. Elements are stored as `E` and summed as `A`.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::chain::{self, Board};
use super::{Form, Job, Split, Stage, place};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::anchor;
use crate::gpu::primitives::team::{Teams, member, team, team_scan};

pub(super) fn scan(gpu: &Gpu, job: &Job) {
    let (Job { input, output, size, how, types }, own) = (job, &gpu.tuning.numeric);
    let (count, vectors, bytes) =
        (input.layout.count, input.layout.len / size, input.buffer.key_width());
    let most = own.scan_units.min(gpu.tuning.units);
    let items = (own.scan_items * 4 / bytes / size.max(&2)).max(1).min(vectors.next_power_of_two());
    let items = gpu.tuning.fitting(items, |items| most * (items + 3) * bytes + 1024);
    let team = vectors.div_ceil(items).next_power_of_two().min(most);
    let units = team.max(most.min(128));
    let teams = Teams { size: team as u32, count: (units / team) as u32, interleaved: false };
    // Graphics APIs may not shuffle 64 bits.
    let plane = if bytes == 4 || gpu.is_compute_api() { gpu.plane() } else { 1 };
    let form = Form { teams, items: items as u32, reverse: how.reverse, plane };
    let tiles = vectors.div_ceil(form.tile());

    let may_chain = own.chained_scan.unwrap_or(gpu.is_compute_api()) && team == units;
    let many_rows = count >= 8 * own.scan_cubes && tiles <= super::MOST_TILES;
    if may_chain && tiles > 2 && !many_rows && chain::units(tiles) <= units {
        let lead = own.scan_lead.min(count * tiles);
        return launch!(
            gpu,
            count * tiles + lead,
            units,
            scan_chained(
                *size,
                input.buffer.arg(),
                input.layout.arg(),
                output.buffer.arg(),
                chain::board(gpu, count, tiles, bytes),
                tiles,
                lead,
                how.exclusive.into(),
                form,
                [types[0], types[1], input.buffer.key()],
            )
        );
    }
    job.in_parts(gpu, form, (count, tiles), |cubes, split, carries, stage| {
        launch!(
            gpu,
            cubes,
            units,
            scan_rows(
                *size,
                input.buffer.arg(),
                input.layout.arg(),
                output.buffer.arg(),
                carries.arg(),
                split,
                how.exclusive.into(),
                form,
                stage,
                *types,
            )
        )
    });
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn scan_rows<E: Numeric, A: Numeric, N: Size>(
    input: &[Vector<E, N>],
    rows: Rows,
    output: &mut [Vector<E, N>],
    carries: &mut [A],
    split: Split,
    exclusive: u32,
    #[comptime] form: Form,
    #[comptime] stage: Stage,
    #[define(E, A)] _types: [ElemType; 2],
) {
    let (part, block) = split.blocks.div_mod(CUBE_POS);
    if part >= split.parts {
        terminate!();
    }
    let wanted = block * comptime!(form.teams.count as usize) + team(form.teams) as usize;
    let row = min(wanted, rows.count - 1);
    let mut carry = A::from_int(0);
    if comptime!(stage == Stage::Resume) {
        carry = carries[part * rows.count + row];
    }
    let size = N::value();
    let tiles = (rows.len / comptime!(size as u32)).div_ceil(comptime!(form.tile() as u32));
    let first = part as u32 * split.tiles;
    for number in first..min(first + split.tiles, tiles) {
        let tile = Tile::<A, N>::scan::<E>(input, &rows, row, number, form);
        if comptime!(stage != Stage::Totals) && wanted == row {
            tile.write::<E>(output, &rows, row, carry, exclusive != 0);
        }
        carry += tile.total;
    }
    if comptime!(stage == Stage::Totals) && wanted == row && member(form.teams) == 0 {
        carries[part * rows.count + row] = carry;
    }
}

/// A cube adds up one tile, and scans the one that is `lead` before it. By then that is in the
/// cache, and the totals that it needs have been posted.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scan_chained<E: Numeric, A: Numeric, W: Int, N: Size>(
    input: &[Vector<E, N>],
    rows: Rows,
    output: &mut [Vector<E, N>],
    board: &mut Board,
    tiles: FastDivmod<usize>,
    lead: usize,
    exclusive: u32,
    #[comptime] form: Form,
    #[define(E, A, W)] _types: [ElemType; 3],
) {
    let all = rows.count * board.tiles;
    if CUBE_POS >= all + lead {
        terminate!();
    }
    let ticket = board.take_ticket();
    if ticket < all {
        let (row, number) = tiles.div_mod(ticket);
        let vectors = load::<E, A, N>(input, &rows, row, number as u32, form);
        let mut sum = vectors[0];
        #[unroll]
        for item in 1..comptime!(form.items as usize) {
            sum += vectors[item];
        }
        let mut own = sum.extract(0usize);
        #[unroll]
        for lane in 1..N::value() {
            own += sum.extract(lane);
        }
        let (_, total) = team_scan::<A>(own, form.teams, form.plane);
        board.announce::<A, W>(row, number as u32, total, form);
    }
    if ticket >= lead {
        let (row, number) = tiles.div_mod(ticket - lead);
        let tile = Tile::<A, N>::scan::<E>(input, &rows, row, number as u32, form);
        let carry = board.carry::<A, W>(row, number as u32, form);
        tile.write::<E>(output, &rows, row, carry, exclusive != 0);
    }
}

/// The unit's vectors of tile `number`. What lies beyond the row reaches only sums that nobody reads.
#[cube]
fn load<E: Numeric, A: Numeric, N: Size>(
    input: &[Vector<E, N>],
    rows: &Rows,
    row: usize,
    number: u32,
    #[comptime] form: Form,
) -> Array<Vector<A, N>> {
    let size = N::value();
    let (start, len) = (rows.start(row) / size, rows.len / comptime!(size as u32));
    let first = number * comptime!(form.tile() as u32) + member(form.teams);
    let mut vectors = Array::<Vector<A, N>>::new(comptime!(form.items as usize));
    #[unroll]
    for item in 0..form.items {
        let at = place(first + item * form.teams.size, len, form.reverse);
        vectors[item as usize] = Vector::cast_from(input[start + rows.step(at)]);
    }
    vectors
}

/// One unit's share of a scanned tile.
#[derive(CubeType)]
struct Tile<A: Numeric, N: Size> {
    /// The running sums within each vector, in the order of the scan.
    sums: Array<Vector<A, N>>,
    /// For each vector of the cube, the sum of those before it in its tile.
    offsets: Shared<[A]>,
    total: A,
    /// The number of the unit's first vector in the row.
    first: u32,
    #[cube(comptime)]
    form: Form,
}

/// The shared slot of a team's vector `own + apart`, where the two share no bits. The gaps spread a
/// unit's neighbouring slots over the banks.
#[cube]
fn slot(own: u32, #[comptime] apart: u32, #[comptime] form: Form) -> usize {
    let at = team(form.teams) * comptime!(form.tile() as u32) + own;
    anchor((at + at / 32) as usize) + comptime!((apart + apart / 32) as usize)
}

#[cube]
impl<A: Numeric, N: Size> Tile<A, N> {
    /// Reads and scans tile `number` of `row`. All units must call it.
    fn scan<E: Numeric>(
        input: &[Vector<E, N>],
        rows: &Rows,
        row: usize,
        number: u32,
        #[comptime] form: Form,
    ) -> Tile<A, N> {
        let (size, member, zero) = (N::value(), member(form.teams), A::from_int(0));
        let first = number * comptime!(form.tile() as u32) + member;
        let mut sums = load::<E, A, N>(input, rows, row, number, form);
        let slots = comptime!((form.teams.units() * form.items) as usize * 33 / 32);
        let mut offsets = Shared::<[A]>::new_slice(slots);
        #[unroll]
        for item in 0..form.items {
            let loaded = sums[item as usize];
            let mut running = loaded;
            let mut sum = zero;
            #[unroll]
            for lane in 0..size {
                let next =
                    loaded.extract(comptime!(if form.reverse { size - 1 - lane } else { lane }));
                sum = if comptime!(lane == 0) { next } else { sum + next };
                running.insert(lane, sum);
            }
            sums[item as usize] = running;
            offsets[slot(member, comptime!(item * form.teams.size), form)] = sum;
        }
        sync_cube();

        let mut earlier = Array::<A>::new(comptime!(form.items as usize));
        let mut sum = zero;
        #[unroll]
        for item in 0..form.items {
            earlier[item as usize] = sum;
            sum += offsets[slot(member * form.items, item, form)];
        }
        let (before, total) = team_scan::<A>(sum, form.teams, form.plane);
        #[unroll]
        for item in 0..form.items {
            offsets[slot(member * form.items, item, form)] = before + earlier[item as usize];
        }
        sync_cube();
        Tile::<A, N> { sums, offsets, total, first, form }
    }

    fn write<E: Numeric>(
        &self,
        output: &mut [Vector<E, N>],
        rows: &Rows,
        row: usize,
        carry: A,
        exclusive: bool,
    ) {
        let (form, size) = (comptime!(self.form), N::value());
        let len = rows.len / comptime!(size as u32);
        #[unroll]
        for item in 0..form.items {
            let base = carry
                + self.offsets[slot(member(form.teams), comptime!(item * form.teams.size), form)];
            let sums = self.sums[item as usize];
            let mut results = sums;
            let mut previous = base;
            #[unroll]
            for lane in 0..size {
                let next = base + sums.extract(lane);
                let to = comptime!(if form.reverse { size - 1 - lane } else { lane });
                results.insert(to, select(exclusive, previous, next));
                previous = next;
            }
            let at = self.first + item * form.teams.size;
            if at < len {
                let column = place(at, len, form.reverse) as usize;
                output[row * len as usize + column] = Vector::cast_from(results);
            }
        }
    }
}
