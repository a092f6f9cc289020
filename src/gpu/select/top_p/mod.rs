//! The top-p mask, without a sort: a team narrows a bracket by the mass in its bins, not their
//! counts.

mod parts;
mod prefix;
mod weight;

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::plan;
use super::shape::TeamShape;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Layout;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::team::{Vote, team};
use crate::op::Spec;
use crate::order::{Format, Order};
use prefix::{MASS_BINS, Prefix};

pub(in crate::gpu) fn top_p_mask(
    gpu: &Gpu,
    logits: CubeTensor,
    dim: usize,
    spare_share: u32,
    spec: &Spec,
) -> CubeTensor {
    let ordering = Ordering { format: Format::of(logits.dtype), order: Order::Descending };
    let source = Source::of(gpu.stored_rows(logits, dim));
    let (values, layout, mask) = (&source.matrix.buffer, source.matrix.layout, gpu.output(spec));
    let output = Output::new(gpu, None, Some(mask.clone()), Layout::of_shape(&spec.shape, dim));
    let shape = plan::weighing_teams(&gpu.tuning, &layout, values.key_width());
    let part_len = plan::weighing_part(&gpu.tuning, &layout, shape);
    if part_len < layout.len {
        parts::mask(gpu, &source, ordering, spare_share, (shape, part_len), &output);
        return gpu.finish(mask, spec);
    }
    launch!(
        gpu,
        layout.count.div_ceil(shape.teams.count as usize),
        shape.teams.units(),
        mask_rows(
            source.arg(),
            output.arg(),
            ordering.arg(),
            spare_share,
            0,
            shape,
            output.types(values),
        )
    );
    gpu.finish(mask, spec)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn mask_rows<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    sink: &mut Sink<E, I>,
    keying: Keying,
    spare_share: u32,
    zero: u32,
    #[comptime] shape: TeamShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (teams, bin_count) = (comptime!(shape.teams), comptime!(MASS_BINS * shape.teams.size));
    let row = CUBE_POS * comptime!(teams.count as usize) + team(teams) as usize;
    let span = reader.span(min(row, reader.rows.count - 1), 0u32, reader.rows.len);
    let mut prefix = Prefix::<K>::new(span, zero, shape);
    let mut vote = Vote::new();
    let chunks = prefix.bracket.chunk.count(span);

    let mut is_first = true.runtime();
    let mut tight = true.runtime();
    let mut needed = true.runtime();
    loop {
        prefix.clear();
        let division = prefix.bracket.divide::<E>(
            &reader,
            &keying,
            span,
            span.len,
            needed && tight,
            bin_count,
        );
        prefix.top = select(is_first, division.least, prefix.top);
        needed = needed && (is_first || !prefix.is_settled(&keying, &division));
        if !vote.any(needed) {
            break;
        }
        prefix.weigh::<E>(&reader, &keying, span, select(needed, chunks, 0u32), &division);
        sync_cube();
        let is_heavy = prefix.narrow(&division, spare_share, is_first, needed);
        // Looking is cheap in registers, and a bin with most of the mass may be a single key.
        tight = chunks == 1 || is_heavy;
        is_first = false;
    }
    let written = select(row < reader.rows.count, chunks, 0u32);
    prefix.write::<E, I>(&reader, &keying, span, written, sink, row);
}
