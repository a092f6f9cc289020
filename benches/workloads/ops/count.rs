//! The ops that count or number equal elements.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;

use super::*;

pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    Some(match workload.op.as_str() {
        "mode" => {
            on_data(workload, dtype, vec![ours(along!(|w, x, dim| pair(x.mode_with_indices(dim))))])
        }
        "unique_compact" => Bench {
            inputs: edges(workload, dtype),
            variants: vec![
                ours(|_, inputs| compact(inputs, IdOrder::FirstSeen)),
                variant("ascending", |_, inputs| compact(inputs, IdOrder::Ascending)),
            ],
        },
        _ => return None,
    })
}

/// `src`, `dst`, and the seeds that `dst` is drawn from.
fn edges(workload: &Workload, dtype: DType) -> Vec<TensorData> {
    let ([_, _, len], size) = (workload.dims(), dtype.size());
    let data = |len, seed| generate(&workload.data, dtype, &[len], 0, seed);
    let (seeds, drawn) = (data(workload.k(), 1), below(workload.k(), len).into_iter());
    let dst =
        drawn.flat_map(|at| &seeds.as_bytes()[at as usize * size..][..size]).copied().collect();
    vec![data(len, 0), TensorData::from_bytes_vec(dst, [len], dtype), seeds]
}

fn compact(inputs: &[Any], order: IdOrder) -> Vec<Any> {
    let out = unique_compact(inputs[0].get(), inputs[1].get(), inputs[2].get(), order).unwrap();
    vec![any(out.unique), any(out.src), any(out.dst)]
}
