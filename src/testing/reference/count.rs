//! The ops that count or number equal elements.

use burn::tensor::{DType, Shape, TensorData};

use super::{run, status};
use crate::op::{Compaction, Count, Op, Spec};

/// `unique`, `src` and `dst` from the seeds, `src` and `dst` of an entry without faults.
pub fn compact(ids: &[TensorData; 3], order: crate::IdOrder) -> [TensorData; 3] {
    let spec = || Spec::new([0], ids[0].dtype());
    let plain = Compaction { order, bounds: Vec::new(), edges: Vec::new(), joined: Vec::new() };
    let op = Op::Count(Count::Compact(plain));
    let [unique, src, dst, status] = run(op, [spec(), spec(), spec(), status()], ids);
    [trimmed(&unique, &status), src, dst]
}

/// The values, first indices, inverse and counts.
pub fn unique(x: &TensorData, consecutive: bool, index_dtype: DType) -> [TensorData; 4] {
    let op = Op::Count(Count::Unique { consecutive, padded: true });
    let indices = || Spec::new([0], index_dtype);
    let specs = [Spec::new([0], x.dtype()), indices(), indices(), indices(), status()];
    let [values, firsts, inverse, counts, status] = run(op, specs, std::slice::from_ref(x));
    [trimmed(&values, &status), trimmed(&firsts, &status), inverse, trimmed(&counts, &status)]
}

/// The counts, or the position of the first id outside the bins.
pub fn bincount(ids: &TensorData, bins: usize, index_dtype: DType) -> Result<TensorData, usize> {
    let specs = [Spec::new([bins], index_dtype), status()];
    let [counts, status] = run(Op::Count(Count::Bincount), specs, std::slice::from_ref(ids));
    usize::try_from(first(&status)).map_or(Ok(counts), Err)
}

fn first(status: &TensorData) -> i32 {
    status.iter().next().expect("a status is never empty")
}

fn trimmed(padded: &TensorData, status: &TensorData) -> TensorData {
    let (len, dtype) = (first(status) as usize, padded.dtype());
    let bytes = padded.as_bytes()[..len * dtype.size()].to_vec();
    TensorData::from_bytes_vec(bytes, Shape::new([len]), dtype)
}
