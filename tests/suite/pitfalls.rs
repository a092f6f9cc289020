//! Faults that other libraries have shipped, each with its right answer written out.

use burn::prelude::*;
use burn::tensor::{BoolStore, DType};
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{Tuning, buffer_limit};

use crate::harness::*;
use crate::patterns::generate;
use crate::pick::{Case, FAMILIES, first};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

pub fn tests() -> Tests {
    let mut tests = tests![
        sign_bit_nan,
        ties_in_both_directions,
        signed_zeros,
        subnormals,
        finite_sentinel,
        nan_in_topk,
        tie_order,
        k_at_its_ends,
        row_length_ceilings,
        row_count_ceilings,
        stride_zero,
        empty_shapes,
        indices_feed_gather,
        stored_bools,
        mode_ties,
        mode_with_nan,
        median_with_nan,
    ];
    tests.push(Test::new("new_values_of_k", new_values_of_k).large());
    tests.extend(per_dtype("nan_in", &[DType::F16, DType::BF16], nan_in_half_types));
    tests.push(Test::new("offsets_past_32_bits", offsets_past_32_bits).tuned(Tuning::default()));
    tests
}

/// Asserts the indices, and that the values are the input's bits at them.
#[track_caller]
fn assert_picks(input: &[f32], (values, indices): (Tensor<1>, Tensor<1, Int>), want: &[i64]) {
    assert_eq!(to_ints(indices), want);
    let bits: Vec<u32> = to_floats(values).into_iter().map(f32::to_bits).collect();
    assert_eq!(bits, want.iter().map(|&index| input[index as usize].to_bits()).collect::<Vec<_>>());
}

#[track_caller]
fn assert_sorts(device: &Device, input: &[f32], order: Order, want: &[i64]) {
    assert_picks(input, floats(input, device).sort_stable_with_indices(0, order), want);
}

#[track_caller]
fn assert_largest(device: &Device, input: &[f32], want: &[i64]) {
    assert_picks(
        input,
        floats(input, device).topk_stable_with_indices(want.len(), 0, Descending),
        want,
    );
}

fn sign_bit_nan(device: &Device) {
    assert_sorts(device, &[-NAN, NAN, -INF, INF, -1.0, 1.0], Ascending, &[2, 4, 5, 3, 0, 1]);
}

fn ties_in_both_directions(device: &Device) {
    let input = [NAN, 0.0, -0.0, -NAN, 1.0, -INF, 0.0];
    assert_sorts(device, &input, Ascending, &[5, 1, 2, 6, 4, 0, 3]);
    assert_sorts(device, &input, Descending, &[0, 3, 4, 1, 2, 6, 5]);
}

fn signed_zeros(device: &Device) {
    assert_sorts(device, &[0.0, -0.0], Ascending, &[0, 1]);
}

fn subnormals(device: &Device) {
    assert_sorts(device, &[1e-45, 0.0, -1e-45], Ascending, &[2, 1, 0]);
}

fn nan_in_half_types(device: &Device, dtype: DType) {
    let x = Tensor::<1>::from_data([3.0, NAN, 1.0], (device, dtype));
    let (values, indices) = x.sort_stable_with_indices(0, Ascending);
    let values = to_floats(values);
    assert_eq!(
        (&values[..2], values[2].is_nan(), to_ints(indices)),
        (&[1.0, 3.0][..], true, vec![2, 0, 1])
    );
}

fn finite_sentinel(device: &Device) {
    assert_largest(device, &[1.0, -INF, -INF, -INF], &[0, 1]);
    assert_largest(device, &[&[1.0][..], &[-INF; 99]].concat(), &[0, 1]);
}

fn nan_in_topk(device: &Device) {
    assert_largest(device, &[1.0, -NAN, 0.0, -0.0, NAN, -INF, 1.0, INF], &[1, 4, 7, 0]);
}

fn tie_order(device: &Device) {
    assert_largest(device, &[3.0, 2.0, 3.0, 2.0, 1.0, 1.0], &[0, 2]);
}

fn k_at_its_ends(device: &Device) {
    assert_largest(device, &[1.0, 3.0, 2.0], &[]);
    assert_largest(device, &[1.0, 3.0, 2.0], &[1, 2, 0]);
}

fn new_values_of_k(device: &Device) {
    Case::rows(DType::F32, 2, 4096, "normal")
        .check(device, &[13, 50, 300].map(|k| first(k, Descending)));
    const LEN: i64 = 2_000_000;
    let shuffled = |at: i64| at * 7919 % LEN;
    let row: Vec<f32> = (0..LEN).map(|at| shuffled(at) as f32).collect();
    let (values, indices) =
        floats::<1>(&row[..], device).topk_stable_with_indices(1000, 0, Descending);
    let best = (LEN - 1000..LEN).rev();
    assert!(to_floats(values).into_iter().eq(best.clone().map(|value| value as f32)));
    assert!(to_ints(indices).into_iter().map(shuffled).eq(best));
}

fn row_length_ceilings(device: &Device) {
    for len in [1025, 32_000, 32_769] {
        let rising: Vec<i64> = (0..len as i64).collect();
        let reversed = upload::<1, Float>(generate("reversed", DType::F32, &[len], 0, 0), device);
        assert!(to_ints(reversed.argsort_stable(0, Ascending)).iter().eq(rising.iter().rev()));
        assert_eq!(
            to_ints(floats::<1>(&vec![0.0; len][..], device).argsort_stable(0, Descending)),
            rising
        );
    }
}

fn row_count_ceilings(device: &Device) {
    for family in FAMILIES {
        Case::rows(DType::F32, 70_000, 3, "few").check(device, &family.rules(3)[..1]);
    }
}

fn stride_zero(device: &Device) {
    for order in [Ascending, Descending] {
        assert_eq!(
            to_ints(floats::<1>([5.0], device).expand([4]).argsort_stable(0, order)),
            [0, 1, 2, 3]
        );
    }
}

fn empty_shapes(device: &Device) {
    assert_eq!(
        Tensor::<1>::empty([0], device).sort_stable(0, Ascending).into_data().shape().dims(),
        [0]
    );
    for shape in [[3, 0], [0, 3]] {
        for dim in 0..2 {
            let (values, indices) =
                Tensor::<2>::empty(shape, device).sort_stable_with_indices(dim, Ascending);
            assert_eq!(
                (values.into_data().shape().dims(), indices.into_data().shape().dims()),
                (shape, shape)
            );
        }
    }
    let no_rows = || Tensor::<2>::empty([0, 3], device);
    assert_eq!(no_rows().topk_stable(2, 1, Descending).into_data().shape().dims(), [0, 2]);
    assert_eq!(no_rows().mode(1).into_data().shape().dims(), [0, 1]);
    assert_eq!(no_rows().median_stable(1).into_data().shape().dims(), [0, 1]);
}

fn indices_feed_gather(device: &Device) {
    let x = floats::<2>([[2.0, 9.0, 4.0], [7.0, 1.0, 8.0]], device);
    let (_, indices) = x.clone().topk_stable_with_indices(2, 1, Descending);
    assert_eq!(indices.dtype(), index_dtype(device));
    assert_eq!(to_floats(x.gather(1, indices)), [9.0, 4.0, 8.0, 7.0]);
}

/// Right where the device can hold such a tensor, and refused where it cannot.
fn offsets_past_32_bits(device: &Device) {
    const SHAPE: [usize; 2] = [65_537, 65_536];
    if !device.supports_dtype(DType::U8)
        || buffer_limit(device).expect("a GPU") < 4 * (SHAPE[0] * SHAPE[1]) as u64
    {
        let huge = Tensor::<2>::zeros([1, 1], device).expand([1 << 24, SHAPE[1]]);
        return assert_refused(&["sort_stable", "buffer limit"], || huge.sort_stable(1, Ascending));
    }
    let last_row = Tensor::<2, Int>::from_data(
        generate("ids:200", DType::U8, &[1, SHAPE[1]], 1, 1),
        (device, DType::U8),
    );
    let x = Tensor::<2, Int>::zeros(SHAPE, (device, DType::U8))
        .slice_assign([SHAPE[0] - 1..SHAPE[0], 0..SHAPE[1]], last_row.clone());
    let ops: [fn(Tensor<2, Int>) -> Tensor<2, Int>; 4] = [
        |x| x.topk_stable_with_indices(3, 1, Descending).1,
        |x| x.median_stable_with_indices(1).1,
        |x| x.mode_with_indices(1).1,
        |x| x.sort_stable(1, Ascending),
    ];
    for op in ops {
        assert_eq!(to_ints(op(x.clone()).slice(SHAPE[0] - 1..)), to_ints(op(last_row.clone())));
    }
}

fn stored_bools(device: &Device) {
    // A native bool cannot hold a 2, so a device that stores those gets a plain true.
    let dtype = [BoolStore::U8, BoolStore::U32]
        .map(DType::Bool)
        .into_iter()
        .find(|&dtype| device.supports_dtype(dtype));
    let data = match dtype {
        Some(dtype) => {
            let bytes = [2u32, 0, 1]
                .into_iter()
                .flat_map(|stored| stored.to_le_bytes().into_iter().take(dtype.size()));
            TensorData::from_bytes_vec(bytes.collect(), [3], dtype)
        }
        None => [true, false, true].into(),
    };
    let x = upload::<1, Bool>(data, device);
    let (values, indices) = x.clone().sort_stable_with_indices(0, Ascending);
    assert_eq!(values.into_data().iter::<bool>().collect::<Vec<_>>(), [false, true, true]);
    assert_eq!((to_ints(indices), to_ints(x.mode_with_indices(0).1)), (vec![1, 0, 2], vec![0]));
}

fn mode_ties(device: &Device) {
    let input = [1.0, 2.0, 3.0, 3.0, 2.0];
    assert_picks(&input, floats(input, device).mode_with_indices(0), &[1]);
}

fn mode_with_nan(device: &Device) {
    let input = [NAN, 1.0, NAN, 1.0, NAN, 2.0];
    assert_picks(&input, floats(input, device).mode_with_indices(0), &[1]);
    for len in [3, 100, 20_000] {
        let input = vec![NAN; len];
        assert_picks(&input, floats(&input[..], device).mode_with_indices(0), &[0]);
    }
}

fn median_with_nan(device: &Device) {
    let input = [4.0, NAN, 1.0, 3.0, 2.0];
    assert_picks(&input, floats(input, device).median_stable_with_indices(0), &[1]);
    assert_picks(&input, floats(input, device).nanmedian_with_indices(0), &[4]);
    for len in [3, 100, 100_000] {
        let input = vec![-NAN; len];
        assert_picks(&input, floats(&input[..], device).nanmedian_with_indices(0), &[0]);
    }
}
