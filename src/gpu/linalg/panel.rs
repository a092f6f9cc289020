//! LU with partial pivoting of a matrix that fits shared memory, by a team with a unit for each row,
//! or in a tall panel for each few.
//!
//! Rows never move: each unit tracks the position that the swaps would have given its row. Four
//! columns at a time are factored in registers, and then the rest catches up in one pass.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::block::{Block, Quad, Region, eliminate, zeros};
use super::pivots::undo;
use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::primitives::bits::{NONE, all_ones, constant};
use crate::gpu::primitives::key::precedes;
use crate::gpu::primitives::rounding::quotient;
use crate::gpu::primitives::team::{Teams, member, team, team_first};
use crate::order::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    teams: Teams,
    /// Quads in a row of the tile: a power of two.
    quads: u32,
    /// The rows of a unit, which lie a team's size apart.
    depth: u32,
    plane: u32,
    refines: bool,
}

impl Form {
    /// `None` if one team cannot hold `height` by `width` elements of `bytes` bytes.
    pub fn fitting(gpu: &Gpu, height: usize, width: usize, bytes: usize) -> Option<Self> {
        let (tuning, own) = (&gpu.tuning, &gpu.tuning.numeric);
        let (rows, quads) =
            (height.next_power_of_two().max(4), width.div_ceil(4).next_power_of_two());
        let size = rows.min(tuning.units).min(own.factor_units);
        let depth = rows / size;
        let shared = |units: usize| units * (depth * ((quads | 1) * 4 * bytes + 4) + 2 * bytes + 8);
        let units = tuning.fitting(own.matrix_units, shared).max(size);
        let form = Self {
            teams: Teams { size: size as u32, count: (units / size) as u32, interleaved: false },
            quads: quads as u32,
            depth: depth as u32,
            plane: gpu.plane(),
            refines: !gpu.is_compute_api(),
        };
        // A unit keeps the pivot of one step.
        let fits = units <= tuning.units
            && shared(units) <= tuning.shared_bytes
            && height.min(width) <= size;
        (fits && height <= own.factor_rows).then_some(form)
    }
}

/// Factors `source`, or else `target` itself, into `target`, which starts on the diagonal. Each
/// matrix has `count` pivots.
pub(super) fn factor(
    gpu: &Gpu,
    source: Option<&Region>,
    target: &Region,
    (pivots, count): (&Buffer, usize),
    form: Form,
) {
    let from = source.unwrap_or(target);
    launch!(
        gpu,
        target.batch.div_ceil(form.teams.count as usize),
        form.teams.units(),
        factor_tile(
            Region::vector_size(&[from, target]),
            from.buffer(None),
            from.arg(),
            target.buffer(source.is_none().then_some(0)),
            target.arg(),
            pivots.arg(),
            count,
            form,
            [target.float(), target.matrix.buffer.word(), pivots.word()],
        )
    );
}

/// A key that is lowest for the best pivot: the largest magnitude, or a NaN. It is never all ones.
#[cube]
pub(super) fn pivot_key<F: Float, K: Int>(value: F) -> K {
    let width = K::size().comptime();
    let nan = constant::<K>(comptime!(
        Format::of(if width == 8 { DType::F64 } else { DType::F32 }).infinity() + 1
    ));
    nan - min(K::reinterpret(value) & (all_ones::<K>() >> K::new(1)), nan)
}

/// The multiple of the pivot's row that clears `value`. Below a zero pivot all is zero already.
#[cube]
pub(super) fn multiplier<F: Float>(value: F, pivot: F, #[comptime] refines: bool) -> F {
    let one = F::from_int(1);
    let divisor = select(pivot == F::from_int(0), one, pivot);
    let weight = quotient::<F>(value, divisor, refines);
    if refines {
        // Equal rows must cancel exactly, even where `fma` rounds twice.
        let whole = value.abs() == divisor.abs() || weight.abs() > one;
        select(whole, select(weight < F::from_int(0), -one, one), weight)
    } else {
        weight
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn factor_tile<F: Float, K: Int, I: Int, N: Size>(
    source: &[Vector<F, N>],
    from: Block,
    target: &mut [Vector<F, N>],
    to: Block,
    pivots: &mut [I],
    count: usize,
    #[comptime] form: Form,
    #[define(F, K, I)] _types: [ElemType; 3],
) {
    let (teams, pitch) = (comptime!(form.teams), comptime!((form.quads | 1) as usize));
    let wanted = CUBE_POS * comptime!(teams.count as usize) + team(teams) as usize;
    let (matrix, member, depth) =
        (min(wanted, from.batch - 1), member(teams), comptime!(form.depth as usize));
    let (first, slots) = (
        team(teams) * comptime!(teams.size * form.depth),
        comptime!(teams.units() as usize * depth),
    );
    let mut tile = Shared::<[Quad<F>]>::new_slice(comptime!(slots * pitch));
    let mut all_positions = Shared::<[u32]>::new_slice(slots);

    let batch = comptime!((form.quads * form.depth).min(8));
    for round in 0..comptime!(form.quads * form.depth / batch) {
        let mut loaded = Array::<Quad<F>>::new(comptime!(batch as usize));
        #[unroll]
        for item in 0..batch {
            let at = (round * batch + item) * teams.size + member;
            loaded[item as usize] = zeros::<F>();
            if at / form.quads < from.height && wanted == matrix {
                let start = from.start(matrix, at / form.quads);
                loaded[item as usize] = from.load::<F, N>(source, start, at % form.quads);
            }
        }
        #[unroll]
        for item in 0..batch {
            let at = (round * batch + item) * teams.size + member;
            tile[(first + at / form.quads) as usize * pitch + (at % form.quads) as usize] =
                loaded[item as usize];
        }
    }
    sync_cube();

    let (steps, quads) = (min(from.height, from.width), from.width.div_ceil(4));
    let (own, apart) = ((first + member) as usize * pitch, comptime!(teams.size as usize * pitch));
    let mut positions = Array::<u32>::new(depth);
    #[unroll]
    for item in 0..depth {
        positions[item] = member + comptime!(item as u32 * teams.size);
    }
    // The position that step number `member` swapped with.
    let mut partner = 0u32;
    for quad in 0..steps.div_ceil(4) {
        let mut values = Array::<Quad<F>>::new(depth);
        #[unroll]
        for item in 0..depth {
            values[item] = tile[own + item * apart + quad as usize];
        }
        let mut rows = Array::<usize>::new(4usize);
        let mut heads = Array::<Quad<F>>::new(4usize);
        #[unroll]
        for lane in 0..4usize {
            let step = 4 * quad + comptime!(lane as u32);
            rows[lane] = own;
            heads[lane] = values[0];
            if step < steps {
                let mut key = all_ones::<K>();
                let mut tag = NONE.runtime();
                #[unroll]
                for item in 0..depth {
                    let candidate = pivot_key::<F, K>(values[item].extract(lane));
                    let own_tag = (positions[item] << 16)
                        | (first + member + comptime!(item as u32 * teams.size));
                    // No swap reaches a row past the height, so its position stays there.
                    let open = positions[item] >= step && positions[item] < from.height;
                    let leads = open && precedes::<K>(candidate, own_tag, key, tag);
                    key = select(leads, candidate, key);
                    tag = select(leads, own_tag, tag);
                }
                let best = team_first::<K>(key, tag, teams, form.plane);
                rows[lane] = (best & 0xffff) as usize * pitch;
                partner = select(member == step, best >> 16, partner);
                #[unroll]
                for item in 0..depth {
                    if positions[item] == best >> 16 {
                        tile[rows[lane] + quad as usize] = values[item];
                    }
                    positions[item] = undo(positions[item], step, best >> 16);
                }
                sync_cube();
                heads[lane] = tile[rows[lane] + quad as usize];
                #[unroll]
                for item in 0..depth {
                    if positions[item] > step && positions[item] < from.height {
                        values[item] = clear::<F>(values[item], heads[lane], lane, form.refines);
                    }
                }
            }
        }

        // The pivots' own rows, a quad to a unit, and then all later rows.
        for later in range_stepped(quad + 1 + member, quads, teams.size) {
            let mut solved = Array::<Quad<F>>::new(4usize);
            solved[0] = tile[rows[0] + later as usize];
            #[unroll]
            for lane in 1..4usize {
                solved[lane] = solved[0];
                if 4 * quad + comptime!(lane as u32) < steps {
                    let mut row = tile[rows[lane] + later as usize];
                    #[unroll]
                    for above in 0..lane {
                        row = eliminate::<F>(row, heads[lane].extract(above), solved[above]);
                    }
                    solved[lane] = row;
                    tile[rows[lane] + later as usize] = row;
                }
            }
        }
        sync_cube();
        #[unroll]
        for item in 0..depth {
            if positions[item] >= min(4 * quad + 4, steps) && positions[item] < from.height {
                let start = own + item * apart;
                tile[start + quad as usize] = values[item];
                for later in quad + 1..quads {
                    let mut row = tile[start + later as usize];
                    #[unroll]
                    for lane in 0..4usize {
                        let head = tile[rows[lane] + later as usize];
                        row = eliminate::<F>(row, values[item].extract(lane), head);
                    }
                    tile[start + later as usize] = row;
                }
            }
        }
    }

    #[unroll]
    for item in 0..depth {
        all_positions[(first + member + comptime!(item as u32 * teams.size)) as usize] =
            positions[item];
    }
    sync_cube();
    if wanted == matrix {
        for at in range_stepped(member, from.height * form.quads, teams.size) {
            let (row, quad) = ((first + at / form.quads) as usize, at % form.quads);
            to.store::<F, N>(
                target,
                to.start(matrix, all_positions[row]),
                quad,
                tile[row * pitch + quad as usize],
            );
        }
        if member < steps {
            pivots[matrix * count + to.top + member as usize] =
                I::cast_from(to.top as u32 + partner + 1);
        }
    }
}

/// Clears `lane` of `values` with the pivot's `head`, and keeps the multiplier in its place.
#[cube]
fn clear<F: Float>(
    values: Quad<F>,
    head: Quad<F>,
    #[comptime] lane: usize,
    #[comptime] refines: bool,
) -> Quad<F> {
    let weight = multiplier::<F>(values.extract(lane), head.extract(lane), refines);
    let mut cleared = values;
    cleared.insert(lane, weight);
    #[unroll]
    for later in comptime!(lane + 1)..4usize {
        cleared.insert(later, fma(-weight, head.extract(later), values.extract(later)));
    }
    cleared
}
