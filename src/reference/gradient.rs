//! The steps of gradients that spread or mask.

use burn::tensor::DType;

use super::Array;
use super::element::Element;
use crate::op::Spread;

pub(super) fn spread(inputs: &[Array], dim: usize, spread: Spread, dtype: DType) -> Array {
    Array::from_shape_fn(inputs[0].shape(), |mut at| {
        let x = inputs[0][&at];
        at[dim] = 0;
        let grad = inputs[1][&at];
        match spread {
            Spread::ToNumbers if x.is_nan() => Element::ZERO,
            Spread::ToNumbers => grad,
            Spread::ByDeviation { scale } => {
                let deviation = x.as_float() - inputs[2][&at].as_float();
                Element::float(deviation * (grad.as_float() * scale), dtype)
            }
        }
    })
}

pub(super) fn triangles(inputs: &[Array], kept: [bool; 2], shape: &[usize]) -> Array {
    let mut triangles = Array::from_elem(shape, Element::ZERO);
    let sides = [false, true].into_iter().filter(|&upper| kept[usize::from(upper)]);
    for (x, upper) in inputs.iter().zip(sides) {
        for (at, &value) in x.indexed_iter() {
            if (at[shape.len() - 2] <= at[shape.len() - 1]) == upper {
                triangles[at] = value;
            }
        }
    }
    triangles
}
