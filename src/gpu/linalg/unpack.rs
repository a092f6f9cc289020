//! Writes P, L and U in one pass over the packed factors.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::pivots::apply_pivots;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::constant;
use crate::op::Spec;
use crate::order::Format;

pub(in crate::gpu) fn lu_unpack(
    gpu: &Gpu,
    [lu, pivots]: [CubeTensor; 2],
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (last, one) = (lu.meta.rank() - 1, Format::of(lu.dtype).float_one());
    let (m, n) = (lu.meta.shape()[last - 1], lu.meta.shape()[last]);
    let lu = gpu.rows(lu, last);
    let permutations = gpu.scratch(lu.layout.count, 4);
    let status = apply_pivots(gpu, pivots, m, &permutations, &specs[3]);

    let [p, l, u] = [0, 1, 2].map(|at| gpu.output(&specs[at]));
    if lu.layout.count > 0 {
        let size =
            gpu.vector_size(lu.buffer.width, |size| m % size == 0 && lu.layout.has_vectors(size));
        let (units, vectors) = (gpu.plain_units(), m.max(n) / size);
        launch!(
            gpu,
            (lu.layout.count * vectors).div_ceil(units),
            units,
            unpack(
                size,
                lu.buffer.arg(),
                lu.layout.arg(),
                permutations.arg(),
                p.arg(),
                l.arg(),
                u.arg(),
                m,
                m,
                vectors,
                one,
                lu.buffer.word(),
            )
        );
    }
    let factors = [p, l, u].into_iter().zip(specs).map(|(buffer, spec)| gpu.finish(buffer, spec));
    factors.chain([status]).collect()
}

/// A unit takes one vector of a row that is as wide as the widest of the matrices.
#[cube(launch_unchecked, address_type = "dynamic")]
fn unpack<E: Int, N: Size>(
    lu: &[Vector<E, N>],
    rows: Rows,
    permutations: &[Vector<u32, N>],
    p: &mut [Vector<E, N>],
    l: &mut [Vector<E, N>],
    u: &mut [Vector<E, N>],
    m: usize,
    rows_per_matrix: FastDivmod<usize>,
    vectors_per_row: FastDivmod<usize>,
    #[comptime] one: u64,
    #[define(E)] _word: ElemType,
) {
    let size = N::value();
    let (row, vector) = vectors_per_row.div_mod(ABSOLUTE_POS);
    if row >= rows.count {
        terminate!();
    }
    let (matrix, i) = rows_per_matrix.div_mod(row);
    let (j, n) = (vector * size, rows.len as usize);
    let k = min(m, n);
    let (zero, one) = (E::new(0), constant::<E>(one));

    if j < n {
        let packed = lu[rows.at(row, j as u32) / size];
        let mut lower = packed;
        let mut upper = packed;
        #[unroll]
        for lane in 0..size {
            let below = j + lane < i;
            lower.insert(
                lane,
                select(below, packed.extract(lane), select(j + lane == i, one, zero)),
            );
            upper.insert(lane, select(below, zero, packed.extract(lane)));
        }
        if j < k {
            l[row * (k / size) + vector] = lower;
        }
        if i < k {
            u[(matrix * k + i) * (n / size) + vector] = upper;
        }
    }
    if j < m {
        let sources = permutations[matrix * (m / size) + vector];
        let mut marks = Vector::<E, N>::new(zero);
        #[unroll]
        for lane in 0..size {
            marks.insert(lane, select(sources.extract(lane) == i as u32, one, zero));
        }
        p[row * (m / size) + vector] = marks;
    }
}
