//! Running sums. Sums of small whole numbers are exact in any order, so most checks are exact.

use burn::tensor::kind::Numeric;
use burn_extra_ops::testing::reference;

use super::*;

/// Along rows and across them, with and without vectors: one tile, a few, and split.
const SHAPES: [([usize; 3], usize); 9] = [
    ([1, 1, 1], 2),
    ([1, 300, 3], 2),
    ([1, 9, 1000], 2),
    ([1, 2, 16_388], 2),
    ([1, 3, 20_481], 2),
    ([1, 2, 300_000], 2),
    ([3, 7, 260], 1),
    ([1, 2100, 44], 1),
    ([2, 3001, 3], 1),
];

pub fn tests() -> Tests {
    let mut tests = tests![shapes, gradients, views, rounding, infinities, empty];
    tests.extend(per_dtype("dtype", &FLOATS[1..], |device, dtype| {
        dtypes::<Float>(device, dtype, "ids:4")
    }));
    tests.extend(per_dtype("dtype", &INTS, |device, dtype| dtypes::<Int>(device, dtype, "bits")));
    let usual = NumericTuning::default();
    let two_passes = NumericTuning { chained_scan: Some(false), ..usual };
    tests.extend([1, 8].map(|plane| {
        Test::new(format!("planes_of_{plane}"), |device| dtypes::<Int>(device, DType::I32, "bits"))
            .tuned(tuning(NumericTuning { plane: Some(plane), ..usual }))
    }));
    tests.extend([
        in_pools("cuts", cuts),
        at_every_level("kernels", |device| {
            for (shape, dim) in [([1, 1, 16_401], 2), ([1, 5, 70], 1)] {
                check::<Float>(sample(device, (DType::F16, "ids:2"), shape, dim, View::Dense), dim);
            }
        }),
        Test::new("two_passes", shapes).tuned(tuning(two_passes)),
        Test::new("busy_device", shapes).tuned(Tuning { busy_cubes: 1, ..tuning(two_passes) }),
        Test::new("many_rows", shapes).tuned(tuning(NumericTuning { scan_cubes: 0, ..usual })),
        Test::new("awkward_limits", |device| dtypes::<Int>(device, DType::I32, "bits"))
            .tuned(awkward_limits(usual)),
        Test::new("many_tiles", many_tiles).tuned(tuning(NumericTuning {
            scan_items: 1,
            scan_units: 128,
            ..usual
        })),
    ]);
    tests
}

pub fn check<K: Numeric>(x: Tensor<3, K>, dim: usize) {
    let (data, what) = (x.to_data(), format!("{:?} along {dim}", x.dims()));
    let want = |exclusive| reference::prefix_sum(&data, dim, exclusive, false);
    assert_same(&x.clone().prefix_sum(dim).into_data(), &want(false), &what);
    assert_same(
        &x.exclusive_prefix_sum(dim).into_data(),
        &want(true),
        &format!("exclusive, {what}"),
    );
}

/// For floats whose sums are not exact.
pub fn check_rounded(x: Tensor<3>, dim: usize, exclusive: bool) {
    let (data, dtype, len) = (x.to_data(), x.dtype(), x.dims()[dim]);
    let [want, sizes] =
        [&data, &magnitudes(&data)].map(|data| reference::prefix_sum(data, dim, exclusive, false));
    let (sizes, what) = (Vec::from_iter(sizes.iter()), format!("{:?} along {dim}", x.dims()));
    let got = if exclusive { x.exclusive_prefix_sum(dim) } else { x.prefix_sum(dim) };
    let allowed = |at: usize, want| summing_error(dtype, len, want, sizes[at]);
    assert_within(&got.into_data(), &want, allowed, &what);
}

fn shapes(device: &Device) {
    for (shape, dim) in SHAPES {
        check::<Float>(sample(device, (DType::F32, "ids:8"), shape, dim, View::Dense), dim);
    }
}

/// Parts of several slabs, strips of columns, and whole slabs, from both ends.
fn cuts(device: &Device) {
    for (shape, dim) in [([2, 1, 35_001], 2), ([1, 8, 8200], 1), ([50, 2, 700], 1)] {
        check::<Int>(sample(device, (DType::I32, "bits"), shape, dim, View::Dense), dim);
        gradient(device, shape, dim);
    }
}

fn dtypes<K: Numeric>(device: &Device, dtype: DType, pattern: &str) {
    for (shape, dim) in [([1, 3, 25_000], 2), SHAPES[6]] {
        check::<K>(sample(device, (dtype, pattern), shape, dim, View::Dense), dim);
    }
}

/// Where tiles are chained, these take one, two and three levels.
fn many_tiles(device: &Device) {
    for tiles in [32, 33, 1025, 1100] {
        check::<Int>(
            sample(device, (DType::I32, "bits"), [1, 2, tiles * 128 - 1], 2, View::Dense),
            2,
        );
    }
}

/// A gradient is the same scan from the other end.
fn gradients(device: &Device) {
    for (shape, dim) in [SHAPES[4], SHAPES[5], SHAPES[7]] {
        gradient(device, shape, dim);
    }
}

pub fn gradient(device: &Device, shape: [usize; 3], dim: usize) {
    let device = device.clone().autodiff();
    let x = Tensor::<3>::zeros(shape, &device).require_grad();
    let weights = sample::<3, Float>(&device, (DType::F32, "ids:8"), shape, dim, View::Dense);
    let want = reference::prefix_sum(&weights.to_data(), dim, true, true);
    let grads = (x.clone().exclusive_prefix_sum(dim) * weights).backward();
    assert_same(&x.grad(&grads).expect("a gradient").into_data(), &want, &format!("{shape:?}"));
}

fn views(device: &Device) {
    for view in View::all(3) {
        for dim in 0..3 {
            check::<Float>(sample(device, (DType::F32, "ids:8"), [4, 4, 4], dim, view), dim);
        }
    }
}

fn rounding(device: &Device) {
    for (shape, dim) in [SHAPES[5], SHAPES[7]] {
        let x = sample::<3, Float>(device, (DType::F32, "uniform"), shape, dim, View::Dense);
        let want = reference::prefix_sum(&x.to_data(), dim, false, false);
        assert_close(&x.prefix_sum(dim).into_data(), &want, 1e-6, &format!("{shape:?}"));
    }
}

/// An exclusive sum is not the inclusive one less the element.
fn infinities(device: &Device) {
    let x = floats::<1>([1.0, f32::INFINITY, f32::NAN], device);
    assert_eq!(to_floats(x.exclusive_prefix_sum(0)), [0.0, 1.0, f32::INFINITY]);
}

fn empty(device: &Device) {
    for shape in [[1, 0, 4], [1, 4, 0]] {
        check::<Float>(Tensor::empty(shape, device), 1);
    }
    assert_refused(&["prefix_sum", "dim 1"], || ints(&[1], device).prefix_sum(1));
}
