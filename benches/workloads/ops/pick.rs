//! Sorting and selection.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;

use super::*;

pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    if workload.op == "sort_by_key" {
        return Some(by_key(workload, dtype));
    }
    let call: Call = match workload.op.as_str() {
        "sort" => along!(|w, x, dim| pair(x.sort_stable_with_indices(dim, Ascending))),
        "sort_values" => along!(|w, x, dim| vec![any(x.sort_stable(dim, Ascending))]),
        "argsort" => along!(|w, x, dim| vec![any(x.argsort_stable(dim, Ascending))]),
        "topk" => along!(|w, x, dim| pair(x.topk_stable_with_indices(w.k(), dim, Descending))),
        "topk_unsorted" => {
            along!(|w, x, dim| pair(x.topk_unsorted_with_indices(w.k(), dim, Descending)))
        }
        "nanmedian" => {
            |w, inputs| pair(inputs[0].get::<3, Float>().nanmedian_with_indices(w.axis()))
        }
        "median" => along!(|w, x, dim| pair(x.median_stable_with_indices(dim))),
        "kthvalue" => along!(|w, x, dim| pair(x.kthvalue_with_indices(w.k(), dim))),
        "top_p" => |w, inputs| vec![any(inputs[0].get::<3, Float>().top_p_mask(0.9, w.axis()))],
        "quantile" => |w, inputs| {
            let x = inputs[0].get::<3, Float>();
            vec![any(x.quantile(&[0.25, 0.75], w.axis(), Interpolation::Linear))]
        },
        _ => return None,
    };
    let variants =
        [ours(call)].into_iter().chain(stock_call(workload, dtype.is_float()).map(stock));
    Some(on_data(workload, dtype, variants.collect()))
}

fn by_key(workload: &Workload, dtype: DType) -> Bench {
    let carried = ours(|w, inputs| {
        with_kind!(inputs[0].0.dtype(), K => {
            let (keys, payload) = inputs[0].get::<3, K>().sort_by_key_stable(inputs[1].get::<3, Float>(), w.axis(), Ascending);
            vec![any(keys), any(payload)]
        })
    });
    let gathered = variant("gather", |w, inputs| {
        with_kind!(inputs[0].0.dtype(), K => {
            let (keys, indices) = inputs[0].get::<3, K>().sort_stable_with_indices(w.axis(), Ascending);
            vec![any(keys), any(inputs[1].get::<3, Float>().gather(w.axis(), indices))]
        })
    });
    let mut bench = on_data(workload, dtype, vec![carried, gathered]);
    bench.inputs.push(generate("normal", DType::F32, &workload.dims(), 2, 1));
    bench
}

fn stock_call(workload: &Workload, float: bool) -> Option<Call> {
    Some(match workload.op.as_str() {
        "sort" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().sort_with_indices(w.axis()))
        }
        "sort" => |w, inputs| pair(inputs[0].get::<3, Int>().sort_with_indices(w.axis())),
        "topk" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().topk_with_indices(w.k(), w.axis()))
        }
        "top_p" => |w, inputs| vec![any(top_p_by_sorting(inputs[0].get(), 0.9, w.axis()))],
        "median" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().median_with_indices(w.axis()))
        }
        _ => return None,
    })
}

/// With our sort, as stock Burn's runs on the host.
fn top_p_by_sorting(logits: Tensor<3>, p: f64, dim: usize) -> Tensor<3> {
    let (sorted, order) = logits.sort_stable_with_indices(dim, Descending);
    let mass = burn::tensor::activation::softmax(sorted, dim);
    let kept = (mass.clone().cumsum(dim) - mass).lower_elem(p).float();
    kept.zeros_like().scatter(dim, order, kept, burn::tensor::IndexingUpdateOp::Add)
}
