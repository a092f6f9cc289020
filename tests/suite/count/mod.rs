//! The ops that count or number equal elements.

pub mod bincount;
mod capture;
pub mod compact;
mod csc;
mod fixtures;
mod mode;
pub mod unique;

use burn::tensor::{DType, TensorData};
use burn_extra_ops::testing::{CountTuning, Tuning};
use rayon::prelude::*;

use crate::harness::{Tests, webgpu_limits, within};
use crate::patterns::{from_bits, generate};

pub fn tests() -> Tests {
    let modules = [
        ("mode", mode::tests as fn() -> Tests),
        ("unique", unique::tests),
        ("bincount", bincount::tests),
        ("compact", compact::tests),
        ("csc", csc::tests),
        ("capture", capture::tests),
        ("fixtures", fixtures::tests),
    ];
    modules.into_iter().flat_map(|(module, tests)| within(module, tests())).collect()
}

/// Sends rows of a few thousand down the paths for long ones.
pub fn short_chunks() -> CountTuning {
    CountTuning { chunk: 256, ..CountTuning::default() }
}

/// Makes a few thousand elements behave as many millions do, within WebGPU's limits.
pub fn small_device() -> Tuning {
    let count = CountTuning {
        merged_elements: 0,
        tally_words: 512,
        sorted_elements: 0,
        processors: 8,
        staged_elements: 5000,
        cached_bytes: 8192,
        surveyed_ids: 0,
        ..short_chunks()
    };
    Tuning { count, row_tile: 1024, cubes_per_axis: 7, ..webgpu_limits() }
}

/// Integers that trouble hashes and range checks, with their names.
fn hostile_ids(dtype: DType, len: usize) -> Vec<(&'static str, TensorData)> {
    let (width, drawn) = (8 * dtype.size() as u32, generate("ids:700", DType::U64, &[len], 0, 9));
    let (drawn, top): (Vec<u64>, u64) = (drawn.try_into_vec().unwrap(), 1 << (width - 1));
    let rules: [(_, &(dyn Fn(u64, u64) -> u64 + Sync)); 9] = [
        ("one hot id", &|id, at| if at % 16 == 5 { id * 9 } else { 77 }),
        ("all distinct", &|_, at| (at * 7919) % len as u64),
        ("multiples of 2^20", &|id, _| id << 20),
        ("high half only", &|id, _| (id << (width / 2)) + 12345),
        ("around -1", &|id, _| id.wrapping_sub(350)),
        ("near the least", &|id, _| top + id),
        ("near the greatest", &|id, _| top - 1 - id),
        ("both extremes", &|id, _| top + id - 350),
        ("one stray at the end", &|id, at| if at + 1 == len as u64 { top - 1 } else { id }),
    ];
    let ids = |rule: &(dyn Fn(u64, u64) -> u64 + Sync)| {
        let bits = drawn.par_iter().enumerate().map(|(at, &id)| rule(id, at as u64));
        from_bits(bits, dtype, &[len])
    };
    rules.into_iter().map(|(name, rule)| (name, ids(rule))).collect()
}
