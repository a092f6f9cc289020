//! Queues an op in Burn's fusion stream, where it runs unfused on the inner backend.

use std::marker::PhantomData;

use burn_fusion::custom::{
    CustomOpIr, HandleContainer, Operation, OperationIr, StreamId, TensorIr,
};
use burn_fusion::{ExecutionError, Fusion, FusionBackend, FusionHandle};

use super::operands::Operand;
use super::{ExtraOps, Operands};
use crate::op::{Op, Spec};

#[derive(Debug)]
struct Queued<B> {
    op: Op,
    ir: CustomOpIr,
    backend: PhantomData<B>,
}

impl<B: FusionBackend + ExtraOps> Operation<B::FusionRuntime> for Queued<B> {
    fn execute(
        &self,
        handles: &mut HandleContainer<FusionHandle<B::FusionRuntime>>,
    ) -> Result<(), ExecutionError> {
        let inputs = self.ir.inputs.iter().map(|ir| match ir.dtype {
            dtype if dtype.is_float() => Operand::Float(handles.get_float_tensor::<B>(ir)),
            dtype if dtype.is_bool() => Operand::Bool(handles.get_bool_tensor::<B>(ir)),
            _ => Operand::Int(handles.get_int_tensor::<B>(ir)),
        });
        let inputs = Operands(inputs.collect());
        let specs = self.ir.outputs.iter().map(|ir| Spec::new(ir.shape.clone(), ir.dtype));
        let outputs = B::run(self.op.clone(), specs.collect(), inputs);
        for (ir, output) in self.ir.outputs.iter().zip(outputs.0) {
            match output {
                Operand::Float(tensor) => handles.register_float_tensor::<B>(&ir.id, tensor),
                Operand::Int(tensor) => handles.register_int_tensor::<B>(&ir.id, tensor),
                Operand::Bool(tensor) => handles.register_bool_tensor::<B>(&ir.id, tensor),
            }
        }
        Ok(())
    }
}

impl<B: FusionBackend + ExtraOps> ExtraOps for Fusion<B> {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let inputs = inputs.into_vec();
        let client = inputs[0].client.clone();
        let output =
            |spec: Spec| TensorIr::uninit(client.create_empty_handle(), spec.shape, spec.dtype);
        let ir = CustomOpIr {
            id: "burn_extra_ops".into(),
            inputs: inputs.into_iter().map(|tensor| tensor.into_ir()).collect(),
            outputs: outputs.into_iter().map(output).collect(),
            scalars: Vec::new(),
        };
        let queued = Queued::<B> { op, ir: ir.clone(), backend: PhantomData };
        Operands::new(client.register(StreamId::current(), OperationIr::Custom(ir), queued))
    }
}
