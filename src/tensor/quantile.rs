//! Quantiles, from order statistics and one exactly rounded interpolation.

use burn::tensor::{AsIndex, DType, Float, Int, Tensor, TensorData};

use super::call::Call;
use super::pick::{Pick, last_index};
use crate::op::{Nans, Nth, Op, Rule, Spec};
use crate::order::Order;

/// A sort of a long row costs about as much as this many selections from it.
const SELECTIONS_PER_SORT: usize = 16;
/// Up to this length, a sort costs about as much as two selections.
const SHORT_ROW: usize = 4096;

/// What [`quantile`](super::FloatSelectOps::quantile) returns when it falls between two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interpolation {
    /// The point that divides them as the quantile does.
    Linear,
    /// The smaller one.
    Lower,
    /// The larger one.
    Higher,
    /// The nearer one, or from halfway the one of even rank.
    Nearest,
    /// Their mean.
    Midpoint,
}

#[track_caller]
pub(super) fn quantile<const D: usize>(
    x: Tensor<D>,
    qs: &[f64],
    dim: impl AsIndex,
    interpolation: Interpolation,
) -> Tensor<D> {
    let mut call = Call::new("quantile", &x);
    call.require_plain(&x);
    let (mut dims, dtype, device) = (x.dims(), x.dtype(), x.device());
    let dim = call.row_dim(dim, &dims);
    let last = last_index(dims[dim]).unwrap_or_else(|reason| {
        call.refuse(format_args!("{reason} (dim {dim} of shape {dims:?})"))
    });
    if let Some(q) = qs.iter().find(|q| !(0.0..=1.0).contains(*q)) {
        call.refuse(format_args!("q = {q} is outside 0..=1"));
    }
    dims[dim] = qs.len();
    if dims.contains(&0) {
        return Tensor::empty(dims, (&device, dtype));
    }

    let points: Vec<f64> = qs.iter().map(|q| q * last as f64).collect();
    let ranks = |round: fn(f64) -> f64| points.iter().map(move |&point| round(point) as usize);
    let (ranks, share): (Vec<_>, fn(f64) -> f64) = match interpolation {
        Interpolation::Lower => return ranked(x, dim, &Vec::from_iter(ranks(f64::floor))),
        Interpolation::Higher => return ranked(x, dim, &Vec::from_iter(ranks(f64::ceil))),
        Interpolation::Nearest => {
            return ranked(x, dim, &Vec::from_iter(ranks(f64::round_ties_even)));
        }
        Interpolation::Linear => (ranks(f64::floor).chain(ranks(f64::ceil)).collect(), f64::fract),
        Interpolation::Midpoint => (ranks(f64::floor).chain(ranks(f64::ceil)).collect(), |_| 0.5),
    };
    let computed = if dtype == DType::F64 { DType::F64 } else { DType::F32 };
    let ends = ranked(x, dim, &ranks).cast(computed);
    let mut line = [1; D];
    line[dim] = qs.len();
    let shares = TensorData::new(points.into_iter().map(share).collect(), line);
    call.input(ends.clone().narrow(dim, 0, qs.len()));
    call.input(ends.narrow(dim, qs.len(), qs.len()));
    call.input(Tensor::<D>::from_data(shares, (&device, computed)).expand(dims));
    call.run(Op::Lerp, vec![Spec::new(dims, computed)]).take::<D, Float>().cast(dtype)
}

/// The elements of the given ranks along `dim`. A row with a NaN gives its first for each.
#[track_caller]
fn ranked<const D: usize>(x: Tensor<D>, dim: usize, ranks: &[usize]) -> Tensor<D> {
    let pick = |x, rule| Pick::new("quantile", x, dim, |_| Ok(rule)).values();
    let nth = |rank| pick(x.clone(), Rule::Nth(Nth { rank, nans: Nans::Win }));
    let mut distinct = ranks.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let len = x.dims()[dim];
    if distinct.len() <= if len <= SHORT_ROW { 2 } else { SELECTIONS_PER_SORT } {
        let found: Vec<_> = distinct.iter().map(|&rank| nth(rank)).collect();
        let of_rank = |rank| found[distinct.binary_search(rank).expect("it was listed")].clone();
        return Tensor::cat(ranks.iter().map(of_rank).collect(), dim);
    }
    let index_dtype = if len <= i32::MAX as usize { DType::I32 } else { DType::I64 };
    let ranks: Vec<i64> = ranks.iter().map(|&rank| rank as i64).collect();
    let ranks = Tensor::<1, Int>::from_data(&ranks[..], (&x.device(), index_dtype));
    let values = pick(x.clone(), Rule::First { k: len, order: Order::Ascending, by_index: false })
        .select(dim, ranks);
    let first_nan = nth(0).expand(values.shape());
    values.mask_where(first_nan.clone().is_nan(), first_nan)
}
