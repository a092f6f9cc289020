//! Sorting, selection and mode.

use burn::tensor::{DType, TensorData};

use super::run;
use crate::op::{Keep, Op, Rule, Spec};

/// The values and the indices.
pub fn pick(x: &TensorData, dim: usize, rule: Rule, index: DType) -> [TensorData; 2] {
    let mut shape = x.shape().clone();
    shape[dim] = rule.count();
    let specs = [Spec::new(shape.clone(), x.dtype()), Spec::new(shape, index)];
    run(Op::Pick { dim, rule, keep: Keep::Both }, specs, std::slice::from_ref(x))
}

/// The mask, for `0 < p <= 1`.
pub fn top_p_mask(logits: &TensorData, p: f64, dim: usize, dtype: DType) -> TensorData {
    let op = Op::TopP { dim, spare_share: crate::mass::spare_share(p) };
    let [mask] = run(op, [Spec::new(logits.shape().clone(), dtype)], std::slice::from_ref(logits));
    mask
}
