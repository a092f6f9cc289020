//! Linear algebra.

use burn::tensor::{DType, TensorData};

use super::{run, status};
use crate::op::{Factor, Op, Spec};

/// `m` has the result's shape.
pub fn addr(inputs: &[TensorData; 3], beta: f64, alpha: f64) -> TensorData {
    let (shape, dtype) = (inputs[0].shape().clone(), inputs[0].dtype());
    let factor = |value| {
        if dtype.is_float() { Factor::Float(value) } else { Factor::Int(value as i64 as u64) }
    };
    let [result] = run(
        Op::Addr { beta: factor(beta), alpha: factor(alpha) },
        [Spec::new(shape, dtype)],
        inputs,
    );
    result
}

/// The permutations of valid pivots.
pub fn permutation(pivots: &TensorData, rows: usize, index: DType) -> TensorData {
    let mut shape = pivots.shape().clone();
    shape[pivots.rank() - 1] = rows;
    let [result, _] =
        run(Op::Permutation, [Spec::new(shape, index), status()], std::slice::from_ref(pivots));
    result
}

/// P, L and U, for valid pivots.
pub fn lu_unpack(lu: &TensorData, pivots: &TensorData) -> [TensorData; 3] {
    let spec = || Spec::new(lu.shape().clone(), lu.dtype());
    let [p, l, u, _] =
        run(Op::LuUnpack, [spec(), spec(), spec(), status()], &[lu.clone(), pivots.clone()]);
    [p, l, u]
}
