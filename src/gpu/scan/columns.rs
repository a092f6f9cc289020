//! Scans along an outer dim. A vector holds one element of neighbouring rows, and a unit holds
//! consecutive elements of those. Elements are stored as `E` and summed as `A`.

use cubecl::prelude::*;

use super::{Form, Job, Split, Stage, place};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::team::{Teams, member, team, team_sums};

pub(super) fn scan(gpu: &Gpu, job: &Job) {
    let (Job { input, output, size, how, types }, own) = (job, &gpu.tuning.numeric);
    let (lines, len, units) = (input.layout.count / size, input.layout.len, gpu.plain_units());
    let items = own.scan_column_items;
    let together = (own.column_bytes / (size * input.buffer.width)).clamp(1, 32);
    let useful = len.div_ceil(items).min(gpu.busy_units() / lines).next_power_of_two();
    let team = useful.min(units / together.min(lines.next_power_of_two()));
    let teams = Teams { size: team as u32, count: (units / team) as u32, interleaved: true };
    let form = Form { teams, items: items as u32, reverse: how.reverse, plane: 1 };
    job.in_parts(gpu, form, (lines, len.div_ceil(form.tile())), |cubes, split, carries, stage| {
        launch!(
            gpu,
            cubes,
            units,
            scan_columns(
                *size,
                input.buffer.arg(),
                input.layout.arg(),
                output.buffer.arg(),
                output.layout.arg(),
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
fn scan_columns<E: Numeric, A: Numeric, N: Size>(
    input: &[Vector<E, N>],
    from: Rows,
    output: &mut [Vector<E, N>],
    to: Rows,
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
    let (size, member) = (N::value(), member(form.teams));
    let wanted = (block * comptime!(form.teams.count as usize) + team(form.teams) as usize) * size;
    let row = min(wanted, from.count - size);
    let (source, target, carried) = (from.start(row), to.start(row), part * from.count + row);
    let mut carry = Vector::<A, N>::new(A::from_int(0));
    if comptime!(stage == Stage::Resume) {
        #[unroll]
        for lane in 0..size {
            carry.insert(lane, carries[carried + lane]);
        }
    }
    let (tile, first) = (comptime!(form.tile() as u32), part as u32 * split.tiles);
    for number in first..min(first + split.tiles, from.len.div_ceil(tile)) {
        let own = number * tile + member * form.items;
        let mut sums = Array::<Vector<A, N>>::new(comptime!(form.items as usize));
        #[unroll]
        for item in 0..form.items {
            let column = place(own + item, from.len, form.reverse);
            sums[item as usize] = Vector::cast_from(input[(source + from.step(column)) / size]);
        }
        // What lies beyond the row's end reaches only sums that nobody reads.
        #[unroll]
        for item in 1..comptime!(form.items as usize) {
            sums[item] = sums[comptime!(item - 1)] + sums[item];
        }
        let (before, total) =
            team_sums::<A, N>(sums[comptime!(form.items as usize - 1)], form.teams);
        if comptime!(stage != Stage::Totals) {
            let base = carry + before;
            let mut previous = base;
            #[unroll]
            for item in 0..form.items {
                let next = base + sums[item as usize];
                if wanted == row && own + item < from.len {
                    let at = target + to.step(place(own + item, from.len, form.reverse));
                    output[at / size] = Vector::cast_from(select(exclusive != 0, previous, next));
                }
                previous = next;
            }
        }
        carry += total;
        if comptime!(form.teams.size > 1) {
            sync_cube();
        }
    }
    if comptime!(stage == Stage::Totals) && wanted == row && member == 0 {
        #[unroll]
        for lane in 0..size {
            carries[carried + lane] = carry.extract(lane);
        }
    }
}
