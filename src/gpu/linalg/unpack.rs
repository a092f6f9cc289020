//! Unpacks LU factors in two launches. The first writes L and U, and some of its cubes trace the
//! pivots meanwhile. The second writes P.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::pivots::{Lists, Pivots, Tracing, trace};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::constant;
use crate::op::Spec;
use crate::order::Format;

/// One cube in so many traces: soon enough to finish in time, and never all that run at once.
const TRACE_PERIOD: usize = 4;

pub(in crate::gpu) fn lu_unpack(
    gpu: &Gpu,
    [lu, pivots]: [CubeTensor; 2],
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (last, one) = (lu.meta.rank() - 1, Format::of(lu.dtype).float_one());
    let (m, n) = (lu.meta.shape()[last - 1], lu.meta.shape()[last]);
    let (lu, lists) = (gpu.rows(lu, last), Lists::new(gpu, pivots, m));
    let outputs @ [p, l, u, status] = &[0, 1, 2, 3].map(|at| gpu.output(&specs[at]));
    let (orders, types) =
        (gpu.scratch(lu.layout.count, 4), [lu.buffer.word(), lists.word(), lists.key()]);
    let units = gpu.plain_units();

    let size = gpu.vector_size(lu.buffer.width, |size| {
        lu.layout.count * n > 0 && m.min(n) % size == 0 && lu.layout.has_vectors(size)
    });
    let (vectors, (tracing, tracers)) = (lu.layout.count * n / size, lists.tracing(units, 1));
    let cubes = vectors.div_ceil(units).max(tracers);
    launch!(
        gpu,
        cubes,
        units,
        split(
            size,
            lu.buffer.arg(),
            lu.layout.arg(),
            l.arg(),
            u.arg(),
            ShapeLaunch::new(vectors, (n / size).max(1), m.max(1), m),
            lists.arg(),
            orders.arg(),
            status.arg(),
            tracing,
            tracers.max(1),
            (cubes / tracers.max(1)).clamp(1, TRACE_PERIOD).ilog2() as usize,
            units,
            one,
            types,
        )
    );

    let size = gpu.vector_size(lu.buffer.width, |size| lu.layout.count > 0 && m % size == 0);
    let vectors = lu.layout.count * m / size;
    launch!(
        gpu,
        vectors.div_ceil(units),
        units,
        mark(
            size,
            orders.arg(),
            p.arg(),
            ShapeLaunch::new(vectors, (m / size).max(1), m.max(1), m),
            lists.arg(),
            status.arg(),
            one,
            types,
        )
    );
    outputs.iter().zip(specs).map(|(buffer, spec)| gpu.finish(buffer.clone(), spec)).collect()
}

/// Matrices of `m` rows, as a dense run of vectors.
#[derive(CubeLaunch, CubeType)]
struct Shape {
    vectors: usize,
    per_row: FastDivmod<usize>,
    per_matrix: FastDivmod<usize>,
    m: usize,
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn split<E: Int, P: Int, K: Int, N: Size>(
    lu: &[Vector<E, N>],
    rows: Rows,
    l: &mut [Vector<E, N>],
    u: &mut [Vector<E, N>],
    shape: Shape,
    pivots: Pivots<P>,
    orders: &mut [u32],
    status: &mut [u32],
    tracing: Tracing,
    tracers: usize,
    period_bits: usize,
    #[comptime] units: usize,
    #[comptime] one: u64,
    #[define(E, P, K)] _types: [ElemType; 3],
) {
    let (size, n) = (N::value(), rows.len as usize);
    let (k, zero, one) = (min(shape.m, n), E::new(0), constant::<E>(one));
    if ABSOLUTE_POS < shape.vectors {
        let (row, vector) = shape.per_row.div_mod(ABSOLUTE_POS);
        let (matrix, i) = shape.per_matrix.div_mod(row);
        let j = vector * size;
        let packed = lu[rows.at(row, j as u32) / size];
        let mut lower = packed;
        let mut upper = packed;
        #[unroll]
        for lane in 0..size {
            let (below, element) = (j + lane < i, packed.extract(lane));
            lower.insert(lane, select(below, element, select(j + lane == i, one, zero)));
            upper.insert(lane, select(below, zero, element));
        }
        if j < k {
            l[row * (k / size) + vector] = lower;
        }
        if i < k {
            u[(matrix * k + i) * (n / size) + vector] = upper;
        }
    }
    let tracer = CUBE_POS >> period_bits;
    if tracer << period_bits == CUBE_POS && tracer < tracers {
        trace::<P, K>(&pivots, orders, status, &tracing, tracer, units);
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn mark<E: Int, P: Int, K: Int, N: Size>(
    orders: &[Vector<u32, N>],
    p: &mut [Vector<E, N>],
    shape: Shape,
    pivots: Pivots<P>,
    fault: &mut [Atomic<u32>],
    #[comptime] one: u64,
    #[define(E, P, K)] _types: [ElemType; 3],
) {
    let size = N::value();
    if ABSOLUTE_POS < shape.vectors {
        let (row, vector) = shape.per_row.div_mod(ABSOLUTE_POS);
        let (matrix, i) = shape.per_matrix.div_mod(row);
        let sources = orders[matrix * (shape.m / size) + vector];
        let mut marks = Vector::<E, N>::new(E::new(0));
        #[unroll]
        for lane in 0..size {
            marks.insert(
                lane,
                select(sources.extract(lane) == i as u32, constant::<E>(one), E::new(0)),
            );
        }
        p[ABSOLUTE_POS] = marks;
    }
    // There are at least as many vectors as rows.
    if ABSOLUTE_POS < pivots.lists.count * shape.m {
        let (matrix, row) = shape.per_matrix.div_mod(ABSOLUTE_POS);
        pivots.check::<K>(matrix, row as u32, fault);
    }
}
