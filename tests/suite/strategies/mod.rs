//! Every GPU strategy and fallback, forced at small sizes and run on every pattern.

mod scratch;
mod single_outputs;

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order;
use burn_extra_ops::testing::{Rule, Tuning};

use crate::harness::*;
use crate::patterns::PATTERNS;
use crate::pick::{Case, FAMILIES, Family, check_tensor, first};

pub fn tests() -> Tests {
    let usual = Tuning::default();
    let small_tiles = partitioning();
    let small_teams = Tuning { team_units: 16, team_items: 8, reread_row: 256, ..small_tiles };
    let filtering = Tuning {
        few_k: 0,
        listed_share: 1,
        leading_row: usize::MAX,
        team_units: 64,
        team_items: 8,
        ..small_tiles
    };
    let leading = Tuning { few_k: 0, part_tile: 1024, ..usual };
    let strategies = [
        ("tile", Family::Sort, 2, 3000, usual),
        ("busy_tile", Family::Sort, 2, 1500, Tuning { busy_cubes: 1, repair_rounds: 1, ..usual }),
        ("tile_without_swaps", Family::Sort, 3, 1000, Tuning { repair_rounds: 0, ..usual }),
        ("short_rows_without_swaps", Family::Sort, 100, 13, Tuning { repair_rounds: 0, ..usual }),
        ("tile_without_bins", Family::Sort, 2, 3000, Tuning { merge_rounds: 0, ..usual }),
        ("parts", Family::Sort, 2, 9000, Tuning { row_tile: 1024, ..usual }),
        (
            "digits",
            Family::Sort,
            2,
            9000,
            Tuning { most_digits: 8, most_stretches: 2, ..small_tiles },
        ),
        ("one_partition", Family::Sort, 2, 9000, small_tiles),
        ("three_partitions", Family::Sort, 2, 9000, Tuning { fan_out: 3, ..small_tiles }),
        (
            "buckets_without_swaps",
            Family::Sort,
            1,
            3000,
            Tuning { repair_rounds: 0, ..small_tiles },
        ),
        ("overflowing_buckets", Family::Sort, 2, 9000, Tuning { bucket_fill: 330, ..small_tiles }),
        (
            "busy_buckets",
            Family::Sort,
            2,
            9000,
            Tuning { busy_cubes: 1, bucket_fill: 100, ..small_tiles },
        ),
        ("topk_in_a_team", Family::Topk, 3, 2000, usual),
        ("topk_by_sorting", Family::Topk, 2, 900, Tuning { few_k: 0, ..small_tiles }),
        ("topk_leading", Family::Topk, 2, 9000, leading),
        (
            "topk_leading_overflows",
            Family::Topk,
            2,
            30_000,
            Tuning { sample_factor: 0, bracket_margin: 9.0, ..leading },
        ),
        (
            "topk_leading_falls_short",
            Family::Topk,
            6,
            9000,
            Tuning { bracket_margin: 0.0, ..leading },
        ),
        ("topk_in_parts", Family::Topk, 2, 3000, Tuning { parted_row: 0, ..usual }),
        (
            "topk_in_a_small_team",
            Family::Topk,
            20,
            3001,
            Tuning { busy_cubes: 1, few_items: 999, ..usual },
        ),
        ("topk_filtered", Family::Topk, 2, 9000, filtering),
        ("topk_rescued", Family::Topk, 6, 9000, Tuning { bracket_margin: 0.0, ..filtering }),
        ("nth_in_a_unit", Family::Nth, 70, 27, usual),
        ("nth_in_a_team", Family::Nth, 3, 2000, usual),
        ("nth_in_chunks", Family::Nth, 3, 380, small_teams),
        ("nth_filtered", Family::Nth, 2, 20_000, filtering),
        ("nth_rescued", Family::Nth, 6, 9000, Tuning { bracket_margin: 0.0, ..filtering }),
    ];
    let mut tests = on_every_pattern(&strategies);
    let long = Tuning { count: crate::count::short_chunks(), ..filtering };
    let narrow = per_dtype(
        "long_rows",
        &[DType::F16, DType::BF16, DType::F64, DType::I32, DType::U8],
        long_rows,
    );
    tests.extend(narrow.into_iter().map(|test| test.tuned(long)));
    let listing = Tuning { listed_share: usize::MAX, busy_cubes: 5, ..filtering };
    let listed = per_dtype("topk_listed", &[DType::F32, DType::F16], topk_listed);
    tests.extend(listed.into_iter().map(|test| test.tuned(listing)));
    let crowded = per_dtype("crowded_integers", &[DType::I32, DType::I64], crowded_integers);
    tests.extend(crowded.into_iter().map(|test| test.tuned(small_tiles)));
    tests.extend(single_outputs::tests());
    tests.extend(scratch::tests());
    tests.extend([
        Test::new("long_rows_bool", |device| long_rows(device, bool_dtype(device))).tuned(long),
        Test::new("long_columns", long_columns).tuned(long),
        Test::new("strided_columns", long_columns)
            .tuned(Tuning { strided_elements: usize::MAX, ..long }),
        Test::new("topk_of_columns", topk_of_columns).tuned(Tuning { parted_row: 0, ..usual }),
        Test::new("topk_of_crowded_units", topk_of_crowded_units).tuned(Tuning {
            busy_cubes: 1,
            few_items: 999,
            ..usual
        }),
        Test::new("k_around_thresholds", k_around_thresholds).tuned(usual),
        Test::new("webgpu_limits", every_regime).tuned(webgpu_limits()),
        Test::new("two_grid_axes", every_regime)
            .tuned(Tuning { cubes_per_axis: 7, ..webgpu_limits() }),
        Test::new("wide_addresses", every_regime)
            .tuned(Tuning { wide_addresses: true, ..webgpu_limits() }),
        Test::new("busy_device", busy_device).tuned(Tuning { busy_cubes: 1, ..usual }),
    ]);
    tests
}

/// Sends rows of a few thousand down the sort's paths for long ones.
pub fn partitioning() -> Tuning {
    Tuning { row_tile: 1024, reread_elements: 0, strided_elements: 0, ..Tuning::default() }
}

/// Tests for each strategy's name, family, row count, row length and forcing tuning.
pub fn on_every_pattern(strategies: &[(&str, Family, usize, usize, Tuning)]) -> Tests {
    let mut tests = Vec::new();
    for &(name, family, count, len, tuning) in strategies {
        let [narrow, wide] = [DType::F32, DType::I64].map(|dtype| {
            let run = move |device: &Device| {
                for pattern in PATTERNS {
                    Case::rows(dtype, count, len, pattern).check_family(device, family);
                }
            };
            Test::new(format!("{name}_{}", dtype.name()), run).needs(dtype).tuned(tuning)
        });
        tests.extend([narrow, wide.repeated()]);
    }
    tests
}

fn check_all(device: &Device, case: Case) {
    for family in FAMILIES {
        case.check(device, &family.rules(case.shape[case.dim])[..1]);
    }
}

fn long_rows(device: &Device, dtype: DType) {
    for pattern in ["bits", "special", "normal"] {
        check_all(device, Case::rows(dtype, 2, 5000, pattern));
    }
}

/// Small values beside a few huge ones, in whole rows and in the buckets of a partition.
fn crowded_integers(device: &Device, dtype: DType) {
    for (pattern, len) in [("heavy", 900), ("masked", 900), ("heavy", 5000), ("zipf:1e18", 5000)] {
        let rules = [Order::Ascending, Order::Descending].map(|order| first(len, order));
        Case::rows(dtype, 2, len, pattern).check(device, &rules);
    }
}

fn long_columns(device: &Device) {
    for count in [2, 37] {
        check_all(device, Case::rows(DType::F32, count, 2500, "special").columns());
    }
}

/// Rows in several parts, and columns that are too many to be shared out.
fn topk_listed(device: &Device, dtype: DType) {
    let rules = [(2, Order::Descending), (3001, Order::Ascending), (9001, Order::Descending)]
        .map(|(k, order)| Rule::First { k, order, by_index: true });
    for pattern in ["normal", "special", "equal", "nans"] {
        Case::rows(dtype, 2, 9001, pattern).check(device, &rules);
    }
    Case::rows(dtype, 5, 9001, "few").columns().check(device, &rules);
}

fn topk_of_columns(device: &Device) {
    for pattern in PATTERNS {
        Case::rows(DType::F32, 3, 3000, pattern).columns().check_family(device, Family::Topk);
    }
}

/// The best elements all fall to four units of a team of 128, so the others bound nothing and the board
/// overflows.
fn topk_of_crowded_units(device: &Device) {
    for trend in [1, -1] {
        let values: Vec<i64> = (0..16_000)
            .map(|at| {
                if (at / 4 % 128 + 128 - at / 512) % 128 < 4 { 20_000 + trend * at } else { at % 7 }
            })
            .collect();
        let rules =
            [false, true].map(|by_index| Rule::First { k: 7, order: Order::Descending, by_index });
        check_tensor(ints(&values, device), 0, &rules, "crowded");
    }
}

fn k_around_thresholds(device: &Device) {
    let ks = [1, 4, 16, 64, 500, 2000].into_iter().flat_map(|k| [k - 1, k, k + 1]);
    let rules: Vec<Rule> = ks.map(|k| first(k, Order::Descending)).collect();
    for pattern in ["normal", "masked"] {
        Case::rows(DType::F32, 2, 4000, pattern).check(device, &rules);
    }
}

fn every_regime(device: &Device) {
    for (count, len) in [(3000, 5), (300, 100), (9, 15_000)] {
        check_all(device, Case::rows(DType::F32, count, len, "special"));
    }
}

/// The shapes of cube that large inputs get.
fn busy_device(device: &Device) {
    for (count, len) in [(300, 20), (40, 256), (9, 1000)] {
        for pattern in ["normal", "few"] {
            let case = Case::rows(DType::F32, count, len, pattern);
            check_all(device, case);
            check_all(device, case.columns());
        }
    }
}
