use burn::prelude::*;
use burn_extra_ops::prelude::*;

/// The top `k` of each row of a matrix whose columns are split into `shards`, in their order.
fn sharded_topk(
    shards: Vec<Tensor<2>>,
    k: usize,
    order: Order,
    home: &Device,
) -> (Tensor<2>, Tensor<2, Int>) {
    // Every device gets its work before any is asked for a result.
    let (mut finalists, mut first_column) = (Vec::new(), 0);
    for shard in shards.into_iter().filter(|shard| shard.dims()[1] > 0) {
        let len = shard.dims()[1];
        finalists.push((shard.topk_stable_with_indices(k.min(len), 1, order), first_column));
        first_column += len as i64;
    }
    let (mut values, mut columns) = (Vec::new(), Vec::new());
    for ((best, places), first_column) in finalists {
        values.push(best.to_device(home));
        columns.push(places.to_device(home).cast(home.settings().int_dtype) + first_column);
    }
    let (best, places) = Tensor::cat(values, 1).topk_stable_with_indices(k, 1, order);
    (best, Tensor::cat(columns, 1).gather(1, places))
}
