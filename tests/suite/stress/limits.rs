//! Past a limit of the device or of an op, the message names the limit.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order::Ascending;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, buffer_limit};

use crate::harness::*;

pub fn tests() -> Tests {
    let usual = Tuning::default();
    vec![
        Test::new("outputs", outputs).tuned(usual),
        Test::new("elements", elements).tuned(usual),
        Test::new("indices", indices).tuned(usual).unless(|device| {
            (index_dtype(device) != DType::I32).then(|| "no row outgrows 64-bit indices".into())
        }),
        Test::new("scratch", scratch).tuned(Tuning { buffer_bytes: 1000, ..usual }),
        Test::new("memory", memory).tuned(usual),
    ]
}

/// One element, repeated by strides of 0.
fn repeated<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::<D>::ones([1; D], device).expand(shape)
}

fn repeated_ids(len: usize, device: &Device) -> Tensor<1, Int> {
    ints(&[1], device).expand([len])
}

fn outputs(device: &Device) {
    const SIDE: usize = 1 << 20;
    let limit = buffer_limit(device).expect("a GPU").to_string();
    let (x, line) = (|| repeated([SIDE; 2], device), || repeated([SIDE], device));
    let words = |op| [op, "buffer limit", &limit];
    assert_refused(&words("argsort_stable"), || x().argsort_stable(1, Ascending));
    assert_refused(&words("topk_stable"), || x().topk_stable(SIDE / 2, 1, Ascending));
    assert_refused(&words("top_p_mask"), || x().top_p_mask(0.5, 1));
    assert_refused(&words("top_p_mask"), || x().top_p_mask(0.0, 1));
    assert_refused(&words("prefix_sum"), || x().prefix_sum(1));
    assert_refused(&words("searchsorted"), || line().searchsorted(x(), Side::Left));
    assert_refused(&words("addr"), || line().addr(line(), line(), 1, 1));
    assert_refused(&words("lu_factor"), || x().lu_factor::<1>());
    assert_refused(&words("lu_unpack"), || x().lu_unpack(repeated_ids(SIDE, device)));
    assert_refused(&words("lu_solve"), || x().lu_solve(repeated_ids(SIDE, device), x()));
    assert_refused(&words("nansum"), || repeated([SIDE, SIDE, 2], device).nansum(2));
}

fn elements(device: &Device) {
    let (ids, words) = (|| repeated_ids(1 << 31, device), |op| [op, "2147483647"]);
    assert_refused(&words("unique"), || ids().unique());
    assert_refused(&words("bincount"), || ids().bincount(2));
    assert_refused(&words("pivots_to_permutation"), || {
        ids().unsqueeze_dim::<2>(1).pivots_to_permutation(1)
    });
    let few = || ints(&[1], device);
    assert_refused(&words("unique_compact"), || {
        unique_compact(few(), ids(), few(), IdOrder::FirstSeen)
    });
    assert_refused(&["nansum", "4293918719"], || repeated([1 << 32], device).nansum(0));
}

fn indices(device: &Device) {
    let (x, words) = (|| repeated([(1 << 31) + 1], device), |op| [op, "I32", "cannot hold"]);
    assert_refused(&words("topk_stable"), || x().topk_stable_with_indices(1, 0, Ascending));
    assert_refused(&words("median_stable"), || x().median_stable_with_indices(0));
    assert_refused(&words("mode"), || x().mode_with_indices(0));
    assert_refused(&words("aminmax"), || x().aminmax_with_indices(0));
    assert_refused(&words("searchsorted"), || x().searchsorted(repeated([1], device), Side::Left));
}

/// Under fusion the op runs later, so the message comes from the first read of a result.
fn scratch(device: &Device) {
    let x = || floats::<1>(&[1.0; 100_000][..], device);
    assert_refused(&["needs a buffer", "limit is 1000"], || x().mode(0).into_data());
    assert_refused(&["needs a buffer", "limit is 1000"], || x().unique());
    assert_eq!(to_floats(floats::<1>([2.0, 1.0], device).sort_stable(0, Ascending)), [1.0, 2.0]);
}

/// A large allocation is checked at once, and a small one shows when a result is read.
fn memory(device: &Device) {
    let x = || ints(&[2, 1], device);
    let full = Tuning { failing_allocation: Some(0), ..Tuning::default() };
    tune(Tuning { buffer_bytes: 32, ..full });
    assert_refused(&["out of memory"], || x().sort_stable(0, Ascending).into_data());
    tune(Tuning { buffer_bytes: 32, ..full });
    assert_refused(&["out of memory"], || x().bincount(3).unwrap());
    tune(full);
    assert!(matches!(x().bincount(3), Err(Error::Device(_))));
    tune(Tuning::default());
    assert_eq!(to_ints(x().sort_stable(0, Ascending)), [1, 2]);
}
