//! Matrices made of a lower and an upper triangle, or of one among zeros.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::op::Spec;

pub(in crate::gpu) fn triangles(
    gpu: &Gpu,
    inputs: Vec<CubeTensor>,
    [lower, upper]: [bool; 2],
    spec: &Spec,
) -> CubeTensor {
    let (last, len, units) = (spec.shape.rank() - 1, spec.shape.num_elements(), gpu.plain_units());
    let own_height = inputs[0].meta.shape()[last - 1];
    let inputs = Vec::from_iter(inputs.into_iter().map(|x| gpu.rows(x, last)));
    let (below, above) = (&inputs[0], &inputs[inputs.len() - 1]);
    let target = gpu.output(spec);
    launch!(
        gpu,
        len.div_ceil(units),
        units,
        join_triangles(
            below.buffer.arg(),
            above.buffer.arg(),
            target.arg(),
            below.layout.arg(),
            above.layout.arg(),
            own_height,
            spec.shape[last - 1],
            spec.shape[last],
            len,
            lower.into(),
            upper.into(),
            target.word(),
        )
    );
    gpu.finish(target, spec)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn join_triangles<E: Int>(
    below: &[E],
    above: &[E],
    target: &mut [E],
    rows_below: Rows,
    rows_above: Rows,
    own_height: usize,
    height: FastDivmod<usize>,
    width: FastDivmod<usize>,
    len: usize,
    has_lower: u32,
    has_upper: u32,
    #[define(E)] _word: ElemType,
) {
    if ABSOLUTE_POS < len {
        let (line, column) = width.div_mod(ABSOLUTE_POS);
        let (matrix, row) = height.div_mod(line);
        let is_inside = row < own_height && column < rows_below.len as usize;
        let own_line = matrix * own_height + row;
        let mut value = E::new(0);
        if is_inside && column < row && has_lower != 0 {
            value = below[rows_below.at(own_line, column as u32)];
        }
        if is_inside && column >= row && has_upper != 0 {
            value = above[rows_above.at(own_line, column as u32)];
        }
        target[ABSOLUTE_POS] = value;
    }
}
