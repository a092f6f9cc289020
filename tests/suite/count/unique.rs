//! Distinct values and runs.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{CountTuning, Tuning, reference};

use super::{hostile_ids, small_device};
use crate::harness::*;
use crate::numeric::{at_every_level, in_pools};
use crate::patterns::{PATTERNS, generate};

pub fn tests() -> Tests {
    let mut tests = tests![
        nans_are_all_different,
        zeros_keep_the_first_sign,
        empty_tensors,
        views,
        without_waiting,
        results_feed_other_ops,
        gradients,
        quantized,
    ];
    tests.push(Test::new("lengths", lengths).large());
    tests.extend(per_dtype("dtype", &[&FLOATS[..], &INTS].concat(), |device, dtype| {
        on_patterns(device, dtype, &["special", "bits"], 300, &[Form::All])
    }));
    let long = per_dtype(
        "by_census",
        &[DType::F32, DType::I64, DType::F16, DType::U8],
        |device, dtype| on_patterns(device, dtype, &PATTERNS, 9000, &[Form::All]),
    );
    let hostile = per_dtype("hostile", &[DType::I32, DType::I64], hostile);
    let others = [
        Test::new("bools", |device| {
            on_patterns(device, bool_dtype(device), &["ids:2", "equal"], 9000, &[Form::All])
        }),
        Test::new("long_forms", |device| {
            on_patterns(
                device,
                DType::F32,
                &["ids:100", "ids:9000", "zipf:9000", "nans"],
                9000,
                &FORMS,
            )
        }),
        Test::new("several_windows", |device| {
            on_patterns(device, DType::F32, &["normal", "ids:100000"], 140_001, &[Form::All])
        }),
        Test::new("long_padding", |device| padding(device, 9000)),
    ];
    tests.extend(long.into_iter().chain(hostile).chain(others).map(on_every_device));
    let small = small_device();
    tests.extend([
        Test::new("scattered_inverse", |device| {
            on_patterns(device, DType::F32, &["normal", "ids:100"], 9001, &[Form::All])
        })
        .tuned(Tuning { count: CountTuning { windows: 0, ..small.count }, ..small }),
        in_pools("long", |device| {
            on_patterns(device, DType::I64, &["ids:270000"], 70_001, &[Form::Values, Form::All]);
            on_patterns(device, DType::I32, &["zipf:500"], 100_001, &[Form::All]);
            on_patterns(device, DType::F32, &["masked"], 70_001, &[Form::All, Form::Consecutive]);
        }),
        at_every_level("kernels", |device| {
            for dtype in [DType::I64, DType::F32, DType::U8] {
                on_patterns(device, dtype, &["lowbits", "special"], 700, &FORMS);
            }
        }),
    ]);
    tests
}

/// GPUs run the test as a small device would, and the rest as it is.
fn on_every_device(test: Test) -> Test {
    Test { gpu_only: false, ..test.tuned(small_device()) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Values,
    All,
    Consecutive,
}

pub const FORMS: [Form; 3] = [Form::Values, Form::All, Form::Consecutive];

fn parts<const D: usize, K: Basic>(found: Unique<D, K>) -> Vec<TensorData> {
    let Unique { values, first_index, inverse, counts } = found;
    vec![values.into_data(), first_index.into_data(), inverse.into_data(), counts.into_data()]
}

pub fn check<const D: usize, K: Basic>(x: Tensor<D, K>, forms: &[Form], what: &str) {
    let data = x.to_data();
    for &form in forms {
        let want = reference::unique(&data, form == Form::Consecutive, index_dtype(&x.device()));
        let got = match form {
            Form::Values => vec![x.clone().unique().into_data()],
            Form::All => parts(x.clone().unique_all()),
            Form::Consecutive => parts(x.clone().unique_consecutive()),
        };
        for ((got, want), name) in
            got.iter().zip(&want).zip(["values", "firsts", "inverse", "counts"])
        {
            assert_same(got, want, &format!("{name}, {form:?} of {:?}, {what}", x.dims()));
        }
    }
}

fn on_patterns(device: &Device, dtype: DType, patterns: &[&str], len: usize, forms: &[Form]) {
    fn run<K: Basic>(device: &Device, data: TensorData, forms: &[Form], what: &str) {
        check(upload::<1, K>(data, device), forms, what);
    }
    for pattern in patterns {
        with_kind!(dtype, run(device, generate(pattern, dtype, &[len], 0, 5), forms, pattern));
    }
}

fn nans_are_all_different(device: &Device) {
    let nan = f32::NAN;
    let found = floats::<1>([1.0, 1.0, nan, nan], device).unique_all();
    assert_same(&found.values.into_data(), &[1.0, nan, nan].into(), "values");
    assert_eq!([found.counts, found.inverse].map(to_ints), [vec![2, 1, 1], vec![0, 0, 1, 2]]);
    let runs = floats::<1>([nan, 0.0, 0.0, nan, nan, 1.0], device).unique_consecutive();
    assert_eq!([runs.counts, runs.first_index].map(to_ints), [[1, 2, 1, 1, 1], [0, 1, 3, 4, 5]]);
}

fn zeros_keep_the_first_sign(device: &Device) {
    for len in [3, 300_000] {
        let mut values = vec![0.0f32; len];
        (values[0], values[1]) = (2.0, -0.0);
        let found = floats::<1>(&values[..], device).unique_all();
        assert_same(&found.values.into_data(), &[-0.0f32, 2.0].into(), "values");
        assert_eq!([found.first_index, found.counts].map(to_ints), [[1, 0], [len as i64 - 1, 1]]);
    }
}

fn empty_tensors(device: &Device) {
    for shape in [[3, 0], [0, 3]] {
        check(Tensor::<2>::empty(shape, device), &FORMS, "empty");
    }
}

fn lengths(device: &Device) {
    let around = [2, 8, 2048, 4096, 16_384].into_iter().flat_map(|len| [len - 1, len, len + 1]);
    for len in around.chain([300_000]) {
        let patterns = ["special", &format!("ids:{len}")];
        on_patterns(device, DType::F32, &patterns, len, &[Form::All, Form::Consecutive]);
    }
}

fn views(device: &Device) {
    for view in View::all(2) {
        let x = view.of::<2, Float>([7, 30], |shape| {
            upload(generate("few", DType::F32, shape, 0, 1), device)
        });
        check(x, &FORMS, &format!("{view:?}"));
    }
}

fn hostile(device: &Device, dtype: DType) {
    for (name, ids) in hostile_ids(dtype, 9000) {
        check(upload::<1, Int>(ids, device), &[Form::All], name);
    }
}

fn without_waiting(device: &Device) {
    padding(device, 300);
    let x = floats::<1>([3.0, 1.0, 3.0], device);
    let values = pollster::block_on(x.clone().unique_deferred().wait_async()).unwrap();
    assert_eq!(to_floats(values), [1.0, 3.0]);
    assert_eq!(to_floats(x.clone().unique_deferred().into_padded().value), [1.0, 3.0, 0.0]);
    assert_eq!(to_ints(x.unique_consecutive_deferred().wait().unwrap().counts), [1, 1, 1]);
}

/// The deferred form has to give the exact result, followed by zeros.
pub fn check_padding<K: Basic>(x: Tensor<1, K>, what: &str) {
    let [len] = x.dims();
    let Padded { value, lens, faulty } = x.clone().unique_all_deferred().into_padded();
    let exact = parts(x.unique_all());
    assert_eq!([lens, faulty.int()].map(to_ints), [[exact[0].num_elements() as i64], [0]]);
    for (padded, exact) in parts(value).into_iter().zip(exact) {
        let mut bytes = exact.as_bytes().to_vec();
        bytes.resize(len * exact.dtype().size(), 0);
        assert_same(&padded, &TensorData::from_bytes_vec(bytes, [len], exact.dtype()), what);
    }
}

fn padding(device: &Device, len: usize) {
    for pattern in ["ids:100", "few"] {
        check_padding(floats::<1>(generate(pattern, DType::F32, &[len], 0, 2), device), pattern);
    }
}

fn gradients(device: &Device) {
    let device = &device.clone().autodiff();
    let gradient = |op: fn(Tensor<2>) -> Tensor<1>| {
        let x = floats::<2>([[5.0, 5.0], [2.0, 5.0]], device).require_grad();
        let values = op(x.clone());
        to_floats(x.grad(&(values.clone() * values).sum().backward()).expect("a gradient"))
    };
    assert_eq!(gradient(|x| x.unique()), [10.0, 0.0, 4.0, 0.0]);
    assert_eq!(gradient(|x| x.unique_all().values), [10.0, 0.0, 4.0, 0.0]);
    assert_eq!(gradient(|x| x.unique_deferred().into_padded().value), [10.0, 0.0, 4.0, 0.0]);
    assert_eq!(gradient(|x| x.unique_consecutive().values), [10.0, 0.0, 4.0, 10.0]);
    assert_eq!(to_ints(ints(&[4, 4], device).unique_all().counts), [2]);
}

/// The results lie at the start of far larger buffers.
fn results_feed_other_ops(device: &Device) {
    let ids = Vec::from_iter((0..5000).map(|at| at % 6 + 1));
    let values = || ints(&ids, device).unique();
    assert_eq!(to_ints(values() + 1), [2, 3, 4, 5, 6, 7]);
    assert_eq!(to_ints(values().reshape([2, 3]).flip([1])), [3, 2, 1, 6, 5, 4]);
    assert_eq!(to_ints(values().prefix_sum(0)), [1, 3, 6, 10, 15, 21]);
    assert_eq!(to_ints(ints(&ids, device).unique_all().counts.sum()), [5000]);
}

fn quantized(device: &Device) {
    let x = quantized_ones(device);
    assert_refused(&["unique_all", "quantized"], || x.unique_all());
}
