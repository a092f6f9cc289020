//! Pivots to permutations. Each position traces the swaps backwards on its own, so nothing is
//! serial but the trace. Long lists are traced in chunks, whose maps are then composed.
//!
//! The launch that traces also clears the status, and a later one checks the pivots.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::gpu::context::{Buffer, Gpu, launch};
use crate::gpu::crew::{Crews, crews};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::bits::NONE;
use crate::op::Spec;
use crate::order::Format;

/// Swaps in a chunk. Composing costs a trip to memory for each chunk, so there are few.
const CHUNK: usize = 256;
const MOST_CHUNKS: usize = 16;

pub(in crate::gpu) fn permutation(
    gpu: &Gpu,
    pivots: CubeTensor,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (target, status) = (gpu.output(&specs[0]), gpu.output(&specs[1]));
    let lists = Lists::new(gpu, pivots, specs[0].shape[specs[0].shape.rank() - 1]);
    let (positions, units) = (lists.positions(), gpu.plain_units());
    let idle = positions < gpu.busy_units();
    let chunks = if idle { (lists.matrix.layout.len / CHUNK).clamp(1, MOST_CHUNKS) } else { 1 };
    let maps = lists.maps(gpu, chunks, &status);
    launch!(
        gpu,
        positions.div_ceil(units),
        units,
        compose(
            maps.arg(),
            target.arg(),
            lists.arg(),
            status.arg(),
            positions,
            lists.rows.max(1),
            chunks,
            [lists.word(), lists.key(), target.word()],
        )
    );
    vec![gpu.finish(target, &specs[0]), gpu.finish(status, &specs[1])]
}

/// The pivots of matrices of `rows` rows.
pub(super) struct Lists {
    matrix: Matrix,
    rows: usize,
    largest: u32,
}

impl Lists {
    pub fn new(gpu: &Gpu, pivots: CubeTensor, rows: usize) -> Self {
        // As a word, a negative pivot is larger than any that its dtype can hold.
        let largest = Format::of(pivots.dtype).max_integer().min(rows as u64) as u32;
        let last = pivots.meta.rank() - 1;
        Self { matrix: gpu.rows(pivots, last), rows, largest }
    }

    pub fn positions(&self) -> usize {
        self.matrix.layout.count * self.rows
    }

    pub fn word(&self) -> ElemType {
        self.matrix.buffer.word()
    }

    pub fn key(&self) -> ElemType {
        self.matrix.buffer.key()
    }

    pub fn arg<P: Int>(&self) -> PivotsLaunch<P> {
        PivotsLaunch::new(self.matrix.buffer.arg(), self.matrix.layout.arg(), self.largest)
    }

    /// The argument of [`trace`] for cubes of `units` units, and the number of cubes.
    pub fn tracing(&self, units: usize, chunks: usize) -> (TracingLaunch, usize) {
        let (crew, count) = (self.rows.next_power_of_two().min(units), self.matrix.layout.count);
        let (slabs, chunk_len) =
            (self.rows.div_ceil(crew).max(1), self.matrix.layout.len.div_ceil(chunks));
        let quads = if count == 0 { 0 } else { chunk_len.div_ceil(4) as u32 };
        let crews = crews(units, crew, false);
        let tracing =
            TracingLaunch::new(crews, slabs, count.max(1), self.rows as u32, chunks, quads);
        (tracing, (chunks * count * slabs).div_ceil(units / crew))
    }

    /// Dense 32-bit permutations. Clears `status`.
    pub fn permutations(&self, gpu: &Gpu, status: &Buffer) -> Buffer {
        self.maps(gpu, 1, status)
    }

    fn maps(&self, gpu: &Gpu, chunks: usize, status: &Buffer) -> Buffer {
        let (maps, units) = (gpu.scratch(chunks * self.positions(), 4), gpu.plain_units());
        let (tracing, cubes) = self.tracing(units, chunks);
        launch!(
            gpu,
            cubes,
            units,
            trace_all(
                self.arg(),
                maps.arg(),
                status.arg(),
                tracing,
                units,
                [self.word(), self.key()]
            )
        );
        maps
    }
}

/// [`Lists`] on the device. Pivots are stored as `P` and compared as `K`.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Pivots<P: Int> {
    values: Box<[P]>,
    pub lists: Rows,
    largest: u32,
}

#[cube]
impl<P: Int> Pivots<P> {
    /// The row that `row` swaps with, or [`NONE`] for a bad pivot.
    fn partner<K: Int>(&self, matrix: usize, row: u32) -> u32 {
        let pivot = K::cast_from(self.values[self.lists.at(matrix, row)]) - K::new(1);
        select(pivot < K::cast_from(self.largest), u32::cast_from(pivot), NONE)
    }

    /// The row that `row` swaps with. A row without a pivot, or with a bad one, stays.
    pub fn swap<K: Int>(&self, matrix: usize, row: u32) -> u32 {
        let partner = self.partner::<K>(matrix, min(row, self.lists.len - 1));
        select(row < self.lists.len && partner != NONE, partner, row)
    }

    /// Reports the pivot of `row`, if there is one and it is bad.
    pub fn check<K: Int>(&self, matrix: usize, row: u32, fault: &mut [Atomic<u32>]) {
        if row < self.lists.len {
            let partner = self.partner::<K>(matrix, row);
            if partner == NONE {
                fault[0].fetch_min(matrix as u32 * self.lists.len + row);
            }
        }
    }
}

/// A crew takes one slab of the positions of one matrix, through one chunk of its swaps.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Tracing {
    crews: Crews,
    slabs: FastDivmod<usize>,
    matrices: FastDivmod<usize>,
    rows: u32,
    chunks: usize,
    /// Swaps in a chunk, in fours.
    quads: u32,
}

/// Where `position` was before `row` and `partner` were swapped.
#[cube]
pub(super) fn undo(position: u32, row: u32, partner: u32) -> u32 {
    select(position == row, partner, select(position == partner, row, position))
}

/// The work of cube number `cube` of the trace. A bad pivot swaps nothing. All units must call it.
#[cube]
pub(super) fn trace<P: Int, K: Int>(
    pivots: &Pivots<P>,
    maps: &mut [u32],
    status: &mut [u32],
    tracing: &Tracing,
    cube: usize,
    #[comptime] units: usize,
) {
    if cube == 0 && UNIT_POS_X == 0 {
        status[0] = NONE;
    }
    let (map, slab) = tracing.slabs.div_mod(tracing.crews.number(cube));
    let (chunk, matrix) = tracing.matrices.div_mod(map);
    let (size, member) = (tracing.crews.size, tracing.crews.member());
    let origin = slab as u32 * size + member;
    let end = (min(chunk, tracing.chunks - 1) as u32 + 1) * tracing.quads;
    let mut staged = Shared::<[Vector<u32, Const<4>>]>::new_slice(units);
    let mut position = origin;
    for done in range_stepped(0, tracing.quads, size) {
        let count = min(size, tracing.quads - done);
        if member < count {
            let mut partners = Vector::<u32, Const<4>>::new(0u32);
            #[unroll]
            for lane in 0..4usize {
                let row = 4 * (end - done - member) - comptime!(lane as u32 + 1);
                partners.insert(lane, pivots.swap::<K>(matrix, row));
            }
            staged[UNIT_POS_X as usize] = partners;
        }
        sync_cube();
        for quad in 0..count {
            let partners = staged[(UNIT_POS_X - member + quad) as usize];
            #[unroll]
            for lane in 0..4usize {
                let (row, partner) =
                    (4 * (end - done - quad) - comptime!(lane as u32 + 1), partners.extract(lane));
                position = undo(position, row, partner);
            }
        }
        sync_cube();
    }
    if origin < tracing.rows && chunk < tracing.chunks && matrix < pivots.lists.count {
        maps[map * tracing.rows as usize + origin as usize] = position;
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn trace_all<P: Int, K: Int>(
    pivots: Pivots<P>,
    maps: &mut [u32],
    status: &mut [u32],
    tracing: Tracing,
    #[comptime] units: usize,
    #[define(P, K)] _types: [ElemType; 2],
) {
    trace::<P, K>(&pivots, maps, status, &tracing, CUBE_POS, units);
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn compose<P: Int, K: Int, I: Int>(
    maps: &[u32],
    target: &mut [I],
    pivots: Pivots<P>,
    fault: &mut [Atomic<u32>],
    positions: usize,
    rows: FastDivmod<usize>,
    chunks: usize,
    #[define(P, K, I)] _types: [ElemType; 3],
) {
    if ABSOLUTE_POS < positions {
        let (matrix, origin) = rows.div_mod(ABSOLUTE_POS);
        pivots.check::<K>(matrix, origin as u32, fault);
        let mut position = origin;
        for step in 0..chunks {
            position =
                maps[(chunks - 1 - step) * positions + ABSOLUTE_POS - origin + position] as usize;
        }
        target[ABSOLUTE_POS] = I::cast_from(position);
    }
}
