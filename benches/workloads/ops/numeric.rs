//! Reductions, scans and linear algebra.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;

use super::*;

pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    let dims @ [batch, rows, columns] = workload.dims();
    let data = |shape: &[usize], dim, seed| generate(&workload.data, dtype, shape, dim, seed);
    let update = |variants| Bench {
        inputs: vec![data(&[rows, columns], 1, 0), data(&[rows], 0, 1), data(&[columns], 0, 2)],
        variants,
    };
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
        "addr" => update(vec![
            ours(|_, inputs| addr(inputs, 0.9)),
            stock(|_, inputs| vec![any(inputs[0].get::<2, Float>() * 0.9 + stock_outer(inputs))]),
        ]),
        "addr_beta0" => update(vec![
            ours(|_, inputs| addr(inputs, 0.0)),
            stock(|_, inputs| vec![any(stock_outer(inputs))]),
        ]),
        "lu_unpack" => {
            let count = rows.min(columns);
            let pivots = below(rows, batch * count).into_iter().map(|pivot| pivot as i32 + 1);
            Bench {
                inputs: vec![data(&dims, 2, 0), TensorData::new(pivots.collect(), [batch, count])],
                variants: vec![
                    ours(|_, inputs| factors(unpack(inputs).into_padded().value)),
                    variant("checked", |_, inputs| factors(unpack(inputs).wait().unwrap())),
                ],
            }
        }
        _ => return None,
    })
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
