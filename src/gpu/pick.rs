//! The entry to sorting, selection and mode.

use burn_cubecl::tensor::CubeTensor;

use super::context::Gpu;
use super::layout::Layout;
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
