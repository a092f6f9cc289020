//! Laws that hold between ops, checked without the reference.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use rand::prelude::*;

use crate::harness::*;
use crate::patterns::{PATTERNS, generate};

pub fn tests() -> Tests {
    tests![sorting_is_idempotent_and_gathers, compaction_maps_back]
}

fn for_each_seed(cases: u64, check: impl Fn(&mut StdRng)) {
    (0..cases).for_each(|seed| check(&mut StdRng::seed_from_u64(seed)));
}

/// Below `2^bits`, with short lengths as likely as long ones.
fn length(rng: &mut StdRng, bits: u32) -> usize {
    2f64.powf(rng.random_range(0.0..bits as f64)) as usize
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
