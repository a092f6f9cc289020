//! Queues an op in Burn's fusion stream, where it runs unfused on the inner backend.

use std::marker::PhantomData;

use burn::backend::ir::ScalarIr;
use burn_fusion::custom::{CustomOpIr, HandleContainer, Operation, OperationIr, StreamId};
use burn_fusion::{ExecutionError, Fusion, FusionBackend, FusionHandle};

use super::{ExtraOps, Operands, ir};
use crate::op::{Op, Spec};

/// A backend that fusion may wrap.
pub(super) trait Queue: ExtraOps {
    /// What the IR has to say of `op`, for a backend that runs the IR in place of [`Queued`].
    fn scalars(_op: &Op) -> Vec<ScalarIr> {
        Vec::new()
    }
}

#[cfg(feature = "cube")]
impl Queue for burn_cubecl::CubeBackend {}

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
        ir::execute::<B>(&self.ir, handles, |specs, inputs| B::run(self.op.clone(), specs, inputs));
        Ok(())
    }
}

impl<B: FusionBackend + Queue> ExtraOps for Fusion<B> {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        let inputs = inputs.into_vec();
        let client = inputs[0].client.clone();
        let inputs = inputs.into_iter().map(|tensor| tensor.into_ir());
        let ir = ir::describe(B::scalars(&op), inputs, outputs, || client.create_empty_handle());
        let queued = Queued::<B> { op, ir: ir.clone(), backend: PhantomData };
        Operands::new(client.register(StreamId::current(), OperationIr::Custom(ir), queued))
    }
}
