//! The ops that count or number equal elements.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::IdOrder::{Ascending, FirstSeen};
use burn_extra_ops::prelude::*;
use rayon::prelude::*;

use super::*;
use crate::patterns::from_bits;

pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    let on_ids =
        |variants| Bench { inputs: vec![ids(workload, dtype, &workload.dims(), 0)], variants };
    Some(match workload.op.as_str() {
        "mode" => {
            on_data(workload, dtype, vec![ours(along!(|w, x, dim| pair(x.mode_with_indices(dim))))])
        }
        "unique" => on_ids(vec![ours(along!(|w, x, _dim| groups(x.unique_all())))]),
        "unique_values" => on_ids(vec![ours(along!(|w, x, _dim| vec![any(x.unique())]))]),
        "unique_consecutive" => {
            on_ids(vec![ours(along!(|w, x, _dim| groups(x.unique_consecutive())))])
        }
        "bincount" => on_ids(vec![
            ours(|w, inputs| vec![any(inputs[0].get::<3, Int>().bincount(w.k()).unwrap())]),
            variant("deferred", |w, inputs| {
                vec![any(inputs[0].get::<3, Int>().bincount_deferred(w.k()).into_padded().value)]
            }),
        ]),
        "unique_compact" => {
            let mut variants = vec![
                ours(|_, inputs| compact(inputs, FirstSeen)),
                variant("ascending", |_, inputs| compact(inputs, Ascending)),
            ];
            if node_counts(workload).is_some() {
                variants.extend([
                    variant("bounded", |w, inputs| compact(inputs, bounded(w, FirstSeen))),
                    variant("bounded ascending", |w, inputs| {
                        compact(inputs, bounded(w, Ascending))
                    }),
                ]);
            }
            let entries = (0..workload.dims()[1] as u64).flat_map(|at| edges(workload, dtype, at));
            Bench { inputs: entries.collect(), variants }
        }
        "unique_compact_joined" => {
            let entries: Vec<_> =
                (0..workload.dims()[1] as u64).map(|at| edges(workload, dtype, at)).collect();
            let join = |role: usize| {
                let bytes = Vec::from_iter(
                    entries.iter().flat_map(|entry| entry[role].as_bytes()).copied(),
                );
                let len = bytes.len() / dtype.size();
                TensorData::from_bytes_vec(bytes, [len], dtype)
            };
            Bench {
                inputs: (0..3).map(join).collect(),
                variants: vec![
                    ours(|w, inputs| joined(w, inputs, FirstSeen)),
                    variant("ascending", |w, inputs| joined(w, inputs, Ascending)),
                ],
            }
        }
        _ => return None,
    })
}

/// The workload's pattern. One that ends as in `ids:1000<<32` has its bits shifted.
fn ids(workload: &Workload, dtype: DType, shape: &[usize], seed: u64) -> TensorData {
    let Some((pattern, shift)) = workload.data.split_once("<<") else {
        return generate(&workload.data, dtype, shape, shape.len() - 1, seed);
    };
    let shift: u32 = shift.parse().expect("a number of bits");
    let ids = generate(pattern, DType::I64, shape, shape.len() - 1, seed);
    let ids: Vec<i64> = ids.try_into_vec().unwrap();
    from_bits(ids.into_par_iter().map(|id| (id as u64) << shift), dtype, shape)
}

fn groups<K: Basic>(found: Unique<3, K>) -> Vec<Any> {
    vec![any(found.values), any(found.first_index), any(found.inverse), any(found.counts)]
}

/// `src`, `dst`, and the seeds that `dst` is drawn from, for one node type. The shape is the node
/// types by the edges of each.
fn edges(workload: &Workload, dtype: DType, node_type: u64) -> [TensorData; 3] {
    let ([_, _, len], size) = (workload.dims(), dtype.size());
    let data = |len, seed| ids(workload, dtype, &[len], 4 * node_type + seed);
    let (seeds, drawn) = (data(workload.k(), 1), below(workload.k(), len).into_iter());
    let dst =
        drawn.flat_map(|at| &seeds.as_bytes()[at as usize * size..][..size]).copied().collect();
    [data(len, 0), TensorData::from_bytes_vec(dst, [len], dtype), seeds]
}

fn node_counts(workload: &Workload) -> Option<Vec<u64>> {
    Some(vec![workload.data.strip_prefix("ids:")?.parse().ok()?; workload.dims()[1]])
}

fn bounded(workload: &Workload, order: IdOrder) -> CompactOptions {
    order.with_node_counts(node_counts(workload).expect("uniform ids"))
}

fn compact(inputs: &[Any], options: impl Into<CompactOptions>) -> Vec<Any> {
    let entries = inputs.chunks(3).map(|ids| (ids[0].get(), ids[1].get(), ids[2].get()));
    let outputs = unique_compact_batched(entries.collect(), options).unwrap();
    outputs.into_iter().flat_map(|out| [out.unique, out.src, out.dst].map(any)).collect()
}

fn joined(workload: &Workload, ids: &[Any], order: IdOrder) -> Vec<Any> {
    let [_, node_types, len] = workload.dims();
    let lens = vec![EntryLens { src: len, dst: len, unique_dst: workload.k() }; node_types];
    let out =
        unique_compact_joined(ids[0].get(), ids[1].get(), ids[2].get(), &lens, order).unwrap().ids;
    vec![any(out.unique), any(out.src), any(out.dst)]
}
