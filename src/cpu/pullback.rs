//! The steps of gradients that broadcast or mask, each in one shared pass.

use burn::tensor::Bytes;

use super::Input;
use super::buffer::{filled, overwritten};
use super::elementwise::map;
use super::number::{Float, with_float};
use super::simd::vectorised;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

pub(crate) fn scaled(grad: Input, scale: f64) -> Bytes {
    fn of<T: Float>(grad: Input, scale: f64) -> Bytes {
        let scale = T::factor(Factor::Float(scale));
        map(
            [grad],
            #[inline(always)]
            move |[grad]: [T; 1]| T::narrow(grad.wide() * scale),
        )
    }
    with_float!(grad.dtype, of(grad, scale), unreachable!("gradients are floats"))
}

/// `x` in the floats that it is computed in.
pub(crate) fn widened(x: Input) -> Bytes {
    fn of<T: Float>(x: Input) -> Bytes {
        let x = Rows::<T>::innermost(x).dense();
        Bytes::from_elems(overwritten(x.len(), 1, 1, |first, block: &mut [T::Wide]| {
            vectorised(
                #[inline(always)]
                || block.iter_mut().zip(&x[first..]).for_each(|(wide, x)| *wide = x.wide()),
            );
        }))
    }
    with_float!(x.dtype, of(x), unreachable!("gradients are floats"))
}

pub(crate) fn product(inputs @ [grad, _]: [Input; 2]) -> Bytes {
    fn of<T: Float>(inputs: [Input; 2]) -> Bytes {
        map(
            inputs,
            #[inline(always)]
            |[grad, weight]: [T; 2]| T::narrow(grad.wide() * weight.wide()),
        )
    }
    with_float!(grad.dtype, of(inputs), unreachable!("gradients are floats"))
}

/// The elements of `grad` whose `x` is not NaN, and zeros for the others.
pub(crate) fn to_numbers(inputs @ [_, x]: [Input; 2]) -> Bytes {
    fn of<T: Float>(inputs: [Input; 2]) -> Bytes {
        map(
            inputs,
            #[inline(always)]
            |[grad, x]: [T; 2]| match x.wide().partial_cmp(&x.wide()) {
                Some(_) => grad,
                None => T::zeroed(),
            },
        )
    }
    with_float!(x.dtype, of(inputs), unreachable!("gradients are floats"))
}

/// `(x - mean) * grad * scale`
pub(crate) fn by_deviation(inputs @ [_, x, _]: [Input; 3], scale: f64) -> Bytes {
    fn of<T: Float>(inputs: [Input; 3], scale: f64) -> Bytes {
        let scale = T::factor(Factor::Float(scale));
        map(
            inputs,
            #[inline(always)]
            move |[grad, x, mean]: [T; 3]| {
                T::narrow((x.wide() - mean.wide()) * (grad.wide() * scale))
            },
        )
    }
    with_float!(x.dtype, of(inputs, scale), unreachable!("gradients are floats"))
}

/// The part of `grad` on and above the diagonal, or else below it, padded with zeros to `shape`.
pub(crate) fn triangle(grad: Input, upper: bool, shape: &[usize]) -> Bytes {
    fn of<W: Word>(grad: Input, upper: bool, shape: &[usize]) -> Bytes {
        let last = shape.len() - 1;
        let ([m, n], [own_m, own_n]) =
            ([shape[last - 1], shape[last]], [grad.shape[last - 1], grad.shape[last]]);
        let grad = Rows::<W>::innermost(grad).dense();
        Bytes::from_elems(filled(shape.iter().product(), n, n, |first, block: &mut [W]| {
            let (mut matrix, mut row) = (first / m, first % m);
            for output in block.chunks_exact_mut(n) {
                if row < own_m {
                    let kept = if upper { row.min(own_n)..own_n } else { 0..row.min(own_n) };
                    let source = &grad[(matrix * own_m + row) * own_n..];
                    output[kept.clone()].copy_from_slice(&source[kept]);
                }
                (matrix, row) = if row + 1 < m { (matrix, row + 1) } else { (matrix + 1, 0) };
            }
        }))
    }
    with_word!(grad.dtype, of(grad, upper, shape))
}
