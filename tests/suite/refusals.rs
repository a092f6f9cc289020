//! Wrong arguments panic at the call, with the op and the values in the message.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::Order::Ascending;
use burn_extra_ops::prelude::*;

use crate::harness::*;

pub fn tests() -> Tests {
    let mut tests = tests![
        dims,
        ranks,
        empty_reductions,
        quantized,
        addr_arguments,
        lu_shapes,
        compaction_arguments,
        other_device
    ];
    tests.push(Test::new("narrow_ids", narrow_ids).needs(DType::I8));
    tests
}

fn dims(device: &Device) {
    let x = || Tensor::<2>::zeros([2, 3], device);
    assert_refused(&["sort_stable", "dim 2", "rank 2"], || x().sort_stable(2, Ascending));
    assert_refused(&["mode", "dim -3"], || x().mode(-3));
    // With no rows, as NdArray would fill in every element.
    let rows_of = |len: usize| Tensor::<2>::empty([0, len], device);
    assert_refused(&["argsort_stable", "longer than"], || {
        rows_of(1 << 32).argsort_stable(1, Ascending)
    });
    if index_dtype(device) == DType::I32 {
        assert_refused(&["argsort_stable", "I32", "2147483648"], || {
            rows_of((1 << 31) + 1).argsort_stable(1, Ascending)
        });
    }
}

fn ranks(device: &Device) {
    let x = || Tensor::<2>::zeros([2, 3], device);
    assert_refused(&["topk_stable", "k = 4", "0..=3"], || x().topk_stable(4, 1, Ascending));
    assert_refused(&["topk_unsorted", "k = 3", "0..=2"], || x().topk_unsorted(3, 0, Ascending));
    assert_refused(&["kthvalue", "k = 0", "1..=3"], || x().kthvalue(0, 1));
    assert_refused(&["kthvalue", "k = 4"], || x().kthvalue(4, 1));
    assert_refused(&["quantile", "q = 1.5"], || {
        x().quantile(&[0.5, 1.5], 1, Interpolation::Linear)
    });
    assert_refused(&["top_p_mask", "p = NaN"], || x().top_p_mask(f64::NAN, 1));
    assert_refused(&["sort_by_key_stable", "[2, 3]", "[3, 2]"], || {
        x().sort_by_key_stable(x().transpose(), 1, Ascending)
    });
}

fn empty_reductions(device: &Device) {
    let x = || Tensor::<2>::empty([2, 0], device);
    assert_refused(&["mode", "length 0", "[2, 0]"], || x().mode(1));
    assert_refused(&["median_stable", "length 0"], || x().median_stable(1));
    assert_refused(&["nanmedian", "length 0"], || x().nanmedian(1));
    assert_refused(&["quantile", "length 0"], || x().quantile(&[0.5], 1, Interpolation::Lower));
}

fn quantized(device: &Device) {
    let x = quantized_ones(device);
    assert_refused(&["sort_stable", "quantized"], || x.sort_stable(1, Ascending));
}

fn addr_arguments(device: &Device) {
    let vector = || Tensor::<1>::ones([3], device);
    for beta in [0, 1] {
        let m = Tensor::<2>::ones([10, 10], device);
        assert_refused(&["addr", "[10, 10]", "[3, 3]"], || m.addr(vector(), vector(), beta, 1));
    }
    assert_refused(&["addr", "[1, 3, 3]"], || {
        Tensor::<3>::ones([1, 3, 3], device).addr(vector(), vector(), 1, 1)
    });
    let (m, u) = (|| Tensor::<2, Int>::ones([1, 1], device), || ints(&[1], device));
    assert_refused(&["addr", "beta = 0.5"], || m().addr(u(), u(), 0.5, 1));
    assert_refused(&["addr", "alpha = NaN"], || m().addr(u(), u(), 1, f32::NAN));
    assert_refused(&["addr", "U32", "differ"], || m().addr(u(), u().cast(DType::U32), 1, 1));
}

fn lu_shapes(device: &Device) {
    let lu = || Tensor::<2>::ones([3, 3], device);
    assert_refused(&["lu_unpack", "[3, 3]", "[3]", "[2]"], || {
        lu().lu_unpack(ints(&[1, 2], device))
    });
    assert_refused(&["lu_unpack", "not a matrix"], || {
        Tensor::<1>::ones([3], device).lu_unpack(ints(&[1], device))
    });
    assert_refused(&["pivots_to_permutation", "3 pivots", "2 rows"], || {
        ints(&[1, 1, 1], device).pivots_to_permutation(2)
    });
}

fn compaction_arguments(device: &Device) {
    let ids = || ints(&[1], device);
    let other = || ids().cast(DType::U32);
    assert_refused(&["unique_compact", "U32", "differ"], || {
        unique_compact(ids(), other(), ids(), IdOrder::FirstSeen)
    });
    let counts = IdOrder::FirstSeen.with_node_counts([5, 5]);
    assert_refused(&["2 node counts", "1 entries"], || {
        unique_compact_batched(vec![(ids(), ids(), ids())], counts)
    });
}

fn narrow_ids(device: &Device) {
    let ids = |len| Tensor::<1, Int>::zeros([len], (device, DType::I8));
    assert_refused(&["unique_compact", "I8", "200"], || {
        unique_compact(ids(200), ids(1), ids(1), IdOrder::FirstSeen)
    });
}

fn other_device(device: &Device) {
    let other = ["flex", "ndarray"]
        .map(|name| crate::devices::open(name).unwrap())
        .into_iter()
        .find(|other| other != device);
    let (m, u) = (Tensor::<2>::ones([1, 1], device), Tensor::<1>::ones([1], &other.unwrap()));
    assert_refused(&["addr", "different devices"], || m.addr(u.clone(), u, 1, 1));
}
