//! Sorts for values alone, indices alone or a payload, which carry less and get less scratch.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, reference};

use super::partitioning;
use crate::harness::*;
use crate::patterns::generate;
use crate::pick::first;

pub fn tests() -> Tests {
    let one_level = partitioning();
    let two_levels = Tuning { fan_out: 6, ..one_level };
    let forms = [
        ("slices_of_rows", DType::F32, [5, 4000], 1, two_levels),
        ("slices_of_columns", DType::F32, [4000, 9], 0, one_level),
        ("gathered", DType::F32, [1, 20_000], 1, one_level),
        ("gathered_twice", DType::F32, [1, 20_000], 1, two_levels),
        ("gathered_columns", DType::I64, [9000, 2], 0, Tuning { fan_out: 3, ..one_level }),
        ("gathered_overflows", DType::F32, [1, 9000], 1, Tuning { bucket_fill: 330, ..one_level }),
        ("digits_alone", DType::F16, [3, 5000], 1, one_level),
        ("digits_alone", DType::I16, [1, 9000], 1, one_level),
        ("digits_alone", DType::I8, [1, 9000], 1, one_level),
    ];
    let test = |(name, dtype, shape, dim, tuning): (&str, DType, _, _, _)| {
        let run = move |device: &Device| with_kind!(dtype, check(device, dtype, shape, dim));
        Test::new(format!("{name}_{}", dtype.name()), run).needs(dtype).tuned(tuning)
    };
    forms.map(test).into()
}

fn check<K: Basic>(device: &Device, dtype: DType, shape: [usize; 2], dim: usize) {
    let payload = floats::<2>(generate("normal", DType::F32, &shape, dim, 2), device);
    let orders = [Order::Ascending, Order::Descending].into_iter().cycle();
    for (pattern, order) in ["normal", "special", "nans", "equal", "sorted"].into_iter().zip(orders)
    {
        let data = generate(pattern, dtype, &shape, dim, 1);
        let [values, indices] =
            reference::pick(&data, dim, first(shape[dim], order), index_dtype(device));
        let x = upload::<2, K>(data, device);
        assert_same(&x.clone().sort_stable(dim, order).into_data(), &values, pattern);
        assert_same(&x.clone().argsort_stable(dim, order).into_data(), &indices, pattern);
        let (keys, moved) = x.sort_by_key_stable(payload.clone(), dim, order);
        assert_same(&keys.into_data(), &values, pattern);
        let gathered = payload.clone().gather(dim, upload::<2, Int>(indices, device));
        assert_same(&moved.into_data(), &gathered.into_data(), pattern);
    }
}
