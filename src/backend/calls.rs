//! The ops that gradients call on the inner backend.

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::Shape;

use super::ExtraOps;
use super::operands::{Operand, Operands};
use crate::op::{Op, Spec};

/// Runs an op that has one float output.
pub(super) fn run_one<B: ExtraOps>(op: Op, spec: Spec, inputs: Vec<Operand<B>>) -> FloatTensor<B> {
    B::run(op, vec![spec], Operands(inputs)).0[0].float().expect("a float output").clone()
}

/// Runs an op that sends `grad` to the places `indices` of a tensor of shape `input`.
pub(super) fn to_places<B: ExtraOps>(
    op: Op,
    grad: FloatTensor<B>,
    indices: &IntTensor<B>,
    input: &Shape,
) -> FloatTensor<B> {
    let spec = Spec::new(input.clone(), grad.dtype());
    run_one::<B>(op, spec, vec![Operand::Float(grad), Operand::Int(indices.clone())])
}

/// The part of `x` on and above the diagonal, or else below it, padded with zeros to `shape`.
pub(super) fn triangle<B: ExtraOps>(
    x: FloatTensor<B>,
    upper: bool,
    shape: Shape,
) -> FloatTensor<B> {
    let op = Op::Triangles { lower: !upper, upper };
    run_one::<B>(op, Spec::new(shape, x.dtype()), vec![Operand::Float(x)])
}

/// What `lower` has below the diagonal, and `upper` on and above it.
pub(super) fn packed<B: ExtraOps>(lower: FloatTensor<B>, upper: FloatTensor<B>) -> FloatTensor<B> {
    let (op, spec) =
        (Op::Triangles { lower: true, upper: true }, Spec::new(lower.shape(), lower.dtype()));
    run_one::<B>(op, spec, vec![Operand::Float(lower), Operand::Float(upper)])
}

pub(super) fn zeros<B: ExtraOps>(shape: Shape, like: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_zeros(shape, &like.device(), like.dtype().into())
}
