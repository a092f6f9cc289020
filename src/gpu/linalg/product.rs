//! Matrix products in full precision, for blocked elimination and for gradients.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::block::{Block, Quad, Region, eliminate, zeros};
use crate::gpu::context::{Gpu, launch};
use crate::op::Spec;

/// Products up to this size would leave most of a tile idle.
const UNTILED_SIDE: usize = 20;
/// The units along a side of a cube, and of one for a small product or device.
const SIDE: usize = 16;
const SMALL_SIDE: usize = 8;

pub(super) fn product(gpu: &Gpu, inputs: [CubeTensor; 2], spec: &Spec) -> CubeTensor {
    let ([a, b], c) = (inputs.map(|input| Region::of(gpu, input)), Region::output(gpu, spec));
    let (m, n, units) = (c.rows.len(), c.columns.len(), gpu.plain_units());
    if m.max(n) <= UNTILED_SIDE {
        launch!(
            gpu,
            (c.batch * m * n).div_ceil(units),
            units,
            multiply_small(
                a.buffer(None),
                a.arg(),
                b.buffer(None),
                b.arg(),
                c.buffer(None),
                n,
                m,
                c.float(),
            )
        );
    } else {
        run(gpu, [&a, &b, &c], [None; 2], false);
    }
    gpu.finish(c.matrix.buffer, spec)
}

/// `c -= a b`. `aliases` name, for `b` and `c`, the earlier of the three whose buffer they share.
pub(super) fn subtract(gpu: &Gpu, regions: [&Region; 3], aliases: [Option<usize>; 2]) {
    if !regions[2].is_empty() {
        run(gpu, regions, aliases, true);
    }
}

fn run(gpu: &Gpu, regions @ [a, b, c]: [&Region; 3], aliases: [Option<usize>; 2], subtracts: bool) {
    let is_small = c.rows.len().max(c.columns.len()) <= 4 * SMALL_SIDE;
    let side = if is_small || gpu.plain_units() < SIDE * SIDE { SMALL_SIDE } else { SIDE };
    let (down, across) = (c.rows.len().div_ceil(4 * side), c.columns.len().div_ceil(4 * side));
    launch!(
        gpu,
        c.batch * down * across,
        side * side,
        multiply(
            Region::vector_size(&regions),
            a.buffer(None),
            a.arg(),
            b.buffer(aliases[0]),
            b.arg(),
            c.buffer(aliases[1]),
            c.arg(),
            down,
            across,
            side as u32,
            subtracts,
            c.float(),
        )
    );
}

/// A cube of `side` by `side` units takes a tile of `c`, and each unit a quad of four of its rows.
#[cube(launch_unchecked, address_type = "dynamic")]
fn multiply<F: Float, N: Size>(
    left: &[Vector<F, N>],
    a: Block,
    right: &[Vector<F, N>],
    b: Block,
    target: &mut [Vector<F, N>],
    c: Block,
    down: FastDivmod<usize>,
    across: FastDivmod<usize>,
    #[comptime] side: u32,
    #[comptime] subtracts: bool,
    #[define(F)] _float: ElemType,
) {
    let (line, tile_column) = across.div_mod(CUBE_POS);
    let (matrix, tile_row) = down.div_mod(line);
    if matrix >= c.batch {
        terminate!();
    }
    let (y, x, depth) = (UNIT_POS_X / side, UNIT_POS_X % side, comptime!(side / 4));
    let (top, quad) = (tile_row as u32 * 4 * side, tile_column as u32 * side + x);
    let mut sums = Array::<Quad<F>>::new(4usize);
    #[unroll]
    for item in 0..4u32 {
        sums[item as usize] = zeros::<F>();
        if subtracts && top + 4 * y + item < c.height {
            sums[item as usize] =
                c.load::<F, N>(&*target, c.start(matrix, top + 4 * y + item), quad);
        }
    }

    let mut weights = Shared::<[Quad<F>]>::new_slice(comptime!((side * side) as usize));
    let mut rows = Shared::<[Quad<F>]>::new_slice(comptime!((side * side) as usize));
    for chunk in 0..a.width.div_ceil(side) {
        let start = a.start(matrix, min(top + UNIT_POS_X / depth, a.height - 1));
        let own_weights = a.load::<F, N>(left, start, chunk * depth + UNIT_POS_X % depth);
        let mut own_row = zeros::<F>();
        if chunk * side + y < b.height {
            own_row = b.load::<F, N>(right, b.start(matrix, chunk * side + y), quad);
        }
        sync_cube();
        weights[UNIT_POS_X as usize] = own_weights;
        rows[UNIT_POS_X as usize] = own_row;
        sync_cube();
        for step in 0..depth {
            #[unroll]
            for item in 0..4u32 {
                let weight = weights[((4 * y + item) * depth + step) as usize];
                #[unroll]
                for lane in 0..4usize {
                    let row = rows[((4 * step + comptime!(lane as u32)) * side + x) as usize];
                    sums[item as usize] =
                        eliminate::<F>(sums[item as usize], weight.extract(lane), row);
                }
            }
        }
    }

    #[unroll]
    for item in 0..4u32 {
        if top + 4 * y + item < c.height {
            let sum = if subtracts { sums[item as usize] } else { -sums[item as usize] };
            c.store::<F, N>(target, c.start(matrix, top + 4 * y + item), quad, sum);
        }
    }
}

/// A unit takes one element of the dense product.
#[cube(launch_unchecked, address_type = "dynamic")]
fn multiply_small<F: Float>(
    left: &[F],
    a: Block,
    right: &[F],
    b: Block,
    target: &mut [F],
    width: FastDivmod<usize>,
    height: FastDivmod<usize>,
    #[define(F)] _float: ElemType,
) {
    let (line, column) = width.div_mod(ABSOLUTE_POS);
    let (matrix, row) = height.div_mod(line);
    if matrix < a.batch {
        let mut sum = F::from_int(0);
        for step in 0..a.width {
            let weight = left[a.at(matrix, row as u32, step)];
            sum = fma(weight, right[b.at(matrix, step, column as u32)], sum);
        }
        target[ABSOLUTE_POS] = sum;
    }
}
