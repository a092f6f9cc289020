//! Sends picked elements back to their places, among zeros.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::capabilities::number_types;
use super::context::{Gpu, launch};
use super::layout::{Layout, Rows};
use super::primitives::failure::keep_failure;
use crate::op::Spec;

pub(super) fn unpick(
    gpu: &Gpu,
    [values, indices]: [CubeTensor; 2],
    dim: usize,
    spec: &Spec,
) -> CubeTensor {
    let (values, indices) = (gpu.rows(values, dim), gpu.rows(indices, dim));
    let (target, layout) = (gpu.output(spec), Layout::of_shape(&spec.shape, dim));
    let Layout { count, len, .. } = values.layout;
    if len < layout.len {
        gpu.fill(&target, 0);
    }
    let units = gpu.plain_units();
    let minor = if layout.is_interleaved() { count } else { len.max(1) };
    launch!(
        gpu,
        (count * len).div_ceil(units),
        units,
        permute(
            values.buffer.arg(),
            indices.buffer.arg(),
            target.arg(),
            values.layout.arg(),
            indices.layout.arg(),
            layout.arg(),
            minor,
            [target.word(), indices.buffer.word()],
        )
    );
    gpu.finish(target, spec)
}

/// The indices of a row differ, so no two units write one place.
#[cube(launch_unchecked, address_type = "dynamic")]
fn permute<E: Int, I: Int>(
    values: &[E],
    indices: &[I],
    target: &mut [E],
    value_rows: Rows,
    index_rows: Rows,
    target_rows: Rows,
    minor: cubecl::std::FastDivmod<usize>,
    #[define(E, I)] _types: [ElemType; 2],
) {
    keep_failure(target);
    if ABSOLUTE_POS < value_rows.count * value_rows.len as usize {
        let (major, within) = minor.div_mod(ABSOLUTE_POS);
        let (row, column) = if comptime!(target_rows.interleaved) {
            (within, major as u32)
        } else {
            (major, within as u32)
        };
        let index = u32::cast_from(indices[index_rows.at(row, column)]);
        target[target_rows.at(row, index)] = values[value_rows.at(row, column)];
    }
}

/// Burn's scatter adds with atomics, in an order that differs from run to run.
pub(super) fn add_at(
    gpu: &Gpu,
    [values, indices]: [CubeTensor; 2],
    dim: usize,
    spec: &Spec,
) -> CubeTensor {
    let (values, indices) = (gpu.stored_rows(values, dim), gpu.rows(indices, dim));
    let target = gpu.scratch(spec.shape.num_elements(), spec.dtype.size());
    let ([stored, real], units) = (number_types(spec.dtype), gpu.plain_units());
    gpu.fill(&target, 0);
    launch!(
        gpu,
        values.layout.count.div_ceil(units),
        units,
        add_in_turn(
            values.buffer.arg(),
            indices.buffer.arg(),
            target.arg(),
            values.layout.arg(),
            indices.layout.arg(),
            Layout::of_shape(&spec.shape, dim).arg(),
            [stored, real, indices.buffer.word()],
        )
    );
    gpu.finish(target, spec)
}

/// One unit takes a row.
#[cube(launch_unchecked, address_type = "dynamic")]
fn add_in_turn<S: Float, F: Float, I: Int>(
    values: &[S],
    indices: &[I],
    target: &mut [S],
    value_rows: Rows,
    index_rows: Rows,
    target_rows: Rows,
    #[define(S, F, I)] _types: [ElemType; 3],
) {
    let row = ABSOLUTE_POS;
    if row < value_rows.count {
        for column in 0..value_rows.len {
            let at = target_rows.at(row, u32::cast_from(indices[index_rows.at(row, column)]));
            let value = F::cast_from(values[value_rows.at(row, column)]);
            target[at] = S::cast_from(F::cast_from(target[at]) + value);
        }
    }
}
