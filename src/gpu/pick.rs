//! The entry to sorting, selection and mode, and their gradient.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::context::{Gpu, launch};
use super::layout::{Layout, Rows};
use super::primitives::failure::keep_failure;
use super::primitives::key::Ordering;
use super::primitives::output::Output;
use super::{count, select};
use crate::op::{Keep, Rule, Spec};
use crate::order::Format;

pub(super) fn pick(
    gpu: &Gpu,
    mut inputs: Vec<CubeTensor>,
    dim: usize,
    rule: Rule,
    keep: Keep,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let x = inputs.remove(0);
    let format = Format::of(x.dtype);
    // Widened halves would take more scratch than sort and top-k may.
    let in_place = matches!(rule, Rule::First { .. });
    let rows = |x| if in_place { gpu.stored_rows(x, dim) } else { gpu.rows(x, dim) };
    let buffer = |spec: &Spec| match in_place {
        true => gpu.scratch(spec.shape.num_elements(), spec.dtype.size()),
        false => gpu.output(spec),
    };
    let input = rows(x);
    let buffers: Vec<_> = specs.iter().map(buffer).collect();
    let (values, indices) = keep.split(buffers.clone());
    let output = Output::new(gpu, values, indices, Layout::of_shape(&specs[0].shape, dim));
    let payload = (keep == Keep::Payload).then(|| rows(inputs.remove(0)));
    let output = Output { payload, ..output };
    match rule {
        Rule::First { order, by_index, .. } => {
            select::first(gpu, input, format, order, by_index, &output)
        }
        Rule::Nth(nth) => select::nth(gpu, input, Ordering::ascending(format), nth, &output),
        Rule::Ranks { .. } => {
            select::ranks(gpu, input, format, &gpu.rows(inputs.remove(0), 0), &output)
        }
        Rule::Mode => count::mode(gpu, input, format, &output),
    }
    buffers.into_iter().zip(specs).map(|(buffer, spec)| gpu.finish(buffer, spec)).collect()
}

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
