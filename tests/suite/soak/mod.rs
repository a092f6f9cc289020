//! Seeded random cases of every op, against the reference: a test for each family and dtype.
//!
//! `SUITE_CASES` sets how many cases each test runs, and `SUITE_SEED` the first seed.

mod counts;
mod draw;
mod gradients;
mod matrices;
mod numbers;
mod picks;

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::prelude::*;
use burn::tensor::{BoolStore, DType};
use burn_extra_ops::testing::{NumericTuning, Tuning};

use crate::harness::*;
use crate::strategies::partitioning;
use draw::Draw;

/// Those of one width are neighbours, as they share kernels.
const DTYPES: [DType; 13] = {
    use DType::*;
    [F32, I32, U32, F64, I64, U64, F16, BF16, I16, U16, I8, U8, Bool(BoolStore::Native)]
};

/// A name, the dtypes that it takes, and a function that draws one case and checks it.
type Family = (&'static str, fn(&DType) -> bool, fn(&mut Draw));

const FAMILIES: [Family; 20] = {
    let (any, float) = (|_: &DType| true, DType::is_float);
    let int = |dtype: &DType| dtype.is_int() || dtype.is_uint();
    [
        ("sort", any, picks::sort),
        ("topk", any, picks::topk),
        ("nth", any, picks::nth),
        ("mode", any, picks::mode),
        ("quantile", float, picks::quantile),
        ("top_p", float, picks::top_p),
        ("unique", any, counts::unique),
        ("bincount", int, counts::bincount),
        ("compact", int, counts::compact),
        ("csc", int, counts::csc),
        ("aminmax", any, numbers::aminmax),
        ("statistics", float, numbers::statistics),
        ("scan", |dtype| !dtype.is_bool(), numbers::scan),
        ("search", any, numbers::search),
        ("addr", any, matrices::addr),
        ("pivots", int, matrices::pivots),
        ("lu_unpack", float, matrices::lu_unpack),
        ("lu_factor", float, matrices::lu_factor),
        ("lu_solve", float, matrices::lu_solve),
        ("gradients", |dtype| dtype.is_float() && dtype.size() >= 4, gradients::gradients),
    ]
};

pub fn tests() -> Tests {
    let mut tests = Vec::new();
    for (family, takes, case) in FAMILIES {
        for (number, dtype) in DTYPES.into_iter().filter(takes).enumerate() {
            let name = format!("{family}_{}", dtype.name());
            tests.push(test(name.clone(), dtype, case, number == 0));
            if number == 0 || dtype == DType::I64 {
                tests.push(test(name + "_scaled_down", dtype, case, false).tuned(scaled_down()));
            }
        }
    }
    tests
}

/// Sends thousands of elements down the paths for millions.
pub fn scaled_down() -> Tuning {
    let numeric = NumericTuning {
        indexed_values: 0,
        scan_items: 4,
        reduce_cubes: 8,
        factor_columns: 16,
        panel_columns: 8,
        solve_rows: 32,
        ..NumericTuning::default()
    };
    Tuning {
        count: crate::count::small_device().count,
        numeric,
        busy_cubes: 4,
        fan_out: 16,
        team_units: 64,
        team_items: 8,
        reread_row: 1024,
        parted_row: 2048,
        weighing_units: 128,
        weighing_items: 8,
        ..partitioning()
    }
}

/// A GPU compiles kernels for most cases of a short run, so by default it takes only the `usual` tests.
fn test(name: String, dtype: DType, case: fn(&mut Draw), usual: bool) -> Test {
    let test = Test::new(name.clone(), move |device| {
        let dtype = if dtype.is_bool() { bool_dtype(device) } else { dtype };
        soak(&format!("{}::soak::{name}", backend(device)), device, dtype, case);
    });
    let is_left_out = move |device: &Device| {
        !usual && backend(device) != "flex" && setting("SUITE_CASES").is_none()
    };
    test.unless(move |device| is_left_out(device).then(|| "it needs SUITE_CASES".into()))
        .needs(dtype)
}

fn soak(name: &str, device: &Device, dtype: DType, case: fn(&mut Draw)) {
    let first = setting("SUITE_SEED").unwrap_or(0);
    let cases = setting("SUITE_CASES").unwrap_or(if backend(device) == "flex" { 6 } else { 2 });
    let mut failures = 0;
    for seed in first..first + cases {
        let mut draw = Draw::new(name, seed, device, dtype);
        if catch_unwind(AssertUnwindSafe(|| draw.run(case))).is_err() {
            failures += 1;
            eprintln!("REPRODUCE: {} # {}", command(name, seed), draw.notes.join("; "));
        }
    }
    println!("{name} ran {cases} cases, and {failures} failed");
    assert_eq!(failures, 0, "cases of {name} failed");
}

fn command(name: &str, seed: u64) -> String {
    let inherited = ["SUITE_INT", "SUITE_LIMITS"]
        .into_iter()
        .filter_map(|name| Some(format!("{name}={} ", std::env::var(name).ok()?)));
    let features = [
        (cfg!(feature = "cuda"), " --features cuda"),
        (cfg!(feature = "rocm"), " --features rocm"),
        (cfg!(feature = "vulkan"), " --features vulkan"),
        (!cfg!(feature = "fusion"), " --no-default-features"),
    ];
    format!(
        "{}SUITE_SEED={seed} SUITE_CASES=1 cargo test{} --test suite -- --exact {name}",
        String::from_iter(inherited),
        String::from_iter(features.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag))),
    )
}
