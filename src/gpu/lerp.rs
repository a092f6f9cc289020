//! Interpolation between pairs of elements, from the nearer end.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::capabilities::number_types;
use super::context::{Gpu, launch};
use super::layout::Rows;
use super::primitives::rounding::rounded;
use crate::op::Spec;

pub(super) fn lerp(
    gpu: &Gpu,
    [ends, weights]: [CubeTensor; 2],
    dim: usize,
    spec: &Spec,
) -> CubeTensor {
    let (ends, weights) = (gpu.rows(ends, dim), gpu.read(&gpu.dense(weights)));
    let (output, len, units) = (gpu.output(spec), spec.shape.num_elements(), gpu.plain_units());
    launch!(
        gpu,
        len.div_ceil(units),
        units,
        interpolate(
            ends.buffer.arg(),
            ends.layout.arg(),
            weights.arg(),
            output.arg(),
            spec.shape[dim + 1..].iter().product::<usize>(),
            0,
            [number_types(spec.dtype)[0], output.word()],
        )
    );
    gpu.finish(output, spec)
}

/// The dims after that of the rows have `width` elements.
#[cube(launch_unchecked, address_type = "dynamic")]
fn interpolate<F: Float, W: Int>(
    ends: &[F],
    rows: Rows,
    weights: &[F],
    output: &mut [F],
    width: usize,
    zero: u32,
    #[define(F, W)] _types: [ElemType; 2],
) {
    let (points, line) = (rows.len / 2, ABSOLUTE_POS / width);
    if ABSOLUTE_POS < rows.count * points as usize {
        let row = line / points as usize * width + ABSOLUTE_POS % width;
        let point = (line % points as usize) as u32;
        let (start, end) = (ends[rows.at(row, point)], ends[rows.at(row, points + point)]);
        let share = weights[(points + point) as usize];
        let near_start = share < F::new(0.5f32);
        let share = rounded::<F, W, Const<1>>(
            Vector::new(select(near_start, share, share - F::new(1.0f32))),
            zero,
        );
        let step = rounded::<F, W, Const<1>>(
            share * rounded::<F, W, Const<1>>(Vector::new(end - start), zero),
            zero,
        );
        output[ABSOLUTE_POS] = select(near_start, start, end) + step.extract(0usize);
    }
}
