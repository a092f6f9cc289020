//! Spreads the gradient of a reduction over its rows, in one read and one write.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::capabilities::{has_row_vectors, number_types};
use super::context::{Gpu, launch};
use super::layout::{Layout, Rows};
use super::primitives::bits::is_nan;
use crate::op::{Spec, Spread};

/// The vectors of a unit, which share their rows' gradients and whose loads are in flight together.
const ITEMS: usize = 4;

pub(super) fn spread(
    gpu: &Gpu,
    inputs: &[CubeTensor],
    dim: usize,
    spread: Spread,
    spec: &Spec,
) -> CubeTensor {
    let rows = |input: &CubeTensor| gpu.stored_rows(input.clone(), dim);
    let (x, grad) = (rows(&inputs[0]), rows(&inputs[1]));
    let mean = inputs.get(2).map_or_else(|| grad.clone(), rows);
    let (width, inner) = (spec.dtype.size(), spec.shape[dim + 1..].iter().product::<usize>());
    // A vector holds neighbours in the output: one element of several rows, or several of one.
    let across = inner > 1;
    let size = gpu.vector_size(width, |size| match across {
        true => has_row_vectors(&inputs[0], dim, size),
        false => x.layout.has_vectors(size),
    });
    let [lines, columns] =
        if across { [inner / size, x.layout.len] } else { [1, x.layout.len / size] };
    let (stretch, units) = (columns.div_ceil(ITEMS), gpu.plain_units());
    let target = gpu.scratch(spec.shape.num_elements(), width);
    let [stored, real] = number_types(spec.dtype);
    let scale = if let Spread::ByDeviation { scale } = spread { scale } else { 1.0 };
    launch!(
        gpu,
        (x.layout.count / inner * stretch * lines).div_ceil(units),
        units,
        share_out(
            size,
            x.buffer.arg(),
            grad.buffer.arg(),
            mean.buffer.arg(),
            target.arg(),
            x.layout.arg(),
            grad.layout.arg(),
            mean.layout.arg(),
            Layout::of_shape(&spec.shape, dim).arg(),
            WalkLaunch::new(lines, stretch, lines, stretch as u32, across),
            InputScalar::new(scale, real),
            matches!(spread, Spread::ToNumbers),
            [stored, real, x.buffer.key()],
        )
    );
    gpu.finish(target, spec)
}

/// Units are numbered by slab, by place in the first stretch of a row, and by line of vectors.
#[derive(CubeLaunch, CubeType)]
struct Walk {
    by_lines: FastDivmod<usize>,
    by_stretch: FastDivmod<usize>,
    lines: usize,
    stretch: u32,
    #[cube(comptime)]
    across: bool,
}

/// Elements are stored as `S` and computed as `F`, whose bits are a `W`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn share_out<S: Float, F: Float, W: Int, N: Size>(
    x: &[Vector<S, N>],
    grads: &[S],
    means: &[S],
    target: &mut [Vector<S, N>],
    x_rows: Rows,
    grad_rows: Rows,
    mean_rows: Rows,
    target_rows: Rows,
    walk: Walk,
    scale: InputScalar,
    #[comptime] to_numbers: bool,
    #[define(S, F, W)] _types: [ElemType; 3],
) {
    let size = x.vector_size().comptime();
    let (rows, columns) = comptime!(if walk.across { (size, 1) } else { (1, size as u32) });
    let (rest, line) = walk.by_lines.div_mod(ABSOLUTE_POS);
    let (slab, place) = walk.by_stretch.div_mod(rest);
    let row = (slab * walk.lines + line) * rows;
    if row >= x_rows.count {
        terminate!();
    }
    let (mut grad, mut mean) = (Vector::<F, N>::from_int(0), Vector::<F, N>::from_int(0));
    #[unroll]
    for lane in 0..size {
        let own = row + comptime!(lane % rows);
        grad.insert(lane, F::cast_from(grads[grad_rows.start(own)]));
        mean.insert(lane, F::cast_from(means[mean_rows.start(own)]));
    }
    let mut values = Array::<Vector<S, N>>::new(ITEMS);
    #[unroll]
    for item in 0..ITEMS {
        let column = (place as u32 + item as u32 * walk.stretch) * columns;
        values[item] = x[x_rows.at(row, min(column, x_rows.len - columns)) / size];
    }
    #[unroll]
    for item in 0..ITEMS {
        let column = (place as u32 + item as u32 * walk.stretch) * columns;
        let value = Vector::<F, N>::cast_from(values[item]);
        let mut share = grad;
        if to_numbers {
            #[unroll]
            for lane in 0..size {
                let is_hole = is_nan::<W>(W::reinterpret(value.extract(lane)));
                share.insert(lane, select(is_hole, F::from_int(0), grad.extract(lane)));
            }
        } else {
            share = (value - mean) * (grad * Vector::new(scale.get::<F>()));
        }
        if column < x_rows.len {
            target[target_rows.at(row, column) / size] = Vector::cast_from(share);
        }
    }
}
