//! The rank-1 update, a row at a time.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};

use super::Input;
use super::parallel::fill_rows;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

/// The matrix that is updated.
pub(crate) enum Updated<'a> {
    Borrowed(Input<'a>),
    /// Dense storage, which becomes the result.
    Owned(Bytes),
}

type Operands<'a> = (Updated<'a>, [Input<'a>; 2]);

pub(crate) fn addr(inputs: Operands, beta: Factor, alpha: Factor) -> Bytes {
    let factors = ((!beta.is_zero()).then_some(beta), alpha);
    let single = |factor: Factor| factor.float() as f32;
    match inputs.1[0].dtype {
        DType::F64 => update(inputs, factors, Factor::float, |x: f64| x, |x| x),
        DType::F32 | DType::Flex32 => update(inputs, factors, single, |x: f32| x, |x| x),
        DType::F16 => update(inputs, factors, single, f16::to_f32, f16::from_f32),
        DType::BF16 => update(inputs, factors, single, bf16::to_f32, bf16::from_f32),
        dtype => with_word!(dtype, integers(inputs, factors)),
    }
}

fn integers<W: Word>(inputs: Operands, factors: (Option<Factor>, Factor)) -> Bytes {
    // Capping at 1 turns sums and products into or and and.
    let cap = if inputs.1[0].dtype.is_bool() { 1 } else { u64::MAX };
    let load = |x: W| Wrapping(x.widen().min(cap));
    update(inputs, factors, |factor| Wrapping(factor.int()), load, |x| W::wrap(x.0.min(cap)))
}

/// Elements are stored as `T` and computed as `A`. With no `beta`, `m` is not read.
fn update<T: bytemuck::Pod + Send + Sync, A: Copy + Add<Output = A> + Mul<Output = A> + Sync>(
    (m, [u, v]): Operands,
    (beta, alpha): (Option<Factor>, Factor),
    factor: impl Fn(Factor) -> A,
    load: impl Fn(T) -> A + Sync,
    store: impl Fn(A) -> T + Sync,
) -> Bytes {
    let (beta, alpha, u) = (beta.map(&factor), factor(alpha), Rows::<T>::innermost(u).get(0));
    let v: Vec<A> = Rows::<T>::innermost(v).get(0).iter().map(|&x| load(x)).collect();
    let (source, mut result) = match m {
        Updated::Owned(bytes) => (None, bytes),
        Updated::Borrowed(m) => {
            let zeros = bytemuck::zeroed_vec::<T>(u.len() * v.len());
            (Some(Rows::<T>::innermost(m)), Bytes::from_elems(zeros))
        }
    };
    // An empty allocation need not be aligned.
    if result.is_empty() {
        return result;
    }
    fill_rows(bytemuck::cast_slice_mut(&mut result), v.len(), v.len(), |first, rows: &mut [T]| {
        for (row, output) in (first..).zip(rows.chunks_exact_mut(v.len())) {
            let scale = alpha * load(u[row]);
            let outer = output.iter_mut().zip(&v).map(|(output, &v)| (output, scale * v));
            let sum = |beta: A, m: T, outer: A| store(beta * load(m) + outer);
            match (beta, &source) {
                (None, _) => outer.for_each(|(output, outer)| *output = store(outer)),
                (Some(beta), None) => outer.for_each(|(m, outer)| *m = sum(beta, *m, outer)),
                (Some(beta), Some(m)) => {
                    for ((output, outer), &m) in outer.zip(&*m.get(row)) {
                        *output = sum(beta, m, outer);
                    }
                }
            }
        }
    });
    result
}
