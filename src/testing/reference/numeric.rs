//! Reductions, scans and search.

use burn::tensor::{DType, TensorData};

use super::run;
use crate::op::{Op, Reduction, Scan, Side, Spec};
use crate::reducer::Reducer;
use crate::reducer::program::{Program, Yield};
use crate::reducer::stock::Numbers;

fn reduce(x: &TensorData, dim: usize, reduction: Reduction, index: DType) -> Vec<TensorData> {
    let mut shape = x.shape().clone();
    shape[dim] = 1;
    let spec =
        |&kind| Spec::new(shape.clone(), if kind == Yield::Uint { index } else { x.dtype() });
    let specs: Vec<_> = reduction.program().code.yields.iter().map(spec).collect();
    crate::reference::run(&Op::Reduce { dim, reduction }, &specs, std::slice::from_ref(x))
}

/// The minimum, the maximum and their indices.
pub fn aminmax(x: &TensorData, dim: usize, index: DType) -> Vec<TensorData> {
    reduce(x, dim, Reduction::Extremes { indices: true }, index)
}

/// The variance, the mean, `nansum` and `nanmean`.
pub fn statistics(x: &TensorData, dim: usize, correction: usize) -> Vec<TensorData> {
    let [sum, mean] = [Numbers::Sum, Numbers::Mean].map(Reduction::Numbers);
    let reductions = [Reduction::Moments { correction }, sum, mean];
    reductions.into_iter().flat_map(|reduction| reduce(x, dim, reduction, DType::I32)).collect()
}

pub fn reduce_with(
    x: &TensorData,
    dim: usize,
    reducer: &impl Reducer,
    index: DType,
) -> Vec<TensorData> {
    reduce(x, dim, Reduction::Custom(Program::of(reducer)), index)
}

pub fn prefix_sum(x: &TensorData, dim: usize, exclusive: bool, reverse: bool) -> TensorData {
    let op = Op::Scan { dim, scan: Scan { exclusive, reverse } };
    let [sums] = run(op, [Spec::new(x.shape().clone(), x.dtype())], std::slice::from_ref(x));
    sums
}

pub fn searchsorted(
    sorted: TensorData,
    values: TensorData,
    side: Side,
    index: DType,
) -> TensorData {
    let [places] =
        run(Op::Search(side), [Spec::new(values.shape().clone(), index)], &[sorted, values]);
    places
}
