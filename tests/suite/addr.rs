//! The rank-1 update.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::{Basic, Numeric};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{allocated_bytes, reference};

use crate::harness::*;
use crate::numeric::{at_every_level, in_pools};
use crate::patterns::generate;

pub fn tests() -> Tests {
    let mut tests =
        tests![bools, views, broadcasts, beta_zero, alpha_zero, empty, shared_input_is_kept];
    tests.extend(per_dtype("dtype", &FLOATS, |device, dtype| {
        sizes::<Float>(device, dtype, "normal", 0.9, -0.1)
    }));
    tests.extend(per_dtype("dtype", &INTS, |device, dtype| {
        sizes::<Int>(device, dtype, "bits", -3.0, 7.0)
    }));
    tests.push(Test::new("sole_input_is_reused", sole_input_is_reused));
    tests.push(Test::new("large_scalars", large_scalars).needs(DType::I64));
    tests.extend([
        in_pools("blocks", |device| {
            for (shape, view) in [([3, 23_001], View::Dense), ([301, 230], View::Transposed)] {
                check(operands::<Float>(device, DType::F32, "normal", shape, view), 0.5, 3.0);
            }
        }),
        at_every_level("rounding", |device| {
            sizes::<Float>(device, DType::F32, "normal", 0.9, -0.1);
            sizes::<Float>(device, DType::BF16, "normal", 0.9, -0.1);
            // The CPU converts f16 in pieces, which these rows end within.
            for (shape, view) in [[50, 7], [3, 133], [2, 300]]
                .into_iter()
                .flat_map(|shape| [(shape, View::Dense), (shape, View::Transposed)])
            {
                check(operands::<Float>(device, DType::F16, "normal", shape, view), 0.9, -0.1);
            }
        }),
        Test::new("every_half", every_half).flex_only(),
    ]);
    tests
}

type Operands<K> = (Tensor<2, K>, Tensor<1, K>, Tensor<1, K>);

fn operands<K: Basic>(
    device: &Device,
    dtype: DType,
    pattern: &str,
    shape: [usize; 2],
    view: View,
) -> Operands<K> {
    let vector = |len, seed| {
        let view = if matches!(view, View::Expanded(1)) { View::Expanded(0) } else { view };
        view.of([len], |shape| upload(generate(pattern, dtype, shape, 0, seed), device))
    };
    (
        view.of(shape, |shape| upload(generate(pattern, dtype, shape, 1, 1), device)),
        vector(shape[0], 2),
        vector(shape[1], 3),
    )
}

fn expected<K: Basic>((m, u, v): &Operands<K>, beta: f64, alpha: f64) -> TensorData {
    let m = broadcast(m, [u.dims()[0], v.dims()[0]]);
    reference::addr(&[m, u.to_data(), v.to_data()], beta, alpha)
}

pub fn check<K: Numeric>(operands: Operands<K>, beta: f64, alpha: f64) {
    let (want, (m, u, v)) = (expected(&operands, beta, alpha), operands);
    let what = format!("{:?} with beta {beta} and alpha {alpha}", m.dims());
    assert_same_numbers(&m.addr(u, v, beta, alpha).into_data(), &want, &what);
}

pub fn check_bools(operands: Operands<Bool>, beta: bool, alpha: bool) {
    let (want, (m, u, v)) = (expected(&operands, beta.into(), alpha.into()), operands);
    let what = format!("{:?} with beta {beta} and alpha {alpha}", m.dims());
    assert_same(&m.addr(u, v, beta, alpha).into_data(), &want, &what);
}

fn sizes<K: Numeric>(device: &Device, dtype: DType, pattern: &str, beta: f64, alpha: f64) {
    for shape in [[1, 1], [5, 7], [35, 48]] {
        for beta in [beta, 0.0] {
            check(operands::<K>(device, dtype, pattern, shape, View::Dense), beta, alpha);
        }
    }
}

/// Every bit pattern, scaled so that there are ties, subnormals and overflows.
fn every_half(device: &Device) {
    for dtype in [DType::F16, DType::BF16] {
        let bytes = (0..=u16::MAX).flat_map(u16::to_ne_bytes).collect();
        let v = upload::<1, Float>(TensorData::from_bytes_vec(bytes, [1 << 16], dtype), device);
        let u = floats::<1>([1.0, 1.5, 0.3], device).cast(dtype);
        let m = u.clone().unsqueeze_dim::<2>(1).expand([3, 1 << 16]);
        check((m, u, v), 0.0, 1.0);
    }
}

fn bools(device: &Device) {
    for (beta, alpha) in [(false, false), (false, true), (true, false), (true, true)] {
        check_bools(
            operands(device, bool_dtype(device), "bits", [9, 16], View::Dense),
            beta,
            alpha,
        );
    }
}

fn views(device: &Device) {
    for view in View::all(2) {
        check(operands::<Float>(device, DType::F32, "normal", [6, 8], view), 0.5, 3.0);
    }
}

fn broadcasts(device: &Device) {
    let (u, v) = (|| floats([1.0, 2.0], device), || floats([10.0, 20.0, 30.0], device));
    assert_eq!(
        to_floats(floats::<1>([1.0, 2.0, 3.0], device).addr(u(), v(), 1, 1)),
        [11.0, 22.0, 33.0, 21.0, 42.0, 63.0]
    );
    assert_eq!(
        to_floats(floats::<2>([[1.0], [2.0]], device).addr(u(), v(), 1, 1)),
        [11.0, 21.0, 31.0, 22.0, 42.0, 62.0]
    );
}

fn beta_zero(device: &Device) {
    // The storage of `m` is shorter than a vector.
    let (_, u, v) = operands::<Float>(device, DType::F32, "normal", [3, 8], View::Dense);
    check((Tensor::ones([3, 1], device), u, v), 0.0, 2.0);

    let (m, one) = (floats::<2>([[f32::NAN, f32::INFINITY]], device), floats([1.0], device));
    assert_eq!(to_floats(m.addr(one, floats([1.0, 2.0], device), 0, 1)), [1.0, 2.0]);
}

fn alpha_zero(device: &Device) {
    let result =
        floats::<2>([[1.0]], device).addr(floats([f32::NAN], device), floats([1.0], device), 1, 0);
    assert!(to_floats(result)[0].is_nan());
}

fn empty(device: &Device) {
    for shape @ [rows, columns] in [[0, 3], [3, 0]] {
        let vector = |len| Tensor::<1>::empty([len], device);
        for given in [shape, [1, 1], [rows, 1], [1, columns]] {
            let m = Tensor::from_inner(Tensor::<2>::ones(given, device)).require_grad();
            let [u, v] = shape.map(|len| Tensor::from_inner(vector(len)));
            let result = m.clone().addr(u, v, 1, 1);
            assert_eq!(result.to_data().shape().dims(), shape);
            let gradient = m.grad(&result.backward()).expect("a gradient");
            assert_eq!(to_floats(gradient), vec![0.0; given[0] * given[1]]);
        }
    }
}

fn shared_input_is_kept(device: &Device) {
    let (m, u) = (floats::<2>([[1.0, 2.0], [3.0, 4.0]], device), floats([1.0, 1.0], device));
    assert_eq!(to_floats(m.clone().addr(u.clone(), u, 2, 1)), [3.0, 5.0, 7.0, 9.0]);
    assert_eq!(to_floats(m), [1.0, 2.0, 3.0, 4.0]);
}

/// CUDA pads rows of this length. The reference always copies.
fn sole_input_is_reused(device: &Device) {
    let (m, u, v) = operands::<Float>(device, DType::F32, "normal", [30, 1000], View::Dense);
    let data = generate("normal", DType::F32, &[30, 1000], 1, 1);
    let want = reference::addr(&[data.clone(), u.to_data(), v.to_data()], 2.0, 3.0);
    let before = allocated_bytes();
    assert_same(&m.addr(u.clone(), v.clone(), 2, 3).into_data(), &want, "the result");
    assert_eq!(allocated_bytes(), before);
    if *device == Device::flex() {
        let address = data.as_bytes().as_ptr();
        assert_eq!(
            floats::<2>(data, device).addr(u, v, 2, 3).into_data().as_bytes().as_ptr(),
            address
        );
    }
}

fn large_scalars(device: &Device) {
    let one = || Tensor::<1, Int>::ones([1], (device, DType::I64));
    assert_eq!(
        to_ints(one().addr(one(), one(), (1i64 << 60) + 1, -(1i64 << 59) - 4)),
        [(1 << 59) - 3]
    );
}
