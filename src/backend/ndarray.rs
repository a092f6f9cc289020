//! NdArray runs the reference.

use burn::backend::NdArray;
use burn::backend::ndarray::NdArrayTensor;
use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn::tensor::read_sync;

use super::operands::Operand;
use super::{ExtraOps, Operands};
use crate::op::{Op, Spec};

impl ExtraOps for NdArray {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        // So the test suite shows that a server accepts whatever the public methods ask for.
        #[cfg(feature = "testing")]
        if let Err(reason) = op.check(&Vec::from_iter(inputs.0.iter().map(Operand::spec)), &outputs)
        {
            panic!("{reason}");
        }
        let read = |input| match input {
            Operand::Float(tensor) => read_sync(Self::float_into_data(tensor)),
            Operand::Int(tensor) => read_sync(Self::int_into_data(tensor)),
            Operand::Bool(tensor) => read_sync(Self::bool_into_data(tensor)),
        };
        let inputs: Result<Vec<_>, _> = inputs.0.into_iter().map(read).collect();
        let outputs =
            crate::reference::run(&op, &outputs, &inputs.expect("NdArray data is on the host"));
        Operands::new(outputs.into_iter().map(NdArrayTensor::from_data).collect())
    }
}
