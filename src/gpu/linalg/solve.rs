//! Forward and back substitution. A team has a unit for each row, which holds a few right sides in
//! registers. A larger system goes a block of rows at a time, with a product in between.

use std::ops::Range;

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::block::{Block, Quad, Region, eliminate, zeros};
use super::pivots::{Lists, Pivots, undo};
use super::product;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::rounding::quotient;
use crate::gpu::primitives::team::{Teams, member, team};
use crate::op::{Spec, Triangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    teams: Teams,
    /// Quads of right sides that a unit holds.
    quads: usize,
    refines: bool,
}

impl Form {
    /// The form for the rows of `x`, the teams for each matrix, and the cubes.
    fn of(gpu: &Gpu, x: &Region) -> (Self, usize, usize) {
        let (size, all) =
            (x.rows.len().next_power_of_two().max(4), x.columns.len().div_ceil(4).max(1));
        let busy = x.batch * all * size >= gpu.busy_units();
        let quads = if all >= 4 && busy && size >= 16 { 4 } else { 1 };
        let count = (gpu.tuning.numeric.matrix_units / size).max(1);
        let teams = Teams { size: size as u32, count: count as u32, interleaved: false };
        let chunks = all.div_ceil(quads);
        (
            Self { teams, quads, refines: !gpu.is_compute_api() },
            chunks,
            (x.batch * chunks).div_ceil(count),
        )
    }
}

/// The blocks of `n` rows that one team each can take.
fn blocks(gpu: &Gpu, n: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let most = gpu.tuning.numeric.solve_rows.min(gpu.tuning.units);
    (0..n).step_by(most).map(move |first| first..n.min(first + most))
}

pub(super) fn solve(
    gpu: &Gpu,
    [lu, pivots, b]: [CubeTensor; 3],
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (lu, b, x) = (Region::of(gpu, lu), Region::of(gpu, b), Region::output(gpu, &specs[0]));
    let (n, status) = (lu.rows.end, gpu.output(&specs[1]));
    let lists = Lists::new(gpu, pivots, n);
    let whole = blocks(gpu, n).count() == 1;
    let orders = if whole {
        gpu.fill(&status, NONE);
        gpu.unused()
    } else {
        lists.permutations(gpu, &status)
    };
    for rows in blocks(gpu, n).filter(|_| lu.batch > 0) {
        let (t, x) = (lu.part(rows.clone(), rows.clone()), x.with_rows(rows));
        let (form, chunks, cubes) = Form::of(gpu, &x);
        launch!(
            gpu,
            cubes,
            form.teams.units(),
            permute_and_solve(
                Region::vector_size(&[&t]),
                Region::vector_size(&[&b, &x]),
                t.buffer(None),
                t.arg(),
                b.buffer(None),
                b.arg(),
                x.buffer(None),
                x.arg(),
                orders.arg(),
                lists.arg(),
                status.arg(),
                chunks,
                form,
                whole,
                [x.float(), lists.word(), lists.key()],
            )
        );
    }
    if !whole {
        in_blocks(gpu, &lu, &x, Triangle::L);
        in_blocks(gpu, &lu, &x, Triangle::U);
    }
    vec![gpu.finish(x.matrix.buffer, &specs[0]), gpu.finish(status, &specs[1])]
}

pub(super) fn substitute(
    gpu: &Gpu,
    inputs: [CubeTensor; 2],
    triangle: Triangle,
    spec: &Spec,
) -> CubeTensor {
    let ([t, b], x) = (inputs.map(|input| Region::of(gpu, input)), Region::output(gpu, spec));
    gpu.transpose(&b.matrix, &x.matrix);
    in_blocks(gpu, &t, &x, triangle);
    gpu.finish(x.matrix.buffer, spec)
}

fn in_blocks(gpu: &Gpu, t: &Region, x: &Region, triangle: Triangle) {
    let n = t.rows.end;
    let step = |rows: Range<usize>| {
        let (known, rest) =
            (x.with_rows(rows.clone()), if triangle.upper { 0..rows.start } else { rows.end..n });
        in_place(gpu, &t.part(rows.clone(), rows.clone()), &known, triangle, false);
        product::subtract(
            gpu,
            [&t.part(rest.clone(), rows), &known, &x.with_rows(rest)],
            [None, Some(1)],
        );
    };
    if triangle.upper { blocks(gpu, n).rev().for_each(step) } else { blocks(gpu, n).for_each(step) }
}

/// Turns the rows `u` beside a factored panel's top `l`, in the same buffer, into rows of U.
pub(super) fn eliminate_above(gpu: &Gpu, l: &Region, u: &Region) {
    in_place(gpu, l, u, Triangle::L, true);
}

fn in_place(gpu: &Gpu, t: &Region, x: &Region, triangle: Triangle, one_buffer: bool) {
    if x.is_empty() {
        return;
    }
    let (form, chunks, cubes) = Form::of(gpu, x);
    launch!(
        gpu,
        cubes,
        form.teams.units(),
        substitute_block(
            Region::vector_size(&[t, x]),
            t.buffer(None),
            t.arg(),
            x.buffer(one_buffer.then_some(0)),
            x.arg(),
            chunks,
            form,
            triangle,
            x.float(),
        )
    );
}

/// Copies the block's rows from their places in `b`, and checks their pivots and diagonal. If the
/// block is the `whole` system, finds those places itself instead of in `orders`, and also solves it.
#[cube(launch_unchecked, address_type = "dynamic")]
fn permute_and_solve<F: Float, P: Int, K: Int, N: Size, M: Size>(
    factors: &[Vector<F, N>],
    t: Block,
    source: &[Vector<F, M>],
    b: Block,
    target: &mut [Vector<F, M>],
    x: Block,
    orders: &[u32],
    pivots: Pivots<P>,
    fault: &mut [Atomic<u32>],
    chunks: FastDivmod<usize>,
    #[comptime] form: Form,
    #[comptime] whole: bool,
    #[define(F, P, K)] _types: [ElemType; 3],
) {
    let mut row = Row::<F>::new::<N>(factors, &t, &chunks, form);
    let number = row.matrix * t.all_rows + t.top + row.own as usize;
    let mut origin = row.own;
    if whole {
        let mut partners = Shared::<[u32]>::new_slice(comptime!(form.teams.units() as usize));
        partners[UNIT_POS_X as usize] = pivots.swap::<K>(row.matrix, row.own);
        sync_cube();
        for turn in 0..t.height {
            let step = t.height - 1 - turn;
            origin =
                undo(origin, step, partners[(team(form.teams) * form.teams.size + step) as usize]);
        }
    } else {
        origin = orders[number];
    }
    if row.live {
        row.load::<M>(source, &b, origin);
        if row.first == 0 {
            pivots.check::<K>(row.matrix, t.top as u32 + row.own, fault);
            if row.diagonal == F::from_int(0) {
                fault[0].fetch_min((t.batch * t.all_rows + number) as u32);
            }
        }
    }
    if whole {
        row.sweep::<N>(factors, &t, comptime!(Triangle::L));
        row.sweep::<N>(factors, &t, comptime!(Triangle::U));
    }
    row.store::<M>(target, &x);
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn substitute_block<F: Float, N: Size>(
    factors: &[Vector<F, N>],
    t: Block,
    target: &mut [Vector<F, N>],
    x: Block,
    chunks: FastDivmod<usize>,
    #[comptime] form: Form,
    #[comptime] triangle: Triangle,
    #[define(F)] _float: ElemType,
) {
    let mut row = Row::<F>::new::<N>(factors, &t, &chunks, form);
    if row.live {
        row.load::<N>(&*target, &x, row.own);
    }
    row.sweep::<N>(factors, &t, triangle);
    row.store::<N>(target, &x);
}

/// A unit's row of one system, with some of its right sides.
#[derive(CubeType)]
struct Row<F: Float> {
    values: Array<Quad<F>>,
    diagonal: F,
    matrix: usize,
    own: u32,
    /// The first quad of the right sides.
    first: u32,
    live: bool,
    #[cube(comptime)]
    form: Form,
}

#[cube]
impl<F: Float> Row<F> {
    fn new<N: Size>(
        factors: &[Vector<F, N>],
        t: &Block,
        chunks: &FastDivmod<usize>,
        #[comptime] form: Form,
    ) -> Row<F> {
        let number = CUBE_POS * comptime!(form.teams.count as usize) + team(form.teams) as usize;
        let (wanted, chunk) = chunks.div_mod(number);
        let (matrix, own) = (min(wanted, t.batch - 1), min(member(form.teams), t.height - 1));
        let mut values = Array::<Quad<F>>::new(form.quads);
        #[unroll]
        for quad in 0..form.quads {
            values[quad] = zeros::<F>();
        }
        let around = t.load::<F, N>(factors, t.start(matrix, own), own / 4);
        let mut diagonal = around.extract(0usize);
        #[unroll]
        for lane in 1..4usize {
            diagonal = select(own % 4 == comptime!(lane as u32), around.extract(lane), diagonal);
        }
        let live = wanted == matrix && own == member(form.teams);
        let first = (chunk * form.quads) as u32;
        Row::<F> { values, diagonal, matrix, own, first, live, form }
    }

    fn load<N: Size>(&mut self, source: &[Vector<F, N>], b: &Block, row: u32) {
        let start = b.start(self.matrix, row);
        #[unroll]
        for quad in 0..comptime!(self.form.quads) {
            self.values[quad] = b.load::<F, N>(source, start, self.first + comptime!(quad as u32));
        }
    }

    fn store<N: Size>(&self, target: &mut [Vector<F, N>], x: &Block) {
        if self.live {
            let start = x.start(self.matrix, self.own);
            #[unroll]
            for quad in 0..comptime!(self.form.quads) {
                x.store::<F, N>(
                    target,
                    start,
                    self.first + comptime!(quad as u32),
                    self.values[quad],
                );
            }
        }
    }

    /// Each unit in turn hands its row to those that come after it. All units must call it.
    fn sweep<N: Size>(
        &mut self,
        factors: &[Vector<F, N>],
        t: &Block,
        #[comptime] triangle: Triangle,
    ) {
        let (teams, quads) = (comptime!(self.form.teams), comptime!(self.form.quads));
        // Two slots in turn, so that one barrier a step is enough.
        let mut handed =
            Shared::<[Quad<F>]>::new_slice(comptime!(teams.count as usize * 2 * quads));
        let mut scales = Shared::<[F]>::new_slice(comptime!(teams.units() as usize));
        if comptime!(!triangle.unit) {
            scales[UNIT_POS_X as usize] = F::from_int(1) / self.diagonal;
        }
        let (member, start, groups) =
            (member(teams), t.start(self.matrix, self.own), t.height.div_ceil(4));
        let (slots, first) = (team(teams) as usize * 2 * quads, team(teams) * teams.size);
        let mut next = t.load::<F, N>(
            factors,
            start,
            if triangle.upper { groups - 1 } else { 0u32.runtime() },
        );
        for turn in 0..groups {
            let group = if triangle.upper { groups - 1 - turn } else { turn };
            let weights = next;
            if triangle.upper {
                if self.own < 4 * group {
                    next = t.load::<F, N>(factors, start, group - 1);
                }
            } else if self.own > 4 * group + 4 {
                next = t.load::<F, N>(factors, start, group + 1);
            }
            #[unroll]
            for step in 0..4usize {
                let lane = comptime!(if triangle.upper { 3 - step } else { step });
                let (k, slot) =
                    (4 * group + comptime!(lane as u32), slots + comptime!(step % 2 * quads));
                if member == k {
                    #[unroll]
                    for quad in 0..quads {
                        handed[slot + quad] = self.values[quad];
                    }
                }
                sync_cube();
                let after = if triangle.upper { member < k && k < t.height } else { member > k };
                if after {
                    let mut weight = weights.extract(lane);
                    if comptime!(!triangle.unit) {
                        weight *= scales[(first + k) as usize];
                    }
                    #[unroll]
                    for quad in 0..quads {
                        self.values[quad] =
                            eliminate::<F>(self.values[quad], weight, handed[slot + quad]);
                    }
                }
            }
        }
        if comptime!(!triangle.unit) {
            #[unroll]
            for quad in 0..quads {
                let mut values = self.values[quad];
                #[unroll]
                for lane in 0..4usize {
                    values.insert(
                        lane,
                        quotient::<F>(values.extract(lane), self.diagonal, self.form.refines),
                    );
                }
                self.values[quad] = values;
            }
        }
    }
}
