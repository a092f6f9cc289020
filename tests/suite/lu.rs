//! Pivots and LU unpacking.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::reference;

use crate::harness::*;
use crate::numeric::in_pools;
use crate::patterns::generate;

pub fn tests() -> Tests {
    let mut tests =
        tests![p_is_not_transposed, long_pivot_lists, views, empty, bad_pivots, without_waiting];
    tests.extend(per_dtype("factors", &FLOATS, factors));
    tests.extend(per_dtype("pivots", &INTS, pivot_dtype));
    tests.push(in_pools("blocks", |device| {
        check_unpack(device, DType::F32, [80, 45, 30], View::Dense);
        check_unpack(device, DType::F32, [3, 30, 750], View::Flipped);
        check_permutation(pivots(device, DType::I32, &[700, 100], 101), 101);
    }));
    tests
}

pub fn valid_pivots(dtype: DType, shape: &[usize], rows: usize, seed: u64) -> TensorData {
    let below = generate(&format!("ids:{rows}"), DType::I64, shape, 0, seed);
    let pivots = below.iter::<i64>().map(|pivot| pivot + 1).collect();
    TensorData::new(pivots, shape.to_vec()).convert_dtype(dtype)
}

fn pivots<const D: usize>(
    device: &Device,
    dtype: DType,
    shape: &[usize],
    rows: usize,
) -> Tensor<D, Int> {
    upload(valid_pivots(dtype, shape, rows, 5), device)
}

pub fn check_permutation(pivots: Tensor<2, Int>, rows: usize) {
    let want = reference::permutation(&pivots.to_data(), rows, index_dtype(&pivots.device()));
    let what = format!("{:?} pivots for {rows} rows", pivots.dims());
    assert_same(&pivots.pivots_to_permutation(rows).unwrap().into_data(), &want, &what);
}

pub fn check_factors(lu: Tensor<3>, pivots: Tensor<2, Int>, what: &str) {
    let (shape, want) = (lu.dims(), reference::lu_unpack(&lu.to_data(), &pivots.to_data()));
    let (p, l, u) = lu.lu_unpack(pivots).unwrap();
    for ((got, want), name) in [p, l, u].into_iter().zip(want).zip(["P", "L", "U"]) {
        assert_same(&got.into_data(), &want, &format!("{name} of {shape:?}, {what}"));
    }
}

fn check_unpack(device: &Device, dtype: DType, shape @ [batch, m, n]: [usize; 3], view: View) {
    let lu =
        view.of::<3, Float>(shape, |shape| upload(generate("special", dtype, shape, 2, 6), device));
    let pivot_view = if matches!(view, View::Expanded(2)) { View::Dense } else { view };
    let pivots = pivot_view.of([batch, m.min(n)], |shape| pivots(device, DType::I32, shape, m));
    check_factors(lu, pivots, &format!("{view:?}"));
}

fn p_is_not_transposed(device: &Device) {
    let lu = floats::<2>([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], device);
    let (p, l, u) = lu.lu_unpack(ints(&[3, 3], device)).unwrap();
    assert_eq!(to_floats(p), [0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    assert_eq!(to_floats(l), [1.0, 0.0, 3.0, 1.0, 5.0, 6.0]);
    assert_eq!(to_floats(u), [1.0, 2.0, 0.0, 4.0]);
}

fn factors(device: &Device, dtype: DType) {
    for shape in [[1, 1, 1], [3, 5, 5], [2, 7, 3], [2, 3, 7], [3, 16, 32], [3, 32, 16]] {
        check_unpack(device, dtype, shape, View::Dense);
    }
}

fn views(device: &Device) {
    for view in View::all(3) {
        check_unpack(device, DType::F32, [3, 8, 12], view);
    }
}

fn pivot_dtype(device: &Device, dtype: DType) {
    check_permutation(pivots(device, dtype, &[3, 40], 100), 300);
    if dtype.is_int() {
        // As an unsigned byte, -1 would be a valid row.
        let negative = Tensor::<1, Int>::from_data([1, -1], (device, dtype));
        let error = negative.pivots_to_permutation(300).unwrap_err();
        assert_eq!(error, Error::BadPivot { pivot: -1, matrix: 0, position: 1, rows: 300 });
    }
}

fn long_pivot_lists(device: &Device) {
    for count in [511, 512, 513, 1100, 8500] {
        check_permutation(pivots(device, DType::I32, &[2, count], count + 3), count + 3);
    }
    check_permutation(Tensor::full([1, 600], 600, device), 600);
}

fn empty(device: &Device) {
    for shape in [[0, 3, 3], [2, 0, 3], [2, 3, 0]] {
        check_unpack(device, DType::F32, shape, View::Dense);
    }
    assert_eq!(to_ints(ints(&[], device).pivots_to_permutation(3).unwrap()), [0, 1, 2]);
}

fn bad_pivots(device: &Device) {
    let error =
        |pivots: &[i64], rows| ints(pivots, device).pivots_to_permutation(rows).unwrap_err();
    assert_eq!(error(&[0, 1, 2], 3), Error::BadPivot { pivot: 0, matrix: 0, position: 0, rows: 3 });
    assert_eq!(
        error(&[-10_000_000], 1).to_string(),
        "pivot -10000000 at position 0 of matrix 0 is outside 1..=1"
    );
    let pivots = ints(&[1, 2, 2, 3, 9, 9], device).reshape([3, 2]);
    let error = Tensor::<3>::ones([3, 2, 2], device).lu_unpack(pivots).unwrap_err();
    assert_eq!(error, Error::BadPivot { pivot: 3, matrix: 1, position: 1, rows: 2 });
}

fn without_waiting(device: &Device) {
    let deferred = |pivots: &[i64]| ints(pivots, device).pivots_to_permutation_deferred(2);
    assert_eq!(to_ints(pollster::block_on(deferred(&[2, 2]).wait_async()).unwrap()), [1, 0]);
    assert!(pollster::block_on(deferred(&[3]).wait_async()).is_err());
    assert_eq!(to_ints(deferred(&[2, 2]).into_unchecked()), [1, 0]);
    let padded = deferred(&[2, 2]).into_padded();
    assert_eq!(
        (to_ints(padded.value), padded.lens.dims(), to_ints(padded.faulty.int())),
        (vec![1, 0], [0], vec![0])
    );
    assert_eq!(to_ints(deferred(&[3]).into_padded().faulty.int()), [1]);
}
