//! One triangle of each matrix, among zeros.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::op::Spec;

pub(in crate::gpu) fn triangle(gpu: &Gpu, x: CubeTensor, upper: bool, spec: &Spec) -> CubeTensor {
    let (last, len, units) = (spec.shape.rank() - 1, spec.shape.num_elements(), gpu.plain_units());
    let (own_height, x) = (x.meta.shape()[last - 1], gpu.rows(x, last));
    let target = gpu.output(spec);
    launch!(
        gpu,
        len.div_ceil(units),
        units,
        keep_triangle(
            x.buffer.arg(),
            target.arg(),
            x.layout.arg(),
            own_height,
            spec.shape[last - 1],
            spec.shape[last],
            len,
            upper.into(),
            target.word(),
        )
    );
    gpu.finish(target, spec)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn keep_triangle<E: Int>(
    x: &[E],
    target: &mut [E],
    rows: Rows,
    own_height: usize,
    height: FastDivmod<usize>,
    width: FastDivmod<usize>,
    len: usize,
    upper: u32,
    #[define(E)] _word: ElemType,
) {
    if ABSOLUTE_POS < len {
        let (line, column) = width.div_mod(ABSOLUTE_POS);
        let (matrix, row) = height.div_mod(line);
        let is_inside = row < own_height && column < rows.len as usize;
        let mut value = E::new(0);
        if is_inside && u32::cast_from(row <= column) == upper {
            value = x[rows.at(matrix * own_height + row, column as u32)];
        }
        target[ABSOLUTE_POS] = value;
    }
}
