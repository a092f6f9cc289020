//! Tensors past 2^31 and 2^32 elements. `SUITE_HUGE=1` runs them, on a device with about 70 GB, and
//! `SUITE_HUGE=small` at a 2,048th of the size.
//!
//! Each is made of copies of a small block, so the block's own results say what is right. No block
//! divides a power of two, so an offset that wraps lands on other values.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::buffer_limit;

use super::ops::{ALONG_ROWS, Op, Output, gradient};
use crate::harness::*;
use crate::numeric::assert_close;
use crate::patterns::generate;

/// Shapes and dims: long rows, rows for a tile, short rows, and columns.
const BLOCKS: [([usize; 3], usize); 4] =
    [([1, 7, 65_536], 2), ([1, 459, 1000], 2), ([1, 15_291, 30], 2), ([1, 1000, 459], 1)];

/// The block of a single row. Its length is odd, so its median is that of any number of copies.
const PERIOD: usize = 100_003;

pub fn tests() -> Tests {
    let mut tests = Vec::new();
    for (bits, dtype) in [(31, DType::F32), (32, DType::F16)] {
        let mut add = |name: &str, width, run: Box<dyn FnOnce(&Device) + Send>| {
            tests.push(test(format!("{name}_past_2_{bits}"), width << bits, run).needs(dtype));
        };
        for op @ (name, _) in ALONG_ROWS {
            let width = if name == "argsort" { 4 } else { dtype.size() };
            add(name, width, Box::new(move |device| many_rows(device, op, dtype, bits)));
        }
        let others = [
            ("repeated_rows", 0, repeated_rows as fn(&Device, DType, u32)),
            ("searchsorted", 4, searchsorted),
            ("addr", dtype.size(), addr),
            ("lu_unpack", dtype.size(), lu_unpack),
            ("lu_unpack_gradient", dtype.size(), lu_unpack_gradient),
            ("one_row", dtype.size(), one_row),
        ];
        for (name, width, run) in others {
            add(name, width, Box::new(move |device| run(device, dtype, bits)));
        }
    }
    let others: [(_, fn(&Device)); 6] = [
        ("indices_of_one_row_of_2_30", indices_of_one_row),
        ("copied_view_below_2_32", copied_view),
        ("lu_solve_past_2_31", lu_solve),
        ("prefix_sum_of_one_row_past_2_31", prefix_sum_of_one_row),
        ("counts_up_to_2_31", counts),
        ("compaction_of_2_30", compaction),
    ];
    tests.extend(others.map(|(name, run)| test(name.into(), 4 << 31, run)));
    let may_swap = |device: &Device| {
        (backend(device) != "cuda").then(|| "the device may spill into the host's memory".into())
    };
    tests.push(test("out_of_memory".into(), 0, out_of_memory).unless(may_swap));
    tests
}

/// The test's largest buffer has about `bytes`, and twice that with 64-bit indices.
fn test(name: String, bytes: usize, run: impl FnOnce(&Device) + Send + 'static) -> Test {
    let has_indices = ["argsort", "searchsorted"].iter().any(|op| name.starts_with(op));
    let obstacle = move |device: &Device| {
        let bytes =
            (bytes >> shrinkage()) * if has_indices { index_dtype(device).size() / 4 } else { 1 };
        let limit = buffer_limit(device).filter(|&limit| limit <= bytes as u64)?;
        Some(format!("its buffers end at {limit} bytes"))
    };
    let test = Test::new(name, move |device| {
        release(device);
        run(device);
    });
    test.unless(obstacle).large().slow()
}

fn shrinkage() -> u32 {
    if std::env::var("SUITE_HUGE").is_ok_and(|size| size == "small") { 11 } else { 0 }
}

fn release(device: &Device) {
    device.sync().expect("the device works");
    device.memory_cleanup();
}

/// How many copies of `len` elements take a tensor past `2^bits`.
fn copies_past(bits: u32, len: usize) -> usize {
    (1 << (bits - shrinkage())) / len + 2
}

/// A view that has `copies` of `block` along dim 0.
fn repeated<const D: usize, K: Basic>(block: &Tensor<D, K>, copies: usize) -> Tensor<D, K> {
    let mut shape = block.dims();
    shape[0] = copies;
    block.clone().expand(shape)
}

/// The same, one after another in memory.
fn copied<const D: usize, K: Basic>(block: &Tensor<D, K>, copies: usize) -> Tensor<1, K> {
    repeated(block, copies).reshape([copies * block.shape().num_elements()])
}

fn stacked<K: Basic>(block: &Tensor<3, K>, copies: usize) -> Tensor<3, K> {
    copied(block, copies).reshape([copies, block.dims()[1], block.dims()[2]])
}

/// Asserts that each part of `got` along dim 0 is `want`, to within a `share` for floats.
#[track_caller]
fn assert_copies(got: &dyn Output, want: &dyn Output, share: f64, what: &str) {
    let want = want.data();
    for got in got.digest() {
        assert_close(&got, &want, if want.dtype().is_float() { share } else { 0.0 }, what);
    }
}

fn block_of<K: Basic>(device: &Device, dtype: DType, shape: [usize; 3], seed: u64) -> Tensor<3, K> {
    upload(generate("normal", dtype, &shape, 2, seed), device)
}

fn check_rows((name, op): Op, x: Tensor<3>, block: Tensor<3>, dim: usize) {
    let rounding = if x.dtype() == DType::F16 { 2e-3 } else { 1e-4 };
    let is_sum = ["moments", "moments_gradient", "nansum", "prefix_sum"].contains(&name);
    let share = if is_sum { rounding } else { 0.0 };
    let what = format!("{name} of {:?} along {dim}", x.dims());
    for (got, want) in op(x, dim).iter().zip(op(block, dim)) {
        assert_copies(&**got, &*want, share, &what);
    }
}

fn many_rows(device: &Device, op: Op, dtype: DType, bits: u32) {
    for (shape, dim) in BLOCKS {
        let block = block_of(device, dtype, shape, 1);
        check_rows(op, stacked(&block, copies_past(bits, shape.iter().product())), block, dim);
        release(device);
    }
}

/// No buffer is large, so nothing but the number of elements calls for wide offsets.
fn repeated_rows(device: &Device, dtype: DType, bits: u32) {
    let has_small_outputs =
        |op: &Op| ["topk", "median", "mode", "aminmax", "nansum"].contains(&op.0);
    for op in ALONG_ROWS.into_iter().filter(has_small_outputs) {
        for (shape, dim) in [BLOCKS[0], BLOCKS[3]] {
            let block = block_of(device, dtype, shape, 1);
            check_rows(op, repeated(&block, copies_past(bits, shape.iter().product())), block, dim);
        }
    }
}

/// Three unrelated other dims take a copy. Its offsets fit 32 bits, but not their quotients by 33.
fn copied_view(device: &Device) {
    let block = upload::<4, Float>(generate("normal", DType::F16, &[1, 5, 7, 33], 3, 1), device);
    let greatest = |copies| {
        repeated(&block.clone().swap_dims(1, 2), copies).aminmax(3).1.reshape([copies, 35])
    };
    assert_copies(&greatest(copies_past(31, 5 * 7 * 33) * 7 / 4), &greatest(1), 0.0, "aminmax");
}

fn searchsorted(device: &Device, dtype: DType, bits: u32) {
    let search: Op = ("searchsorted", |x, _| {
        let sorted = x.clone().sort_stable(2, Ascending);
        vec![Box::new(sorted.searchsorted(x, Side::Right))]
    });
    let (shape, dim) = BLOCKS[1];
    let block = block_of(device, dtype, shape, 1);
    check_rows(search, stacked(&block, copies_past(bits, shape.iter().product())), block, dim);
}

fn addr(device: &Device, dtype: DType, bits: u32) {
    let (shape @ [_, rows, columns], _) = BLOCKS[1];
    let copies = copies_past(bits, rows * columns);
    let [m, u, v] =
        [shape, [1, 1, rows], [1, 1, columns]].map(|shape| block_of(device, dtype, shape, 2));
    let updated = |copies| {
        let m: Tensor<2> = copied(&m, copies).reshape([copies * rows, columns]);
        m.addr(copied(&u, copies), copied(&v, 1), 0.5, 3.0).reshape([copies, rows, columns])
    };
    assert_copies(&updated(copies), &updated(1), 0.0, "addr");
}

const SIDE: usize = 33;

fn lu_unpack(device: &Device, dtype: DType, bits: u32) {
    let (lu, pivots) = block_of::<Float>(device, dtype, [1, SIDE, SIDE], 3).lu_factor::<2>();
    let copies = copies_past(bits, SIDE * SIDE);
    let all_pivots = copied(&pivots, copies).reshape([copies, SIDE]);
    let got: [_; 3] = stacked(&lu, copies).lu_unpack(all_pivots).unwrap().into();
    let want: [_; 3] = lu.lu_unpack(pivots).unwrap().into();
    got.iter().zip(&want).for_each(|(got, want)| assert_copies(got, want, 0.0, "P, L or U"));
}

fn lu_unpack_gradient(device: &Device, dtype: DType, bits: u32) {
    let block = block_of::<Float>(device, dtype, [1, SIDE, SIDE], 3);
    let pivots = Tensor::from_inner(ints(&[1; SIDE], device)).unsqueeze::<2>();
    let through_u = |copies| {
        let u = |lu: Tensor<3>| lu.lu_unpack(repeated(&pivots, copies)).unwrap().2;
        gradient(stacked(&block, copies), u)
    };
    assert_copies(&through_u(copies_past(bits, SIDE * SIDE)), &through_u(1), 0.0, "the gradient");
}

fn lu_solve(device: &Device) {
    let [a, b] = [3, 4].map(|seed| block_of::<Float>(device, DType::F32, [1, SIDE, SIDE], seed));
    let solved = |copies| {
        let (lu, pivots) = stacked(&a, copies).lu_factor::<2>();
        [lu.clone(), lu.lu_solve(pivots, stacked(&b, copies)).unwrap()]
    };
    for (got, want) in solved(copies_past(31, SIDE * SIDE)).iter().zip(&solved(1)) {
        assert_copies(got, want, 1e-3, "the factors or the solution");
    }
}

/// Past 2^31 elements, or as near to 2^32 as a row may be.
fn one_row(device: &Device, dtype: DType, bits: u32) {
    let copies = copies_past(bits, PERIOD) - if bits == 32 { 14 } else { 0 };
    let block = upload::<2, Float>(generate("zipf:2000", dtype, &[1, PERIOD], 1, 5), device);
    // Burn's copy is wrong well between 2^31 and 2^32 elements, so the row is cut from a longer one.
    let x = copied(&block, copies_past(bits, PERIOD)).narrow(0, 0, copies * PERIOD);
    let small = copied(&block, 1);
    type Statistic = fn(Tensor<1>) -> Tensor<1>;
    let ops: [(_, Statistic); 6] = [
        ("median", |x| x.median_stable(0)),
        ("quantile", |x| x.quantile(&[0.0, 0.5, 1.0], 0, Interpolation::Lower)),
        ("mode", |x| x.mode(0)),
        ("aminmax", |x| x.aminmax(0).1),
        ("nanmean", |x| x.nanmean(0)),
        ("moments", |x| x.moments(0, 0).1),
    ];
    for (name, op) in ops {
        let share = if ["nanmean", "moments"].contains(&name) { 1e-3 } else { 0.0 };
        assert_close(&op(x.clone()).into_data(), &op(small.clone()).into_data(), share, name);
        release(device);
    }
    let sorted = x.clone().sort_stable(0, Ascending).reshape([PERIOD, copies]).transpose();
    let (least, greatest) = sorted.aminmax(0);
    for got in [least, greatest] {
        assert_same(&got.into_data(), &block.clone().sort_stable(1, Ascending).into_data(), "sort");
    }
    release(device);

    let last = copies * PERIOD - 1;
    let x = x.slice_assign(last - 1.., Tensor::from_data([3000.0, 4000.0], (device, dtype)));
    assert_eq!(to_floats(x.clone().topk_stable(2, 0, Descending)), [4000.0, 3000.0]);
    let kept = x.clone().top_p_mask(0.5, 0);
    assert_eq!(to_ints(kept.narrow(0, last - 1, 2).int()), [0, 1]);
    if index_dtype(device) == DType::I64 {
        let (_, indices) = x.clone().topk_stable_with_indices(2, 0, Descending);
        assert_eq!(to_ints(indices), [last as i64, last as i64 - 1]);
        assert_eq!(to_ints(x.clone().kthvalue_with_indices(last, 0).1), [last as i64 - 1]);
        assert_eq!(to_ints(x.aminmax_with_indices(0).1.1), [last as i64]);
    }
}

/// The block's values differ, so each has one index in each copy, in the order of the copies.
fn indices_of_one_row(device: &Device) {
    let values = (0..PERIOD).map(|at| (at * 7919 % PERIOD) as f32);
    let block = floats::<2>(TensorData::new(values.collect(), [1, PERIOD]), device);
    let copies = copies_past(30, PERIOD);
    let starts = Vec::from_iter((0..copies).map(|copy| (copy * PERIOD) as i64));
    let starts = ints(&starts, device).unsqueeze::<2>();
    let places = block.clone().argsort_stable(1, Descending).transpose();
    let sorts: [fn(Tensor<1>) -> _; 2] =
        [|x| x.argsort_stable(0, Descending), |x| x.sort_stable_with_indices(0, Descending).1];
    for sort in sorts {
        let indices = sort(copied(&block, copies)).reshape([PERIOD, copies]);
        assert_copies(&(indices - places.clone()), &starts, 0.0, "the indices");
        release(device);
    }
}

/// The block adds up to 0, so the sums repeat too.
fn prefix_sum_of_one_row(device: &Device) {
    let mut values: Vec<i32> = generate("bits", DType::I32, &[PERIOD - 1], 0, 6).iter().collect();
    values.push(values.iter().fold(0, |rest, &value| rest.wrapping_sub(value)));
    let block = upload::<2, Int>(TensorData::new(values, [1, PERIOD]), device);
    let copies = copies_past(31, PERIOD);
    let got = copied(&block, copies).prefix_sum(0).reshape([copies, PERIOD]);
    assert_copies(&got, &block.prefix_sum(1), 0.0, "the sums");
}

fn id_block(device: &Device, pattern: &str) -> Tensor<2, Int> {
    upload(generate(pattern, DType::I32, &[1, PERIOD], 1, 7), device)
}

fn counts(device: &Device) {
    let (block, copies) = (id_block(device, "zipf:50000"), copies_past(31, PERIOD) - 2);
    let ids = copied(&block, copies);
    let want = to_ints(block.clone().bincount(50_000).unwrap() * copies as i64);
    assert!(to_ints(ids.clone().bincount(50_000).unwrap()) == want, "the counts");
    assert_same(&ids.unique().into_data(), &block.unique().into_data(), "the values");
}

fn compaction(device: &Device) {
    let (block, copies) = (id_block(device, "bits"), copies_past(30, PERIOD));
    for order in [IdOrder::FirstSeen, IdOrder::Ascending] {
        let [got, want] = [copies, 1].map(|copies| {
            let seeds = copied(&block, 1).narrow(0, 0, 1000);
            unique_compact(copied(&block, copies), seeds.clone(), seeds, order).unwrap()
        });
        assert_same(&got.unique.into_data(), &want.unique.into_data(), "unique");
        let (got, want) = (got.src.reshape([copies, PERIOD]), want.src.reshape([1, PERIOD]));
        assert_copies(&got, &want, 0.0, "src");
        release(device);
    }
}

/// The device has to work again once the results are dropped.
fn out_of_memory(device: &Device) {
    let len = buffer_limit(device).expect("a GPU") as usize / 8;
    let sums = || repeated(&Tensor::<2>::ones([1, 1024], device), len / 1024).prefix_sum(1);
    let first = |sums: &Tensor<2>| to_floats(sums.clone().slice([0..1, 0..2]));
    assert_refused(&["out of memory"], || {
        Vec::from_iter((0..100).map(|_| sums()).inspect(|sums| drop(first(sums))))
    });
    release(device);
    assert_eq!(first(&sums()), [1.0, 2.0]);
}
