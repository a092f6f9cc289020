//! `beta * m + alpha * outer(u, v)` in one read and one write.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::gpu::capabilities::number_types;
use crate::gpu::context::{Gpu, launch, word};
use crate::gpu::primitives::rounding::rounded;
use crate::op::{Factor, Spec};

/// Rows that share one load of `v`, and whose loads of `m` are in flight together.
const ROWS: usize = 4;

pub(in crate::gpu) fn addr(
    gpu: &Gpu,
    [m, u, v]: [CubeTensor; 3],
    beta: Factor,
    alpha: Factor,
    spec: &Spec,
) -> CubeTensor {
    let ([rows, columns], width, reads_m) = (spec.shape.dims(), spec.dtype.size(), !beta.is_zero());
    let strides =
        [m.meta.strides()[0], m.meta.strides()[1], u.meta.strides()[0], v.meta.strides()[0]];
    let in_place = m.can_mut() && strides[1] == 1 && strides[0] >= columns;
    let pitch = if in_place { strides[0] } else { columns };
    let size = gpu.vector_size(width, |size| {
        (columns | pitch) % size == 0
            && strides[3] == 1
            && (!reads_m || (strides[1] == 1 && strides[0] % size == 0))
    });
    let output = if in_place { m.clone() } else { gpu.empty(spec) };
    // A buffer has to hold a vector even if it is not read, and a broadcast `m` may be smaller.
    let m = if reads_m || in_place { &m } else { &v };
    let [m, u, v, target] =
        [m, &u, &v, &output].map(|tensor| gpu.buffer(tensor.handle.clone(), width));
    let target = if in_place { BufferArg::alias(0, m.len) } else { target.arg() };

    let [stored, computed] = number_types(spec.dtype);
    let scalar = |factor| match factor {
        Factor::Float(value) if width == 8 => InputScalar::new(value, computed),
        Factor::Float(value) => InputScalar::new(value as f32, computed),
        Factor::Int(bits) if width == 8 => InputScalar::new(bits, computed),
        Factor::Int(bits) => InputScalar::new(bits as u32, computed),
    };
    let (units, vectors) = (gpu.plain_units(), columns / size);
    let shape = ShapeLaunch::new(
        rows,
        vectors,
        pitch / size,
        strides[0] / size,
        strides[1],
        strides[2],
        strides[3],
    );
    launch!(
        gpu,
        (rows.div_ceil(ROWS) * vectors).div_ceil(units),
        units,
        update(
            size,
            m.arg(),
            u.arg(),
            v.arg(),
            target,
            shape,
            scalar(beta),
            scalar(alpha),
            0,
            reads_m,
            spec.dtype.is_bool(),
            [stored, computed, word(width.max(4))],
        )
    );
    output
}

/// Lengths and strides, in vectors for `m` and `v`.
#[derive(CubeLaunch, CubeType)]
struct Shape {
    rows: usize,
    columns: FastDivmod<usize>,
    pitch: usize,
    m_pitch: usize,
    m_stride: usize,
    u_stride: usize,
    v_stride: usize,
}

/// Elements are stored as `E` and computed as `A`, whose bits are a `W`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn update<E: Numeric, A: Numeric, W: Int, N: Size>(
    m: &[Vector<E, N>],
    u: &[E],
    v: &[Vector<E, N>],
    output: &mut [Vector<E, N>],
    shape: Shape,
    beta: InputScalar,
    alpha: InputScalar,
    zero: u32,
    #[comptime] reads_m: bool,
    #[comptime] boolean: bool,
    #[define(E, A, W)] _types: [ElemType; 3],
) {
    let (group, column) = shape.columns.div_mod(ABSOLUTE_POS);
    if group * ROWS >= shape.rows {
        terminate!();
    }
    let v = truth::<A, N>(Vector::cast_from(v[column * shape.v_stride]), boolean);
    let mut sums = Array::<Vector<A, N>>::new(ROWS);
    #[unroll]
    for step in 0..ROWS {
        let row = min(group * ROWS + step, shape.rows - 1);
        let u = truth::<A, N>(Vector::cast_from(u[row * shape.u_stride]), boolean);
        let scale = rounded::<A, W, N>(Vector::new(alpha.get::<A>()) * u, zero);
        sums[step] = rounded::<A, W, N>(scale * v, zero);
        if reads_m {
            let m = truth::<A, N>(
                Vector::cast_from(m[row * shape.m_pitch + column * shape.m_stride]),
                boolean,
            );
            sums[step] += rounded::<A, W, N>(Vector::new(beta.get::<A>()) * m, zero);
        }
    }
    #[unroll]
    for step in 0..ROWS {
        let row = group * ROWS + step;
        if row < shape.rows {
            output[row * shape.pitch + column] =
                Vector::cast_from(truth::<A, N>(sums[step], boolean));
        }
    }
}

/// Capping bools at 1 turns sums and products into or and and.
#[cube]
fn truth<A: Numeric, N: Size>(value: Vector<A, N>, #[comptime] boolean: bool) -> Vector<A, N> {
    if boolean { min(value, Vector::from_int(1)) } else { value }
}
