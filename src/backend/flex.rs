//! Flex lends its storage to the CPU path, strides and all.

use burn::backend::Flex;
use burn_flex::{FlexTensor, Layout};

use super::{ExtraOps, Operands};
use crate::cpu::{self, Input};
use crate::op::{Op, Spec};

impl ExtraOps for Flex {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let mut tensors = inputs.into_vec();
        if let Op::Truncate = op {
            let layout = tensors[0].layout().narrow(0, 0, outputs[0].shape[0]);
            return Operands::new(vec![tensors.remove(0).with_layout(layout)]);
        }
        let inputs: Vec<_> = tensors.iter().map(input).collect();
        let results = cpu::run(&op, &outputs, &inputs).into_iter().zip(outputs);
        let tensor = |(bytes, spec): (_, Spec)| {
            FlexTensor::new(bytes, Layout::contiguous(spec.shape), spec.dtype)
        };
        Operands::new(results.map(tensor).collect())
    }
}

fn input(tensor: &FlexTensor) -> Input<'_> {
    let layout = tensor.layout();
    Input {
        bytes: tensor.bytes(),
        dtype: tensor.dtype(),
        offset: layout.start_offset(),
        shape: layout.shape().as_slice(),
        strides: layout.strides(),
    }
}
