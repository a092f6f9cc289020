//! The top-p mask.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, reference};

use crate::harness::*;
use crate::patterns::{PATTERNS, generate};

pub fn tests() -> Tests {
    let mut tests = tests![known_answers, non_finite_logits, long_rows, views, empty];
    tests.extend(per_dtype("dtype", &FLOATS, |device, dtype| patterns(device, dtype, [5, 200])));
    let small = Tuning { weighing_units: 8, ..webgpu_limits() };
    tests.push(
        Test::new("many_chunks", |device| patterns(device, DType::F32, [19, 1000])).tuned(small),
    );
    let shared = Tuning { weighing_units: 128, weighing_items: 8, weighing_parts: 3, ..small };
    let parts = per_dtype("parts", &[DType::F32, DType::F64], |device, dtype| {
        patterns(device, dtype, [2, 4500])
    });
    tests.extend(parts.into_iter().map(|test| test.tuned(shared)));
    tests
}

pub fn check_share<const D: usize>(logits: Tensor<D>, p: f64, dim: usize, what: &str) {
    let want = reference::top_p_mask(&logits.to_data(), p, dim, bool_dtype(&logits.device()));
    assert_same(&logits.top_p_mask(p, dim).into_data(), &want, &format!("p = {p}, {what}"));
}

fn check(logits: Tensor<2>, dim: usize, what: &str) {
    [1e-12, 0.5, 0.9, 1.0].into_iter().for_each(|p| check_share(logits.clone(), p, dim, what));
}

fn patterns(device: &Device, dtype: DType, shape: [usize; 2]) {
    for pattern in PATTERNS {
        check(upload(generate(pattern, dtype, &shape, 1, 1), device), 1, pattern);
    }
}

fn long_rows(device: &Device) {
    for pattern in ["normal", "masked", "equal"] {
        check(upload(generate(pattern, DType::F32, &[2, 40_001], 1, 1), device), 1, pattern);
    }
}

fn views(device: &Device) {
    for view in View::all(2) {
        let logits =
            view.of([6, 9], |shape| upload(generate("normal", DType::F32, shape, 1, 2), device));
        (0..2).for_each(|dim| check(logits.clone(), dim, &format!("{view:?} along {dim}")));
    }
}

fn kept(device: &Device, logits: &[f32], p: f64) -> Vec<i64> {
    to_ints(floats::<1>(logits, device).top_p_mask(p, -1).int())
}

fn known_answers(device: &Device) {
    let logits = [0.1f32, 0.6, 0.3].map(f32::ln);
    for (p, want) in [
        (0.0, [0, 0, 0]),
        (0.59, [0, 1, 0]),
        (0.61, [0, 1, 1]),
        (0.91, [1, 1, 1]),
        (1.0, [1, 1, 1]),
    ] {
        assert_eq!(kept(device, &logits, p), want, "p = {p}");
    }
    assert_eq!(kept(device, &[3.0; 10], 0.9), [1, 1, 1, 1, 1, 1, 1, 1, 1, 0]);
    assert_eq!(kept(device, &[3.0; 4], 0.5), [1, 1, 0, 0]);
}

fn non_finite_logits(device: &Device) {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    assert_eq!(kept(device, &[-inf, 0.0, -1e9, 1.0], 1.0), [0, 1, 0, 1]);
    assert_eq!(kept(device, &[-inf; 4], 0.5), [1, 1, 0, 0]);
    assert_eq!(kept(device, &[1.0, inf, 2.0, inf], 0.9), [0, 1, 0, 1]);
    assert_eq!(kept(device, &[1.0, inf, nan], 0.9), [0, 0, 1]);
}

fn empty(device: &Device) {
    for shape in [[0, 3], [3, 0]] {
        assert_eq!(
            Tensor::<2>::empty(shape, device).top_p_mask(0.5, 1).into_data().shape().dims(),
            shape
        );
    }
}
