//! Quantiles, from order statistics and one exactly rounded interpolation.

use burn::tensor::{AsIndex, DType, Float, Int, Tensor};

use super::call::Call;
use super::pick::{Pick, last_index};
use crate::op::{Nans, Nth, Op, Rule, Spec};

/// From this many elements on, two ranks are selected apart, which takes far less scratch than one pass
/// for both. On smaller tensors the extra launches cost more than that pass.
const TWICE_SELECTED: usize = 1 << 24;

/// What [`quantile`](super::FloatSelectOps::quantile) returns when it falls between two elements.
///
/// PyTorch: the `interpolation` argument.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let x = Tensor::<1>::from_floats([0.0, 8.0], &Device::flex());
/// let quarter = |rule| x.clone().quantile(&[0.25], 0, rule).into_scalar::<f32>();
/// assert_eq!(quarter(Interpolation::Linear), 2.0);
/// assert_eq!(quarter(Interpolation::Midpoint), 4.0);
/// ```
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
    let shares = points.into_iter().map(share);
    let weights = Vec::from_iter(shares.clone().map(|share| 1.0 - share).chain(shares));
    call.input(ranked(x, dim, &ranks).cast(computed));
    call.input(Tensor::<1>::from_data(&weights[..], (&device, computed)));
    call.run(Op::Lerp { dim }, vec![Spec::new(dims, computed)]).take::<D, Float>().cast(dtype)
}

/// The elements of the given ranks along `dim`. A row with a NaN gives one for each.
#[track_caller]
fn ranked<const D: usize>(x: Tensor<D>, dim: usize, ranks: &[usize]) -> Tensor<D> {
    let pick = |rule| Pick::new("quantile", x.clone(), dim, |_| Ok(rule));
    let [low, high] = [Iterator::min, Iterator::max].map(|end| *end(ranks.iter()).expect("a rank"));
    let is_large = x.shape().num_elements() >= TWICE_SELECTED;
    if low == high || (is_large && ranks.iter().all(|rank| [low, high].contains(rank))) {
        let nth = |rank| pick(Rule::Nth(Nth { rank, nans: Nans::Win })).values();
        let lowest = nth(low);
        let highest = if high == low { lowest.clone() } else { nth(high) };
        let of_rank = |&rank| if rank == low { lowest.clone() } else { highest.clone() };
        return Tensor::cat(ranks.iter().map(of_rank).collect(), dim);
    }
    let words: Vec<i32> = ranks.iter().map(|&rank| rank as i32).collect();
    let words = Tensor::<1, Int>::from_data(&words[..], (&x.device(), DType::I32));
    pick(Rule::Ranks { count: ranks.len() }).with_input(words).values()
}
