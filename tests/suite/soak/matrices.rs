//! Cases of linear algebra.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::reference;

use super::counts::{integers, positive_values};
use super::draw::Draw;
use crate::harness::*;
use crate::lu::{check_factors, check_permutation, valid_pivots};
use crate::numeric::{product, solve};
use crate::patterns::generate;

pub fn addr(draw: &mut Draw) {
    fn operands<K: Basic + 'static>(draw: &mut Draw) -> (Tensor<2, K>, Tensor<1, K>, Tensor<1, K>) {
        let long = draw.length_or_none(draw.room);
        let short = draw.length_or_none(draw.room / long.max(1) + 1);
        let shape @ [rows, columns] = draw.one_of(&[[long, short], [short, long]]);
        let given = shape.map(|len| if draw.one_in(6) { 1 } else { len });
        let [m, u, v] = [(); 3].map(|()| draw.exact_pattern());
        (draw.tensor(&m, given, 1), draw.tensor(&u, [rows], 0), draw.tensor(&v, [columns], 0))
    }
    let scalars = match draw.dtype.is_float() {
        true => [0.0, 1.0, -1.0, 0.9, -0.1, 3.0],
        false => [0.0, 1.0, -1.0, 7.0, -300.0, 5e9],
    };
    let [beta, alpha] = [(); 2].map(|()| draw.one_of(&scalars));
    match draw.dtype {
        DType::Bool(_) => crate::addr::check_bools(operands(draw), beta > 0.0, alpha > 0.0),
        dtype if dtype.is_float() => crate::addr::check::<Float>(operands(draw), beta, alpha),
        _ => crate::addr::check::<Int>(operands(draw), beta, alpha),
    }
}

pub fn pivots(draw: &mut Draw) {
    let rows = draw.length_or_none(draw.room.min(1 << 16));
    let count = if draw.one_in(2) { rows } else { draw.length_or_none(rows).min(rows) };
    let shape = [draw.length_or_none(draw.room / rows.max(1)), count];
    let pivots = if draw.one_in(6) {
        let pattern = draw.pattern();
        draw.tensor(&pattern, shape, 1)
    } else {
        let data =
            valid_pivots(draw.dtype, &shape, rows.min(positive_values(draw.dtype)), draw.seed());
        draw.tensor_of(data)
    };
    let mut numbered = integers(&pivots).into_iter().enumerate();
    match numbered.find(|(_, pivot)| !(1..=rows as i128).contains(pivot)) {
        Some((at, pivot)) => {
            let error = Error::BadPivot { pivot, matrix: at / count, position: at % count, rows };
            assert_eq!(pivots.pivots_to_permutation(rows).err(), Some(error));
        }
        None => check_permutation(pivots, rows),
    }
}

pub fn lu_unpack(draw: &mut Draw) {
    let (shape @ [batch, m, n], pattern) = (matrices(draw), draw.pattern());
    let dtype = draw.dtype_among(&[DType::I32, DType::I32, DType::I64, DType::U16]);
    let pivots = valid_pivots(draw.note(dtype), &[batch, m.min(n)], m, draw.seed());
    check_factors(draw.tensor(&pattern, shape, 2), draw.tensor_of(pivots), "any bits");
}

/// Repeated rows and columns, and the patterns of few values, make singular matrices.
pub fn lu_factor(draw: &mut Draw) {
    let shape = matrices(draw);
    let pattern = draw.one_of(&["normal", "normal", "normal", "uniform", "ids:2", "few", "equal"]);
    solve::factor(draw.tensor(pattern, shape, 2));
}

/// The factors have a heavy diagonal, so that the solution is as small as the right sides.
pub fn lu_solve(draw: &mut Draw) {
    let [batch, n, sides] = matrices(draw);
    let shape = [if draw.one_in(4) { 1 } else { batch }, n, n];
    let noise = generate("normal", DType::F64, &shape, 2, draw.seed());
    let element = |(at, x): (usize, f64)| match at / n % n == at % n {
        true => x.signum() * (1.0 + x.abs() / 4.0),
        false => x / (2 * n) as f64,
    };
    let lu = TensorData::new(noise.iter().enumerate().map(element).collect(), shape);
    let lu = lu.convert_dtype(draw.dtype);
    let pivots = valid_pivots(index_dtype(&draw.device), &shape[..2], n, draw.seed());
    let [p, l, u] = reference::lu_unpack(&lu, &pivots);
    let a = upload::<3, Float>(product(&p, &product(&l, &u)), &Device::flex());
    let factors = (draw.tensor_of(lu), draw.tensor_of(pivots));
    solve::solve(
        &broadcast(&a, [batch, n, n]),
        factors,
        draw.tensor("normal", [batch, n, sides], 2),
    );
}

/// Checking takes cubic time, and `P` is square.
fn matrices(draw: &mut Draw) -> [usize; 3] {
    let room = draw.room.min(1 << 18);
    let m = draw.length_or_none(room.isqrt() + 1);
    let n = if draw.one_in(3) {
        m
    } else {
        draw.length_or_none((room / m.max(1)).min(2 * room.isqrt()))
    };
    let batch = draw.length_or_none(room / m.max(n).max(1).pow(2));
    draw.note([batch, m, n])
}
