//! A row too long to check on the host.

use burn::prelude::*;
use burn::tensor::Distribution;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::buffer_limit;
use libtest_mimic::Completion;

use crate::harness::*;

const LEN: usize = 1 << 30;
/// CUDA's largest buffer is a quarter of the card's memory.
const LEAST_BUFFER: u64 = 16 * LEN as u64;

pub fn test() -> Test {
    let run = Box::new(|device: &Device| match buffer_limit(device) {
        Some(limit) if limit >= LEAST_BUFFER => {
            sort_a_billion(device);
            Completion::Completed
        }
        _ => Completion::ignored_with("the device has too little memory"),
    });
    Test { name: "sort_a_billion".into(), run, gpu_only: true }
}

/// Pairs that rise strictly are all different, so if each is the input's, they are all of them.
fn sort_a_billion(device: &Device) {
    let x = Tensor::<1>::random([LEN], Distribution::Normal(0.0, 1.0), device);
    let (values, indices) = x.clone().sort_stable_with_indices(0, Order::Ascending);
    let faults = |right: Tensor<1, Bool>| to_ints(right.bool_not().int().sum())[0];
    assert_eq!(faults(x.gather(0, indices.clone()).equal(values.clone())), 0);
    let [low, high] = [0..LEN - 1, 1..LEN].map(|part| values.clone().slice(part));
    let [earlier, later] = [0..LEN - 1, 1..LEN].map(|part| indices.clone().slice(part));
    let tied = low.clone().equal(high.clone()).bool_and(earlier.lower(later));
    assert_eq!(faults(low.lower(high).bool_or(tied)), 0);
    drop((values, indices));
    device.memory_cleanup();
}
