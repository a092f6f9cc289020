//! Results of PyTorch and DGL, made by `peers.py`. On NdArray they check the reference.

use burn::prelude::*;
use burn_extra_ops::prelude::*;
use serde::Deserialize;

use crate::harness::*;

pub fn tests() -> Tests {
    let ops = ["unique", "unique_consecutive", "bincount", "csc"];
    ops.map(|op| Test::new(op, move |device| check(device, op))).into()
}

#[derive(Deserialize)]
struct File {
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    op: String,
    inputs: Vec<Vec<i64>>,
    outputs: Vec<Vec<i64>>,
}

fn check(device: &Device, op: &str) {
    let File { cases } = serde_json::from_str(include_str!("peers.json")).expect("valid fixtures");
    let cases: Vec<_> = cases.into_iter().filter(|case| case.op == op).collect();
    assert!(!cases.is_empty());
    for Case { inputs, outputs, .. } in cases {
        let input = |number: usize| ints(&inputs[number], device);
        let groups = |found: Unique<1, Int>| vec![found.values, found.inverse, found.counts];
        let results = match op {
            "unique" => groups(input(0).unique_all()),
            "unique_consecutive" => groups(input(0).unique_consecutive()),
            "bincount" => vec![input(0).bincount(outputs[0].len()).unwrap()],
            _ => blocks(input),
        };
        assert_eq!(Vec::from_iter(results.into_iter().map(to_ints)), outputs);
    }
}

/// From the seeds of two node types, then the `indptr` and `indices` of each pair of types.
fn blocks(input: impl Fn(usize) -> Tensor<1, Int>) -> Vec<Tensor<1, Int>> {
    let block = |pair: usize| CscBlock {
        indptr: input(2 + 2 * pair),
        indices: input(3 + 2 * pair),
        src_type: pair / 2,
        dst_type: pair % 2,
    };
    let (blocks, seeds) = ((0..4).map(block).collect(), vec![input(0), input(1)]);
    let out = unique_compact_csc_batched(blocks, seeds, IdOrder::FirstSeen).unwrap();
    out.unique.into_iter().chain(out.blocks.into_iter().map(|block| block.indices)).collect()
}
