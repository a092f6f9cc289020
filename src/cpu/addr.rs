//! The rank-1 update, a row at a time.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};

use super::Input;
use super::parallel::build_rows;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

pub(super) fn addr(inputs: [Input; 3], beta: Factor, alpha: Factor) -> Bytes {
    let factors = ((!beta.is_zero()).then_some(beta), alpha);
    let single = |factor: Factor| factor.float() as f32;
    match inputs[0].dtype {
        DType::F64 => update(inputs, factors, Factor::float, |x: f64| x, |x| x),
        DType::F32 | DType::Flex32 => update(inputs, factors, single, |x: f32| x, |x| x),
        DType::F16 => update(inputs, factors, single, f16::to_f32, f16::from_f32),
        DType::BF16 => update(inputs, factors, single, bf16::to_f32, bf16::from_f32),
        dtype => with_word!(dtype, integers(inputs, factors)),
    }
}

fn integers<W: Word>(inputs: [Input; 3], factors: (Option<Factor>, Factor)) -> Bytes {
    // Capping at 1 turns sums and products into or and and.
    let cap = if inputs[0].dtype.is_bool() { 1 } else { u64::MAX };
    let load = |x: W| Wrapping(x.widen().min(cap));
    update(inputs, factors, |factor| Wrapping(factor.int()), load, |x| W::wrap(x.0.min(cap)))
}

/// Elements are stored as `T` and computed as `A`. With no `beta`, `m` is not read.
fn update<T: bytemuck::Pod + Send + Sync, A: Copy + Add<Output = A> + Mul<Output = A> + Sync>(
    [m, u, v]: [Input; 3],
    (beta, alpha): (Option<Factor>, Factor),
    factor: impl Fn(Factor) -> A,
    load: impl Fn(T) -> A + Sync,
    store: impl Fn(A) -> T + Sync,
) -> Bytes {
    let (beta, alpha) = (beta.map(&factor), factor(alpha));
    let (m, u) = (Rows::<T>::innermost(m), Rows::<T>::innermost(u).get(0));
    let v: Vec<A> = Rows::<T>::innermost(v).get(0).iter().map(|&x| load(x)).collect();
    Bytes::from_elems(build_rows(u.len(), v.len(), |row, output| {
        let scale = alpha * load(u[row]);
        let outer = output.iter_mut().zip(&v).map(|(output, &v)| (output, scale * v));
        match beta {
            None => outer.for_each(|(output, outer)| *output = store(outer)),
            Some(beta) => {
                for ((output, outer), &m) in outer.zip(&*m.get(row)) {
                    *output = store(beta * load(m) + outer);
                }
            }
        }
    }))
}
