//! The forms that read nothing back, inside Burn's graph capture.

use burn::prelude::*;
use burn::tensor::{DType, capture};
use burn_extra_ops::prelude::*;

use super::small_device;
use crate::harness::*;
use crate::patterns::generate;

pub fn tests() -> Tests {
    vec![Test::new("replays_match_plain_calls", replays_match_plain_calls).tuned(small_device())]
}

fn replays_match_plain_calls(device: &Device) {
    let [close, spread] = ["ids:500", "bits"]
        .map(|pattern| upload::<1, Int>(generate(pattern, DType::I32, &[9000], 0, 2), device));
    let (indptr, seed) = (ints(&[0, 9000], device), ints(&[3], device).cast(DType::I32));
    let ops = || {
        let mut outputs = Vec::new();
        for ids in [&close, &spread] {
            let Padded { value, lens, .. } = ids.clone().unique_all_deferred().into_padded();
            outputs.extend([value.values, value.first_index, value.inverse, value.counts, lens]);
            outputs.push(ids.clone().unique_consecutive_deferred().into_padded().value.counts);
            outputs.push(ids.clone().bincount_deferred(500).into_padded().faulty.int());
        }
        outputs.push(close.clone().bincount_deferred(500).into_padded().value);
        for order in [IdOrder::FirstSeen, IdOrder::Ascending] {
            let entries = [&close, &spread].map(|ids| (ids.clone(), ids.clone(), seed.clone()));
            let batch = unique_compact_batched_deferred(entries.into(), order).into_padded();
            outputs.extend(batch.value.into_iter().flat_map(|out| [out.unique, out.src, out.dst]));
            outputs.push(batch.lens);
            let block =
                unique_compact_csc_deferred(indptr.clone(), close.clone(), seed.clone(), order);
            outputs.push(block.into_padded().value.indices);
        }
        outputs
    };
    let read = |outputs: &Vec<Tensor<1, Int>>| Vec::from_iter(outputs.iter().cloned().map(to_ints));
    let want = read(&ops());
    let mut graph = capture(device, ops);
    // Elsewhere a replay just calls the closure.
    assert!(graph.is_hardware() || !format!("{device:?}").contains("Cuda"));
    for _ in 0..2 {
        // SAFETY: the inputs outlive the graph, and one thread uses them all.
        assert!(read(unsafe { graph.replay() }) == want);
    }
}
