//! When the device refuses a launch or an allocation, each output is right or cannot be read.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::testing::Tuning;

use super::ops::{self, Output};
use crate::harness::*;
use crate::patterns::generate;
use crate::soak::scaled_down;
use crate::strategies::partitioning;

/// Makes the request with a number fail.
type Failure = fn(Tuning, usize) -> Tuning;

const FAILURES: [(&str, Failure); 2] = [
    ("launch", |tuning, number| Tuning { failing_launch: Some(number), ..tuning }),
    ("allocation", |tuning, number| Tuning { failing_allocation: Some(number), ..tuning }),
];

pub fn tests() -> Tests {
    let (usual, small) = (Tuning::default(), scaled_down());
    let slow = [
        ("long_rows", [1, 2, 70_000], 2, usual),
        ("scaled_down_rows", [1, 3, 9000], 2, small),
        ("scaled_down_row", [1, 1, 12_000], 2, small),
        ("scaled_down_columns", [1, 3000, 9], 1, small),
    ];
    let slow = slow.map(|(name, shape, dim, tuning)| test(name, "", shape, dim, tuning).slow());
    let quick = [
        test("short_rows", "", [1, 2, 200], 2, usual),
        test("sort_in_slices", "argsort", [1, 3, 4000], 2, partitioning()),
    ];
    quick.into_iter().chain(slow).collect()
}

/// Of the ops whose names start with `prefix`.
fn test(name: &str, prefix: &'static str, shape: [usize; 3], dim: usize, tuning: Tuning) -> Test {
    let run = move |device: &Device| {
        let x = |seed| floats(generate("normal", DType::F32, &shape, dim, seed), device);
        let mut unreported = Vec::new();
        for (name, op) in ops::all().filter(|(name, _)| name.starts_with(prefix)) {
            for (kind, failure) in FAILURES {
                let outputs = |number: usize, fails: bool| {
                    tune(if fails { failure(tuning, number) } else { tuning });
                    // New data each time, or reused memory could hold the right answer.
                    readable(|| op(x(2 * number as u64 + u64::from(kind == "launch")), dim))
                };
                let numbers = unreported_failures(outputs, kind == "launch");
                unreported.extend(numbers.iter().map(|number| format!("{name}: {kind} {number}")));
            }
        }
        assert!(unreported.is_empty(), "no read failed after {unreported:?}");
    };
    Test::new(name, run).tuned(tuning)
}

/// The bytes of each output that can be read.
type Readable = Vec<Option<Vec<u8>>>;

fn readable(call: impl FnOnce() -> Vec<Box<dyn Output>>) -> Readable {
    let Ok(outputs) = caught(call) else { return vec![None] };
    outputs.iter().map(|output| caught(|| output.data().as_bytes().to_vec()).ok()).collect()
}

/// Fails each request of a call in turn. What can be read has to be right, and if `each_is_needed`
/// something has to be unreadable, as fresh memory can be right by chance.
fn unreported_failures(
    outputs: impl Fn(usize, bool) -> Readable,
    each_is_needed: bool,
) -> Vec<usize> {
    let (mut unreported, mut number, mut requests) = (Vec::new(), 0, 0);
    // Past the call's last request, nothing fails any more.
    while number < requests + 3 {
        let got = outputs(number, true);
        let is_wrong = got.iter().any(Option::is_some) && {
            let want = outputs(number, false);
            got.iter().zip(&want).any(|(got, want)| got.is_some() && got != want)
        };
        if is_wrong || got.contains(&None) {
            unreported.extend((requests..number).filter(|_| each_is_needed));
            unreported.extend(is_wrong.then_some(number));
            requests = number + 1;
        }
        number += 1;
        assert!(number < 1000, "the device does not recover");
    }
    assert!(requests > 0, "nothing failed");
    unreported
}
