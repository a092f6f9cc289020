//! The stock reductions.

use burn::tensor::f16;
use burn_extra_ops::testing::reference;

use super::*;
use crate::patterns::PATTERNS;

/// Along rows and across them, with and without vectors, whole and in parts.
const SHAPES: [([usize; 3], usize); 9] = [
    ([1, 1, 1], 2),
    ([1, 300, 3], 2),
    ([1, 70, 1000], 2),
    ([1, 3, 20_001], 2),
    ([1, 2, 140_000], 2),
    ([3, 9, 260], 1),
    ([1, 2100, 44], 1),
    ([1, 9000, 3], 1),
    ([2, 600, 35], 1),
];

pub fn tests() -> Tests {
    let mut tests =
        tests![shapes, patterns, views, bools, nans, corrections, empty, refusals, no_stall];
    tests.extend(per_dtype("dtype", &FLOATS[1..], |device, dtype| {
        for (shape, dim) in [SHAPES[2], SHAPES[5]] {
            extremes::<Float>(sample(device, (dtype, "special"), shape, dim, View::Dense), dim);
            statistics(sample(device, (dtype, "normal"), shape, dim, View::Dense), dim);
        }
    }));
    tests.extend(per_dtype("dtype", &INTS, |device, dtype| {
        for pattern in ["bits", "special", "masked"] {
            extremes::<Int>(sample(device, (dtype, pattern), [1, 50, 16], 2, View::Dense), 2);
        }
    }));
    let few_cubes = NumericTuning { reduce_cubes: 2, ..NumericTuning::default() };
    tests.extend([
        in_pools("tiles", tiles),
        at_every_level("kernels", kernels),
        Test::new("last_narrow_index", last_narrow_index).needs(DType::F16),
        Test::new("no_overflow", no_overflow).needs(DType::F16),
        Test::new("busy_device", shapes).tuned(tuning(few_cubes)),
        Test::new("awkward_limits", |device| {
            for (shape, dim) in [SHAPES[4], SHAPES[5]] {
                extremes::<Float>(
                    sample(device, (DType::F32, "normal"), shape, dim, View::Dense),
                    dim,
                );
            }
        })
        .tuned(awkward_limits(NumericTuning::default())),
    ]);
    tests
}

pub fn extremes<K: Basic>(x: Tensor<3, K>, dim: usize) {
    let want = reference::aminmax(&x.to_data(), dim, index_dtype(&x.device()));
    let what = format!("aminmax of {:?} along {dim}", x.dims());
    let ((min, argmin), (max, argmax)) = x.aminmax_with_indices(dim);
    let got = [min.into_data(), max.into_data(), argmin.into_data(), argmax.into_data()];
    got.iter().zip(&want).for_each(|(got, want)| assert_same(got, want, &what));
}

fn statistics(x: Tensor<3>, dim: usize) {
    corrected_statistics(x, dim, 1);
}

pub fn corrected_statistics(x: Tensor<3>, dim: usize, correction: usize) {
    let (data, len) = (x.to_data(), x.dims()[dim]);
    let want = reference::statistics(&data, dim, correction);
    let sizes = reference::statistics(&magnitudes(&data), dim, correction);
    let (variance, mean) = x.clone().moments(dim, correction);
    let got = [variance, mean, x.clone().nansum(dim), x.clone().nanmean(dim)];
    for (number, name) in ["variance", "mean", "nansum", "nanmean"].into_iter().enumerate() {
        assert_eq!(got[number].dtype(), x.dtype());
        let sizes: Vec<f64> = sizes[number.max(1)].iter().collect();
        let allowed = |at: usize, want: f64| {
            // An error in the mean enters the variance once for each deviation from it.
            let deviation = if number == 0 { want.sqrt() / 10.0 } else { 1.0 };
            summing_error(x.dtype(), len, want, sizes[at] * deviation)
        };
        let what = format!("{name} of {:?} along {dim}", x.dims());
        assert_within(&got[number].to_data(), &want[number], allowed, &what);
    }
}

fn shapes(device: &Device) {
    for (shape, dim) in SHAPES {
        extremes::<Float>(sample(device, (DType::F32, "ids:3000"), shape, dim, View::Dense), dim);
        statistics(sample(device, (DType::F32, "uniform"), shape, dim, View::Dense), dim);
    }
}

/// Several leaves and blocks of rows, read in place and from copies.
fn tiles(device: &Device) {
    let cases = [([1, 1, 66_000], 2), ([1, 7000, 10], 2), ([1, 7000, 10], 1), ([2, 17, 2060], 1)];
    for ((shape, dim), view) in cases.into_iter().zip([View::Flipped, View::Dense].repeat(2)) {
        extremes::<Float>(sample(device, (DType::F32, "ids:3000"), shape, dim, view), dim);
        statistics(sample(device, (DType::F32, "uniform"), shape, dim, view), dim);
    }
}

fn kernels(device: &Device) {
    for (shape, dim) in [([1, 1, 1100], 2), ([1, 7, 150], 1)] {
        for dtype in [DType::F16, DType::F32, DType::F64] {
            extremes::<Float>(sample(device, (dtype, "special"), shape, dim, View::Dense), dim);
            statistics(sample(device, (dtype, "nans"), shape, dim, View::Dense), dim);
        }
        for dtype in [DType::I8, DType::U64] {
            extremes::<Int>(sample(device, (dtype, "bits"), shape, dim, View::Dense), dim);
        }
    }
}

fn patterns(device: &Device) {
    for (shape, dim) in [([1, 2, 40_000], 2), ([1, 700, 8], 1)] {
        let x = |pattern| sample(device, (DType::F32, pattern), shape, dim, View::Dense);
        PATTERNS.into_iter().for_each(|pattern| extremes::<Float>(x(pattern), dim));
        ["nans", "masked", "equal", "sorted"]
            .into_iter()
            .for_each(|pattern| statistics(x(pattern), dim));
    }
}

fn views(device: &Device) {
    for view in View::all(3) {
        for dim in 0..3 {
            extremes::<Float>(sample(device, (DType::F32, "normal"), [4, 12, 8], dim, view), dim);
        }
    }
    let scrambled =
        sample::<4, Float>(device, (DType::F32, "normal"), [4, 5, 6, 8], 0, View::Transposed);
    let want = reference::aminmax(&scrambled.to_data(), 1, index_dtype(device));
    assert_same(&scrambled.aminmax_with_indices(1).1.0.into_data(), &want[1], "rank 4");
}

fn bools(device: &Device) {
    extremes::<Bool>(sample(device, (bool_dtype(device), "bits"), [1, 50, 3], 2, View::Dense), 2);
}

fn nans(device: &Device) {
    let x = floats::<1>([1.0, f32::NAN, 3.0, -f32::NAN], device);
    let ((_, argmin), (_, argmax)) = x.clone().aminmax_with_indices(0);
    assert_eq!([argmin, argmax].map(to_ints), [[1], [1]]);
    let (min, max) = x.aminmax(0);
    assert_eq!([min, max].map(|x| to_floats(x)[0].to_bits()), [f32::NAN.to_bits(); 2]);
    let only = floats::<1>([f32::NAN; 3], device);
    assert_eq!(to_floats(only.clone().nansum(0)), [0.0]);
    assert!(to_floats(only.nanmean(0))[0].is_nan());
    statistics(floats([[[1.0, 2.0, f32::INFINITY], [f32::INFINITY, 1.0, 2.0]]], device), 2);
}

fn corrections(device: &Device) {
    let variance =
        |correction| to_floats(floats::<1>([1.0, 2.0, 6.0], device).moments(0, correction).0)[0];
    assert_eq!([1, 2, 3, usize::MAX].map(variance), [7.0, 14.0, f32::INFINITY, f32::INFINITY]);
    // A sum of squares would lose all of this.
    let offset = floats::<1>([1e6 + 1.0, 1e6 + 2.0, 1e6 + 3.0], device);
    assert_eq!(to_floats(offset.moments(0, 1).0), [1.0]);
    // The mean of two neighbouring floats rounds to one of them.
    let neighbours =
        floats::<2>([[16_777_215.0, 16_777_214.0], [16_777_214.0, 16_777_215.0]], device);
    assert_eq!(to_floats(neighbours.moments(1, 1).0), [0.5, 0.5]);
}

fn empty(device: &Device) {
    for shape in [[1, 0, 4], [1, 4, 0]] {
        statistics(Tensor::empty(shape, device), 1);
    }
    extremes::<Float>(Tensor::empty([1, 4, 0], device), 1);
}

fn refusals(device: &Device) {
    let x = || Tensor::<2>::empty([2, 0], device);
    assert_refused(&["aminmax", "length 0", "[2, 0]"], || x().aminmax(1));
    assert_refused(&["moments", "dim 2"], || x().moments(2, 0));
}

/// A GPU keeps a narrow key and its index in one word, while the index fits.
fn last_narrow_index(device: &Device) {
    for len in [1 << 16, (1 << 16) + 1] {
        let mut values = vec![f16::ZERO; 3 * len];
        for (row, last) in values.chunks_mut(len).zip([f16::ONE, f16::NEG_ONE, f16::NAN]) {
            row[len - 1] = last;
        }
        let x = upload::<2, Float>(TensorData::new(values, [3, len]), device);
        let (((_, argmin), (_, argmax)), last) = (x.aminmax_with_indices(1), len as i64 - 1);
        assert_eq!([argmin, argmax].map(to_ints), [[0, last, last], [last, 0, last]]);
    }
}

fn no_overflow(device: &Device) {
    let x = upload::<1, Float>([f16::from_f32(40000.0); 3].into(), device);
    assert_eq!(<[_; 2]>::from(x.moments(0, 1)).map(to_floats), [[0.0], [40000.0]]);
}

/// A running f32 sum of ones stops at 2^24. The reference would need gigabytes, and sums in f64.
fn no_stall(device: &Device) {
    let len = if backend(device) == "ndarray" { 1000 } else { 100_000_000 };
    assert_eq!(to_floats(Tensor::<1>::ones([1], device).expand([len]).nanmean(0)), [1.0]);
}
