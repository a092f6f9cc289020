//! Seeded random cases. `SUITE_CASES` sets how many, and `SUITE_SEED` the first.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Nans, Nth, Rule};
use rand::prelude::*;

use crate::harness::*;
use crate::patterns::{PATTERNS, generate};
use crate::pick::Case;

pub fn tests() -> Tests {
    let mut tests = tests![
        random_picks_match_the_reference,
        sorting_is_idempotent_and_gathers,
        compaction_maps_back
    ];
    tests.push(Test::new("random_picks_on_any_cpu", random_picks_on_any_cpu).flex_only());
    tests
}

/// Names the seed when a case fails.
fn for_each_seed(default_cases: u64, check: impl Fn(&mut StdRng)) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let first = setting("SUITE_SEED", 0);
    for seed in first..first + setting("SUITE_CASES", default_cases) {
        let case = std::panic::AssertUnwindSafe(|| check(&mut StdRng::seed_from_u64(seed)));
        assert!(
            std::panic::catch_unwind(case).is_ok(),
            "reproduce with SUITE_SEED={seed} SUITE_CASES=1"
        );
    }
}

/// Below `2^bits`, with short lengths as likely as long ones.
fn length(rng: &mut StdRng, bits: u32) -> usize {
    2f64.powf(rng.random_range(0.0..bits as f64)) as usize
}

fn random_picks_match_the_reference(device: &Device) {
    for_each_seed(40, |rng| random_pick(device, rng, &[DType::F32, DType::I32], [13, 2]));
}

fn random_picks_on_any_cpu(device: &Device) {
    let dtypes = [&FLOATS[..], &INTS, &[bool_dtype(device)]].concat();
    for_each_seed(60, |rng| {
        let bits = *[[7, 5], [12, 3], [18, 1]].choose(rng).unwrap();
        let cpu = Cpu { threads: rng.random_range(1..6), ..*Cpu::levels().choose(rng).unwrap() };
        cpu.run(|| random_pick(device, rng, &dtypes, bits));
    });
}

/// Rows are shorter than `2^row_bits`, and the other dims than `2^other_bits`.
fn random_pick(
    device: &Device,
    rng: &mut StdRng,
    dtypes: &[DType],
    [row_bits, other_bits]: [u32; 2],
) {
    let dim = rng.random_range(0..3);
    let shape =
        std::array::from_fn(|axis| length(rng, if axis == dim { row_bits } else { other_bits }));
    let (len, view) = (shape[dim], View::all(3).choose(rng).unwrap());
    let order = *[Order::Ascending, Order::Descending].choose(rng).unwrap();
    let rule = match rng.random_range(0..5) {
        0 => Rule::First { k: len, order, by_index: false },
        1 => Rule::First { k: length(rng, row_bits).min(len), order, by_index: rng.random() },
        2 => Rule::Nth(Nth { rank: rng.random_range(0..len), nans: Nans::Last }),
        3 => Rule::Nth(Nth {
            rank: (len - 1) / 2,
            nans: *[Nans::Win, Nans::Skip].choose(rng).unwrap(),
        }),
        _ => Rule::Mode,
    };
    let (dtype, pattern) = (*dtypes.choose(rng).unwrap(), *PATTERNS.choose(rng).unwrap());
    Case { dtype, shape, dim, pattern, view, seed: rng.random() }.check(device, &[rule]);
}

fn sorting_is_idempotent_and_gathers(device: &Device) {
    for_each_seed(10, |rng| {
        let (len, pattern) = (length(rng, 10), *PATTERNS.choose(rng).unwrap());
        let x = upload::<2, Int>(generate(pattern, DType::I32, &[3, len], 1, rng.random()), device);
        let (sorted, indices) = x.clone().sort_stable_with_indices(1, Order::Descending);
        assert_eq!(to_ints(x.gather(1, indices)), to_ints(sorted.clone()));
        let again = to_ints(sorted.argsort_stable(1, Order::Descending));
        assert_eq!(again, (0..3).flat_map(|_| 0..len as i64).collect::<Vec<_>>());
    });
}

fn compaction_maps_back(device: &Device) {
    for_each_seed(20, |rng| {
        let range = length(rng, 12) as i64;
        let mut ids =
            |bits| Vec::from_iter((0..length(rng, bits)).map(|_| rng.random_range(-range..range)));
        let (seeds, src) = (ids(6), ids(10));
        let dst: Vec<i64> =
            (0..50).map(|_| *[&seeds, &src].choose(rng).unwrap().choose(rng).unwrap()).collect();
        let order = *[IdOrder::Ascending, IdOrder::FirstSeen].choose(rng).unwrap();
        let out =
            unique_compact(ints(&src, device), ints(&dst, device), ints(&seeds, device), order)
                .unwrap();
        let unique = to_ints(out.unique);
        let mapped = |labels| {
            Vec::from_iter(to_ints(labels).into_iter().map(|label| unique[label as usize]))
        };
        assert_eq!(
            (mapped(out.src), mapped(out.dst), &unique[..seeds.len()]),
            (src, dst, &seeds[..])
        );
    });
}
