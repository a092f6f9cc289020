//! Sorting, selection and mode on each side of the CPU path's thresholds, at every SIMD level.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Rule, reference};

use crate::harness::*;
use crate::patterns::{PATTERNS, from_bits, generate};
use crate::pick::{Case, Family, check_tensor, first};

pub fn tests() -> Tests {
    let words = [DType::F32, DType::I64, DType::F64, DType::BF16, DType::I8];
    let mut tests = per_dtype("short_rows", &words, short_rows);
    tests.extend(per_dtype("tiles", &words, tiles));
    tests.extend(tests![
        every_network,
        long_rows,
        shared_rows,
        strided_rows,
        crowded_runs,
        misleading_samples,
        top_p_and_quantiles
    ]);
    tests.into_iter().map(Test::flex_only).collect()
}

fn rules(len: usize, ks: &[usize]) -> Vec<Rule> {
    let orders = [Descending, Ascending].into_iter().cycle();
    let firsts = ks.iter().chain([&len]).zip(orders).map(|(&k, order)| first(k.min(len), order));
    firsts.chain(Family::Nth.rules(len)).chain([Rule::Mode]).collect()
}

/// Gives the cases to the levels and thread counts in turn.
fn in_turn(device: &Device, ks: &[usize], cases: impl IntoIterator<Item = Case>) {
    for (case, cpu) in cases.into_iter().zip(Cpu::all().into_iter().cycle()) {
        cpu.run(|| case.check(device, &rules(case.shape[case.dim], ks)));
    }
}

fn short_rows(device: &Device, dtype: DType) {
    for cpu in Cpu::levels() {
        for (count, len) in [(3, 17), (4, 1), (17, 9), (5, 64), (1, 64)] {
            let case = Case::rows(dtype, count, len, "special");
            cpu.run(|| case.check(device, &rules(len, &[2])));
        }
    }
}

fn tiles(device: &Device, dtype: DType) {
    for len in [65, 513, 1100] {
        let cases = PATTERNS.map(|pattern| Case::rows(dtype, 1, len, pattern));
        in_turn(device, &[2, 8, 32, 33, len / 2 + 1], cases);
    }
}

fn every_network(device: &Device) {
    for cpu in Cpu::levels() {
        for len in (7..=14).map(|bits| 1 << bits) {
            let case = Case::rows(DType::F32, 1, len, "normal");
            cpu.run(|| case.check(device, &[first(len, Ascending)]));
        }
    }
}

/// Spread over buckets once or twice.
fn long_rows(device: &Device) {
    let floats = ["normal", "special", "sorted", "masked", "ids:100", "clusters"];
    in_turn(device, &[3, 900], floats.map(|pattern| Case::rows(DType::F32, 1, 20_001, pattern)));
    let zeros = Tensor::<1>::from_floats([0.0, -0.0, 1e-45, -1e-45], device).repeat_dim(0, 5000);
    check_tensor(zeros, 0, &[first(20_000, Descending)], "one key with two signs");
    in_turn(device, &[], [Case::rows(bool_dtype(device), 1, 20_001, "bits")]);
    let ints = ["outlier", "ids:2", "ids:5000"];
    in_turn(device, &[3], ints.map(|pattern| Case::rows(DType::I64, 1, 20_001, pattern)));
}

/// One row long enough for threads to share even a pass that only reads.
fn shared_rows(device: &Device) {
    let len = 140_001;
    let cpu = Cpu { threads: 3, ..Cpu::levels()[0] };
    let unsorted = Rule::First { k: 17_000, order: Descending, by_index: true };
    let rules = [first(len, Descending), first(3, Ascending), unsorted, Rule::Mode];
    cpu.run(|| {
        Case::rows(DType::F32, 1, len, "nans").check(device, &rules);
        Case::rows(DType::I32, 1, len, "outlier").check(device, &rules[..1]);
        Case::rows(DType::I32, 1, len, "ids:100").check(device, &rules[2..]);
        Case::rows(DType::F32, 1, len, "nans").check(device, &Family::Nth.rules(len)[1..]);
    });
}

fn strided_rows(device: &Device) {
    let shapes = [[3, 70, 21], [2, 9, 4000], [1, 66_000, 2]];
    let cases =
        shapes.map(|shape| Case { shape, dim: 1, ..Case::rows(DType::I32, 1, 1, "normal") });
    for (case, cpu) in cases.into_iter().zip(Cpu::all().into_iter().cycle()) {
        let rules = [first(case.shape[1], Ascending), first(3, Descending)];
        Cpu { threads: 3, ..cpu }.run(|| case.check(device, &rules));
    }
    let views = View::all(3).map(|view| Case { view, ..cases[0] });
    in_turn(device, &[3], views);
}

fn of_words(words: Vec<u64>, device: &Device) -> Tensor<1, Int> {
    use rayon::prelude::*;
    let len = words.len();
    upload(from_bits(words.into_par_iter(), DType::I64, &[len]), device)
}

/// Runs of every length around the longest that insertion settles, within runs that need more rounds.
fn crowded_runs(device: &Device) {
    let run = |len: u64| (0..len).rev().map(move |at| (len % 3) << 60 | len << 30 | at);
    let x = of_words((1..40).flat_map(run).collect(), device);
    for cpu in Cpu::levels() {
        cpu.run(|| check_tensor(x.clone(), 0, &[first(780, Ascending)], "crowded runs"));
    }
}

/// The elements at the sampled positions are the smallest, so every bound from them misses.
fn misleading_samples(device: &Device) {
    let len = 4096;
    let sampled: Vec<_> = (0..256u64)
        .map(|number| number * 16 + ((number * 0x9e37_79b9 % (1 << 32)) >> 28))
        .collect();
    let words =
        (0..len).map(|at| if sampled.contains(&at) { at } else { (at * 7919 % len + 1) << 32 });
    let rules = rules(len as usize, &[500, 500]);
    check_tensor(of_words(words.collect(), device), 0, &rules, "misleading samples");
}

fn top_p_and_quantiles(device: &Device) {
    let qs = [0.0, 0.1, 0.25, 0.5, 0.9, 1.0];
    let cases =
        [("normal", [5, 40]), ("nans", [2, 700]), ("few", [2, 700]), ("heavy", [1, 66_000])];
    for (pattern, shape) in cases {
        let data = generate(pattern, DType::F32, &shape, 1, 5);
        let x = upload::<2, Float>(data.clone(), device);
        let mask = reference::top_p_mask(&data, 0.9, 1, bool_dtype(device));
        let sorted = x.clone().sort_stable(1, Ascending);
        for cpu in Cpu::all() {
            cpu.run(|| assert_same(&x.clone().top_p_mask(0.9, 1).into_data(), &mask, pattern));
        }
        for qs in [&qs[1..4], &qs] {
            let rank = |q: &f64| {
                if pattern == "nans" { shape[1] - 1 } else { (q * (shape[1] - 1) as f64) as usize }
            };
            let want =
                Tensor::cat(qs.iter().map(|q| sorted.clone().narrow(1, rank(q), 1)).collect(), 1);
            let got = x.clone().quantile(qs, 1, Interpolation::Lower);
            assert_same(&got.into_data(), &want.into_data(), pattern);
        }
    }
}
