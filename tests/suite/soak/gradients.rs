//! The gradients that are sums, against those on the reference backend.

use burn::prelude::*;
use burn_extra_ops::prelude::*;

use super::draw::Draw;
use crate::devices;
use crate::harness::*;
use crate::numeric::assert_close;
use crate::patterns::generate;
use crate::quantile::INTERPOLATIONS;

pub fn gradients(draw: &mut Draw) {
    let (shape @ [_, rows, columns], dim) = draw.rows(1);
    if draw.one_in(2) {
        let alpha = draw.one_of(&[1.0, -0.5]);
        let vectors = [rows, columns].map(|len| draw.tensor("uniform", [len], 0));
        compare(draw, vectors, |[u, v]| {
            Tensor::<2>::zeros([rows, 1], (&u.device(), u.dtype())).addr(u, v, 0, alpha)
        });
    } else if !shape.contains(&0) {
        let qs = Vec::from_iter((0..1 + draw.below(5)).map(|_| draw.share()));
        let (way, pattern) = (draw.one_of(&INTERPOLATIONS), draw.ordinary_pattern());
        let x = draw.tensor(&pattern, shape, dim);
        compare(draw, [x], |[x]| x.quantile(&qs, dim, way));
    }
}

/// Half the time, the gradient of the output arrives transposed.
fn compare<const N: usize, const D: usize, const R: usize>(
    draw: &mut Draw,
    inputs: [Tensor<D>; N],
    op: impl Fn([Tensor<D>; N]) -> Tensor<R>,
) {
    let (transposes, seed) = (draw.one_in(2), draw.seed());
    let gradients = |inputs: [Tensor<D>; N]| {
        let inputs = inputs.map(|x| Tensor::from_inner(x).require_grad());
        let output = op(inputs.clone());
        let output = if transposes { output.transpose() } else { output };
        let weights = generate("uniform", output.dtype(), &output.dims(), 0, seed);
        let grads = (upload::<R, Float>(weights, &output.device()) * output).backward();
        inputs.map(|x| x.grad(&grads).expect("a gradient").into_data())
    };
    let reference = devices::open("ndarray").expect("built in");
    let want = gradients(inputs.each_ref().map(|x| upload(x.to_data(), &reference)));
    for (got, want) in gradients(inputs).iter().zip(&want) {
        assert_close(got, want, 1e-3, "a gradient");
    }
}
