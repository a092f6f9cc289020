//! Sorting, selection and mode under the default plans: dtypes, patterns, layouts and lengths.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Nans, Nth, Rule, reference};

use crate::harness::*;
use crate::patterns::{PATTERNS, generate};

pub fn tests() -> Tests {
    let mut tests =
        tests![bools, views, four_unrelated_dims, single_outputs, inputs_are_left_intact, payloads];
    tests.extend(per_dtype("dtype", &[&FLOATS[..], &INTS].concat(), dtype));
    for family in [Family::Sort, Family::Topk, Family::Nth, Family::Mode] {
        let name = format!("{family:?}").to_lowercase();
        let every_length = move |device: &Device| lengths(device, family);
        tests.push(Test::new(format!("{name}_lengths"), every_length).large());
        tests.push(Test::new(format!("{name}_row_counts"), move |device| {
            row_counts(device, family)
        }));
    }
    tests
}

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Sort,
    Topk,
    Nth,
    Mode,
}

pub const FAMILIES: [Family; 4] = [Family::Sort, Family::Topk, Family::Nth, Family::Mode];

pub fn first(k: usize, order: Order) -> Rule {
    Rule::First { k, order, by_index: false }
}

impl Family {
    pub fn rules(self, len: usize) -> Vec<Rule> {
        let nth = |rank, nans| Rule::Nth(Nth { rank, nans });
        let unsorted =
            |k: usize| Rule::First { k: k.min(len), order: Order::Descending, by_index: true };
        match self {
            Self::Sort => vec![first(len, Order::Ascending), first(len, Order::Descending)],
            Self::Topk => vec![
                first(len.min(5), Order::Descending),
                first(len.div_ceil(9), Order::Ascending),
                unsorted(5),
                unsorted(len / 9),
            ],
            Self::Nth => vec![
                nth(len * 9 / 10, Nans::Last),
                nth((len - 1) / 2, Nans::Win),
                nth((len - 1) / 2, Nans::Skip),
            ],
            Self::Mode => vec![Rule::Mode],
        }
    }
}

/// The public method for `rule`.
pub fn apply<const D: usize, K: Basic>(
    x: Tensor<D, K>,
    dim: usize,
    rule: Rule,
) -> (Tensor<D, K>, Tensor<D, Int>) {
    match rule {
        Rule::First { k, order, by_index: true } => x.topk_unsorted_with_indices(k, dim, order),
        Rule::First { k, order, .. } if k == x.dims()[dim] => {
            x.sort_stable_with_indices(dim, order)
        }
        Rule::First { k, order, .. } => x.topk_stable_with_indices(k, dim, order),
        Rule::Nth(Nth { rank, nans: Nans::Last }) => x.kthvalue_with_indices(rank + 1, dim),
        Rule::Nth(Nth { nans: Nans::Skip, .. }) if x.dtype().is_float() => {
            let (values, indices) =
                Tensor::<D>::from_dispatch(x.into_dispatch()).nanmedian_with_indices(dim);
            (Tensor::from_dispatch(values.into_dispatch()), indices)
        }
        Rule::Nth(_) => x.median_stable_with_indices(dim),
        Rule::Ranks { .. } => unreachable!("quantile has its own tests"),
        Rule::Mode => x.mode_with_indices(dim),
    }
}

/// The method for `rule` that returns no indices.
pub fn apply_for_values<const D: usize, K: Basic>(
    x: Tensor<D, K>,
    dim: usize,
    rule: Rule,
) -> Tensor<D, K> {
    match rule {
        Rule::First { k, order, by_index: true } => x.topk_unsorted(k, dim, order),
        Rule::First { k, order, .. } if k == x.dims()[dim] => x.sort_stable(dim, order),
        Rule::First { k, order, .. } => x.topk_stable(k, dim, order),
        Rule::Nth(Nth { rank, nans: Nans::Last }) => x.kthvalue(rank + 1, dim),
        Rule::Nth(Nth { nans: Nans::Skip, .. }) if x.dtype().is_float() => {
            let values = Tensor::<D>::from_dispatch(x.into_dispatch()).nanmedian(dim);
            Tensor::from_dispatch(values.into_dispatch())
        }
        Rule::Nth(_) => x.median_stable(dim),
        Rule::Ranks { .. } => unreachable!("quantile has its own tests"),
        Rule::Mode => x.mode(dim),
    }
}

pub fn check_tensor<const D: usize, K: Basic>(
    x: Tensor<D, K>,
    dim: usize,
    rules: &[Rule],
    what: &str,
) {
    let data = x.to_data();
    for &rule in rules {
        let (values, indices) = apply(x.clone(), dim, rule);
        let [want_values, want_indices] =
            reference::pick(&data, dim, rule, index_dtype(&x.device()));
        let what = format!("{rule:?} along {dim} of {:?} {:?}, {what}", data.dtype(), x.dims());
        assert_same(&indices.into_data(), &want_indices, &format!("indices of {what}"));
        assert_same(&values.into_data(), &want_values, &format!("values of {what}"));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub dtype: DType,
    pub shape: [usize; 3],
    pub dim: usize,
    pub pattern: &'static str,
    pub view: View,
    pub seed: u64,
}

impl Case {
    /// `count` dense rows of `len`.
    pub fn rows(dtype: DType, count: usize, len: usize, pattern: &'static str) -> Self {
        Self { dtype, shape: [1, count, len], dim: 2, pattern, view: View::Dense, seed: len as u64 }
    }

    /// The same rows, as columns.
    pub fn columns(self) -> Self {
        Self { shape: [1, self.shape[2], self.shape[1]], dim: 1, ..self }
    }

    pub fn check(self, device: &Device, rules: &[Rule]) {
        fn check<K: Basic>(case: Case, device: &Device, rules: &[Rule]) {
            let Case { dtype, shape, dim, pattern, view, seed } = case;
            let x = view.of::<3, K>(shape, |shape| {
                upload(generate(pattern, dtype, shape, dim, seed), device)
            });
            check_tensor(x, dim, rules, &format!("{pattern}, {view:?}, seed {seed}"));
        }
        with_kind!(self.dtype, check(self, device, rules));
    }

    pub fn check_family(self, device: &Device, family: Family) {
        self.check(device, &family.rules(self.shape[self.dim]));
    }
}

fn dtype(device: &Device, dtype: DType) {
    for pattern in PATTERNS {
        for len in [7, 200] {
            let rules = [
                first(len, Order::Descending),
                first(5, Order::Ascending),
                Family::Nth.rules(len)[1],
                Rule::Mode,
            ];
            Case::rows(dtype, 5, len, pattern).check(device, &rules);
        }
    }
}

fn bools(device: &Device) {
    dtype(device, bool_dtype(device));
}

/// Every threshold of the plans is a power of two, or three times one.
fn lengths(device: &Device, family: Family) {
    let powers = (1..=15).map(|bits| 1usize << bits).chain([3 << 14]);
    for len in powers.flat_map(|len| [len - 1, len, len + 1]) {
        for pattern in ["normal", "special"] {
            // Several short rows take paths of their own.
            let count = if len < 200 { 17 } else { 2 };
            Case::rows(DType::F32, count, len, pattern).check_family(device, family);
        }
    }
}

fn row_counts(device: &Device, family: Family) {
    for len in [3, 40] {
        for count in [1, 15, 16, 17, 255, 256, 257, 1025] {
            Case::rows(DType::F32, count, len, "special").check_family(device, family);
        }
    }
}

fn views(device: &Device) {
    for view in View::all(3) {
        for dim in 0..3 {
            let case = Case {
                dtype: DType::F32,
                shape: [3, 40, 5],
                dim,
                pattern: "special",
                view,
                seed: 1,
            };
            for family in FAMILIES {
                case.check(device, &family.rules(case.shape[dim])[..1]);
            }
        }
    }
}

fn four_unrelated_dims(device: &Device) {
    for view in [View::Dense, View::Transposed] {
        let x = view.of::<4, Float>([2, 3, 4, 5], |shape| {
            upload(generate("few", DType::F32, shape, 0, 2), device)
        });
        for dim in 0..4 {
            check_tensor(x.clone(), dim, &[first(x.dims()[dim], Order::Ascending)], "four dims");
        }
    }
}

fn single_outputs(device: &Device) {
    for len in [9, 200, 20_000] {
        let x = upload::<2, Float>(generate("special", DType::F32, &[2, len], 1, 3), device);
        let same = |alone: Tensor<2>, (values, _): (Tensor<2>, Tensor<2, Int>)| {
            assert_same(
                &alone.into_data(),
                &values.into_data(),
                &format!("values alone, of {len}"),
            );
        };
        let (x, down) = (|| x.clone(), Order::Descending);
        same(x().sort_stable(-1, down), x().sort_stable_with_indices(1, down));
        same(x().topk_stable(5, -1, down), x().topk_stable_with_indices(5, 1, down));
        same(x().topk_unsorted(5, -1, down), x().topk_unsorted_with_indices(5, 1, down));
        same(x().kthvalue(5, -1), x().kthvalue_with_indices(5, 1));
        same(x().median_stable(-1), x().median_stable_with_indices(1));
        same(x().nanmedian(-1), x().nanmedian_with_indices(1));
        same(x().mode(-1), x().mode_with_indices(1));
        assert_eq!(
            to_ints(x().argsort_stable(-1, down)),
            to_ints(x().sort_stable_with_indices(1, down).1)
        );
    }
}

fn payloads(device: &Device) {
    let keys = ints(&[2, 0, 2, 1, 1, 0], device).reshape([2, 3]);
    let (sorted, moved) = keys.clone().sort_by_key_stable(
        floats([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], device),
        -1,
        Order::Descending,
    );
    assert_eq!(
        (to_ints(sorted), to_floats(moved)),
        (vec![2, 2, 0, 1, 1, 0], vec![1.0, 3.0, 2.0, 4.0, 5.0, 6.0])
    );
    let (_, moved) = keys.clone().sort_by_key_stable(
        ints(&[0, 1, 2, 3, 4, 5], device).reshape([3, 2]).transpose(),
        0,
        Order::Ascending,
    );
    assert_eq!(to_ints(moved), [1, 2, 5, 0, 3, 4]);
    let (_, moved) = keys.clone().sort_by_key_stable(keys.equal_elem(2), 1, Order::Ascending);
    assert_eq!(to_ints(moved.int()), [0, 1, 1, 0, 0, 0]);
}

fn inputs_are_left_intact(device: &Device) {
    let data = generate("normal", DType::F32, &[2, 20_000], 1, 4);
    let x = upload::<2, Float>(data.clone(), device);
    for rule in FAMILIES.iter().flat_map(|family| family.rules(20_000)) {
        apply(x.clone(), 1, rule).0.into_data();
    }
    assert_same(&x.into_data(), &data, "the input");
}
