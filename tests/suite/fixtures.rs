//! Results of PyTorch and DGL, made by `tests/fixtures/generate.py`. On NdArray they check the
//! reference.

use burn::prelude::*;
use burn::tensor::kind::{Basic, Numeric};
use burn_extra_ops::prelude::*;
use serde::Deserialize;

use crate::harness::*;

pub fn tests() -> Tests {
    let ops = [
        "sort",
        "topk",
        "kthvalue",
        "median",
        "nanmedian",
        "quantile",
        "top_p_mask",
        "mode",
        "addr",
        "lu_unpack",
        "unique_compact",
        "aminmax",
        "moments",
        "nansum",
        "nanmean",
        "prefix_sum",
        "searchsorted",
        "lu_factor",
        "lu_solve",
    ];
    ops.map(|op| Test::new(op, move |device| check(device, op))).into()
}

#[derive(Deserialize)]
struct File {
    cases: Vec<Case>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Case {
    op: String,
    dim: usize,
    k: usize,
    descending: bool,
    p: f64,
    qs: Vec<f64>,
    interpolation: String,
    beta: f64,
    alpha: f64,
    right: bool,
    /// For results that round differently, as a share of the largest.
    tolerance: Option<f64>,
    inputs: Vec<Stored>,
    outputs: Vec<Stored>,
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    values: String,
}

impl Stored {
    fn data(&self) -> TensorData {
        let values =
            self.values.split_whitespace().map(|value| value.parse::<f32>().expect("a number"));
        TensorData::new(values.collect(), self.shape.clone())
    }

    fn tensor<const D: usize, K: Basic>(&self, device: &Device) -> Tensor<D, K> {
        Tensor::from_data(self.data(), device)
    }
}

fn check(device: &Device, op: &str) {
    let File { cases } =
        serde_json::from_str(include_str!("../fixtures/peers.json")).expect("valid fixtures");
    let cases: Vec<_> = cases.into_iter().filter(|case| case.op == op).collect();
    assert!(!cases.is_empty());
    for (number, case) in cases.iter().enumerate() {
        let results = run(device, case);
        assert!(results.len() >= case.outputs.len());
        for (got, want) in results.into_iter().zip(&case.outputs) {
            let (got, want, what) = (with_plain_nans(got), want.data(), format!("case {number}"));
            match case.tolerance {
                Some(share) => crate::numeric::assert_close(&got, &want, share, &what),
                None => assert_same(&got, &want, &what),
            }
        }
    }
}

fn run(device: &Device, case: &Case) -> Vec<TensorData> {
    let inputs = &case.inputs;
    let matrix = |at: usize| inputs[at].tensor::<2, Float>(device);
    match (case.op.as_str(), inputs[0].dtype.as_str()) {
        ("nanmedian", _) => {
            both(inputs[0].tensor::<2, Float>(device).nanmedian_with_indices(case.dim))
        }
        ("quantile", _) => {
            let named = crate::quantile::INTERPOLATIONS
                .into_iter()
                .find(|way| format!("{way:?}").to_lowercase() == case.interpolation);
            vec![
                inputs[0]
                    .tensor::<2, Float>(device)
                    .quantile(&case.qs, case.dim, named.unwrap())
                    .into_data(),
            ]
        }
        ("top_p_mask", _) => {
            vec![inputs[0].tensor::<2, Float>(device).top_p_mask(case.p, case.dim).into_data()]
        }
        ("addr", "float32") => addr::<Float>(device, case),
        ("addr", _) => addr::<Int>(device, case),
        ("lu_unpack", _) => {
            let (p, l, u) = inputs[0]
                .tensor::<3, Float>(device)
                .lu_unpack(inputs[1].tensor::<2, Int>(device))
                .unwrap();
            [p, l, u].map(Tensor::into_data).into()
        }
        ("unique_compact", _) => {
            let [src, dst, seeds] = [0, 1, 2].map(|at| inputs[at].tensor(device));
            let out = unique_compact(src, dst, seeds, IdOrder::FirstSeen).unwrap();
            [out.unique, out.src, out.dst].map(Tensor::into_data).into()
        }
        ("aminmax", _) => {
            let (low, high) = matrix(0).aminmax_with_indices(case.dim);
            [both(low), both(high)].concat()
        }
        ("moments", _) => {
            <[_; 2]>::from(matrix(0).moments(case.dim, case.k)).map(Tensor::into_data).into()
        }
        ("nansum", _) => vec![matrix(0).nansum(case.dim).into_data()],
        ("nanmean", _) => vec![matrix(0).nanmean(case.dim).into_data()],
        ("prefix_sum", _) => vec![matrix(0).prefix_sum(case.dim).into_data()],
        ("searchsorted", _) => {
            let side = if case.right { Side::Right } else { Side::Left };
            vec![matrix(0).searchsorted(matrix(1), side).into_data()]
        }
        ("lu_factor", _) => {
            let (lu, pivots) = inputs[0].tensor::<3, Float>(device).lu_factor::<2>();
            vec![lu.into_data(), pivots.into_data()]
        }
        ("lu_solve", _) => {
            let [lu, b] = [0, 2].map(|at| inputs[at].tensor::<3, Float>(device));
            vec![lu.lu_solve(inputs[1].tensor::<2, Int>(device), b).unwrap().into_data()]
        }
        (_, "float32") => pick::<Float>(device, case),
        (_, "bool") => pick::<Bool>(device, case),
        _ => pick::<Int>(device, case),
    }
}

fn both<K: Basic>((values, indices): (Tensor<2, K>, Tensor<2, Int>)) -> Vec<TensorData> {
    vec![values.into_data(), indices.into_data()]
}

fn pick<K: Basic>(device: &Device, case: &Case) -> Vec<TensorData> {
    let x = case.inputs[0].tensor::<2, K>(device);
    let order = if case.descending { Order::Descending } else { Order::Ascending };
    both(match case.op.as_str() {
        "sort" => x.sort_stable_with_indices(case.dim, order),
        "topk" => x.topk_stable_with_indices(case.k, case.dim, order),
        "kthvalue" => x.kthvalue_with_indices(case.k, case.dim),
        "median" => x.median_stable_with_indices(case.dim),
        _ => x.mode_with_indices(case.dim),
    })
}

fn addr<K: Numeric>(device: &Device, case: &Case) -> Vec<TensorData> {
    let [u, v] = [1, 2].map(|at| case.inputs[at].tensor(device));
    vec![case.inputs[0].tensor::<2, K>(device).addr(u, v, case.beta, case.alpha).into_data()]
}

/// As f32, with the one kind of NaN that the fixtures have.
fn with_plain_nans(data: TensorData) -> TensorData {
    let values = data.iter::<f32>().map(|value| if value.is_nan() { f32::NAN } else { value });
    TensorData::new(values.collect(), data.shape().clone())
}
