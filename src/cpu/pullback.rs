//! The arithmetic of gradients, each step in one shared pass.

use burn::tensor::Bytes;

use super::Input;
use super::buffer::overwritten;
use super::elementwise::map;
use super::number::{Float, with_float};
use super::simd::vectorised;
use super::view::Rows;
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
