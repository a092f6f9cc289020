//! The ops that count or number equal elements.

use burn::tensor::{Shape, TensorData};

use super::{run, status};
use crate::op::{Count, Op, Spec};

/// `unique`, `src` and `dst` from the seeds, `src` and `dst` of an entry without faults.
pub fn compact(ids: &[TensorData; 3], order: crate::IdOrder) -> [TensorData; 3] {
    let spec = || Spec::new([0], ids[0].dtype());
    let op = Op::Count(Count::Compact { order, bounds: Vec::new() });
    let [unique, src, dst, status] = run(op, [spec(), spec(), spec(), status()], ids);
    let len = status.iter::<i32>().next().expect("a length") as usize;
    let bytes = unique.as_bytes()[..len * unique.dtype().size()].to_vec();
    [TensorData::from_bytes_vec(bytes, Shape::new([len]), unique.dtype()), src, dst]
}
