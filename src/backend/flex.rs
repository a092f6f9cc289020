//! Flex lends its storage to the CPU path, strides and all.

use std::sync::Arc;

use burn::backend::Flex;
use burn::tensor::Bytes;
use burn_flex::{FlexTensor, Layout};

use super::{ExtraOps, Operands};
use crate::cpu::{self, Input, Updated};
use crate::op::{Op, Spec};

impl ExtraOps for Flex {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let mut tensors = inputs.into_vec();
        if let Op::Truncate = op {
            let cut = |(tensor, spec): (FlexTensor, Spec)| {
                let layout = tensor.layout().narrow(0, 0, spec.shape[0]);
                tensor.with_layout(layout)
            };
            return Operands::new(tensors.into_iter().zip(outputs).map(cut).collect());
        }
        let results = match op {
            Op::Addr { beta, alpha } if owns_dense_storage(&tensors[0]) => {
                let storage = tensors.remove(0).data_arc();
                let m = Updated::Owned(Arc::unwrap_or_clone(storage));
                vec![cpu::addr((m, [input(&tensors[0]), input(&tensors[1])]), beta, alpha)]
            }
            _ => cpu::run(&op, &outputs, &tensors.iter().map(input).collect::<Vec<_>>()),
        };
        let tensor = |(bytes, Spec { mut shape, dtype }): (Bytes, Spec)| {
            // A list that is only going to be trimmed comes without its padding.
            if shape.rank() == 1 {
                shape[0] = bytes.len() / dtype.size();
            }
            FlexTensor::new(bytes, Layout::contiguous(shape), dtype)
        };
        Operands::new(results.into_iter().zip(outputs).map(tensor).collect())
    }
}

fn owns_dense_storage(tensor: &FlexTensor) -> bool {
    let len = tensor.bytes().len() / tensor.dtype().size();
    tensor.is_unique() && tensor.layout().contiguous_offsets() == Some((0, len))
}

pub(super) fn input(tensor: &FlexTensor) -> Input<'_> {
    let layout = tensor.layout();
    Input {
        bytes: tensor.bytes(),
        dtype: tensor.dtype(),
        offset: layout.start_offset(),
        shape: layout.shape().as_slice(),
        strides: layout.strides(),
    }
}
