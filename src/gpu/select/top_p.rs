//! The top-p mask, without a sort: a team narrows a bracket by the mass in its bins, not their
//! counts.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::bracket::{BINS, Bracket, Division};
use super::plan;
use super::team::TeamShape;
use super::weight::weight_of;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Layout;
use crate::gpu::primitives::chunk::has;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source, Span};
use crate::gpu::primitives::team::{Vote, member, region, team};
use crate::gpu::primitives::wide::Wide;
use crate::op::Spec;
use crate::order::{Format, Order};

/// A bin's mass takes two words.
const MASS_BINS: u32 = BINS / 2;

pub(in crate::gpu) fn top_p_mask(
    gpu: &Gpu,
    logits: CubeTensor,
    dim: usize,
    spare_share: u32,
    spec: &Spec,
) -> CubeTensor {
    let ordering = Ordering { format: Format::of(logits.dtype), order: Some(Order::Descending) };
    let source = Source { matrix: gpu.rows(logits, dim), indices: None };
    let (values, layout, mask) = (&source.matrix.buffer, source.matrix.layout, gpu.output(spec));
    let output = Output::new(gpu, None, Some(mask.clone()), Layout::of_shape(&spec.shape, dim));
    let shape = plan::weighing_teams(&gpu.tuning, &layout, values.key_width());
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

/// Writes the mask in the place of indices.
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
    let bins = Shared::<[Atomic<u32>]>::new_slice(comptime!(teams.array(2 * bin_count)));
    let own = region(teams, comptime!(2 * bin_count)) + (BINS * member(teams)) as usize;
    let mut bracket = Bracket::<K>::everything(span, shape);
    let mut vote = Vote::new();

    // The mass within the bracket, and how much of it the prefix still lacks.
    let mut within = Wide::of(0u32);
    let mut lacking = Wide::of(0u32);
    let mut top = K::new(0);
    let mut is_first = true.runtime();
    let mut tight = true.runtime();
    let mut needed = true.runtime();
    loop {
        #[unroll]
        for word in 0..BINS as usize {
            bins[own + word].store(0u32);
        }
        let division =
            bracket.divide::<E>(&reader, &keying, span, span.len, needed && tight, bin_count);
        top = select(is_first, division.least, top);
        // One key is left, and none of its elements can be spared.
        let each = Wide::of(weight_of::<K>(division.least, top, zero, comptime!(keying.format)));
        needed =
            needed && (is_first || !division.by_index || !within.minus(lacking).is_below(each));
        if !vote.any(needed) {
            break;
        }
        for number in 0..select(needed, bracket.chunk.count(span), 0u32) {
            bracket.visit::<E>(&reader, &keying, span, number);
            weigh::<E, K>(&bracket, &division, &reader, span, &keying, top, zero, &bins, shape);
        }
        sync_cube();

        let mut sum = Wide::of(0u32);
        #[unroll]
        for bin in 0..MASS_BINS as usize {
            let next = sum.plus(Wide::load(&bins, own + 2 * bin));
            sum.set(next);
        }
        let (before, total) = sum.team_prefix(teams);
        if is_first {
            lacking.set(total.minus(total.scaled(spare_share)));
        }
        let (bin, rest, mass) = find_bin(&bins, own, before, sum, lacking, shape);
        if needed {
            bracket.shrink(&division, bin);
            // Looking is cheap in registers, and a bin with most of the mass may be a single key.
            tight = bracket.chunk.count(span) == 1 || total.minus(mass).is_below(mass);
            lacking.set(rest);
            within.set(mass);
        }
        is_first = false;
    }

    for number in 0..select(row < reader.rows.count, bracket.chunk.count(span), 0u32) {
        bracket.visit::<E>(&reader, &keying, span, number);
        let kept = bracket.items_below | bracket.items_within;
        #[unroll]
        for item in 0..comptime!(shape.items) {
            if has(bracket.chunk.present, item) {
                sink.put::<K>(row, bracket.chunk.position(item), K::new(0), (kept >> item) & 1);
            }
        }
    }
}

#[cube]
#[allow(clippy::too_many_arguments)]
fn weigh<E: Int, K: Int>(
    bracket: &Bracket<K>,
    division: &Division<K>,
    reader: &Reader<E>,
    span: Span,
    keying: &Keying,
    top: K,
    zero: u32,
    bins: &Shared<[Atomic<u32>]>,
    #[comptime] shape: TeamShape,
) {
    let first = region(comptime!(shape.teams), comptime!(BINS * shape.teams.size));
    #[unroll]
    for item in 0..comptime!(shape.items) {
        if has(bracket.items_within, item) {
            let (key, index) = (
                bracket.chunk.keys[item as usize],
                reader.index(span, bracket.chunk.position(item)),
            );
            let bin =
                select(division.by_index, division.bin_of_index(index), division.bin_of_key(key));
            let weight = weight_of::<K>(key, top, zero, comptime!(keying.format));
            if weight != 0 {
                Wide::accumulate(bins, first + 2 * bin as usize, weight);
            }
        }
    }
}

/// The bin in which the running mass reaches `wanted`, what is still wanted at its start, and its
/// mass.
#[cube]
fn find_bin(
    bins: &Shared<[Atomic<u32>]>,
    own: usize,
    before: Wide,
    sum: Wide,
    wanted: Wide,
    #[comptime] shape: TeamShape,
) -> (u32, Wide, Wide) {
    let teams = comptime!(shape.teams);
    let mut found = Shared::<[u32]>::new_slice(comptime!(teams.array(5)));
    let at = region(teams, 5u32);
    let mut rest = wanted.minus(before);
    if before.is_below(wanted) && !sum.is_below(rest) {
        let mut bin = 0u32;
        let mut mass = Wide::load(bins, own);
        while mass.is_below(rest) {
            let next = rest.minus(mass);
            rest.set(next);
            bin += 1;
            mass.set(Wide::load(bins, own + 2 * bin as usize));
        }
        found[at] = MASS_BINS * member(teams) + bin;
        found[at + 1] = rest.high;
        found[at + 2] = rest.low;
        found[at + 3] = mass.high;
        found[at + 4] = mass.low;
    }
    sync_cube();
    (
        found[at],
        Wide { high: found[at + 1], low: found[at + 2] },
        Wide { high: found[at + 3], low: found[at + 4] },
    )
}
