//! Every GPU strategy and fallback, forced at small sizes and run on every pattern.

mod single_outputs;

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order;
use burn_extra_ops::testing::{Rule, Tuning};

use crate::harness::*;
use crate::patterns::PATTERNS;
use crate::pick::{Case, FAMILIES, Family, first};

pub fn tests() -> Tests {
    let usual = Tuning::default();
    let small_tiles = partitioning();
    let small_teams = Tuning { team_units: 16, team_items: 8, reread_row: 256, ..small_tiles };
    let filtering = Tuning { filtered_elements: 0, team_units: 64, team_items: 8, ..small_tiles };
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
        ("topk_in_a_team", Family::Topk, 3, 2000, usual),
        ("topk_by_sorting", Family::Topk, 2, 3000, Tuning { unit_row: 4000, ..small_tiles }),
        ("topk_in_parts", Family::Topk, 2, 3000, small_teams),
        ("topk_in_chunks", Family::Topk, 4, 250, Tuning { busy_cubes: 4, ..small_teams }),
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
    tests.extend(single_outputs::tests());
    tests.extend([
        Test::new("long_rows_bool", |device| long_rows(device, bool_dtype(device))).tuned(long),
        Test::new("long_columns", long_columns).tuned(long),
        Test::new("strided_columns", long_columns)
            .tuned(Tuning { strided_elements: usize::MAX, ..long }),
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
    Tuning {
        row_tile: 1024,
        most_parts: 0,
        reread_elements: 0,
        strided_elements: 0,
        ..Tuning::default()
    }
}

/// Tests for each strategy's name, family, row count, row length and forcing tuning.
pub fn on_every_pattern(strategies: &[(&str, Family, usize, usize, Tuning)]) -> Tests {
    let mut tests = Vec::new();
    for &(name, family, count, len, tuning) in strategies {
        for dtype in [DType::F32, DType::I64] {
            let run = move |device: &Device| {
                for pattern in PATTERNS {
                    Case::rows(dtype, count, len, pattern).check_family(device, family);
                }
            };
            tests.push(
                Test::new(format!("{name}_{}", dtype.name()), run).needs(dtype).tuned(tuning),
            );
        }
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

fn long_columns(device: &Device) {
    for count in [2, 37] {
        check_all(device, Case::rows(DType::F32, count, 2500, "special").columns());
    }
}

fn k_around_thresholds(device: &Device) {
    let ks = [1, 2, 16, 64, 128, 1000, 2000].into_iter().flat_map(|k| [k - 1, k, k + 1]);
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
