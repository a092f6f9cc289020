//! Queues an op in Burn's fusion stream, where it runs unfused on the inner backend.

use std::marker::PhantomData;

use burn::backend::TensorMetadata;
use burn::backend::ir::ScalarIr;
use burn_fusion::custom::{CustomOpIr, HandleContainer, Operation, OperationIr, StreamId};
use burn_fusion::{ExecutionError, Fusion, FusionBackend, FusionHandle};

use super::{ExtraOps, Operands, ir};
use crate::op::{Op, Spec};

/// A backend that fusion may wrap.
pub(super) trait Queue: ExtraOps {
    /// Whether the backend takes a tensor's shape from the IR of each op that reads it.
    const SHAPED_BY_IR: bool = false;

    /// What the IR has to say of `op`, for a backend that runs the IR in place of [`Queued`].
    fn scalars(_op: &Op) -> Vec<ScalarIr> {
        Vec::new()
    }
}

#[cfg(feature = "cube")]
impl Queue for burn_cubecl::CubeBackend {
    const SHAPED_BY_IR: bool = true;
}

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
        let mut inputs = inputs.into_vec();
        // A vector that nothing else holds is cut without the host time of an op.
        if matches!(op, Op::Truncate)
            && B::SHAPED_BY_IR
            && inputs.iter().zip(&outputs).all(|(x, cut)| x.can_mut() && cut.shape[0] > 0)
        {
            inputs.iter_mut().zip(outputs).for_each(|(x, cut)| x.shape = cut.shape);
            return Operands::new(inputs);
        }
        let client = inputs[0].client.clone();
        let inputs = inputs.into_iter().map(|tensor| tensor.into_ir());
        let ir = ir::describe(B::scalars(&op), inputs, outputs, || client.create_empty_handle());
        let queued = Queued::<B> { op, ir: ir.clone(), backend: PhantomData };
        Operands::new(client.register(StreamId::current(), OperationIr::Custom(ir), queued))
    }
}
