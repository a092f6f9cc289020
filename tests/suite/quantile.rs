//! Quantiles, against their definition on a sorted copy.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Interpolation::*;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::Tuning;

use crate::harness::*;
use crate::patterns::generate;
use crate::strategies::partitioning;

pub const INTERPOLATIONS: [Interpolation; 5] = [Linear, Lower, Higher, Nearest, Midpoint];

pub fn tests() -> Tests {
    let mut tests = tests![few_and_many, rows_with_nan, empty, repeated_ranks_add_gradients];
    tests.extend(per_dtype("dtype", &FLOATS, dtype));
    let tuning = Tuning { fan_out: 6, ..partitioning() };
    tests.push(Test::new("dropped_buckets", long_rows).tuned(tuning));
    tests.push(Test::new("no_size_cap", no_size_cap));
    tests
}

fn expected(sorted: &[f32], q: f64, interpolation: Interpolation) -> f32 {
    let point = q * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[point.floor() as usize], sorted[point.ceil() as usize]);
    let between = |share: f32| {
        if share < 0.5 { low + share * (high - low) } else { high + (share - 1.0) * (high - low) }
    };
    match interpolation {
        Linear => between(point.fract() as f32),
        Lower => low,
        Higher => high,
        Nearest => sorted[point.round_ties_even() as usize],
        Midpoint => between(0.5),
    }
}

fn few_and_many(device: &Device) {
    let many: Vec<f64> = (0..=20).rev().map(|step| f64::from(step) / 20.0).collect();
    for (len, qs) in
        [(1, &many[..]), (200, &[0.37]), (200, &many), (4097, &[0.9, 0.1, 0.9]), (4097, &many)]
    {
        let data = generate("normal", DType::F32, &[2, len], 1, 1);
        let mut values: Vec<f32> = data.iter().collect();
        values.chunks_mut(len).for_each(|row| row.sort_by(f32::total_cmp));
        for interpolation in INTERPOLATIONS {
            let want = values
                .chunks(len)
                .flat_map(|row| qs.iter().map(|&q| expected(row, q, interpolation)));
            let got = floats::<2>(data.clone(), device).quantile(qs, -1, interpolation).into_data();
            assert_same(
                &got,
                &TensorData::new(want.collect(), [2, qs.len()]),
                &format!("{interpolation:?} of {len}"),
            );
        }
    }
}

fn long_rows(device: &Device) {
    let (len, qs) = (15_000, [0.7, 0.0, 0.31]);
    for pattern in ["normal", "few", "sorted", "masked"] {
        let mut values: Vec<f32> = generate(pattern, DType::F32, &[3, len], 1, 1).iter().collect();
        values[2 * len + 77] = f32::NAN;
        let x = floats::<2>(TensorData::new(values.clone(), [3, len]), device);
        values.chunks_mut(len).for_each(|row| row.sort_by(f32::total_cmp));
        let want = values.chunks(len).take(2).flat_map(|row| qs.map(|q| expected(row, q, Higher)));
        let want = TensorData::new(want.chain([f32::NAN; 3]).collect(), [3, 3]);
        assert_same(&x.clone().quantile(&qs, 1, Higher).into_data(), &want, pattern);
        assert_same(&Tensor::from_inner(x).quantile(&qs, 1, Higher).into_data(), &want, pattern);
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
fn no_size_cap(device: &Device) {
    let x = floats::<1>(&Vec::from_iter((0..=20_000_000).map(|at| at as f32))[..], device);
    assert_eq!(to_floats(x.quantile(&[0.5], 0, Linear)), [1e7]);
}
