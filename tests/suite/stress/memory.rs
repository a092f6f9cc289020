//! Device memory over many calls of changing shape.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::testing::Tuning;

use super::ops;
use crate::harness::*;
use crate::patterns::generate;

pub fn tests() -> Tests {
    let tests = [
        Test::new("flat_over_200_calls", |device| stays_flat(device, 200, 200, 1)),
        Test::new("flat_over_10_000_calls", |device| stays_flat(device, 10_000, 40_000, 5)).slow(),
    ];
    tests.map(|test| test.tuned(Tuning::default())).into()
}

/// Rows are up to `longest`, in `sizes` classes that each compile kernels of their own.
fn stays_flat(device: &Device, calls: usize, longest: usize, sizes: usize) {
    let values: Vec<f32> = generate("normal", DType::F32, &[2 * longest], 0, 1).iter().collect();
    let ops = Vec::from_iter(ops::all());
    let usage_after = |calls: std::ops::Range<usize>| {
        for call in calls {
            let class = longest >> (call / ops.len() % sizes * 2);
            let len = class - call * 7919 % (class / 24) * 4;
            let x = floats(TensorData::new(values[..2 * len].to_vec(), [1, 2, len]), device);
            ops[call % ops.len()].1(x, 2)[0].data();
        }
        usage(device)
    };
    let before = usage_when_clean(device);
    let (early, late) = (usage_after(0..calls / 4), usage_after(calls / 4..calls));
    println!("{} bytes are reserved early, and {} late", early.1, late.1);
    assert!(late.1 <= early.1 + early.1 / 4);
    assert_eq!(usage_when_clean(device), before, "bytes in use");
}

/// The bytes in use, and those reserved.
fn usage(device: &Device) -> (u64, u64) {
    device.sync().expect("the device works");
    let usage = device.memory_pool_usage().expect("a GPU accounts for its memory");
    (usage.bytes_in_use, usage.bytes_reserved)
}

/// The bytes in use without CubeCL's cache of launch arguments.
fn usage_when_clean(device: &Device) -> u64 {
    usage(device);
    device.memory_cleanup();
    usage(device).0
}
