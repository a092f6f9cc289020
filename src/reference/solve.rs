//! Gaussian elimination and substitution from the textbook, in f64.

use burn::tensor::DType;
use ndarray::Array2;

use super::element::Element;
use super::linalg::permutation;
use super::{Array, status};
use crate::op::{Linalg, NO_FAULT, Triangle};

type Matrix = Array2<f64>;

pub(super) fn run(op: Linalg, inputs: &[Array], dtype: DType) -> Vec<Array> {
    let (batch, size) = inputs[0].shape().split_at(inputs[0].ndim() - 2);
    let (m, n, last) = (size[0], size[1], &inputs[inputs.len() - 1]);
    let join = |matrices: Vec<Matrix>| {
        let elements = matrices.iter().flatten().map(|&x| Element::float(x, dtype));
        array([batch, &[m, last.shape()[last.ndim() - 1]]].concat(), elements)
    };
    let pairs = || matrices(&inputs[0]).into_iter().zip(matrices(last));
    match op {
        Linalg::Factor => {
            let mut factors = matrices(&inputs[0]);
            let pivots: Vec<_> = factors.iter_mut().flat_map(factor).map(Element::index).collect();
            vec![join(factors), array([batch, &[m.min(n)]].concat(), pivots)]
        }
        Linalg::Solve => {
            let [orders, bad] = permutation(&inputs[1], n);
            let solutions = pairs().zip(orders.rows()).map(|((lu, b), order)| {
                let b =
                    Matrix::from_shape_fn(b.dim(), |(i, j)| b[(order[i].as_integer() as usize, j)]);
                substitute(&lu, substitute(&lu, b, Triangle::L), Triangle::U)
            });
            let zero = pairs().flat_map(|(lu, _)| lu.diag().to_vec()).position(|x| x == 0.0);
            let status = match bad[0].as_integer() == NO_FAULT.into() {
                true => status(&[], zero.map(|at| inputs[1].len() + at)),
                false => bad,
            };
            vec![join(solutions.collect()), status]
        }
        Linalg::Substitute(triangle) => {
            vec![join(pairs().map(|(t, b)| substitute(&t, b, triangle)).collect())]
        }
        Linalg::Product => vec![join(pairs().map(|(a, b)| a.dot(&b)).collect())],
    }
}

fn array(shape: Vec<usize>, elements: impl IntoIterator<Item = Element>) -> Array {
    Array::from_shape_vec(shape, elements.into_iter().collect()).expect("elements fill the shape")
}

fn matrices(x: &Array) -> Vec<Matrix> {
    let (batch, size) = x.shape().split_at(x.ndim() - 2);
    let mut elements = x.iter().map(|element| element.as_float());
    let mut next = |_| elements.next().expect("elements fill the shape");
    (0..batch.iter().product())
        .map(|_| Matrix::from_shape_fn((size[0], size[1]), &mut next))
        .collect()
}

/// Factors in place, and returns the pivots.
fn factor(a: &mut Matrix) -> Vec<usize> {
    let (m, n) = a.dim();
    let step = |k| {
        let size = |i: usize| Element::float(a[(i, k)].abs(), DType::F64);
        let pivot = (k..m).min_by(|&i, &j| size(j).compare(size(i))).expect("a row");
        (0..n).for_each(|j| a.swap((k, j), (pivot, j)));
        for i in k + 1..m {
            if a[(k, k)] != 0.0 {
                a[(i, k)] /= a[(k, k)];
            }
            (k + 1..n).for_each(|j| a[(i, j)] -= a[(i, k)] * a[(k, j)]);
        }
        pivot + 1
    };
    (0..m.min(n)).map(step).collect()
}

fn substitute(t: &Matrix, mut x: Matrix, Triangle { upper, unit }: Triangle) -> Matrix {
    let n = t.nrows();
    for mut x in x.columns_mut() {
        for i in (0..n).map(|step| if upper { n - 1 - step } else { step }) {
            let known: f64 = if upper { i + 1..n } else { 0..i }.map(|j| t[(i, j)] * x[j]).sum();
            x[i] = (x[i] - known) / if unit { 1.0 } else { t[(i, i)] };
        }
    }
    x
}
