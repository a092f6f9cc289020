//! `searchsorted`.

use burn_extra_ops::testing::{Rule, reference};

use super::*;
use crate::patterns::PATTERNS;

pub fn tests() -> Tests {
    let mut tests =
        tests![sizes, patterns, one_row_for_all, views, unsorted, bools, empty, refusals];
    let dtypes = [&FLOATS[1..], &INTS].concat();
    tests.extend(per_dtype("dtype", &dtypes, |device, dtype| {
        for pattern in ["bits", "special"] {
            with_kind!(dtype, check(device, (dtype, pattern), [3, 700, 90]));
        }
    }));
    let indexed = NumericTuning { indexed_values: 0, ..NumericTuning::default() };
    tests.extend([
        in_pools("trees", |device| {
            for shape in [[1, 33_000, 17_000], [7, 272, 2500], [1, 273, 100]] {
                check::<Int>(device, (DType::I32, "bits"), shape);
            }
        }),
        at_every_level("trees", |device| {
            check::<Float>(device, (DType::F32, "special"), [1, 300, 100]);
            check::<Int>(device, (DType::I64, "special"), [1, 300, 100]);
        }),
        Test::new("indexed", long_rows).tuned(tuning(indexed)),
        Test::new("indexed_unsorted", unsorted).tuned(tuning(indexed)),
        Test::new("indexed_i64", |device| {
            check::<Int>(device, (DType::I64, "special"), [2, 30_000, 50_000])
        })
        .needs(DType::I64)
        .tuned(tuning(indexed)),
        Test::new("uncached", long_rows).tuned(tuning(NumericTuning {
            probed_bytes: 0,
            indexed_values: usize::MAX,
            ..indexed
        })),
        Test::new("busy_device", long_rows).tuned(Tuning { busy_cubes: 1, ..tuning(indexed) }),
        Test::new("awkward_limits", long_rows).tuned(awkward_limits(indexed)),
    ]);
    tests
}

pub fn with_sorted_rows(data: &TensorData) -> TensorData {
    let dim = data.rank() - 1;
    let rule = Rule::First { k: data.shape()[dim], order: Order::Ascending, by_index: false };
    let [values, _] = reference::pick(data, dim, rule, DType::I32);
    values
}

fn sorted(kind: (DType, &str), shape: &[usize]) -> TensorData {
    with_sorted_rows(&generate(kind.1, kind.0, shape, shape.len() - 1, 1))
}

pub fn compare<const D: usize, const D2: usize, K: Basic>(
    sorted: Tensor<D, K>,
    values: Tensor<D2, K>,
) {
    for side in [Side::Left, Side::Right] {
        let index = index_dtype(&sorted.device());
        let want = reference::searchsorted(sorted.to_data(), values.to_data(), side, index);
        let what = format!("{:?} in {:?}, {side:?}", values.dims(), sorted.dims());
        assert_same(&sorted.clone().searchsorted(values.clone(), side).into_data(), &want, &what);
    }
}

fn check<K: Basic>(device: &Device, kind: (DType, &str), [rows, len, count]: [usize; 3]) {
    let values = sample::<2, K>(device, kind, [rows, count], 1, View::Dense);
    compare(upload::<2, K>(sorted(kind, &[rows, len]), device), values);
}

fn sizes(device: &Device) {
    for len in [1, 2, 3, 31, 32, 33, 1023, 1024, 1025, 5000] {
        for (rows, count) in [(1, 1), (20, 5), (2, 3000)] {
            check::<Float>(device, (DType::F32, &format!("ids:{}", len + 2)), [rows, len, count]);
        }
    }
}

fn long_rows(device: &Device) {
    for shape in [[1, 32_768, 40_000], [2, 32_769, 25_000], [1, 140_001, 150_000]] {
        check::<Float>(device, (DType::F32, "ids:50000"), shape);
    }
}

fn patterns(device: &Device) {
    for pattern in PATTERNS {
        check::<Float>(device, (DType::F32, pattern), [2, 1500, 300]);
    }
}

fn one_row_for_all(device: &Device) {
    let kind = (DType::F32, "normal");
    for view in [View::Dense, View::Padded, View::Transposed] {
        let values = sample::<3, Float>(device, kind, [2, 3, 50], 2, view);
        compare(floats::<1>(sorted(kind, &[40]), device), values.clone());
        compare(floats::<2>(sorted(kind, &[1, 40]), device), values);
    }
}

fn views(device: &Device) {
    let kind = (DType::F32, "normal");
    let rows = floats::<2>(sorted(kind, &[5, 40]), device);
    let columns = floats::<2>(rows.clone().transpose().into_data(), device).transpose();
    for view in View::all(2) {
        compare(columns.clone(), sample::<2, Float>(device, kind, [5, 9], 1, view));
    }
    let repeated = floats::<2>(sorted(kind, &[1, 40]), device).expand([5, 40]);
    compare(repeated, rows);
}

fn unsorted(device: &Device) {
    for len in [37, 20_001] {
        let row = |len| sample::<1, Float>(device, (DType::F32, "bits"), [len], 0, View::Dense);
        let places = to_ints(row(len).searchsorted(row(30_000), Side::Right));
        assert!(places.iter().all(|place| (0..=len as i64).contains(place)));
    }
}

fn bools(device: &Device) {
    check::<Bool>(device, (bool_dtype(device), "bits"), [3, 20, 9]);
}

fn empty(device: &Device) {
    for shape in [[2, 0, 3], [2, 3, 0], [0, 3, 3]] {
        check::<Float>(device, (DType::F32, "normal"), shape);
    }
}

fn refusals(device: &Device) {
    let x = |shape| Tensor::<2, Int>::zeros(shape, device);
    assert_refused(&["searchsorted", "[2, 3]", "[3, 3]"], || {
        x([2, 3]).searchsorted(x([3, 3]), Side::Left)
    });
    assert_refused(&["searchsorted", "U32", "differ"], || {
        x([2, 3]).searchsorted(x([2, 3]).cast(DType::U32), Side::Left)
    });
}
