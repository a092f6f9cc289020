//! Counts of ids.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::reference;

use super::{hostile_ids, small_device};
use crate::harness::*;
use crate::numeric::{at_every_level, in_pools};
use crate::patterns::generate;

pub fn tests() -> Tests {
    let mut tests =
        tests![known_answers, ids_outside, sizes, views, without_waiting, too_many_bins];
    tests.extend(per_dtype("dtype", &INTS, dtype));
    tests.push(Test::new("sizes_on_a_small_device", sizes).tuned(small_device()));
    let hostile = per_dtype("hostile", &[DType::I64], hostile);
    tests.extend(hostile.into_iter().map(|test| test.tuned(small_device())));
    tests.extend([
        in_pools("tallies", |device| {
            let ids = upload::<1, Int>(generate("zipf:9000", DType::I64, &[100_001], 0, 1), device);
            [8990, 9000, 270_000].into_iter().for_each(|bins| check(ids.clone(), bins, "zipf"));
        }),
        at_every_level("dtype", |device| dtype(device, DType::I32)),
    ]);
    tests
}

pub fn check<const D: usize>(ids: Tensor<D, Int>, bins: usize, what: &str) {
    let want = reference::bincount(&ids.to_data(), bins, index_dtype(&ids.device()));
    let what = format!("{:?} ids in {bins} bins, {what}", ids.dims());
    match (ids.bincount(bins), want) {
        (Ok(got), Ok(want)) => assert_same(&got.into_data(), &want, &what),
        (Err(Error::IdOutsideBins { position, .. }), Err(want)) => {
            assert_eq!(position, want, "{what}")
        }
        (got, want) => panic!("{what}: {:?} where the reference has {:?}", got.err(), want.err()),
    }
}

fn known_answers(device: &Device) {
    let counts = |ids, bins| to_ints(ints(ids, device).bincount(bins).unwrap());
    assert_eq!(counts(&[1, 3, 1, 0], 5), [1, 2, 0, 1, 0]);
    assert_eq!(counts(&[], 2), [0, 0]);
    assert!(counts(&[], 0).is_empty());
}

fn ids_outside(device: &Device) {
    let error = |ids, bins| ints(ids, device).bincount(bins).unwrap_err();
    assert_eq!(error(&[0, 3, 9], 3).to_string(), "id 3 at position 1 is outside the bins 0..3");
    assert_eq!(error(&[2, 2, -1], 3), Error::IdOutsideBins { id: -1, position: 2, bins: 3 });
    assert_eq!(error(&[0], 0), Error::IdOutsideBins { id: 0, position: 0, bins: 0 });
    let matrix = ints(&[0, 7, 1, 1], device).reshape([2, 2]).transpose();
    assert_eq!(
        matrix.bincount(2).unwrap_err(),
        Error::IdOutsideBins { id: 7, position: 2, bins: 2 }
    );
}

/// More bins than a narrow dtype has ids must not let its negative ones in.
fn dtype(device: &Device, dtype: DType) {
    for pattern in ["ids:100", "few", "special", "highbits"] {
        check(upload::<1, Int>(generate(pattern, dtype, &[500], 0, 1), device), 300, pattern);
    }
}

fn sizes(device: &Device) {
    for bins in [1, 511, 512, 513, 2048, 2049, 57_345, 65_536, 65_537, 400_000] {
        for (len, pattern) in [(1, "ids"), (8193, "ids"), (70_000, "ids"), (70_000, "zipf")] {
            let ids = generate(&format!("{pattern}:{bins}"), DType::I32, &[len], 0, 2);
            check(upload::<1, Int>(ids, device), bins, pattern);
        }
    }
}

fn hostile(device: &Device, dtype: DType) {
    for (name, ids) in hostile_ids(dtype, 9000) {
        check(upload::<1, Int>(ids, device), 9000, name);
    }
}

fn views(device: &Device) {
    for view in View::all(2) {
        let make = |shape: &[usize]| upload(generate("ids:9", DType::I32, shape, 0, 3), device);
        check(view.of::<2, Int>([7, 30], make), 9, &format!("{view:?}"));
    }
}

fn without_waiting(device: &Device) {
    let deferred = |bins| ints(&[2, 0, 2], device).bincount_deferred(bins);
    assert_eq!(to_ints(pollster::block_on(deferred(3).wait_async()).unwrap()), [1, 0, 2]);
    let Padded { value, lens, faulty } = deferred(3).into_padded();
    assert_eq!([value, lens, faulty.int()].map(to_ints), [vec![1, 0, 2], vec![], vec![0]]);
    assert_eq!(to_ints(deferred(2).into_padded().faulty.int()), [1]);
}

fn too_many_bins(device: &Device) {
    assert_refused(&["bincount", "2147483648 bins"], || ints(&[0], device).bincount(1 << 31));
}
