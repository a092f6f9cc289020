//! When the device refuses a launch or an allocation, each output is right or cannot be read.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::testing::Tuning;

use super::ops::{self, Op};
use crate::harness::*;
use crate::patterns::generate;
use crate::soak::scaled_down;

/// Makes the request with a number fail.
type Failure = fn(Tuning, usize) -> Tuning;

const FAILURES: [(&str, Failure); 2] = [
    ("launch", |tuning, number| Tuning { failing_launch: Some(number), ..tuning }),
    ("allocation", |tuning, number| Tuning { failing_allocation: Some(number), ..tuning }),
];

pub fn tests() -> Tests {
    let test = |name, shape, dim, tuning: Tuning| {
        Test::new(name, move |device| every_request(device, shape, dim, tuning)).tuned(tuning)
    };
    vec![
        test("short_rows", [1, 2, 200], 2, Tuning::default()),
        test("long_rows", [1, 2, 70_000], 2, Tuning::default()).slow(),
        test("scaled_down_rows", [1, 3, 9000], 2, scaled_down()).slow(),
        test("scaled_down_row", [1, 1, 30_000], 2, scaled_down()).slow(),
        test("scaled_down_columns", [1, 3000, 9], 1, scaled_down()).slow(),
    ]
}

fn every_request(device: &Device, shape: [usize; 3], dim: usize, tuning: Tuning) {
    let mut unreported = Vec::new();
    for op in ops::all() {
        for (kind, failure) in FAILURES {
            let (mut number, mut last_noticed) = (0, None);
            // Past the op's last request nothing fails any more.
            while number < last_noticed.unwrap_or(0) + 4 {
                // New data each time, or reused memory could hold the right answer.
                let seed = 2 * number as u64 + u64::from(kind == "launch");
                let x = || floats(generate("normal", DType::F32, &shape, dim, seed), device);
                let got = readable(op, x(), dim, failure(tuning, number));
                let want = readable(op, x(), dim, tuning);
                assert!(want.iter().all(Option::is_some), "{} fails after a failure", op.0);
                if got.iter().zip(&want).any(|(got, want)| got.is_some() && got != want) {
                    unreported.push(format!("{kind} {number} of {}", op.0));
                }
                last_noticed = (got != want).then_some(number).or(last_noticed);
                number += 1;
            }
            assert!(last_noticed.is_some(), "no {kind} of {} failed", op.0);
        }
    }
    assert!(unreported.is_empty(), "garbage could be read after {unreported:#?}");
}

/// The bytes of each output that can be read.
fn readable((_, op): Op, x: Tensor<3>, dim: usize, tuning: Tuning) -> Vec<Option<Vec<u8>>> {
    tune(tuning);
    let outputs = caught(|| op(x, dim));
    let Ok(outputs) = outputs else { return vec![None] };
    outputs.iter().map(|output| caught(|| output.data().as_bytes().to_vec()).ok()).collect()
}
