//! The reduction engine. One launch reduces whole rows, or parts of them that a second combines.
//! Nothing depends on timing, so results repeat.

mod kernels;
mod machine;
mod plan;

use std::borrow::Cow;

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;

use super::capabilities::{has_row_vectors, number_types};
use super::context::{Buffer, Gpu, launch, word};
use super::crew::crews;
use super::primitives::optional::optional;
use crate::op::{Reduction, Spec};
use crate::order::Format;
use crate::reducer::program::{Program, Step, Yield};
use crate::reducer::stock::{Stock, has_narrow_pairs};
use kernels::{Form, SplitLaunch, reduce_parts, reduce_rows, results, targets};
use machine::machine;
use plan::{Problem, plan};

/// More rows than this in a unit would take too many registers.
const MOST_LANES: usize = 4;

/// The quickest program for `reduction` of these rows.
pub(super) fn program_for<'a>(
    reduction: &'a Reduction,
    x: &CubeTensor,
    dim: usize,
) -> Cow<'a, Program> {
    let is_narrow = has_narrow_pairs(Format::of(x.dtype), x.meta.shape()[dim]);
    match *reduction {
        Reduction::Extremes { indices } if is_narrow => {
            Cow::Owned(Stock::NarrowExtremes { indices }.program())
        }
        _ => reduction.program(),
    }
}

/// A second input is a vector of floats, by which the elements of each row are multiplied first.
pub(super) fn reduce(
    gpu: &Gpu,
    mut inputs: Vec<CubeTensor>,
    dim: usize,
    program: &Program,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let x = inputs.remove(0);
    let weights = inputs.pop().map(|vector| gpu.stored_rows(gpu.dense(vector), 0).buffer);
    let (code, dtype, format) = (program.code, x.dtype, Format::of(x.dtype));
    let as_bits = !dtype.is_float() || code.reads_keys() || code.yields.contains(&Yield::Chosen);
    let row_vectors = gpu.vector_size(dtype.size().max(4), |size| {
        size == MOST_LANES.min(16 / dtype.size()) && has_row_vectors(&x, dim, size)
    });
    let input = if as_bits { gpu.rows(x, dim) } else { gpu.stored_rows(x, dim) };
    let (layout, width, key_width) = (input.layout, input.buffer.width, input.buffer.key_width());
    let across = row_vectors > 1 && layout.pitch == 1 && layout.len > 0;
    let along =
        |size| size <= 8 && size >= 4.min(16 / width) && layout.len > 0 && layout.has_vectors(size);
    let size = if across { row_vectors } else { gpu.vector_size(width, along) };
    let divides = code.fold.steps.iter().any(|step| matches!(step, Step::Divide(..)));
    let problem =
        Problem { layout, size, width, across, total_bytes: code.fields() * key_width, divides };
    let plan = plan(problem, &gpu.tuning);

    let outputs = code.yields.iter().zip(specs).map(|(&kind, spec)| match kind {
        Yield::Real => (kind, gpu.scratch(layout.count, dtype.size())),
        Yield::Uint | Yield::Chosen => (kind, gpu.output(spec)),
    });
    let outputs: Vec<_> = outputs.collect();
    let float = if key_width == 8 { DType::F64 } else { DType::F32 };
    let [stored, real] = number_types(if dtype.is_float() { dtype } else { float });
    let element = if as_bits { input.buffer.word() } else { stored };
    let index = outputs
        .iter()
        .find(|output| output.0 == Yield::Uint)
        .map_or(word(4), |output| output.1.word());
    let types = [element, real, input.buffer.key(), stored, index];

    // Accumulators that advance in step can share a division, as by a count.
    let totals = if across || divides { size.min(MOST_LANES) } else { 1 };
    let split = plan.parts > 1;
    let partials = split.then(|| gpu.scratch(code.fields() * plan.parts * layout.count, key_width));
    launch!(
        gpu,
        plan.blocks * plan.parts,
        plan.units,
        reduce_rows(
            size,
            input.buffer.arg(),
            layout.arg(),
            optional(weights.as_ref().map(Buffer::arg)),
            results(if split { &[] } else { &outputs }),
            targets(&partials),
            machine(gpu, program, format),
            crews(plan.units, plan.crew, plan.interleaved),
            SplitLaunch::new(plan.blocks, plan.parts, plan.loads as u32, plan.part_loads as u32),
            Form { units: plan.units, batch: plan.batch as u32, across, totals, as_bits, split },
            types,
        )
    );
    if let Some(partials) = partials {
        let together = layout.count.next_power_of_two().min(8);
        let crew = plan.parts.next_power_of_two().min(plan.units / together).max(1);
        launch!(
            gpu,
            layout.count.div_ceil(plan.units / crew),
            plan.units,
            reduce_parts(
                input.buffer.arg(),
                layout.arg(),
                results(&outputs),
                partials.arg(),
                machine(gpu, program, format),
                crews(plan.units, crew, true),
                plan.parts,
                plan.units,
                types,
            )
        );
    }
    outputs.into_iter().zip(specs).map(|((_, buffer), spec)| gpu.finish(buffer, spec)).collect()
}
