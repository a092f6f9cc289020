//! The same bits in every run, while other threads use the device and the same input.

use std::sync::Barrier;

use burn::prelude::*;
use burn::tensor::DType;

use super::ops::{self, Op};
use crate::harness::*;
use crate::patterns::generate;

const THREADS: usize = 8;

pub fn tests() -> Tests {
    vec![
        Test::new("short_rows", |device| repeat(device, [1, 2, 200], 2, 1)),
        Test::new("many_rows", |device| repeat(device, [1, 300, 3000], 2, 3)).slow(),
        Test::new("long_rows", |device| repeat(device, [1, 2, 1_500_000], 2, 3)).slow(),
        Test::new("columns", |device| repeat(device, [1, 20_000, 40], 1, 3)).slow(),
    ]
}

fn repeat(device: &Device, shape: [usize; 3], dim: usize, rounds: usize) {
    let data = generate("normal", DType::F32, &shape, dim, 1);
    let x = floats::<3>(data.clone(), device);
    let results = |(_, op): Op| Vec::from_iter(op(x.clone(), dim).iter().map(|out| out.data()));
    let wanted: Vec<_> = ops::all().map(|op| (op, results(op))).collect();
    let start = Barrier::new(THREADS);
    let work = |thread: usize| {
        start.wait();
        // Each thread begins at another op.
        for (op, want) in wanted.iter().cycle().skip(3 * thread).take(rounds * wanted.len()) {
            results(*op).iter().zip(want).for_each(|(got, want)| assert_same(got, want, op.0));
        }
    };
    std::thread::scope(|scope| {
        (0..THREADS).for_each(|thread| drop(scope.spawn(move || work(thread))))
    });
    assert_same(&x.into_data(), &data, "the input");
}
