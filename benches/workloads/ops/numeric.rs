//! Reductions, scans and linear algebra.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Numeric;
use burn_extra_ops::prelude::*;

use super::*;

pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    let dims @ [batch, rows, columns] = workload.dims();
    let data = |shape: &[usize], dim, seed| generate(&workload.data, dtype, shape, dim, seed);
    let update = |variants| Bench {
        inputs: vec![data(&[rows, columns], 1, 0), data(&[rows], 0, 1), data(&[columns], 0, 2)],
        variants,
    };
    let close = |call| Variant { check: close(dtype), ..ours(call) };
    Some(match workload.op.as_str() {
        "max_with_index" => on_data(
            workload,
            dtype,
            vec![
                ours(along!(|w, x, dim| pair(x.topk_stable_with_indices(
                    1,
                    dim,
                    Order::Descending
                )))),
                stock(|w, inputs| pair(inputs[0].get::<3, Float>().max_dim_with_indices(w.axis()))),
            ],
        ),
        "var_mean" => on_data(
            workload,
            dtype,
            vec![
                close(|w, inputs| floats(matrices(inputs).moments(w.axis(), 1).into())),
                stock(|w, inputs| floats(matrices(inputs).var_mean(w.axis()).into())),
            ],
        ),
        "aminmax" => on_data(
            workload,
            dtype,
            vec![ours(along!(|w, x, dim| <[_; 2]>::from(x.aminmax(dim)).map(any).into()))],
        ),
        "aminmax_indices" => on_data(
            workload,
            dtype,
            vec![ours(along!(|w, x, dim| {
                let (low, high) = x.aminmax_with_indices(dim);
                [pair(low), pair(high)].concat()
            }))],
        ),
        "nansum" => on_data(
            workload,
            dtype,
            vec![close(|w, inputs| floats([matrices(inputs).nansum(w.axis())]))],
        ),
        "nanmean" => on_data(
            workload,
            dtype,
            vec![close(|w, inputs| floats([matrices(inputs).nanmean(w.axis())]))],
        ),
        op @ ("prefix_sum" | "exclusive_prefix_sum") => {
            // Stock Burn's takes quadratic time.
            const LONGEST_STOCK: usize = 1 << 17;
            let mut variants =
                vec![if dtype.is_float() { close(scan::<Float>) } else { ours(scan::<Int>) }];
            if op == "prefix_sum" && dtype.is_float() && dims[workload.axis()] <= LONGEST_STOCK {
                variants.push(stock(|w, inputs| floats([matrices(inputs).cumsum(w.axis())])));
            }
            on_data(workload, dtype, variants)
        }
        "searchsorted" => {
            let sorted = with_kind!(dtype, K => {
                Tensor::<3, K>::from_data(data(&dims, 2, 0), (&Device::flex(), dtype)).sort_stable(2, Order::Ascending).into_data()
            });
            Bench {
                inputs: vec![sorted, data(&[batch, rows, workload.k()], 2, 1)],
                variants: vec![ours(|_, inputs| {
                    with_kind!(inputs[0].0.dtype(), K => {
                        vec![any(inputs[0].get::<3, K>().searchsorted(inputs[1].get::<3, K>(), Side::Left))]
                    })
                })],
            }
        }
        "addr" if !dtype.is_float() => update(vec![ours(|_, inputs| {
            vec![any(inputs[0].get::<2, Int>().addr(inputs[1].get(), inputs[2].get(), 3, 2))]
        })]),
        "addr" => update(vec![
            ours(|_, inputs| addr(inputs, 0.9)),
            stock(|_, inputs| vec![any(inputs[0].get::<2, Float>() * 0.9 + stock_outer(inputs))]),
        ]),
        "addr_beta0" => update(vec![
            ours(|_, inputs| addr(inputs, 0.0)),
            stock(|_, inputs| vec![any(stock_outer(inputs))]),
        ]),
        "lu_unpack" => Bench {
            inputs: vec![data(&dims, 2, 0), pivots(batch, rows.min(columns), rows)],
            variants: vec![
                ours(|_, inputs| factors(unpack(inputs).into_unchecked())),
                variant("checked", |_, inputs| factors(unpack(inputs).wait().unwrap())),
            ],
        },
        "pivots" => {
            // Any pattern but `equal` gives uniform pivots.
            let equal = || TensorData::new(vec![columns as i32; rows * columns], [rows, columns]);
            Bench {
                inputs: vec![if workload.data == "equal" {
                    equal()
                } else {
                    pivots(rows, columns, columns)
                }],
                variants: vec![ours(|w, inputs| {
                    let permutation =
                        inputs[0].get::<2, Int>().pivots_to_permutation_deferred(w.dims()[2]);
                    vec![any(permutation.into_unchecked())]
                })],
            }
        }
        "lu_factor" => Bench {
            inputs: vec![clear_pivots(data(&dims, 2, 0), dims, true)],
            variants: vec![
                close(|_, inputs| {
                    let (lu, pivots) = matrices(inputs).lu_factor::<2>();
                    vec![any(lu), any(pivots)]
                }),
                stock(|_, inputs| factors(burn::linalg::lu::<3, 2>(matrices(inputs)))),
            ],
        },
        "lu_solve" => Bench {
            inputs: vec![
                clear_pivots(data(&dims, 2, 0), dims, false),
                pivots(batch, rows, rows),
                data(&[batch, rows, workload.k()], 2, 1),
            ],
            variants: vec![
                close(|_, inputs| floats([solve(inputs).into_unchecked()])),
                Variant {
                    name: "checked",
                    ..close(|_, inputs| floats([solve(inputs).wait().unwrap()]))
                },
            ],
        },
        _ => return None,
    })
}

fn scan<K: Numeric>(workload: &Workload, inputs: &[Any]) -> Vec<Any> {
    let (x, dim) = (inputs[0].get::<3, K>(), workload.axis());
    vec![any(if workload.op == "prefix_sum" {
        x.prefix_sum(dim)
    } else {
        x.exclusive_prefix_sum(dim)
    })]
}

fn matrices(inputs: &[Any]) -> Tensor<3> {
    inputs[0].get()
}

fn floats<const N: usize>(tensors: [Tensor<3>; N]) -> Vec<Any> {
    tensors.map(any).into()
}

fn pivots(batch: usize, count: usize, rows: usize) -> TensorData {
    let pivots = below(rows, batch * count).into_iter().map(|pivot| pivot as i32 + 1);
    TensorData::new(pivots.collect(), [batch, count])
}

/// Shrinks `data` and adds 1 to one element of each column, on the diagonal unless `rotated`. Then
/// the results can be checked: rounding changes no pivot, and the systems are well conditioned.
fn clear_pivots(data: TensorData, dims @ [_, m, n]: [usize; 3], rotated: bool) -> TensorData {
    let (scale, shift) =
        (0.1 / (m.min(n) as f64).sqrt().max(2.0), if rotated { m / 3 + 1 } else { 0 });
    let peak = |at: usize| f64::from(at / n % m == (at % n + shift) % m);
    let elements = data.iter::<f64>().enumerate().map(|(at, x)| x * scale + peak(at));
    TensorData::new(elements.collect(), dims).convert_dtype(data.dtype())
}

fn solve(inputs: &[Any]) -> Deferred<Tensor<3>> {
    matrices(inputs).lu_solve_deferred(inputs[1].get::<2, Int>(), inputs[2].get())
}

fn stock_outer(inputs: &[Any]) -> Tensor<2> {
    (inputs[1].get::<1, Float>() * 0.1).unsqueeze_dim::<2>(1)
        * inputs[2].get::<1, Float>().unsqueeze_dim(0)
}

fn addr(inputs: &[Any], beta: f64) -> Vec<Any> {
    vec![any(inputs[0].get::<2, Float>().addr(inputs[1].get(), inputs[2].get(), beta, 0.1))]
}

type Factors = (Tensor<3>, Tensor<3>, Tensor<3>);

fn unpack(inputs: &[Any]) -> Deferred<Factors> {
    inputs[0].get::<3, Float>().lu_unpack_deferred(inputs[1].get::<2, Int>())
}

fn factors((p, l, u): Factors) -> Vec<Any> {
    vec![any(p), any(l), any(u)]
}
