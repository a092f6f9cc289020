//! Cases of the ops that return chosen elements of each row.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Nans, Nth, Rule, reference};

use super::draw::Draw;
use crate::harness::*;
use crate::patterns::generate;
use crate::pick::{apply_for_values, check_tensor, first};
use crate::quantile::INTERPOLATIONS;

type Rows = ([usize; 3], usize);

const ORDERS: [Order; 2] = [Order::Ascending, Order::Descending];

pub fn sort(draw: &mut Draw) {
    let (rows @ (shape, dim), order) = (draw.rows(0), draw.one_of(&ORDERS));
    match draw.below(5) {
        0 => with_kind!(draw.dtype, argsort(draw, rows, order)),
        1 => with_kind!(draw.dtype, sort_by_key(draw, rows, order)),
        _ => with_kind!(draw.dtype, pick(draw, rows, first(shape[dim], order))),
    }
}

pub fn topk(draw: &mut Draw) {
    let (rows @ (shape, dim), order) = (draw.rows(0), draw.one_of(&ORDERS));
    let most = draw.one_of(&[8, 129, shape[dim] / 8 + 1, shape[dim]]);
    let k = draw.length_or_none(most).min(shape[dim]);
    let rule = Rule::First { k, order, by_index: draw.one_in(3) };
    with_kind!(draw.dtype, pick(draw, rows, rule));
}

pub fn nth(draw: &mut Draw) {
    let rows @ (shape, dim) = draw.rows(1);
    let (len, nans) = (shape[dim], draw.one_of(&[Nans::Last, Nans::Last, Nans::Win, Nans::Skip]));
    let from_an_end = draw.length(len) - 1;
    let rank = match nans {
        Nans::Last => draw.one_of(&[from_an_end, len - 1 - from_an_end]),
        _ => (len - 1) / 2,
    };
    with_kind!(draw.dtype, pick(draw, rows, Rule::Nth(Nth { rank, nans })));
}

pub fn mode(draw: &mut Draw) {
    let rows = draw.rows(1);
    with_kind!(draw.dtype, pick(draw, rows, Rule::Mode));
}

pub fn quantile(draw: &mut Draw) {
    let ((shape, dim), way) = (draw.rows(1), draw.one_of(&INTERPOLATIONS));
    let rows = shape.iter().product::<usize>() / shape[dim];
    let most = draw.one_of(&[2, 40]).min(3 + draw.room / rows.max(1));
    let qs = (0..draw.length_or_none(most)).map(|_| {
        let share = draw.share();
        draw.one_of(&[0.0, 0.5, 1.0, share, share, share])
    });
    let qs = Vec::from_iter(qs);
    let computes = matches!(way, Interpolation::Linear | Interpolation::Midpoint);
    let pattern = if computes { draw.exact_pattern() } else { draw.pattern() };
    crate::quantile::check(draw.tensor(&pattern, shape, dim), &qs, dim, &[way]);
}

pub fn top_p(draw: &mut Draw) {
    let (rows, share) = (draw.rows(0), 1.0 - draw.share());
    let p = draw.one_of(&[1e-12, 0.5, 0.9, 0.99, 1.0, share, share]);
    crate::top_p::check_share(any::<Float>(draw, rows), p, rows.1, "the mask");
}

fn any<K: Basic + 'static>(draw: &mut Draw, (shape, dim): Rows) -> Tensor<3, K> {
    let pattern = draw.pattern();
    draw.tensor(&pattern, shape, dim)
}

fn expected<K: Basic>(x: &Tensor<3, K>, dim: usize, rule: Rule) -> [TensorData; 2] {
    reference::pick(&x.to_data(), dim, rule, index_dtype(&x.device()))
}

fn pick<K: Basic + 'static>(draw: &mut Draw, rows @ (_, dim): Rows, rule: Rule) {
    let (x, rule) = (any::<K>(draw, rows), draw.note(rule));
    match draw.below(8) {
        0 if draw.dtype.is_float() && rule.count() * x.shape().num_elements() > 0 => {
            gradient(Tensor::from_dispatch(x.into_dispatch()), dim, rule);
        }
        1 | 2 => {
            let [values, _] = expected(&x, dim, rule);
            assert_same(&apply_for_values(x, dim, rule).into_data(), &values, "values alone");
        }
        _ => check_tensor(x, dim, &[rule], "with indices"),
    }
}

fn argsort<K: Basic + 'static>(draw: &mut Draw, rows @ (shape, dim): Rows, order: Order) {
    let x = any::<K>(draw, rows);
    let [_, indices] = expected(&x, dim, first(shape[dim], order));
    assert_same(&x.argsort_stable(dim, order).into_data(), &indices, "indices alone");
}

fn sort_by_key<K: Basic + 'static>(draw: &mut Draw, rows @ (shape, dim): Rows, order: Order) {
    fn carry<K: Basic, P: Basic>(
        keys: Tensor<3, K>,
        payload: Tensor<3, P>,
        dim: usize,
        order: Order,
    ) {
        let len = keys.dims()[dim];
        let ([values, indices], data) =
            (expected(&keys, dim, first(len, order)), payload.to_data());
        let (keys, payload) = keys.sort_by_key_stable(payload, dim, order);
        assert_same(&keys.into_data(), &values, "the keys");
        let size = data.dtype().size();
        let moved = places(&indices, dim, len).flat_map(|at| &data.as_bytes()[at * size..][..size]);
        let want = TensorData::from_bytes_vec(
            moved.copied().collect(),
            data.shape().clone(),
            data.dtype(),
        );
        assert_same(&payload.into_data(), &want, "the payload");
    }
    let (keys, bools) = (any::<K>(draw, rows), bool_dtype(&draw.device));
    let dtype =
        draw.dtype_among(&[DType::F32, DType::F32, DType::I64, DType::F16, DType::U8, bools]);
    let payload = generate("bits", draw.note(dtype), &shape, dim, draw.seed());
    match dtype {
        _ if dtype.is_float() => carry::<K, Float>(keys, draw.tensor_of(payload), dim, order),
        _ if dtype.is_bool() => carry::<K, Bool>(keys, draw.tensor_of(payload), dim, order),
        _ => carry::<K, Int>(keys, draw.tensor_of(payload), dim, order),
    }
}

/// Each output's weight has to reach the element that it came from, and no other.
fn gradient(x: Tensor<3>, dim: usize, rule: Rule) {
    let ([_, indices], dtype) = (expected(&x, dim, rule), x.dtype());
    let weights = generate("ids:100", dtype, indices.shape(), dim, 1);
    let mut want = vec![0.0; x.shape().num_elements()];
    places(&indices, dim, x.dims()[dim])
        .zip(weights.iter())
        .for_each(|(at, weight)| want[at] = weight);
    let want = TensorData::new::<f64, _>(want, x.shape()).convert_dtype(dtype);
    let x = Tensor::from_inner(x).require_grad();
    let loss = apply_for_values(x.clone(), dim, rule) * upload::<3, Float>(weights, &x.device());
    assert_same(&x.grad(&loss.backward()).expect("a gradient").into_data(), &want, "the gradient");
}

/// Where in a dense tensor, whose `dim` has `len` elements, each of `indices` points.
fn places(indices: &TensorData, dim: usize, len: usize) -> impl Iterator<Item = usize> {
    let (count, inner) =
        (indices.shape()[dim], indices.shape()[dim + 1..].iter().product::<usize>());
    let place = move |(at, index)| (at / inner / count * len + index as usize) * inner + at % inner;
    indices.iter::<i64>().enumerate().map(place)
}
