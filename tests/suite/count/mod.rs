//! The ops that count or number equal elements.

mod compact;

use burn_extra_ops::testing::{CountTuning, Tuning};

use crate::harness::Tests;
use crate::pick::Family;
use crate::strategies::on_every_pattern;

pub fn tests() -> Tests {
    let usual = Tuning::default();
    let mut tests = on_every_pattern(&[
        ("mode_in_a_unit", Family::Mode, 70, 27, usual),
        ("mode_in_a_team", Family::Mode, 3, 2000, usual),
        ("mode_merged", Family::Mode, 3, 2000, Tuning { count: short_chunks(), ..usual }),
    ]);
    tests.extend(compact::tests());
    tests
}

/// Sends rows of a few thousand down the paths for long ones.
pub fn short_chunks() -> CountTuning {
    CountTuning { chunk: 256, ..CountTuning::default() }
}
