//! Substitution within one team. It has a unit for each row, which holds a few right sides in registers.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::block::{Block, Quad, Region, eliminate, zeros};
use crate::gpu::context::Gpu;
use crate::gpu::primitives::rounding::quotient;
use crate::gpu::primitives::team::{Teams, member, team};
use crate::op::Triangle;

/// On a busy device, this many quads of right sides share each load of the factors.
const MOST_QUADS: usize = 4;
/// A smaller system has too few such loads to save.
const SHARING_ROWS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub teams: Teams,
    /// Quads of right sides that a unit holds.
    quads: usize,
    refines: bool,
}

impl Form {
    /// The form for the rows of `x`, the teams for each matrix, and the cubes.
    pub fn of(gpu: &Gpu, x: &Region) -> (Self, usize, usize) {
        let (size, all) =
            (x.rows.len().next_power_of_two().max(4), x.columns.len().div_ceil(4).max(1));
        let busy = x.batch * all * size >= gpu.busy_units();
        let quads = if all >= MOST_QUADS && busy && size >= SHARING_ROWS { MOST_QUADS } else { 1 };
        let count = (gpu.tuning.numeric.matrix_units / size).max(1);
        let teams = Teams { size: size as u32, count: count as u32, interleaved: false };
        let chunks = all.div_ceil(quads);
        (
            Self { teams, quads, refines: !gpu.is_compute_api() },
            chunks,
            (x.batch * chunks).div_ceil(count),
        )
    }
}

/// A unit's row of one system, with some of its right sides.
#[derive(CubeType)]
pub(super) struct Row<F: Float> {
    values: Array<Quad<F>>,
    pub diagonal: F,
    pub matrix: usize,
    pub own: u32,
    /// The first quad of the right sides.
    pub first: u32,
    pub live: bool,
    #[cube(comptime)]
    form: Form,
}

#[cube]
impl<F: Float> Row<F> {
    pub fn new<N: Size>(
        factors: &[Vector<F, N>],
        t: &Block,
        chunks: &FastDivmod<usize>,
        #[comptime] form: Form,
    ) -> Row<F> {
        let number = CUBE_POS * comptime!(form.teams.count as usize) + team(form.teams) as usize;
        let (wanted, chunk) = chunks.div_mod(number);
        let (matrix, own) = (min(wanted, t.batch - 1), min(member(form.teams), t.height - 1));
        let mut values = Array::<Quad<F>>::new(form.quads);
        #[unroll]
        for quad in 0..form.quads {
            values[quad] = zeros::<F>();
        }
        let around = t.load::<F, N>(factors, t.start(matrix, own), own / 4);
        let mut diagonal = around.extract(0usize);
        #[unroll]
        for lane in 1..4usize {
            diagonal = select(own % 4 == comptime!(lane as u32), around.extract(lane), diagonal);
        }
        let live = wanted == matrix && own == member(form.teams);
        let first = (chunk * form.quads) as u32;
        Row::<F> { values, diagonal, matrix, own, first, live, form }
    }

    pub fn load<N: Size>(&mut self, source: &[Vector<F, N>], b: &Block, row: u32) {
        let start = b.start(self.matrix, row);
        #[unroll]
        for quad in 0..comptime!(self.form.quads) {
            self.values[quad] = b.load::<F, N>(source, start, self.first + comptime!(quad as u32));
        }
    }

    pub fn store<N: Size>(&self, target: &mut [Vector<F, N>], x: &Block) {
        if self.live {
            let start = x.start(self.matrix, self.own);
            #[unroll]
            for quad in 0..comptime!(self.form.quads) {
                x.store::<F, N>(
                    target,
                    start,
                    self.first + comptime!(quad as u32),
                    self.values[quad],
                );
            }
        }
    }

    /// Each unit in turn hands its row to those that come after it. All units must call it.
    pub fn sweep<N: Size>(
        &mut self,
        factors: &[Vector<F, N>],
        t: &Block,
        #[comptime] triangle: Triangle,
    ) {
        let (teams, quads) = (comptime!(self.form.teams), comptime!(self.form.quads));
        // Two slots in turn, so that one barrier a step is enough.
        let mut handed =
            Shared::<[Quad<F>]>::new_slice(comptime!(teams.count as usize * 2 * quads));
        let mut scales = Shared::<[F]>::new_slice(comptime!(teams.units() as usize));
        if comptime!(!triangle.unit) {
            scales[UNIT_POS_X as usize] = F::from_int(1) / self.diagonal;
        }
        let (member, start, groups) =
            (member(teams), t.start(self.matrix, self.own), t.height.div_ceil(4));
        let (slots, first) = (team(teams) as usize * 2 * quads, team(teams) * teams.size);
        let mut next = t.load::<F, N>(
            factors,
            start,
            if triangle.upper { groups - 1 } else { 0u32.runtime() },
        );
        for turn in 0..groups {
            let group = if triangle.upper { groups - 1 - turn } else { turn };
            let weights = next;
            if triangle.upper {
                if self.own < 4 * group {
                    next = t.load::<F, N>(factors, start, group - 1);
                }
            } else if self.own > 4 * group + 4 {
                next = t.load::<F, N>(factors, start, group + 1);
            }
            #[unroll]
            for step in 0..4usize {
                let lane = comptime!(if triangle.upper { 3 - step } else { step });
                let (k, slot) =
                    (4 * group + comptime!(lane as u32), slots + comptime!(step % 2 * quads));
                if member == k {
                    #[unroll]
                    for quad in 0..quads {
                        handed[slot + quad] = self.values[quad];
                    }
                }
                sync_cube();
                let after = if triangle.upper { member < k && k < t.height } else { member > k };
                if after {
                    let mut weight = weights.extract(lane);
                    if comptime!(!triangle.unit) {
                        weight *= scales[(first + k) as usize];
                    }
                    #[unroll]
                    for quad in 0..quads {
                        self.values[quad] =
                            eliminate::<F>(self.values[quad], weight, handed[slot + quad]);
                    }
                }
            }
        }
        if comptime!(!triangle.unit) {
            #[unroll]
            for quad in 0..quads {
                let mut values = self.values[quad];
                #[unroll]
                for lane in 0..4usize {
                    values.insert(
                        lane,
                        quotient::<F>(values.extract(lane), self.diagonal, self.form.refines),
                    );
                }
                self.values[quad] = values;
            }
        }
    }
}
