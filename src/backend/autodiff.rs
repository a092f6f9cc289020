//! Runs an op on the inner backend and ties its float outputs into the graph.

use burn::backend::tensor::{Device, FloatTensor};
use burn::backend::{AutodiffBackend, TensorMetadata, get_device_settings};
use burn::tensor::DType;
use burn_autodiff::checkpoint::{base::Checkpointer, strategy::CheckpointStrategy};
use burn_autodiff::ops::{Backward, Ops, OpsKind};
use burn_autodiff::{Autodiff, grads::Gradients};

use super::gradient::Gradient;
use super::operands::Operand;
use super::pullback::Pullback;
use super::{ExtraOps, Operands};
use crate::op::{Keep, Op, Reduction, Spec};
use crate::order::Format;

impl<B: Pullback, C: CheckpointStrategy> ExtraOps for Autodiff<B, C> {
    fn run(mut op: Op, mut specs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let parents: Vec<_> = inputs.0.iter().filter_map(Operand::float).cloned().collect();
        let tracked = parents.iter().any(|parent| parent.is_tracked());
        let wanted = specs.len();
        if tracked {
            prepare::<B>(&mut op, &mut specs, parents[0].primitive());
        }

        // Holding no parent lets the backend reuse an untracked input's buffer.
        let parents = if tracked { parents } else { Vec::new() };
        let ints = inputs.0.iter().filter_map(Operand::int).filter(|_| tracked);
        let ints: Vec<_> = ints.cloned().collect();
        let inputs = inputs.0.into_iter().map(|input| match input {
            Operand::Float(tensor) => Operand::Float(tensor.into_primitive()),
            Operand::Int(tensor) => Operand::Int(tensor),
            Operand::Bool(tensor) => Operand::Bool(tensor),
        });
        let outputs = B::run(op.clone(), specs, Operands(inputs.collect()));

        let primitives: Vec<_> = parents.iter().map(|parent| parent.primitive()).collect();
        let mut gradients = match tracked {
            true => Gradient::of(&op, &primitives, &ints, &outputs),
            false => Vec::new(),
        };
        gradients.resize_with(wanted, || None);
        let outputs = outputs.0.into_iter().zip(gradients).map(|output| match output {
            (Operand::Float(tensor), Some(gradient)) => Operand::Float(match parents.as_slice() {
                [a] => track::<B, C, _>([a], gradient, tensor),
                [a, b] => track::<B, C, _>([a, b], gradient, tensor),
                [a, b, c] => track::<B, C, _>([a, b, c], gradient, tensor),
                _ => unreachable!("ops have up to three float inputs"),
            }),
            (Operand::Float(tensor), None) => Operand::Float(Self::from_inner(tensor)),
            (Operand::Int(tensor), _) => Operand::Int(tensor),
            (Operand::Bool(tensor), _) => Operand::Bool(tensor),
        });
        Operands(outputs.collect())
    }
}

/// Adds the outputs that the gradient of `op` on `x` follows, whether they were asked for or not.
fn prepare<B: ExtraOps>(op: &mut Op, specs: &mut Vec<Spec>, x: &FloatTensor<B>) {
    let (dim, count) = match op {
        Op::Pick { dim, keep: keep @ Keep::Values, .. } => {
            *keep = Keep::Both;
            (*dim, 1)
        }
        Op::Reduce { dim, reduction: Reduction::Extremes { indices: indices @ false } } => {
            *indices = true;
            (*dim, 2)
        }
        Op::Reduce { reduction: Reduction::Custom(_), .. } => {
            return assert!(
                !specs.iter().any(|spec| spec.dtype.is_float()),
                "reduce_with: a reducer has no gradient, so detach the tracked tensor of shape {:?} first",
                x.shape().as_slice()
            );
        }
        _ => return,
    };
    let indices = Spec::new(specs[0].shape.clone(), index_dtype::<B>(&x.device(), x.shape()[dim]));
    specs.extend(std::iter::repeat_n(indices, count));
}

/// The device's int dtype, unless it is too narrow for indices that the caller never sees.
fn index_dtype<B: ExtraOps>(device: &Device<B>, len: usize) -> DType {
    let preferred = get_device_settings::<B>(device).int_dtype.into();
    [preferred, DType::I32]
        .into_iter()
        .find(|&dtype| len as u64 <= Format::of(dtype).max_integer())
        .unwrap_or(DType::I64)
}

fn track<B: Pullback, C: CheckpointStrategy, const N: usize>(
    parents: [&FloatTensor<Autodiff<B, C>>; N],
    gradient: Gradient<B>,
    output: FloatTensor<B>,
) -> FloatTensor<Autodiff<B, C>> {
    match Step.prepare::<C>(parents.map(|parent| parent.node())).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(gradient, output),
        OpsKind::UnTracked(step) => step.finish(output),
    }
}

#[derive(Debug)]
struct Step;

impl<B: Pullback, const N: usize> Backward<B, N> for Step {
    type State = Gradient<B>;

    fn backward(self, ops: Ops<Gradient<B>, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let grad = grads.consume::<B>(&ops.node);
        let tracked = Vec::from_iter((0..N).filter(|&input| ops.parents[input].is_some()));
        for (parent, grad) in ops.parents.iter().flatten().zip(ops.state.apply(&tracked, grad)) {
            grads.register::<B>(parent.id, grad);
        }
    }
}
