//! A row too long to check on the host.

use std::time::Instant;

use burn::prelude::*;
use burn::tensor::Distribution;
use burn_extra_ops::prelude::*;
use libtest_mimic::Completion;

use crate::harness::*;

const LEN: usize = 1 << 30;

pub fn test() -> Test {
    let run = Box::new(|device: &Device| {
        if std::env::var_os("SUITE_HUGE").is_none() {
            return Completion::ignored_with("it needs SUITE_HUGE=1 and about 40 GB on the device");
        }
        sort_a_billion(device);
        Completion::Completed
    });
    Test { name: "sort_a_billion".into(), run, gpu_only: true }
}

/// Pairs that rise strictly are all different, so if each is the input's, they are all of them.
fn sort_a_billion(device: &Device) {
    let start = Instant::now();
    let done = |step: &str| {
        device.sync().expect("the device works");
        eprintln!("{step} after {:.2?}", start.elapsed());
    };
    let x = Tensor::<1>::random([LEN], Distribution::Normal(0.0, 1.0), device);
    done("generated");
    x.clone().sort_stable_with_indices(0, Order::Ascending);
    done("compiled and sorted");
    let (values, indices) = x.clone().sort_stable_with_indices(0, Order::Ascending);
    done("sorted again");
    // Burn's own reductions would be autotuned at this size.
    let all = |right: Tensor<1, Bool>| to_ints(right.aminmax(0).0.int()) == [1];
    let gathered = x.gather(0, indices.clone());
    done("gathered");
    assert!(all(gathered.equal(values.clone())));
    done("compared with the input");
    let [low, high] = [0..LEN - 1, 1..LEN].map(|part| values.clone().slice(part));
    let [earlier, later] = [0..LEN - 1, 1..LEN].map(|part| indices.clone().slice(part));
    done("sliced");
    let tied = low.clone().equal(high.clone()).bool_and(earlier.lower(later));
    assert!(all(low.lower(high).bool_or(tied)));
    done("compared neighbours");
    drop((values, indices));
    device.memory_cleanup();
}
