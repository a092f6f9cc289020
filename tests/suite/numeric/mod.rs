//! Reductions, scans, search and linear systems, and what their tests share.

pub mod reduce;
pub mod reducer;
pub mod scan;
pub mod search;
pub mod solve;

use burn::prelude::*;
use burn::tensor::kind::Basic;
use burn::tensor::{DType, capture};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{NumericTuning, Tuning};

use crate::harness::*;
use crate::patterns::generate;

pub fn tests() -> Tests {
    vec![
        Test::new("sums_repeat", sums_repeat),
        Test::new("same_bits_on_every_cpu", same_bits_on_every_cpu).flex_only(),
        Test::new("replays_match_plain_calls", replays_match_plain_calls).tuned(Tuning::default()),
    ]
}

/// A test of the CPU path at each SIMD level.
pub fn at_every_level(name: &str, run: fn(&Device)) -> Test {
    let test = move |device: &Device| Cpu::levels().iter().for_each(|cpu| cpu.run(|| run(device)));
    Test::new(format!("{name}_at_every_level"), test).flex_only()
}

/// A test of the CPU path on one thread and on three.
pub fn in_pools(name: &str, run: fn(&Device)) -> Test {
    let test = move |device: &Device| {
        [1, 3].iter().for_each(|&threads| Cpu { threads, ..Cpu::levels()[0] }.run(|| run(device)));
    };
    Test::new(format!("{name}_in_pools"), test).flex_only()
}

fn tuning(numeric: NumericTuning) -> Tuning {
    Tuning { numeric, ..Tuning::default() }
}

/// Limits under which grids have spare cubes, and offsets are 64-bit where they can be.
fn awkward_limits(numeric: NumericTuning) -> Tuning {
    Tuning { numeric, cubes_per_axis: 7, wide_addresses: true, ..webgpu_limits() }
}

/// A tensor of `pattern`, which runs along `dim`.
fn sample<const D: usize, K: Basic>(
    device: &Device,
    (dtype, pattern): (DType, &str),
    shape: [usize; D],
    dim: usize,
    view: View,
) -> Tensor<D, K> {
    view.of(shape, |shape| upload(generate(pattern, dtype, shape, dim, 7), device))
}

/// Asserts the same shape, the same NaNs and infinities, and otherwise agreement to within what is
/// `allowed` for an element's position and right value.
#[track_caller]
pub fn assert_within(
    got: &TensorData,
    want: &TensorData,
    allowed: impl Fn(usize, f64) -> f64,
    what: &str,
) {
    assert_eq!(got.shape(), want.shape(), "{what}");
    for (at, (got, want)) in got.iter::<f64>().zip(want.iter::<f64>()).enumerate() {
        let same = got == want || (got.is_nan() && want.is_nan());
        let close = || (got - want).is_finite() && (got - want).abs() <= allowed(at, want);
        assert!(same || close(), "{what}: element {at} is {got}, not {want}");
    }
}

/// [`assert_within`] a `share` of the largest magnitude.
#[track_caller]
pub fn assert_close(got: &TensorData, want: &TensorData, share: f64, what: &str) {
    let allowed = share * largest(want);
    assert_within(got, want, |_, _| allowed, what);
}

/// The largest finite magnitude.
fn largest(data: &TensorData) -> f64 {
    data.iter::<f64>().filter(|x| x.is_finite()).map(f64::abs).fold(0.0, f64::max)
}

/// In f64. A sum is rounded in proportion to the magnitudes of its terms.
fn magnitudes(data: &TensorData) -> TensorData {
    TensorData::new(data.iter::<f64>().map(f64::abs).collect(), data.shape().clone())
}

/// How far a sum of `len` terms of `dtype` may be from `want`, if their magnitudes sum to `size`.
fn summing_error(dtype: DType, len: usize, want: f64, size: f64) -> f64 {
    // The reference adds one term after another.
    let doubles = tolerance(DType::F64).max(len as f64 * f64::EPSILON);
    let adding = if dtype == DType::F64 { doubles } else { tolerance(DType::F32) };
    let subnormal = if dtype == DType::F16 { 6e-8 } else { 0.0 };
    adding * size + tolerance(dtype) * want.abs() + subnormal
}

/// A few roundings of `dtype`.
fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e-13,
        DType::F16 => 1e-3,
        DType::BF16 => 8e-3,
        _ => 2e-5,
    }
}

/// The product of two batches of matrices, in f64.
pub fn product(a: &TensorData, b: &TensorData) -> TensorData {
    let ([batch, m, k], [_, _, n]) = (a.shape().dims(), b.shape().dims());
    let [a, b] = [a, b].map(|data| data.iter::<f64>().collect::<Vec<_>>());
    let mut product = vec![0.0; batch * m * n];
    for (at, weight) in a.into_iter().enumerate() {
        let row = &b[(at / (m * k) * k + at % k) * n..][..n];
        product[at / k * n..].iter_mut().zip(row).for_each(|(sum, x)| *sum += weight * x);
    }
    TensorData::new(product, [batch, m, n])
}

/// The same bits in every run, and with any number of threads.
fn sums_repeat(device: &Device) {
    let x = floats::<2>(generate("normal", DType::F32, &[2, 300_000], 1, 1), device);
    let sums = || {
        let (variance, mean) = x.clone().moments(1, 0);
        [variance, mean, x.clone().nansum(1), x.clone().prefix_sum(1)].map(Tensor::into_data)
    };
    let want = sums();
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let on_flex = *device == Device::flex();
        for (got, want) in if on_flex { pool.install(sums) } else { sums() }.iter().zip(&want) {
            assert_same(got, want, &format!("{threads} threads"));
        }
    }
}

/// In f64, where no wider sum hides the order of the additions.
fn same_bits_on_every_cpu(device: &Device) {
    let normal = |shape| sample::<3, Float>(device, (DType::F64, "normal"), shape, 2, View::Dense);
    let sums = [([1, 1, 170_001], 2), ([1, 1300, 70], 1)].map(|(shape, dim)| (normal(shape), dim));
    let systems = [([19, 9, 9], [19, 9, 5]), ([1, 75, 75], [1, 75, 1])];
    let systems = systems.map(|(a, b)| (normal(a), normal(b)));
    let mut first = None;
    for cpu in Cpu::all() {
        cpu.run(|| {
            let mut results = Vec::new();
            for (x, dim) in sums.clone() {
                let (variance, mean) = x.clone().moments(dim, 0);
                results.extend([variance, mean, x.clone().nansum(dim), x.prefix_sum(dim)]);
            }
            // Without AVX2, an x86 cannot fuse the products of large systems.
            let fuses = cpu.level.starts_with("avx") || cpu.level == Cpu::levels()[0].level;
            for (a, b) in systems.clone().into_iter().take(if fuses { 2 } else { 1 }) {
                let (lu, pivots) = a.lu_factor::<2>();
                results.extend([lu.clone(), lu.lu_solve(pivots, b).unwrap()]);
            }
            let results: Vec<_> = results.into_iter().map(Tensor::into_data).collect();
            let wanted = first.get_or_insert_with(|| results.clone());
            for (number, (got, want)) in results.iter().zip(wanted).enumerate() {
                assert!(got.as_bytes() == want.as_bytes(), "result {number} differs");
            }
        });
    }
}

fn replays_match_plain_calls(device: &Device) {
    let x = floats::<2>(generate("normal", DType::F32, &[2, 300_000], 1, 1), device);
    let a = floats::<3>(generate("normal", DType::F32, &[3, 4, 4], 1, 2), device);
    let ops = || {
        let (lu, pivots) = a.clone().lu_factor::<2>();
        [
            x.clone().moments(1, 0).0.flatten(0, 1),
            x.clone().prefix_sum(1).flatten(0, 1),
            a.clone().abs().prefix_sum(2).searchsorted(a.clone(), Side::Left).float().flatten(0, 2),
            lu.lu_solve_deferred(pivots, a.clone()).into_padded().value.flatten(0, 2),
        ]
    };
    let want = ops().map(to_floats::<1>);
    let mut graph = capture(device, ops);
    for _ in 0..2 {
        // SAFETY: the inputs outlive the graph, and one thread uses them all.
        assert!(unsafe { graph.replay() }.clone().map(to_floats) == want);
    }
}
