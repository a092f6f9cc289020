//! `lu_factor` and `lu_solve`, by their residuals.

use burn_extra_ops::testing::reference;

use super::*;

pub fn tests() -> Tests {
    let mut tests = tests![
        small,
        rectangular,
        large,
        views,
        broadcasts,
        singular,
        bad_pivots,
        nans,
        empty,
        refusals
    ];
    tests.extend(per_dtype("dtype", &FLOATS[1..], |device, dtype| {
        system(device, dtype, [3, 12], 4)
    }));
    let usual = NumericTuning::default();
    let panels = NumericTuning { factor_columns: 4, panel_columns: 8, solve_rows: 8, ..usual };
    tests.extend([
        in_pools("shared", |device| {
            system(device, DType::F32, [1, 131], 40);
            system(device, DType::F32, [4201, 4], 1);
            factor(normal(device, DType::F32, [1, 66, 2000]));
        }),
        at_every_level("kernels", |device| {
            system(device, DType::F32, [19, 11], 5);
            system(device, DType::F64, [1, 37], 9);
            factor(normal(device, DType::F32, [1, 35, 70]));
        }),
        Test::new("nans_in_a_large_matrix", nans_in_a_large_matrix).flex_only(),
        Test::new("panels", blocked).tuned(tuning(panels)),
        Test::new("by_columns", blocked).tuned(tuning(NumericTuning { factor_rows: 0, ..panels })),
        Test::new("tall_panels", blocked)
            .tuned(tuning(NumericTuning { factor_units: 4, ..panels })),
        Test::new("awkward_limits", |device| system(device, DType::F32, [9, 64], 4))
            .tuned(awkward_limits(usual)),
        Test::new("busy_device", |device| system(device, DType::F32, [9, 16], 20))
            .tuned(Tuning { busy_cubes: 1, ..tuning(usual) }),
    ]);
    // Every device that the tests run on has planes of at least 8.
    tests.extend([1, 8].map(|plane| {
        Test::new(format!("planes_of_{plane}"), |device| {
            system(device, DType::F32, [9, 32], 4);
            singular(device);
        })
        .tuned(tuning(NumericTuning { plane: Some(plane), ..usual }))
    }));
    tests
}

fn normal(device: &Device, dtype: DType, shape: [usize; 3]) -> Tensor<3> {
    sample(device, (dtype, "normal"), shape, 2, View::Dense)
}

/// Checks `A = P L U`, to within the rounding of the terms of `L U`, and that no multiplier exceeds
/// 1, which only the right pivots give.
pub fn factor(a: Tensor<3>) -> (Tensor<3>, Tensor<2, Int>) {
    let (what, data, device) = (format!("factors of {:?}", a.dims()), a.to_data(), a.device());
    let (lu, pivots) = a.lu_factor::<2>();
    assert_eq!((lu.dtype(), pivots.dtype()), (data.dtype(), index_dtype(&device)));
    let [p, l, u] = reference::lu_unpack(&lu.to_data(), &pivots.to_data());
    assert!(l.iter::<f64>().all(|x| x.abs() <= 1.0), "{what}");
    let share = tolerance(data.dtype()) * if data.dtype().size() == 2 { 1.5 } else { 0.05 };
    let allowed = share * largest(&product(&magnitudes(&l), &magnitudes(&u)));
    assert_within(&product(&p, &product(&l, &u)), &data, |_, _| allowed, &what);
    (lu, pivots)
}

/// Checks `A X = B`, to within the rounding of the terms of `A X`.
pub fn solve(a: &TensorData, (lu, pivots): (Tensor<3>, Tensor<2, Int>), b: Tensor<3>) {
    let (what, sides) = (format!("{:?} for {:?}", lu.dims(), b.dims()), b.to_data());
    let x = lu.lu_solve(pivots, b).unwrap().into_data();
    assert_eq!(x.dtype(), sides.dtype());
    let share = 4.0 * tolerance(x.dtype()) * largest(&x).max(1.0);
    assert_close(&product(a, &x), &sides, share, &what);
}

fn system(device: &Device, dtype: DType, [batch, n]: [usize; 2], sides: usize) {
    let a = normal(device, dtype, [batch, n, n]);
    let b = upload(generate("normal", dtype, &[batch, n, sides], 2, 3), device);
    solve(&a.to_data(), factor(a), b);
}

fn small(device: &Device) {
    for (n, sides) in [
        (1, 1),
        (2, 3),
        (3, 1),
        (4, 4),
        (5, 1),
        (7, 9),
        (17, 1),
        (31, 2),
        (32, 8),
        (39, 70),
        (64, 1),
    ] {
        system(device, DType::F32, [if n < 8 { 70 } else { 5 }, n], sides);
    }
}

fn rectangular(device: &Device) {
    for shape in [[3, 7, 1], [3, 1, 7], [2, 30, 6], [2, 6, 30], [2, 3, 150], [1, 1100, 3]] {
        factor(normal(device, DType::F32, shape));
    }
}

fn large(device: &Device) {
    system(device, DType::F32, [1, 261], 70);
}

fn blocked(device: &Device) {
    system(device, DType::F32, [3, 15], 5);
    system(device, DType::F32, [2, 16], 4);
    factor(normal(device, DType::F32, [2, 15, 9]));
    factor(normal(device, DType::F32, [2, 9, 70]));
    singular(device);
}

fn views(device: &Device) {
    let restored = |view: View, x: Tensor<3>| match view {
        View::Transposed => {
            floats::<3>(x.permute([2, 1, 0]).into_data(), device).permute([2, 1, 0])
        }
        _ => x,
    };
    for view in View::all(3) {
        let x = || sample::<3, Float>(device, (DType::F32, "normal"), [3, 4, 4], 2, view);
        factor(x());
        let a = normal(device, DType::F32, [3, 4, 4]);
        let (lu, pivots) = factor(a.clone());
        solve(&a.into_data(), (restored(view, lu), pivots), x());
    }
}

fn broadcasts(device: &Device) {
    let scales = floats::<4>([[[[2.0]]], [[[4.0]]]], device);
    let (lu, pivots) = scales.lu_factor::<3>();
    let b = floats::<4>([[[[4.0]], [[8.0]], [[12.0]]]], device);
    assert_eq!(
        to_floats(lu.lu_solve(pivots.clone(), b.clone()).unwrap()),
        [2.0, 4.0, 6.0, 1.0, 2.0, 3.0]
    );
    let error = floats::<4>([[[[2.0]]], [[[0.0]]]], device).lu_solve(pivots, b).unwrap_err();
    assert_eq!(error, Error::Singular { matrix: 1, position: 0 });
}

fn singular(device: &Device) {
    const N: usize = 15;
    let mut values: Vec<f32> = generate("normal", DType::F32, &[4, N, N], 2, 1).iter().collect();
    // Matrix 1 has two equal rows, matrix 2 a column of zeros, and matrix 3 is all zero.
    values.copy_within(N * N..N * N + N, N * N + 9 * N);
    (0..N).for_each(|row| values[(2 * N + row) * N + 4] = 0.0);
    values[3 * N * N..].fill(0.0);
    let (lu, pivots) = factor(floats(TensorData::new(values, [4, N, N]), device));
    assert_eq!(to_ints(pivots.clone())[3 * N..], Vec::from_iter(1..=N as i64));
    let solve = |first: usize| {
        let b = Tensor::ones([4 - first, N, 1], device);
        lu.clone().slice(first..).lu_solve_deferred(pivots.clone().slice(first..), b)
    };
    assert_eq!(solve(0).wait().unwrap_err(), Error::Singular { matrix: 1, position: N - 1 });
    assert_eq!(solve(2).wait().unwrap_err().to_string(), "matrix 0 is singular: U[4, 4] is zero");
    assert_eq!(to_ints(solve(3).into_padded().faulty.int()), [1]);
}

fn bad_pivots(device: &Device) {
    let pivots = ints(&[1, 2, 2, -7], device).reshape([2, 2]);
    for sides in [0, 1] {
        let (lu, b) = (Tensor::<3>::zeros([2, 2, 2], device), Tensor::ones([2, 2, sides], device));
        let error = lu.lu_solve(pivots.clone(), b).unwrap_err();
        assert_eq!(error, Error::BadPivot { pivot: -7, matrix: 1, position: 1, rows: 2 });
    }
}

/// A NaN is the largest pivot, and spoils only its own matrix.
fn nans(device: &Device) {
    let a =
        floats::<3>([[[f32::INFINITY, 1.0], [f32::NAN, 2.0]], [[1.0, 2.0], [2.0, 2.0]]], device);
    let (lu, pivots) = a.lu_factor::<2>();
    assert_eq!(to_ints(pivots), [2, 2, 2, 2]);
    assert_eq!(to_floats(lu)[4..], [2.0, 2.0, 0.5, 1.0]);
}

/// An infinity spoils the lanes of a vector that hold no row, and those must not be chosen.
fn nans_in_a_large_matrix(device: &Device) {
    const N: usize = 37;
    let mut values: Vec<f32> = generate("normal", DType::F32, &[1, N, N], 2, 1).iter().collect();
    (values[5 * N], values[5 * N + 1], values[9 * N + 3]) = (9.0, f32::INFINITY, f32::NAN);
    let pivots =
        to_ints(floats::<3>(TensorData::new(values, [1, N, N]), device).lu_factor::<2>().1);
    assert_eq!(pivots, Vec::from_iter([6].into_iter().chain(2..=N as i64)));
}

fn empty(device: &Device) {
    for (shape, sides) in [([0, 3], 1), ([2, 0], 1), ([2, 3], 0)] {
        system(device, DType::F32, shape, sides);
    }
    factor(normal(device, DType::F32, [2, 3, 0]));

    // One of the two is broadcast.
    for (batch, sides) in [(1, [0, 3, 2]), (0, [1, 3, 2]), (2, [1, 3, 0])] {
        let (lu, pivots) = normal(device, DType::F32, [batch, 3, 3]).lu_factor::<2>();
        let x = lu.lu_solve(pivots, Tensor::<3>::ones(sides, device)).unwrap();
        assert_eq!(x.into_data().shape().dims(), [batch * sides[0], 3, sides[2]]);
    }
}

fn refusals(device: &Device) {
    let (x, pivots) = (|shape| Tensor::<2>::ones(shape, device), || ints(&[1, 2], device));
    assert_refused(&["lu_factor", "not a matrix"], || {
        Tensor::<1>::ones([3], device).lu_factor::<1>()
    });
    assert_refused(&["lu_factor", "rank 1, not 2"], || x([2, 2]).lu_factor::<2>());
    assert_refused(&["lu_solve", "[2, 3]", "not square"], || {
        x([2, 3]).lu_solve(pivots(), x([2, 1]))
    });
    assert_refused(&["lu_solve", "[3]", "[2]"], || x([3, 3]).lu_solve(pivots(), x([3, 1])));
    assert_refused(&["lu_solve", "[2, 2]", "[3, 1]"], || x([2, 2]).lu_solve(pivots(), x([3, 1])));
}
