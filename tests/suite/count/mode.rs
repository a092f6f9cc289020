//! Each way to find a mode. The tests of all picking ops cover dtypes, layouts and lengths.

use burn::prelude::*;
use burn::tensor::{BoolStore, DType};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{CountTuning, Rule, Tuning};

use super::{hostile_ids, short_chunks, small_device};
use crate::harness::*;
use crate::numeric::in_pools;
use crate::patterns::generate;
use crate::pick::{Case, Family, check_tensor};
use crate::strategies::on_every_pattern;

pub fn tests() -> Tests {
    let (usual, small) = (Tuning::default(), small_device());
    let merged = Tuning { count: short_chunks(), ..usual };
    let mut tests = on_every_pattern(&[
        ("in_a_unit", Family::Mode, 70, 27, usual),
        ("in_a_team", Family::Mode, 3, 2000, usual),
        ("merged", Family::Mode, 3, 2000, merged),
        ("by_census", Family::Mode, 2, 9000, small),
    ]);
    let split = Tuning { count: CountTuning { majority_words: 0, ..small.count }, ..small };
    let sliced = Tuning { count: CountTuning { census_elements: 20_000, ..small.count }, ..small };
    let narrow = per_dtype("close_values", &[DType::BF16, DType::I16, DType::I8], close_values);
    tests.extend(narrow.into_iter().map(|test| test.tuned(small)));
    tests.extend([
        Test::new("ranges_in_a_team", |device| ranges(device, 3, 2000, &[2047, 2048, 2049])),
        Test::new("ranges_by_census", |device| ranges(device, 1, 30_000, &[512, 513, 2048, 2049]))
            .tuned(small),
        Test::new("rows_of_both_kinds", |device| mixed_rows(device, 200)),
        Test::new("rows_of_both_kinds_by_census", |device| mixed_rows(device, 9000)).tuned(sliced),
        Test::new("hostile_ids_in_a_team", |device| hostile(device, 2000)).needs(DType::I64),
        Test::new("hostile_ids_by_census", |device| hostile(device, 9000))
            .needs(DType::I64)
            .tuned(small),
        in_pools("ties_between_threads", ties_between_threads),
        Test::new("majority", majority).tuned(small),
        Test::new("majority_by_census", majority).tuned(split),
        Test::new("long_rows", long_rows).tuned(usual),
    ]);
    tests
}

/// Ranges on both sides of the number of counters, where many values tie.
fn ranges(device: &Device, count: usize, len: usize, ranges: &[usize]) {
    for &range in ranges {
        let value = |at: usize| [0, range - 1, at * 7919 % range][(at % 50).min(2)] as f32 - 700.0;
        let values = TensorData::new((7..count * len + 7).map(value).collect(), [count, len]);
        check_tensor(floats::<2>(values, device), 1, &[Rule::Mode], &format!("range {range}"));
    }
}

/// Each row decides for itself, and a single element can spoil its range.
fn mixed_rows(device: &Device, len: usize) {
    let strays = [0.0, 0.5, f32::NAN, -0.0, 1e9, f32::from_bits(1), f32::NEG_INFINITY, 3.0];
    let row = |stray| (0..len).map(move |at| if at == len / 3 { stray } else { (at % 7) as f32 });
    // The keys of these are so close that NaN gets a counter, and the highest count.
    let close = [f32::NAN, f32::INFINITY, f32::NAN, f32::MAX].into_iter().cycle().take(len);
    let values = strays.into_iter().flat_map(row).chain(vec![f32::NAN; len]).chain(close).collect();
    let x = floats::<2>(TensorData::new(values, [strays.len() + 2, len]), device);
    check_tensor(x, 1, &[Rule::Mode], "mixed rows");
}

/// Too far apart for counters, and so many that threads share the sorted row.
fn ties_between_threads(device: &Device) {
    let pairs = Vec::from_iter((0..140_000).map(|at| (70_000 - at / 2) * 7919 + at / 2 % 2));
    assert_eq!(to_ints(ints(&pairs, device).mode_with_indices(0).1), [139_998]);
}

fn hostile(device: &Device, len: usize) {
    for (name, ids) in hostile_ids(DType::I64, len) {
        check_tensor(upload::<1, Int>(ids, device), 0, &[Rule::Mode], name);
    }
}

fn close_values(device: &Device, dtype: DType) {
    for (len, pattern) in [(200, "lowbits"), (200, "few"), (9000, "lowbits"), (9000, "special")] {
        Case::rows(dtype, 2, len, pattern).check(device, &[Rule::Mode]);
    }
}

fn majority(device: &Device) {
    let dtype = bool_dtype(device);
    if dtype != DType::Bool(BoolStore::Native) {
        let stored = generate(
            "ids:3",
            if dtype.size() == 1 { DType::U8 } else { DType::U32 },
            &[9, 5000],
            1,
            1,
        );
        let stored = TensorData::from_bytes_vec(stored.as_bytes().to_vec(), [9, 5000], dtype);
        check_tensor(upload::<2, Bool>(stored, device), 1, &[Rule::Mode], "trues stored as 2");
    }
    for len in [5000, 5001] {
        for pattern in ["ids:2", "equal", "saw", "masked", "highbits", "reversed"] {
            Case::rows(bool_dtype(device), 3, len, pattern).check(device, &[Rule::Mode]);
        }
        let late =
            Tensor::<1, Int>::from_data(TensorData::new((0..len as i32).collect(), [len]), device);
        check_tensor(late.clone().greater_elem(2402), 0, &[Rule::Mode], "late trues");
        check_tensor(late.lower_elem(2403), 0, &[Rule::Mode], "late falses");
    }
}

fn long_rows(device: &Device) {
    for pattern in ["ids:100000", "normal"] {
        Case::rows(DType::F32, 1, 2_100_000, pattern).check(device, &[Rule::Mode]);
    }
}
