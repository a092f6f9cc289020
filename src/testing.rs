//! Hooks for this crate's own tests and benchmarks. Not a stable interface.

use burn::tensor::{DType, Shape, TensorData};

#[cfg(feature = "cube")]
pub use crate::gpu::tuning::Tuning;
use crate::op::{Factor, Keep, Op, STATUS_DTYPE, Spec};
pub use crate::op::{Nans, Nth, Rule};

/// Makes every GPU plan of the process use `tuning`, or the defaults again.
#[cfg(feature = "cube")]
pub fn force_tuning(tuning: Option<Tuning>) {
    *crate::gpu::tuning::FORCED.write().expect("no writer panics") = tuning;
}

/// The bytes that GPU ops have allocated so far, outputs included.
#[cfg(feature = "cube")]
pub fn allocated_bytes() -> usize {
    crate::gpu::ALLOCATED.load(std::sync::atomic::Ordering::Relaxed)
}

/// The size in bytes of the largest buffer that a GPU can hold.
pub fn buffer_limit(device: &burn::tensor::Device) -> Option<u64> {
    crate::backend::buffer_limit(device.as_dispatch())
}

/// The reference on plain data, which reaches the dtypes that the NdArray backend lacks.
pub mod reference {
    use super::*;

    fn run<const N: usize>(op: Op, specs: [Spec; N], inputs: &[TensorData]) -> [TensorData; N] {
        crate::reference::run(&op, &specs, inputs).try_into().expect("an output for each spec")
    }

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
        let [mask] =
            run(op, [Spec::new(logits.shape().clone(), dtype)], std::slice::from_ref(logits));
        mask
    }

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

    /// `unique`, `src` and `dst` from the seeds, `src` and `dst` of an entry without faults.
    pub fn compact(ids: &[TensorData; 3], order: crate::IdOrder) -> [TensorData; 3] {
        let spec = || Spec::new([0], ids[0].dtype());
        let op = Op::Compact { order, bounds: Vec::new() };
        let [unique, src, dst, status] = run(op, [spec(), spec(), spec(), status()], ids);
        let len = status.iter::<i32>().next().expect("a length") as usize;
        let bytes = unique.as_bytes()[..len * unique.dtype().size()].to_vec();
        [TensorData::from_bytes_vec(bytes, Shape::new([len]), unique.dtype()), src, dst]
    }

    fn status() -> Spec {
        Spec::new([1], STATUS_DTYPE)
    }
}
