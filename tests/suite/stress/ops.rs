//! A call of each op on one tensor of floats and a dim.

use burn::prelude::*;
use burn::tensor::kind::Basic;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;

/// A result of any kind.
pub trait Output {
    fn data(&self) -> TensorData;

    /// The least, the greatest and the last of its parts along dim 0.
    fn digest(&self) -> [TensorData; 3];
}

impl<const D: usize, K: Basic> Output for Tensor<D, K> {
    fn data(&self) -> TensorData {
        self.to_data()
    }

    fn digest(&self) -> [TensorData; 3] {
        let (least, greatest) = self.clone().aminmax(0);
        [least, greatest, self.clone().narrow(0, self.dims()[0] - 1, 1)].map(Tensor::into_data)
    }
}

pub type Op = (&'static str, fn(Tensor<3>, usize) -> Vec<Box<dyn Output>>);

macro_rules! outputs {
    ($($output:expr),*) => { vec![$(Box::new($output) as Box<dyn Output>),*] };
}

fn both((a, b): (impl Output + 'static, impl Output + 'static)) -> Vec<Box<dyn Output>> {
    outputs![a, b]
}

/// The ops that treat each row along the dim by itself.
pub const ALONG_ROWS: [Op; 15] = [
    ("sort", |x, dim| outputs![x.sort_stable(dim, Ascending)]),
    ("argsort", |x, dim| outputs![x.argsort_stable(dim, Descending)]),
    ("sort_by_key", |x, dim| both(x.clone().sort_by_key_stable(x, dim, Ascending))),
    ("topk", |x, dim| both(x.topk_stable_with_indices(5, dim, Descending))),
    ("topk_of_many", |x, dim| {
        both(x.clone().topk_stable_with_indices(x.dims()[dim] / 9, dim, Ascending))
    }),
    ("topk_unsorted", |x, dim| {
        both(x.clone().topk_unsorted_with_indices(x.dims()[dim] / 9, dim, Ascending))
    }),
    ("median", |x, dim| both(x.median_stable_with_indices(dim))),
    ("quantile", |x, dim| outputs![x.quantile(&[0.1, 0.5, 0.9], dim, Interpolation::Linear)]),
    ("top_p", |x, dim| outputs![x.top_p_mask(0.9, dim)]),
    ("mode", |x, dim| both(x.mode_with_indices(dim))),
    ("aminmax", |x, dim| both(x.aminmax_with_indices(dim).1)),
    ("moments", |x, dim| both(x.moments(dim, 1))),
    ("moments_gradient", |x, dim| outputs![gradient(x, |x| x.moments(dim, 1).0)]),
    ("nansum", |x, dim| outputs![x.nansum(dim)]),
    ("prefix_sum", |x, dim| outputs![x.prefix_sum(dim)]),
];

/// The others, for elements between -10 and 10.
const OTHERS: [Op; 14] = [
    ("sort_with_indices", |x, dim| both(x.sort_stable_with_indices(dim, Ascending))),
    ("topk_gradient", |x, dim| outputs![gradient(x, |x| x.topk_stable(5, dim, Descending))]),
    ("searchsorted", |x, _| {
        outputs![x.clone().sort_stable(2, Ascending).searchsorted(x, Side::Left)]
    }),
    ("unique", |x, _| parts(x.unique_all())),
    ("unique_ids", |x, _| parts(ids(x).unique_all())),
    ("unique_consecutive", |x, _| parts(ids(x).unique_consecutive())),
    ("bincount", |x, _| outputs![ids(x).bincount(IDS).unwrap()]),
    ("compact_first_seen", |x, _| compact(ids(x), IdOrder::FirstSeen)),
    ("compact_ascending", |x, _| compact(ids(x), IdOrder::Ascending)),
    ("addr", |x, _| {
        let m = x.flatten::<2>(0, 1);
        let line = |dim| m.clone().narrow(dim, 0, 1).flatten(0, 1);
        outputs![m.clone().addr(line(1), line(0), 0.5, 3.0)]
    }),
    ("pivots", |x, _| {
        let pivots = ids(x) + 1;
        let rows = pivots.dims()[0].min(2000);
        outputs![pivots.narrow(0, 0, rows).pivots_to_permutation(rows.max(IDS)).unwrap()]
    }),
    ("lu_unpack", |x, _| {
        let (lu, pivots) = square(x).lu_factor::<1>();
        let (p, l, u) = lu.lu_unpack(pivots.clone()).unwrap();
        outputs![pivots, p, l, u]
    }),
    ("lu_factor_gradient", |x, _| outputs![gradient(square(x), |a| a.lu_factor::<1>().0)]),
    ("lu_solve", |x, _| {
        let a = square(x);
        let (lu, pivots) = a.clone().lu_factor::<1>();
        outputs![lu.lu_solve(pivots, a.transpose()).unwrap()]
    }),
];

pub fn all() -> impl Iterator<Item = Op> {
    ALONG_ROWS.into_iter().chain(OTHERS)
}

/// The gradient of the sum of what `op` gives.
pub fn gradient<const D: usize>(
    x: Tensor<D>,
    op: impl FnOnce(Tensor<D>) -> Tensor<D>,
) -> Tensor<D> {
    let x = Tensor::from_inner(x).require_grad();
    x.grad(&op(x.clone()).backward()).expect("a gradient")
}

const IDS: usize = 1000;

fn ids(x: Tensor<3>) -> Tensor<1, Int> {
    (x.flatten(0, 2).abs() * (IDS / 10) as f32).int()
}

fn square(x: Tensor<3>) -> Tensor<2> {
    let side = x.shape().num_elements().isqrt().min(300);
    x.flatten::<1>(0, 2).narrow(0, 0, side * side).reshape([side, side])
}

fn parts<const D: usize, K: Basic + 'static>(found: Unique<D, K>) -> Vec<Box<dyn Output>> {
    outputs![found.values, found.first_index, found.inverse, found.counts]
}

fn compact(ids: Tensor<1, Int>, order: IdOrder) -> Vec<Box<dyn Output>> {
    let out = unique_compact(ids.clone(), ids.clone(), ids.narrow(0, 0, 20), order).unwrap();
    outputs![out.unique, out.src, out.dst]
}
