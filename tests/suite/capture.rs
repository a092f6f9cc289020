//! Ops that read nothing back, inside Burn's graph capture.

use burn::prelude::*;
use burn::tensor::{DType, capture};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::Tuning;

use crate::harness::*;
use crate::patterns::generate;

pub fn tests() -> Tests {
    vec![Test::new("replays_match_plain_calls", replays_match_plain_calls).tuned(Tuning::default())]
}

fn replays_match_plain_calls(device: &Device) {
    let x = floats::<2>(generate("normal", DType::F32, &[2, 70_000], 1, 1), device);
    let ids = upload::<1, Int>(generate("ids:500", DType::I32, &[900], 0, 2), device);
    let pivots = ints(&[3, 3], device);
    let ops = || {
        let compacted =
            unique_compact_deferred(ids.clone(), ids.clone(), ids.clone(), IdOrder::FirstSeen);
        [
            x.clone().sort_stable(1, Order::Ascending).flatten(0, 1),
            x.clone().topk_stable(50, 1, Order::Descending).flatten(0, 1),
            x.clone().topk_unsorted(5000, 1, Order::Descending).flatten(0, 1),
            x.clone().nanmedian(1).flatten(0, 1),
            x.clone().quantile(&[0.3], 1, Interpolation::Linear).flatten(0, 1),
            x.clone().quantile(&[0.1, 0.5, 0.9], 1, Interpolation::Lower).flatten(0, 1),
            x.clone().top_p_mask(0.9, 1).float().flatten(0, 1),
            x.clone().mode(1).flatten(0, 1),
            compacted.into_padded().value.src.float(),
            pivots.clone().pivots_to_permutation_deferred(3).into_padded().value.float(),
        ]
    };
    let want = ops().map(to_floats::<1>);
    let mut graph = capture(device, ops);
    // Elsewhere a replay just calls the closure.
    assert!(graph.is_hardware() || backend(device) != "cuda");
    for _ in 0..2 {
        // SAFETY: the inputs outlive the graph, and one thread uses them all.
        assert_eq!(unsafe { graph.replay() }.clone().map(to_floats), want);
    }
}
