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
    let tiles =
        |reach: usize| [&c.rows, &c.columns].map(|all| all.len().div_ceil(4 * side * reach));
    // A wide tile of f64 would take too many registers.
    let is_large = c.batch * tiles(2)[0] * tiles(2)[1] >= gpu.tuning.numeric.wide_tiles
        && c.matrix.buffer.width == 4
        && c.rows.len().min(c.columns.len()).min(a.columns.len()) > 4 * side;
    let reach = if is_large { 2 } else { 1 };
    let [down, across] = tiles(reach);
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
            reach as u32,
            subtracts,
            c.float(),
        )
    );
}

/// A cube of `side` by `side` units takes a tile of `c`, and each unit `reach` quads of `4 * reach` of
/// its rows.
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
    #[comptime] reach: u32,
    #[comptime] subtracts: bool,
    #[define(F)] _float: ElemType,
) {
    let (line, tile_column) = across.div_mod(CUBE_POS);
    let (matrix, tile_row) = down.div_mod(line);
    if matrix >= c.batch {
        terminate!();
    }
    let (y, x, depth) = (UNIT_POS_X / side, UNIT_POS_X % side, comptime!(side / 4));
    let (height, units) = (comptime!(4 * reach), comptime!(side * side));
    let (top, first_quad) =
        (tile_row as u32 * height * side, tile_column as u32 * reach * side + x);
    let mut sums = Array::<Quad<F>>::new(comptime!((height * reach) as usize));
    #[unroll]
    for item in 0..comptime!(height * reach) {
        let row = top + height * y + comptime!(item / reach);
        sums[item as usize] = zeros::<F>();
        if subtracts && row < c.height {
            let quad = first_quad + comptime!(item % reach * side);
            sums[item as usize] = c.load::<F, N>(&*target, c.start(matrix, row), quad);
        }
    }

    let mut weights = Shared::<[Quad<F>]>::new_slice(comptime!((reach * units) as usize));
    let mut rows = Shared::<[Quad<F>]>::new_slice(comptime!((reach * units) as usize));
    for chunk in 0..a.width.div_ceil(side) {
        let mut own_weights = Array::<Quad<F>>::new(reach as usize);
        let mut own_row = Array::<Quad<F>>::new(reach as usize);
        #[unroll]
        for part in 0..reach {
            let start =
                a.start(matrix, min(top + (part * units + UNIT_POS_X) / depth, a.height - 1));
            own_weights[part as usize] =
                a.load::<F, N>(left, start, chunk * depth + UNIT_POS_X % depth);
            own_row[part as usize] = zeros::<F>();
            if chunk * side + y < b.height {
                let start = b.start(matrix, chunk * side + y);
                own_row[part as usize] = b.load::<F, N>(right, start, first_quad + part * side);
            }
        }
        sync_cube();
        #[unroll]
        for part in 0..reach {
            weights[(part * units + UNIT_POS_X) as usize] = own_weights[part as usize];
            rows[(part * units + UNIT_POS_X) as usize] = own_row[part as usize];
        }
        sync_cube();
        for step in 0..depth {
            let mut held = Array::<Quad<F>>::new(comptime!((4 * reach) as usize));
            #[unroll]
            for at in 0..comptime!(4 * reach) {
                let place = comptime!(at / 4 * units + at % 4 * side) + 4 * step * side + x;
                held[at as usize] = rows[place as usize];
            }
            #[unroll]
            for row in 0..height {
                let weight = weights[((height * y + row) * depth + step) as usize];
                #[unroll]
                for at in 0..comptime!(4 * reach as usize) {
                    let item = comptime!((row * reach) as usize + at / 4);
                    sums[item] =
                        eliminate::<F>(sums[item], weight.extract(comptime!(at % 4)), held[at]);
                }
            }
        }
    }

    #[unroll]
    for item in 0..comptime!(height * reach) {
        let row = top + height * y + comptime!(item / reach);
        if row < c.height {
            let sum = if subtracts { sums[item as usize] } else { -sums[item as usize] };
            let quad = first_quad + comptime!(item % reach * side);
            c.store::<F, N>(target, c.start(matrix, row), quad, sum);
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
