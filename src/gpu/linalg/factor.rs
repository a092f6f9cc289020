//! LU with partial pivoting at any size. A matrix too large for one team is factored a panel of
//! columns at a time, and a panel too tall for one a column at a time.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::block::{Block, Region};
use super::panel::{self, Form, multiplier, pivot_key};
use super::pivots::undo;
use super::{product, solve};
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, all_ones};
use crate::gpu::primitives::team::{Teams, team_first};
use crate::op::Spec;

/// A tall panel fits shared memory only if it is narrower, down to one quad.
const PANEL_HALVINGS: u32 = 3;

pub(super) fn factor(gpu: &Gpu, [a]: [CubeTensor; 1], specs: &[Spec]) -> Vec<CubeTensor> {
    let (a, lu, pivots) =
        (Region::of(gpu, a), Region::output(gpu, &specs[0]), gpu.output(&specs[1]));
    let (m, n, own) = (a.rows.end, a.columns.end, &gpu.tuning.numeric);
    let (count, bytes) = (m.min(n), lu.matrix.buffer.width);
    if let Some(form) = Form::fitting(gpu, m, n, bytes).filter(|_| n <= own.factor_columns) {
        panel::factor(gpu, Some(&a), &lu, (&pivots, count), form);
    } else {
        gpu.transpose(&a.matrix, &lu.matrix);
        let mut corner = 0;
        while corner < count {
            let widths = (0..=PANEL_HALVINGS)
                .map(|halvings| (own.panel_columns >> halvings).min(n - corner));
            let mut forms = widths
                .filter_map(|width| Some((width, Form::fitting(gpu, m - corner, width, bytes)?)));
            let fitting = forms.find(|&(width, _)| width > 0);
            let end = n.min(corner + fitting.map_or(own.panel_columns, |(width, _)| width));
            let panel = lu.part(corner..m, corner..end);
            match fitting {
                Some((_, form)) => panel::factor(gpu, None, &panel, (&pivots, count), form),
                None => by_columns(gpu, &panel, &pivots, count),
            }
            catch_up(gpu, &lu, corner..end, &pivots);
            corner = end;
        }
    }
    vec![gpu.finish(lu.matrix.buffer, &specs[0]), gpu.finish(pivots, &specs[1])]
}

/// Applies a factored panel's swaps to the other columns, and its eliminations to the later ones.
fn catch_up(gpu: &Gpu, lu: &Region, panel: std::ops::Range<usize>, pivots: &Buffer) {
    let (m, n, units) = (lu.rows.end, lu.columns.end, gpu.plain_units().min(64));
    let (steps, others) = (panel.start..panel.end.min(m), n - panel.len());
    if others > 0 {
        let strips = others.div_ceil(units);
        launch!(
            gpu,
            lu.batch * strips,
            units,
            swap_rows(
                lu.buffer(None),
                lu.arg(),
                pivots.arg(),
                strips,
                panel.start as u32,
                panel.end as u32,
                gpu.tuning.numeric.panel_columns as u32,
                [lu.matrix.buffer.word(), pivots.word()],
            )
        );
    }
    let u = lu.part(steps.clone(), panel.end..n);
    solve::eliminate_above(gpu, &lu.part(steps.clone(), steps.clone()), &u);
    let (l, rest) = (lu.part(steps.end..m, steps.clone()), lu.part(steps.end..m, panel.end..n));
    product::subtract(gpu, [&l, &u, &rest], [Some(0); 2]);
}

fn by_columns(gpu: &Gpu, panel: &Region, pivots: &Buffer, count: usize) {
    let (height, width, buffer) = (panel.rows.len(), panel.columns.len(), &panel.matrix.buffer);
    let team = gpu.tuning.fitting(gpu.tuning.units, |units| units * 32);
    let (units, lanes) = (gpu.plain_units(), width.next_power_of_two());
    for step in 0..width.min(height) as u32 {
        launch!(
            gpu,
            panel.batch,
            team,
            choose_pivot(
                buffer.arg(),
                panel.arg(),
                pivots.arg(),
                count,
                step,
                Teams::whole_cube(team as u32),
                gpu.plane(),
                [panel.float(), buffer.word(), pivots.word()],
            )
        );
        let below = height - step as usize - 1;
        launch!(
            gpu,
            (panel.batch * below).div_ceil(units / lanes),
            units,
            clear_column(
                buffer.arg(),
                panel.arg(),
                below.max(1),
                lanes as u32,
                step,
                units,
                !gpu.is_compute_api(),
                panel.float()
            )
        );
    }
}

/// A unit makes the swaps of the panel `first..end` in one of the other columns. The cube first
/// traces where each row that they touch comes from, so that no load waits for a store.
#[cube(launch_unchecked, address_type = "dynamic")]
fn swap_rows<W: Int, I: Int>(
    lu: &mut [W],
    block: Block,
    pivots: &[I],
    strips: FastDivmod<usize>,
    first: u32,
    end: u32,
    #[comptime] most_steps: u32,
    #[define(W, I)] _types: [ElemType; 2],
) {
    let (matrix, strip) = strips.div_mod(CUBE_POS);
    if matrix >= block.batch {
        terminate!();
    }
    let (count, touched) = (min(block.height, block.width), comptime!(2 * most_steps as usize));
    let steps = min(end, count) - first;
    // The two rows of each step. Past the last step come its rows again.
    let mut targets = Shared::<[u32]>::new_slice(touched);
    let mut sources = Shared::<[u32]>::new_slice(touched);
    for slot in range_stepped(UNIT_POS_X, touched as u32, CUBE_DIM_X) {
        let row = first + min(slot / 2, steps - 1);
        let partner = u32::cast_from(pivots[matrix * count as usize + row as usize]) - 1;
        targets[slot as usize] = select(slot % 2 == 0, row, partner);
    }
    sync_cube();
    for slot in range_stepped(UNIT_POS_X, touched as u32, CUBE_DIM_X) {
        let mut source = targets[slot as usize];
        for undone in 0..steps {
            let step = steps - 1 - undone;
            source = undo(source, first + step, targets[2 * step as usize + 1]);
        }
        sources[slot as usize] = source;
    }
    sync_cube();

    let other = strip as u32 * CUBE_DIM_X + UNIT_POS_X;
    let column = other + select(other < first, 0, end - first);
    if column < block.width {
        let mut values = Array::<W>::new(touched);
        #[unroll]
        for slot in 0..touched {
            values[slot] = lu[block.at(matrix, sources[slot], column)];
        }
        #[unroll]
        for slot in 0..touched {
            if sources[slot] != targets[slot] {
                lu[block.at(matrix, targets[slot], column)] = values[slot];
            }
        }
    }
}

/// A cube finds the pivot of column `step` of one panel, and swaps it onto the diagonal.
#[cube(launch_unchecked, address_type = "dynamic")]
fn choose_pivot<F: Float, K: Int, I: Int>(
    lu: &mut [F],
    panel: Block,
    pivots: &mut [I],
    count: usize,
    step: u32,
    #[comptime] teams: Teams,
    #[comptime] plane: u32,
    #[define(F, K, I)] _types: [ElemType; 3],
) {
    if CUBE_POS >= panel.batch {
        terminate!();
    }
    let mut key = all_ones::<K>();
    let mut own = NONE.runtime();
    for row in range_stepped(step + UNIT_POS_X, panel.height, CUBE_DIM_X) {
        let candidate = pivot_key::<F, K>(lu[panel.at(CUBE_POS, row, step)]);
        own = select(candidate < key, row, own);
        key = min(key, candidate);
    }
    let best = team_first::<K>(key, own, teams, plane);
    if UNIT_POS_X < panel.width {
        let (here, there) =
            (panel.at(CUBE_POS, step, UNIT_POS_X), panel.at(CUBE_POS, best, UNIT_POS_X));
        let (upper, lower) = (lu[here], lu[there]);
        lu[there] = upper;
        lu[here] = lower;
    }
    if UNIT_POS_X == 0 {
        pivots[CUBE_POS * count + panel.top + step as usize] =
            I::cast_from(panel.top as u32 + best + 1);
    }
}

/// `lanes` units take each of the rows `below` the pivot of column `step`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn clear_column<F: Float>(
    lu: &mut [F],
    panel: Block,
    below: FastDivmod<usize>,
    lanes: u32,
    step: u32,
    #[comptime] units: usize,
    #[comptime] refines: bool,
    #[define(F)] _float: ElemType,
) {
    let (own, column) = ((UNIT_POS_X / lanes) as usize, UNIT_POS_X % lanes);
    let (matrix, distance) = below.div_mod(CUBE_POS * (CUBE_DIM_X / lanes) as usize + own);
    let row = step + 1 + distance as u32;
    let live = matrix < panel.batch && row < panel.height && column >= step && column < panel.width;
    let mut weights = Shared::<[F]>::new_slice(units);
    let mut value = F::from_int(0);
    let mut head = F::from_int(0);
    if live {
        value = lu[panel.at(matrix, row, column)];
        head = lu[panel.at(matrix, step, column)];
        if column == step {
            weights[own] = multiplier::<F>(value, head, refines);
        }
    }
    sync_cube();
    if live {
        let weight = weights[own];
        lu[panel.at(matrix, row, column)] =
            select(column == step, weight, fma(-weight, head, value));
    }
}
