//! Spreads the gradient of a reduction over its rows.

use burn::tensor::Bytes;

use super::Input;
use super::elementwise::map;
use super::number::{Float, with_float};
use crate::op::{Factor, Spread};

pub(super) fn spread(inputs: &[Input], dim: usize, spread: Spread) -> Bytes {
    let x = inputs[0];
    let mut strides = Vec::from_iter(inputs.iter().map(|input| input.strides.to_vec()));
    strides.iter_mut().for_each(|strides| strides[dim] = 0);
    let repeated = |at: usize| Input { shape: x.shape, strides: &strides[at], ..inputs[at] };
    match spread {
        Spread::ToNumbers => to_numbers([repeated(1), x]),
        Spread::ByDeviation { scale } => by_deviation([repeated(1), x, repeated(2)], scale),
    }
}

fn to_numbers(inputs @ [_, x]: [Input; 2]) -> Bytes {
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

fn by_deviation(inputs @ [_, x, _]: [Input; 3], scale: f64) -> Bytes {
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
