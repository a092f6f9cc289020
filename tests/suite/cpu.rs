//! Ops on each side of the CPU path's thresholds, at every SIMD level.

use burn::prelude::*;
use burn::tensor::kind::Basic;
use burn::tensor::{DType, IndexingUpdateOp};
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Rule, reference};

use crate::harness::*;
use crate::numeric::{assert_close, reduce, scan};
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
        crowded_bins,
        misleading_samples,
        top_p_and_quantiles,
        trends,
        majorities,
        unsorted_ties,
        narrow_scans,
        reversed_halves,
        late_extremes,
        output_in_new_pages,
        reduced_tiles,
        scattered_gradients,
        shared_substitution,
        runs_of_one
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
        cpu.run(|| Case::rows(dtype, 17, 40, "nans").check(device, &Family::Nth.rules(40)));
        // The most picks that take a pass each, and one more.
        for (len, k) in [(9, 4), (9, 5), (64, 18), (64, 19), (65, 18), (65, 19), (400, 2), (400, 3)]
        {
            let rules = [false, true].map(|by_index| Rule::First { k, order: Ascending, by_index });
            cpu.run(|| Case::rows(dtype, 17, len, "special").check(device, &rules));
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
    let unsorted = Rule::First { k: 17_000, order: Descending, by_index: true };
    let rules = [first(len, Descending), first(3, Ascending), unsorted, Rule::Mode];
    shared().run(|| {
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

/// Most keys share a coarse bin, with long tails or outliers on both sides of it or on one.
fn crowded_bins(device: &Device) {
    let tails =
        [DType::I32, DType::I64, DType::U32].map(|dtype| Case::rows(dtype, 1, 20_001, "heavy"));
    in_turn(device, &[], tails);
    let middle = Vec::from_iter((0..70_000).map(|at| at * 7919 % 3001));
    let x = of_words([&[1 << 63], &middle[..], &[u64::MAX >> 1]].concat(), device);
    shared().run(|| check_tensor(x, 0, &[first(70_002, Descending)], "both extremes"));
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
    let cases = [
        ("normal", [5, 40]),
        ("few", [2, 256]),
        ("nans", [2, 700]),
        ("few", [2, 700]),
        ("heavy", [1, 66_000]),
    ];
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

/// The widest vectors on three threads.
fn shared() -> Cpu {
    Cpu { threads: 3, ..Cpu::levels()[0] }
}

fn sample<K: Basic>(
    device: &Device,
    dtype: DType,
    pattern: &str,
    shape: [usize; 3],
) -> Tensor<3, K> {
    upload(generate(pattern, dtype, &shape, 1, 3), device)
}

/// Rows that rise or fall, but for one tie or one step back where a pass begins or ends.
fn trends(device: &Device) {
    for (len, flaws) in [(100, &[0, 1, 32, 33, 99][..]), (16_500, &[0, 16_383, 16_384, 16_499])] {
        for &flaw in flaws {
            let word = |at: u64| if at == flaw && at > 0 { at - 1 } else { at };
            let x = of_words((0..len).map(word).collect(), device);
            let rules =
                [first(len as usize, Descending), first(3, Descending), first(3, Ascending)];
            check_tensor(x, 0, &rules, &format!("a tie at {flaw}"));
        }
    }
    let (len, seam) = (150_000, 16_384 + 131_072);
    let x = of_words((0..len).map(|at| if at == seam { 0 } else { at + 1 }).collect(), device);
    shared().run(|| check_tensor(x, 0, &[first(2, Ascending)], "a step back between two parts"));
}

/// A value fills the middle of a row: just half of it, which a smaller one ties, or more.
fn majorities(device: &Device) {
    for middle in [1e30, f32::NAN] {
        for end in [70, 71] {
            let row = (0..100).map(|at| if (20..end).contains(&at) { middle } else { -0.1 });
            let x = Tensor::<1>::from_floats(&Vec::from_iter(row)[..], device);
            check_tensor(x, 0, &[Rule::Mode], &format!("{middle} up to {end}"));
        }
    }
}

/// The last element that is wanted has ties on both sides, in its block and in others.
fn unsorted_ties(device: &Device) {
    let rules = [33, 50, 63].map(|k| Rule::First { k, order: Descending, by_index: true });
    for len in [64, 300] {
        Case::rows(DType::F32, 2, len, "few").check(device, &rules);
    }
}

/// Each way to sum short slabs and narrow lines, from both ends, and strips of several slabs.
fn narrow_scans(device: &Device) {
    let rows = [[400, 3, 1], [9, 5, 1], [3, 65, 1], [90, 4, 3]];
    let lines = [2, 3, 4, 31, 32, 256, 257].map(|width| [2, 2100 / width, width]);
    for (shape, cpu) in rows.into_iter().chain(lines).zip(Cpu::levels().into_iter().cycle()) {
        cpu.run(|| {
            scan::check::<Int>(sample(device, DType::I16, "bits", shape), 1);
            scan::check::<Float>(sample(device, DType::F16, "ids:2", shape), 1);
            scan::gradient(device, shape, 1);
        });
    }
    shared().run(|| scan::gradient(device, [3, 6, 4100], 1));
}

/// An f16 scan from the far end, in rows and in lines that end within a piece.
fn reversed_halves(device: &Device) {
    let device = device.clone().autodiff();
    for (shape, cpu) in
        [[2, 301, 1], [2, 100, 3], [40, 7, 1]].into_iter().zip(Cpu::levels().into_iter().cycle())
    {
        let weights = sample::<Float>(&device, DType::F16, "ids:5", shape);
        let (x, want) = (
            weights.zeros_like().require_grad(),
            reference::prefix_sum(&weights.to_data(), 1, false, true),
        );
        cpu.run(|| {
            let got = x.grad(&(x.clone().prefix_sum(1) * weights).backward()).expect("a gradient");
            assert_same(&got.into_data(), &want, &format!("{shape:?}"));
        });
    }
}

/// One extreme or NaN at each end of a stretch and of a block, with another after it.
fn late_extremes(device: &Device) {
    const LEN: usize = 1100;
    let places = [0, 3, 4, 7, 8, 31, 32, 63, 64, 127, 128, 447, 448, 511, 512, 1023, 1024, LEN - 2];
    for odd in [f32::NAN, 1.0, -1.0] {
        let row =
            |place| (0..LEN).map(move |at| if at == place || at == LEN - 1 { odd } else { 0.0 });
        let data =
            TensorData::new(places.into_iter().flat_map(row).collect(), [1, places.len(), LEN]);
        let x = upload::<3, Float>(data, device);
        for cpu in Cpu::levels() {
            cpu.run(|| {
                reduce::extremes(x.clone(), 2);
                check_tensor(
                    x.clone(),
                    2,
                    &[first(1, Ascending), first(1, Descending)],
                    "one odd element",
                );
            });
        }
    }
}

/// Tiles that are copied or lie in place, that end with a run of rows, and whose rows end in part of
/// a vector.
fn reduced_tiles(device: &Device) {
    let shapes =
        [[2, 3, 2100], [70, 3, 5], [3, 2100, 3], [300, 5, 1], [9, 50, 1], [2, 515, 1], [2, 3, 1]];
    for (shape, cpu) in shapes.into_iter().zip(Cpu::levels().into_iter().cycle()) {
        cpu.run(|| {
            reduce::extremes::<Int>(sample(device, DType::U8, "bits", shape), 1);
            reduce::extremes::<Float>(sample(device, DType::F64, "special", shape), 1);
            reduce::corrected_statistics(sample(device, DType::F32, "normal", shape), 1, 1);
        });
    }
}

/// By slabs, by all threads at once, and through a transposed copy.
fn scattered_gradients(device: &Device) {
    let device = device.clone().autodiff();
    for (shape, k) in [([7, 9, 5], 4), ([1, 9, 8000], 5), ([1, 10, 6600], 2)] {
        let x = sample::<Float>(&device, DType::F64, "normal", shape).require_grad();
        shared().run(|| {
            let (values, indices) = x.clone().topk_stable_with_indices(k, 1, Descending);
            let (weights, zeros) = (values.clone().detach(), x.zeros_like());
            let want = zeros.scatter(1, indices, weights.clone(), IndexingUpdateOp::Add);
            let got = x.grad(&(values * weights).backward()).expect("a gradient");
            assert_same(&got.into_data(), &want.into_data(), &format!("{shape:?}"));
        });
    }
}

/// A system so large that threads share its rows, for single right sides and for a strip of them.
fn shared_substitution(device: &Device) {
    const N: usize = 580;
    let eye = Tensor::<2>::eye(N, device).unsqueeze::<3>();
    let lu = sample::<Float>(device, DType::F32, "few", [1, N, N]) / 1e5 + eye.clone();
    let pivots = Tensor::<1, Int>::arange(1..N as i64 + 1, device).unsqueeze::<2>();
    let (l, u) = (lu.clone().tril(-1) + eye, lu.clone().triu(0));
    for sides in [2, 4] {
        let x = sample::<Float>(device, DType::F32, "normal", [1, N, sides]);
        let b = l.clone().matmul(u.clone().matmul(x.clone()));
        shared().run(|| {
            let got = lu.clone().lu_solve(pivots.clone(), b).unwrap();
            assert_close(&got.into_data(), &x.into_data(), 1e-5, &format!("{sides} sides"));
        });
    }
}

/// Whole batches in which every element begins a run, around one in which some do not.
fn runs_of_one(device: &Device) {
    let words = Vec::from_iter((0..3100).map(|at| at.min(1500) + at.max(1503)));
    let runs = of_words(words.clone(), device).unique_consecutive();
    let firsts = Vec::from_iter((0..3100).filter(|at| !(1501..=1503).contains(at)));
    assert_eq!(
        to_ints(runs.values),
        Vec::from_iter(firsts.iter().map(|&at| words[at as usize] as i64))
    );
    assert_eq!(to_ints(runs.first_index), firsts);
}

/// The zeros of an output this large can be the system's.
fn output_in_new_pages(device: &Device) {
    const N: usize = 2900;
    let pivots = Tensor::<1, Int>::full([1], N as i64, device);
    let (p, ..) = Tensor::<2>::ones([N, 1], device).lu_unpack(pivots).unwrap();
    let ones = to_floats(p).into_iter().enumerate().filter(|&(_, x)| x != 0.0);
    let column = |row| if row % (N - 1) == 0 { N - 1 - row } else { row };
    assert!(ones.eq((0..N).map(|row| (row * N + column(row), 1.0))));
}
