//! The reference on plain data, which reaches the dtypes that the NdArray backend lacks.

mod count;
mod linalg;
mod numeric;
mod pick;

use burn::tensor::TensorData;

use crate::op::{Op, STATUS_DTYPE, Spec};
pub use count::*;
pub use linalg::*;
pub use numeric::*;
pub use pick::*;

fn run<const N: usize>(op: Op, specs: [Spec; N], inputs: &[TensorData]) -> [TensorData; N] {
    crate::reference::run(&op, &specs, inputs).try_into().expect("an output for each spec")
}

fn status() -> Spec {
    Spec::new([1], STATUS_DTYPE)
}
