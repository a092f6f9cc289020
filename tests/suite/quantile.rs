//! Quantiles, against their definition on a sorted copy.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Interpolation::*;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, reference};
use rayon::prelude::*;

use crate::harness::*;
use crate::patterns::{bits_of, from_bits, generate};
use crate::pick::first;
use crate::strategies::partitioning;

pub const INTERPOLATIONS: [Interpolation; 5] = [Linear, Lower, Higher, Nearest, Midpoint];

pub fn tests() -> Tests {
    let mut tests = tests![few_and_many, rows_with_nan, empty, repeated_ranks_add_gradients];
    tests.extend(per_dtype("dtype", &FLOATS, dtype));
    let tuning = Tuning { fan_out: 6, ..partitioning() };
    tests.push(Test::new("dropped_buckets", long_rows).tuned(tuning));
    tests.push(Test::new("no_size_cap_f32", |device| no_size_cap(device, DType::F32)).large());
    let doubles = Test::new("no_size_cap_f64", |device| no_size_cap(device, DType::F64));
    tests.push(doubles.needs(DType::F64).slow());
    tests
}

/// `round` gives the nearest value of the type that the op computes in.
fn expected(sorted: &[f64], q: f64, interpolation: Interpolation, round: fn(f64) -> f64) -> f64 {
    let point = q * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[point.floor() as usize], sorted[point.ceil() as usize]);
    let between = |share: f64| {
        let (end, step) = if share < 0.5 { (low, share) } else { (high, round(share - 1.0)) };
        round(end + round(step * round(high - low)))
    };
    match interpolation {
        _ if sorted[sorted.len() - 1].is_nan() => f64::NAN,
        Linear => between(round(point.fract())),
        Lower => low,
        Higher => high,
        Nearest => sorted[point.round_ties_even() as usize],
        Midpoint => between(0.5),
    }
}

pub fn check<const D: usize>(x: Tensor<D>, qs: &[f64], dim: usize, ways: &[Interpolation]) {
    let (mut dims, dtype) = (x.dims(), x.dtype());
    let (len, inner) = (dims[dim], dims[dim + 1..].iter().product::<usize>());
    let [sorted, _] = reference::pick(&x.to_data(), dim, first(len, Order::Ascending), DType::I32);
    let sorted: Vec<f64> = sorted.iter().collect();
    let row =
        |row| (0..len).map(|at| sorted[(row / inner * len + at) * inner + row % inner]).collect();
    let rows: Vec<Vec<f64>> = (0..sorted.len() / len).map(row).collect();
    let round = if dtype == DType::F64 { |x| x } else { |x| f64::from(x as f32) };
    dims[dim] = qs.len();
    for &way in ways {
        let want = (0..dims.iter().product()).map(|at| {
            let row = &rows[at / inner / qs.len() * inner + at % inner];
            expected(row, qs[at / inner % qs.len()], way, round)
        });
        let want = TensorData::new(want.collect(), dims).convert_dtype(dtype);
        let what = format!("{way:?} at {qs:?} along {dim} of {:?}", x.dims());
        assert_same_numbers(&x.clone().quantile(qs, dim, way).into_data(), &want, &what);
    }
}

fn few_and_many(device: &Device) {
    let many: Vec<f64> = (0..=20).rev().map(|step| f64::from(step) / 20.0).collect();
    for (len, qs) in
        [(1, &many[..]), (200, &[0.37]), (200, &many), (4097, &[0.9, 0.1, 0.9]), (4097, &many)]
    {
        let x = floats::<2>(generate("normal", DType::F32, &[2, len], 1, 1), device);
        check(x, qs, 1, &INTERPOLATIONS);
    }
}

fn long_rows(device: &Device) {
    let (len, qs) = (15_000, [0.7, 0.0, 0.31]);
    for pattern in ["normal", "few", "sorted", "masked"] {
        let mut values: Vec<f32> = generate(pattern, DType::F32, &[3, len], 1, 1).iter().collect();
        values[2 * len + 77] = f32::NAN;
        let x = floats::<2>(TensorData::new(values, [3, len]), device);
        check(x.clone(), &qs, 1, &[Higher]);
        check(Tensor::from_inner(x), &qs, 1, &[Higher]);
    }
}

fn rows_with_nan(device: &Device) {
    for qs in [&[0.0][..], &[0.0, 0.5, 1.0]] {
        for interpolation in INTERPOLATIONS {
            let x = floats::<2>([[1.0, f32::NAN, 2.0], [5.0, 5.0, 5.0]], device);
            let got = to_floats(x.quantile(qs, 1, interpolation));
            assert!(
                got[..qs.len()].iter().all(|value| value.is_nan())
                    && got[qs.len()..].iter().all(|&value| value == 5.0)
            );
        }
    }
}

fn repeated_ranks_add_gradients(device: &Device) {
    let x = Tensor::from_inner(floats::<1>([4.0, 1.0, 3.0, 2.0, 5.0], device)).require_grad();
    let gradients = x.clone().quantile(&[0.0, 0.375, 0.5, 0.5], 0, Linear).sum().backward();
    assert_eq!(to_floats(x.grad(&gradients).expect("a gradient")), [0.0, 1.0, 2.5, 0.5, 0.0]);

    // A column with a NaN gives it for every rank.
    let x = floats::<2>([[4.0, 1.0], [f32::NAN, 3.0], [2.0, 2.0]], device);
    let x = Tensor::from_inner(x).require_grad();
    let gradients = x.clone().quantile(&[0.0, 0.1, 0.5, 1.0], 0, Lower).backward();
    assert_eq!(to_floats(x.grad(&gradients).expect("a gradient")), [0.0, 2.0, 4.0, 1.0, 0.0, 1.0]);
}

fn dtype(device: &Device, dtype: DType) {
    // The gap between these overflows f16.
    let result =
        Tensor::<1>::from_data([49152.0, -49152.0], (device, dtype)).quantile(&[0.75], 0, Linear);
    assert_eq!((result.dtype(), to_floats(result)), (dtype, vec![24576.0]));
}

fn empty(device: &Device) {
    assert_eq!(Tensor::<2>::empty([0, 3], device).quantile(&[0.5, 0.6], 1, Linear).dims(), [0, 2]);
    assert_eq!(Tensor::<2>::ones([2, 3], device).quantile(&[], 1, Linear).dims(), [2, 0]);
}

/// PyTorch refuses more than 2^24 elements.
fn no_size_cap(device: &Device, dtype: DType) {
    const LEN: usize = 20_000_001;
    let bits = (0..LEN).into_par_iter().map(|at| bits_of(at as f64, dtype));
    let x = upload::<1, Float>(from_bits(bits, dtype, &[LEN]), device);
    assert_eq!(to_floats(x.clone().quantile(&[0.5], 0, Linear)), [1e7]);
    assert_eq!(to_floats(x.quantile(&[0.5, 0.25, 0.5], 0, Linear)), [1e7, 5e6, 1e7]);
}
