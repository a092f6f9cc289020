//! Gradients against central finite differences, and against the reference backend's.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;

use crate::devices;
use crate::harness::*;
use crate::numeric::assert_close;
use crate::patterns::generate;

pub fn tests() -> Tests {
    let mut tests = tests![
        picks,
        ties_and_mode,
        addr,
        addr_with_beta_zero,
        lu_unpack,
        reductions,
        reductions_with_nans,
        scans,
        lu_factor,
        lu_solve,
        lu_solve_of_one_input,
        large_systems,
        large_broadcasts,
        transposed_unit_dims,
        empty,
        untracked_ops,
        checkpointing
    ];
    tests.extend(per_dtype("scatter", &FLOATS, scatter));
    tests.extend(per_dtype("repeated_ranks", &FLOATS, repeated_ranks));
    tests.extend(per_dtype("spread", &FLOATS, spread));
    tests.extend(per_dtype("triangles", &FLOATS, triangles));
    tests.extend(per_dtype("addr_vectors", &FLOATS[1..], addr_vectors));
    tests.push(Test::new("long_halves", long_halves).needs(DType::F16));
    tests
}

/// Far enough apart that a step never changes their order.
fn distinct(len: usize, salt: usize) -> Vec<f32> {
    (0..len).map(|at| ((at * 37 + salt * 11) % 101) as f32 / 16.0 - 3.0).collect()
}

/// A different weight for each output, so that a misplaced gradient shows.
fn weighted<const D: usize>(output: Tensor<D>) -> Tensor<1> {
    let weights = TensorData::new(distinct(output.shape().num_elements(), 5), output.shape());
    (floats(weights, &output.device()) * output).sum()
}

/// Checks the gradient of `loss` with respect to every element of a flat input of `len`.
#[track_caller]
fn check(device: &Device, len: usize, loss: impl Fn(Tensor<1>) -> Tensor<1>) {
    const STEP: f32 = 1.0 / 64.0;
    let (device, values) = (device.clone().autodiff(), distinct(len, 0));
    let x = floats::<1>(&values[..], &device).require_grad();
    let gradient = to_floats(x.grad(&loss(x.clone()).backward()).expect("a gradient"));
    for (at, got) in gradient.into_iter().enumerate() {
        let moved = |step: f32| {
            let mut values = values.clone();
            values[at] += step;
            to_floats(loss(floats(&values[..], &device)))[0]
        };
        let want = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
        assert!((got - want).abs() < 2e-3 * want.abs().max(1.0), "element {at}: {got}, not {want}");
    }
}

fn picks(device: &Device) {
    let ops: [fn(Tensor<2>, usize) -> Tensor<2>; 11] = [
        |x, dim| x.sort_stable(dim, Descending),
        |x, dim| x.sort_stable_with_indices(dim, Ascending).0,
        |x, dim| x.topk_stable(2, dim, Descending),
        |x, dim| x.topk_unsorted(2, dim, Ascending),
        |x, dim| x.kthvalue(2, dim),
        |x, dim| x.median_stable(dim),
        |x, dim| x.nanmedian(dim),
        |x, dim| x.mode(dim),
        |x, dim| x.quantile(&[0.3], dim, Interpolation::Linear),
        |x, dim| x.quantile(&[0.9, 0.1, 0.5], dim, Interpolation::Midpoint),
        |x, dim| x.clone().neg().sort_by_key_stable(x, dim, Ascending).1,
    ];
    for op in ops {
        for dim in 0..2 {
            check(device, 12, |x| weighted(op(x.reshape([3, 4]), dim)));
        }
    }
}

fn gradient_of(device: &Device, values: &[f32], op: impl Fn(Tensor<1>) -> Tensor<1>) -> Vec<f32> {
    let x = floats::<1>(values, &device.clone().autodiff()).require_grad();
    to_floats(x.grad(&op(x.clone()).sum().backward()).expect("a gradient"))
}

fn ties_and_mode(device: &Device) {
    let values = [1.0, 5.0, 5.0, 5.0, 2.0];
    assert_eq!(
        gradient_of(device, &values, |x| x.topk_stable(2, 0, Descending)),
        [0.0, 1.0, 1.0, 0.0, 0.0]
    );
    assert_eq!(gradient_of(device, &values, |x| x.mode(0)), [0.0, 1.0, 0.0, 0.0, 0.0]);
}

fn scatter(device: &Device, dtype: DType) {
    let x = Tensor::<2>::from_data([[1.0, 3.0, 2.0]], (&device.clone().autodiff(), dtype))
        .require_grad();
    let weights = Tensor::<2>::from_data([[10.0, 20.0]], (&x.device(), dtype));
    let grads = (x.clone().topk_stable(2, 1, Descending) * weights).backward();
    assert_eq!(to_floats(x.grad(&grads).expect("a gradient")), [0.0, 10.0, 20.0]);
}

/// In the order of the quantiles, `large` absorbs every 1. In any other, some remain.
fn repeated_ranks(device: &Device, dtype: DType) {
    let large = if dtype.size() == 2 { 4096.0 } else { 2f64.powi(60) };
    let weights = [&[5.0, large][..], &[1.0; 300], &[-large, 7.0]].concat();
    let qs = [&[0.0][..], &[1.0; 303]].concat();
    let options = (&device.clone().autodiff(), dtype);
    let x = Tensor::<1>::from_data([1.0, 3.0, 2.0], options).require_grad();
    let weights = Tensor::<1>::from_data(&weights[..], options);
    let grads = (x.clone().quantile(&qs, 0, Interpolation::Lower) * weights).backward();
    assert_eq!(to_floats(x.grad(&grads).expect("a gradient")), [5.0, 7.0, 0.0]);
}

/// How the gradient of an output arrives: as random weights, with two dims swapped.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub swapped: [usize; 2],
    pub seed: u64,
}

pub fn compare_with_reference<const N: usize, const D: usize, const R: usize>(
    inputs: [Tensor<D>; N],
    Arrival { swapped: [a, b], seed }: Arrival,
    op: impl Fn([Tensor<D>; N]) -> Tensor<R>,
) {
    let gradients = |inputs: [Tensor<D>; N]| {
        let inputs = inputs.map(|x| Tensor::from_inner(x).require_grad());
        let output = op(inputs.clone()).swap_dims(a, b);
        let weights = generate("uniform", output.dtype(), &output.dims(), 0, seed);
        let loss = upload::<R, Float>(weights, &output.device()) * output;
        // Burn can get the product's own gradient wrong if it fuses it with the product.
        loss.device().sync().expect("a working device");
        let grads = loss.backward();
        inputs.map(|x| x.grad(&grads).expect("a gradient").into_data())
    };
    let reference = devices::open("ndarray").expect("built in");
    let want = gradients(inputs.each_ref().map(|x| upload(x.to_data(), &reference)));
    for (got, want) in gradients(inputs).iter().zip(&want) {
        assert_close(got, want, 1e-3, "a gradient");
    }
}

/// A dim of length 1 then has a stride of 1, which Burn's fused kernels can misread.
fn transposed_unit_dims(device: &Device) {
    let ops: [fn(Tensor<3>) -> Tensor<3>; 5] = [
        |x| {
            let pivots = Tensor::<2, Int>::ones([x.dims()[0], x.dims()[1]], &x.device());
            x.lu_unpack(pivots).unwrap().2
        },
        |x| x.lu_factor::<2>().0,
        |x| x.nansum(1),
        |x| x.nanmean(1),
        |x| x.moments(1, 0).0,
    ];
    for op in ops {
        for (shape, swapped @ [a, b]) in [([127, 4, 1], [1, 2]), ([4, 4, 1], [0, 2])] {
            let x = upload(generate("normal", DType::F32, &shape, 0, 1), device);
            // Nothing else holds the product, so Burn may overwrite it.
            compare_with_reference([x], Arrival { swapped, seed: 2 }, |[x]| {
                op((x * 2.0).swap_dims(a, b))
            });
        }
    }
}

fn addr(device: &Device) {
    for (m_len, m_shape) in [(6, [2, 3]), (3, [1, 3])] {
        check(device, m_len + 5, |x| {
            let part = |start, len| x.clone().narrow(0, start, len);
            weighted(part(5, m_len).reshape(m_shape).addr(part(0, 2), part(2, 3), 0.5, -2.0))
        });
    }
}

/// The sums pass the range of f16 before they are scaled, and a row may be empty.
fn addr_vectors(device: &Device, dtype: DType) {
    let options = (&device.clone().autodiff(), dtype);
    for shape @ [rows, columns] in [[8, 512], [0, 3]] {
        let [u, v] = shape.map(|len| Tensor::<1>::full([len], 256.0, options).require_grad());
        let m = Tensor::<2>::zeros(shape, options);
        let grads = m.addr(u.clone(), v.clone(), 1, 1.0 / 256.0).backward();
        assert_eq!(to_floats(u.grad(&grads).expect("a gradient")), vec![columns as f32; rows]);
        assert_eq!(to_floats(v.grad(&grads).expect("a gradient")), vec![rows as f32; columns]);
    }
}

fn addr_with_beta_zero(device: &Device) {
    let ones = |m: &Tensor<1>| Tensor::<1>::ones([1], &m.device());
    let gradient =
        gradient_of(device, &[f32::NAN], |m| m.clone().addr(ones(&m), ones(&m), 0, 1).reshape([1]));
    assert_eq!(gradient, [0.0]);
}

fn lu_unpack(device: &Device) {
    for [m, n] in [[3, 3], [3, 2], [2, 3]] {
        check(device, 2 * m * n, |x| {
            let pivots = Tensor::<2, Int>::full([2, m.min(n)], m as i64, &x.device());
            let (p, l, u) = x.reshape([2, m, n]).lu_unpack(pivots).unwrap();
            weighted(p) + weighted(l) + weighted(u) * 2.0
        });
    }
}

fn reductions(device: &Device) {
    let ops: [fn(Tensor<2>, usize) -> Tensor<1>; 6] = [
        |x, dim| weighted(x.topk_stable(1, dim, Descending)),
        |x, dim| both(x.aminmax(dim)),
        |x, dim| weighted(x.aminmax_with_indices(dim).1.0),
        |x, dim| both(x.moments(dim, 1)),
        |x, dim| weighted(x.nansum(dim)),
        |x, dim| weighted(x.nanmean(dim)),
    ];
    for op in ops {
        for dim in 0..2 {
            check(device, 15, |x| op(x.reshape([3, 5]), dim));
        }
    }
}

fn both((first, second): (Tensor<2>, Tensor<2>)) -> Tensor<1> {
    weighted(first) + weighted(second) * 3.0
}

fn reductions_with_nans(device: &Device) {
    let values = [1.0, f32::NAN, 5.0, f32::NAN];
    assert_eq!(gradient_of(device, &values, |x| x.nansum(0)), [1.0, 0.0, 1.0, 0.0]);
    assert_eq!(gradient_of(device, &values, |x| x.nanmean(0)), [0.5, 0.0, 0.5, 0.0]);
    assert_eq!(gradient_of(device, &values, |x| x.aminmax(0).0), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(gradient_of(device, &[f32::NAN; 2], |x| x.nanmean(0)), [0.0, 0.0]);
}

/// The gradient of `x` if that of `op(x)` is `weights`.
fn pulled_back(x: Tensor<3>, weights: Tensor<3>, op: impl Fn(Tensor<3>) -> Tensor<3>) -> Vec<f64> {
    let x = Tensor::from_inner(x).require_grad();
    let grads = (op(x.clone()) * Tensor::from_inner(weights)).backward();
    x.grad(&grads).expect("a gradient").into_data().iter().collect()
}

/// With vectors along the rows, across them and neither, and rows that end within a unit's share.
fn spread(device: &Device, dtype: DType) {
    let tensor = |values: &[f64], shape: [usize; 3]| {
        Tensor::<3>::from_data(TensorData::new(values.to_vec(), shape), (device, dtype))
    };
    for shape @ [slabs, len, inner] in [[3, 40, 1], [2, 6, 16], [5, 10, 3]] {
        let row = |at: usize| at / (len * inner) * inner + at % inner;
        let weights = Vec::from_iter((0..slabs * inner).map(|row| (1 + row % 5) as f64));
        let pull = |x: &[f64], op: &dyn Fn(Tensor<3>) -> Tensor<3>| {
            pulled_back(tensor(x, shape), tensor(&weights, [slabs, 1, inner]), op)
        };
        let table =
            |element: &dyn Fn(usize) -> f64| Vec::from_iter((0..slabs * len * inner).map(element));
        let holed = table(&|at| [1.0, f64::INFINITY, f64::NAN, -f64::NAN, 0.0, 2.0, 3.0][at % 7]);
        let want = table(&|at| if holed[at].is_nan() { 0.0 } else { weights[row(at)] });
        assert_eq!(pull(&holed, &|x| x.nansum(1)), want, "nansum of {shape:?}");

        // Each row's mean is its number, and the correction leaves a scale of 1.
        let deviation = |at: usize| (at / inner % len) as f64 * 2.0 - (len - 1) as f64;
        let x = table(&|at| row(at) as f64 + deviation(at));
        let got = pull(&x, &|x| x.moments(1, len - 2).0);
        for (got, want) in got.iter().zip(table(&|at| deviation(at) * weights[row(at)])) {
            assert!((got - want).abs() < 1e-2, "variance of {shape:?}: {got}, not {want}");
        }
    }
}

/// `L` of a wide matrix and `U` of a tall one are smaller than it.
fn triangles(device: &Device, dtype: DType) {
    for (shape @ [batch, m, n], upper) in [([2, 3, 5], false), ([2, 5, 3], true)] {
        let side = m.min(n);
        let numbers = Vec::from_iter((1..=batch * side * side).map(|number| number as f64));
        let weights = TensorData::new(numbers.clone(), [batch, side, side]);
        let weights = Tensor::from_data(weights, (device, dtype));
        let got = pulled_back(Tensor::ones(shape, (device, dtype)), weights, |x| {
            let pivots = Tensor::<2, Int>::ones([batch, side], &x.device());
            let (_, l, u) = x.lu_unpack(pivots).expect("pivots in range");
            if upper { u } else { l }
        });
        let want = (0..batch * m * n).map(|at| match (at / (m * n), at / n % m, at % n) {
            (_, row, column) if (row <= column) != upper => 0.0,
            (matrix, row, column) => numbers[(matrix * side + row) * side + column],
        });
        assert_eq!(got, Vec::from_iter(want), "{shape:?}");
    }
}

fn empty(device: &Device) {
    let ops: [fn(Tensor<3>) -> Tensor<3>; 4] = [
        |x| x.nansum(1),
        |x| x.nanmean(1),
        |x| x.moments(1, 0).0,
        |x| {
            let [batch, m, n] = x.dims();
            let pivots = Tensor::<2, Int>::ones([batch, m.min(n)], &x.device());
            x.lu_unpack(pivots).expect("pivots in range").2
        },
    ];
    for op in ops {
        for shape in [[0, 2, 3], [2, 0, 3], [2, 3, 0]] {
            let x = Tensor::from_inner(Tensor::<3>::ones(shape, device)).require_grad();
            let gradient = x.grad(&op(x.clone()).backward()).expect("a gradient");
            assert_eq!(gradient.into_data().shape().dims(), shape);
        }
    }
}

/// The length of the row is beyond the range of f16.
fn long_halves(device: &Device) {
    const LEN: usize = 1 << 17;
    let x = Tensor::<1>::ones([LEN], (&device.clone().autodiff(), DType::F16)).require_grad();
    for mean in [x.clone().nanmean(0), x.clone().moments(0, 0).1] {
        let gradient = x.grad(&(mean * 1024.0).backward()).expect("a gradient");
        assert!(to_floats(gradient) == [1024.0 / LEN as f32; LEN]);
    }
}

fn scans(device: &Device) {
    for dim in 0..2 {
        check(device, 12, |x| weighted(x.reshape([3, 4]).prefix_sum(dim)));
        check(device, 12, |x| weighted(x.reshape([3, 4]).exclusive_prefix_sum(dim)));
    }
}

/// Two matrices whose pivots are far too large for a step to change, and not on the diagonal.
fn dominated(x: Tensor<1>, [m, n]: [usize; 2]) -> Tensor<3> {
    let peaks = (0..2 * m * n).map(|at| if at / n % m == (at % n + 1) % m { 20.0f32 } else { 0.0 });
    let peaks = floats::<3>(TensorData::new(peaks.collect(), [2, m, n]), &x.device());
    x.reshape([2, m, n]) + peaks
}

fn lu_factor(device: &Device) {
    for shape @ [m, n] in [[3, 3], [5, 3], [3, 5]] {
        check(device, 2 * m * n, |x| weighted(dominated(x, shape).lu_factor::<2>().0));
    }
}

fn lu_solve(device: &Device) {
    check(device, 24, |x| {
        let (lu, pivots) = dominated(x.clone().narrow(0, 0, 18), [3, 3]).lu_factor::<2>();
        weighted(lu.lu_solve(pivots, x.narrow(0, 18, 6).reshape([1, 3, 2])).unwrap()) * 10.0
    });
}

/// Tracking only the factors, or only the right sides, changes neither gradient.
fn lu_solve_of_one_input(device: &Device) {
    let device = device.clone().autodiff();
    for sides in [2, 0] {
        let gradients = |tracked: [bool; 2]| {
            let lu = floats::<2>([[4.0, 1.0], [0.5, 2.0]], &device).set_require_grad(tracked[0]);
            let b = Tensor::<2>::ones([2, sides], &device).set_require_grad(tracked[1]);
            let x = lu.clone().lu_solve(ints(&[2, 2], &device), b.clone()).unwrap();
            let grads = x.backward();
            [lu, b].map(|input| input.grad(&grads).map(Tensor::into_data))
        };
        let [to_lu, to_b] = gradients([true, true]);
        let shapes = [&to_lu, &to_b].map(|grad| grad.as_ref().expect("a gradient").shape().dims());
        assert_eq!(shapes, [[2, 2], [2, sides]]);
        assert_eq!(gradients([true, false]), [to_lu, None]);
        assert_eq!(gradients([false, true]), [None, to_b]);
    }
}

/// Beyond one block of the substitutions: `X = A⁻¹ B` has `dA = -dB Xᵀ` and `Aᵀ dB = dX`.
fn large_systems(device: &Device) {
    use crate::numeric::{assert_close, product};
    const N: usize = 261;
    let device = device.clone().autodiff();
    let data =
        |shape: &[usize], seed| crate::patterns::generate("normal", DType::F32, shape, 0, seed);
    let a = dominated(floats::<1>(data(&[2 * N * N], 1), &device) * 0.5, [N, N]).require_grad();
    let b = floats::<3>(data(&[2, N, 3], 2), &device).require_grad();
    let (lu, pivots) = a.clone().lu_factor::<2>();
    let (x, weights) = (lu.lu_solve(pivots, b.clone()).unwrap(), data(&[2, N, 3], 3));
    let grads = (x.clone() * floats(weights.clone(), &device)).backward();
    let [to_a, to_b] = [&a, &b].map(|input| input.grad(&grads).expect("a gradient"));
    let (a, to_b, x) = (a.transpose().into_data(), to_b.into_data(), x.transpose().into_data());
    assert_close(&product(&a, &to_b), &weights, 1e-4, "the right sides");
    assert_close(&product(&to_b, &x), &to_a.neg().into_data(), 1e-4, "the matrices");
}

/// Enough elements for several tasks, with sums that are exact.
fn large_broadcasts(device: &Device) {
    let device = device.clone().autodiff();
    for shape @ [rows, columns] in [[3, 40_001], [20_003, 5]] {
        let at = |row: usize, column: usize| ((row * 3 + column) % 7) as f32;
        let table = |element: &dyn Fn(usize, usize) -> f32| {
            Vec::from_iter((0..rows * columns).map(|n| element(n / columns, n % columns)))
        };
        let matrix = |values| floats::<2>(TensorData::new(values, shape), &device);
        let vector =
            |len: usize| floats::<1>(&Vec::from_iter((0..len).map(|n| at(0, n)))[..], &device);

        let (u, v) = (vector(rows).require_grad(), vector(columns).require_grad());
        let weights = matrix(table(&at));
        let grads = (weights.clone().addr(u.clone(), v.clone(), 1, 2) * weights).backward();
        let to_u = (0..rows).map(|row| (0..columns).map(|n| 2.0 * at(row, n) * at(0, n)).sum());
        let to_v =
            (0..columns).map(|column| (0..rows).map(|n| 2.0 * at(n, column) * at(0, n)).sum());
        assert!(to_floats(u.grad(&grads).expect("a gradient")) == to_u.collect::<Vec<f32>>());
        assert!(to_floats(v.grad(&grads).expect("a gradient")) == to_v.collect::<Vec<f32>>());

        for dim in 0..2 {
            let holed = |row, column| if at(row, column) == 1.0 { f32::NAN } else { 1.0 };
            let x = matrix(table(&holed)).require_grad();
            let grads =
                (x.clone().nansum(dim) * vector(shape[1 - dim]).unsqueeze_dim(dim)).backward();
            let want = table(&|row, column| match holed(row, column).is_nan() {
                true => 0.0,
                false => at(0, [column, row][dim]),
            });
            assert!(to_floats(x.grad(&grads).expect("a gradient")) == want, "along {dim}");
        }
    }
}

/// Ops with nothing to differentiate must still run on an autodiff device.
fn untracked_ops(device: &Device) {
    let device = device.clone().autodiff();
    let ids = || ints(&[2, 1, 2], &device);
    assert_eq!(to_ints(ids().mode(0)), [2]);
    assert_eq!(
        to_ints(unique_compact(ids(), ids(), ids(), IdOrder::FirstSeen).unwrap().src),
        [0, 1, 0]
    );
    let x = floats::<1>([2.0, 1.0], &device);
    assert_eq!(to_floats(x.clone().sort_stable(0, Ascending)), [1.0, 2.0]);
    assert_eq!(to_ints(x.require_grad().argsort_stable(0, Ascending)), [1, 0]);
}

fn checkpointing(device: &Device) {
    let x = floats::<1>([1.0, 3.0, 2.0], &device.clone().autodiff().gradient_checkpointing())
        .require_grad();
    let top = (x.clone() * 2.0).topk_stable(2, 0, Descending);
    assert_eq!(
        to_floats(x.grad(&(top.clone() * top).sum().backward()).expect("a gradient")),
        [0.0, 24.0, 16.0]
    );
}
