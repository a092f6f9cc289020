//! Forward and back substitution. A system too large for one [team](super::sweep) goes a block of
//! rows at a time, with a product in between.

use std::ops::Range;

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::block::{Block, Region};
use super::pivots::{Lists, Pivots, undo};
use super::product;
use super::sweep::{Form, Row};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::NONE;
use crate::gpu::primitives::team::team;
use crate::op::{Spec, Triangle};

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
