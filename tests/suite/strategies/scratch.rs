//! The bounds on scratch memory for f16, which under WGSL hold only while halves share words.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, allocated_bytes};

use super::partitioning;
use crate::harness::*;
use crate::patterns::generate;
use crate::pick::{Case, first};

pub fn tests() -> Tests {
    let tests = [
        Test::new("scratch_of_halves", bounds).tuned(partitioning()),
        Test::new("unaligned_halves", unaligned_halves).tuned(Tuning::default()),
    ];
    tests.map(|test| test.needs(DType::F16)).into()
}

fn bounds(device: &Device) {
    let dtype = DType::F16;
    let (shape, width) = ([5, 8000], dtype.size());
    let x = upload::<2, Float>(generate("normal", dtype, &shape, 1, 1), device);
    let (elements, index) = (shape[0] * shape[1], index_dtype(device).size());
    let held = |call: &dyn Fn(Tensor<2>) -> TensorData| {
        let before = allocated_bytes();
        call(x.clone());
        allocated_bytes() - before
    };
    let up = Order::Ascending;
    for (bytes, held) in [
        (width, held(&|x| x.sort_stable(1, up).into_data())),
        (index, held(&|x| x.argsort_stable(1, up).into_data())),
    ] {
        let outputs = bytes * elements;
        assert!(held >= outputs && held - outputs < outputs * 3 / 2, "{held} bytes for {outputs}");
    }
    let held = held(&|x| x.topk_stable_with_indices(5, 1, up).0.into_data());
    assert!(held < width * elements / 10, "top-k holds {held} bytes");
}

/// Rows that start and end within a word, and an f16 payload.
fn unaligned_halves(device: &Device) {
    let case = Case::rows(DType::F16, 3, 201, "special");
    case.check(device, &[first(5, Order::Descending), first(201, Order::Ascending)]);
    let keys = upload::<2, Float>(generate("special", DType::F16, &[3, 201], 1, 1), device);
    let (sorted, moved) = keys.clone().sort_by_key_stable(keys, 1, Order::Descending);
    assert_same(&moved.into_data(), &sorted.into_data(), "keys as their own payload");
}
