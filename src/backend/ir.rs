//! An op as a custom operation of Burn's IR, which fusion queues and remote devices are sent.

use burn::backend::ir::{BackendIr, CustomOpIr, HandleContainer, ScalarIr, TensorId, TensorIr};

use super::operands::{Operand, Operands};
use crate::op::Spec;

/// With the version in it, a server never runs what another version has encoded.
pub(super) const ID: &str = concat!("burn-extra-ops ", env!("CARGO_PKG_VERSION"));

pub(super) fn describe(
    scalars: Vec<ScalarIr>,
    inputs: impl Iterator<Item = TensorIr>,
    outputs: Vec<Spec>,
    new_id: impl Fn() -> TensorId,
) -> CustomOpIr {
    let output = |spec: Spec| TensorIr::uninit(new_id(), spec.shape, spec.dtype);
    let outputs = outputs.into_iter().map(output).collect();
    CustomOpIr { id: ID.into(), inputs: inputs.collect(), outputs, scalars }
}

/// Takes the inputs of `ir` from `handles`, and leaves there what `run` makes of them.
pub(super) fn execute<B: BackendIr>(
    ir: &CustomOpIr,
    handles: &mut HandleContainer<B::Handle>,
    run: impl FnOnce(Vec<Spec>, Operands<B>) -> Operands<B>,
) {
    let inputs = ir.inputs.iter().map(|ir| match ir.dtype {
        dtype if dtype.is_float() => Operand::Float(handles.get_float_tensor::<B>(ir)),
        dtype if dtype.is_bool() => Operand::Bool(handles.get_bool_tensor::<B>(ir)),
        _ => Operand::Int(handles.get_int_tensor::<B>(ir)),
    });
    let specs = ir.outputs.iter().map(|ir| Spec::new(ir.shape.clone(), ir.dtype));
    let outputs = run(specs.collect(), Operands(inputs.collect()));
    for (ir, output) in ir.outputs.iter().zip(outputs.0) {
        match output {
            Operand::Float(tensor) => handles.register_float_tensor::<B>(&ir.id, tensor),
            Operand::Int(tensor) => handles.register_int_tensor::<B>(&ir.id, tensor),
            Operand::Bool(tensor) => handles.register_bool_tensor::<B>(&ir.id, tensor),
        }
    }
}
