//! Graph id compaction.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::IdOrder::{Ascending, FirstSeen};
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::{CountTuning, Tuning, allocated_bytes, reference};

use super::{hostile_ids, small_device};
use crate::harness::*;
use crate::numeric::{at_every_level, in_pools};
use crate::patterns::{PATTERNS, generate};

pub fn tests() -> Tests {
    let mut tests = tests![
        known_answers,
        missing_dst,
        empty_parts,
        views,
        batches,
        faults_in_a_batch,
        faults_when_joined,
        node_counts,
        ids_out_of_bounds,
        without_waiting,
        outputs_work_in_other_ops,
    ];
    tests.push(Test::new("lengths", lengths).large());
    tests.extend(per_dtype("dtype", &INTS, dtype));
    let small = small_device();
    let large = per_dtype("large_tables", &[DType::I32, DType::I64], large_tables);
    tests.extend(large.into_iter().map(|test| test.tuned(small)));
    let hashed = Tuning {
        count: CountTuning { direct_slots: 0, ..CountTuning::default() },
        ..Tuning::default()
    };
    tests.extend([
        Test::new("batches_under_small_limits", batches).tuned(small),
        Test::new("empty_parts_under_small_limits", empty_parts).tuned(small),
        Test::new("faults_among_codes", faults_among_codes).tuned(small),
        Test::new("scratch_memory", scratch_memory).needs(DType::I64).tuned(Tuning::default()),
        Test::new("node_counts_with_a_hash", node_counts).tuned(hashed),
        Test::new("ids_out_of_bounds_with_a_hash", ids_out_of_bounds).tuned(hashed),
        in_pools("shared_tables", shared_tables),
        at_every_level("dtype", |device| dtype(device, DType::I64)),
    ]);
    tests
}

/// Seeds, `src`, and a `dst` that is drawn from both.
fn entry(pattern: &str, dtype: DType, [seeds, src, dst]: [usize; 3], seed: u64) -> [TensorData; 3] {
    let ids = |len, seed| generate(pattern, dtype, &[len], 0, seed);
    with_dst(ids(seeds, seed), ids(src, seed + 100), dst)
}

pub fn with_dst(seeds: TensorData, src: TensorData, dst: usize) -> [TensorData; 3] {
    let dtype = src.dtype();
    let known: Vec<&[u8]> =
        [&seeds, &src].iter().flat_map(|ids| ids.as_bytes().chunks(dtype.size())).collect();
    let drawn = (0..dst).flat_map(|at| known[at * 7919 % known.len()]).copied().collect();
    let dst = TensorData::from_bytes_vec(drawn, [dst], dtype);
    [seeds, src, dst]
}

fn assert_matches(out: Compacted, entry: &[TensorData; 3], order: IdOrder) {
    let lens = entry.each_ref().map(|ids| ids.num_elements());
    let outputs = [("unique", out.unique), ("src", out.src), ("dst", out.dst)];
    for ((name, got), want) in outputs.into_iter().zip(reference::compact(entry, order)) {
        assert_same(&got.into_data(), &want, &format!("{name} for {lens:?} ids, {order:?}"));
    }
}

/// Each entry has its seeds, `src` and `dst`.
pub fn check_entries(
    entries: Vec<[Tensor<1, Int>; 3]>,
    order: IdOrder,
    node_counts: Option<&[u64]>,
) {
    let data = Vec::from_iter(entries.iter().map(|entry| entry.each_ref().map(Tensor::to_data)));
    let tensors = entries.into_iter().map(|[seeds, src, dst]| (src, dst, seeds));
    let options = node_counts.map_or(order.into(), |counts| order.with_node_counts(counts));
    let outputs = unique_compact_batched(tensors.collect(), options.clone()).unwrap();
    assert_eq!(outputs.len(), data.len());
    if data.len() > 1 {
        check_joined(&outputs[0].src.device(), &data, options, &outputs);
    }
    outputs.into_iter().zip(&data).for_each(|(out, entry)| assert_matches(out, entry, order));
}

fn check(device: &Device, entries: &[[TensorData; 3]], node_counts: Option<&[u64]>) {
    for order in [FirstSeen, Ascending] {
        let tensors = entries.iter().map(|entry| entry.clone().map(|ids| upload(ids, device)));
        check_entries(tensors.collect(), order, node_counts);
    }
}

pub fn joined<'a>(parts: impl Iterator<Item = &'a TensorData>, len: Option<usize>) -> TensorData {
    let parts: Vec<_> = parts.collect();
    let (dtype, mut bytes) =
        (parts[0].dtype(), Vec::from_iter(parts.iter().flat_map(|part| part.as_bytes()).copied()));
    let len = len.unwrap_or(bytes.len() / dtype.size());
    bytes.resize(len * dtype.size(), 0);
    TensorData::from_bytes_vec(bytes, [len], dtype)
}

/// The joined form has to give the `separate` results one after another.
fn check_joined(
    device: &Device,
    entries: &[[TensorData; 3]],
    options: CompactOptions,
    separate: &[Compacted],
) {
    let lens = entries.iter().map(|entry| entry.each_ref().map(TensorData::num_elements));
    let lens: Vec<_> =
        lens.map(|[unique_dst, src, dst]| EntryLens { src, dst, unique_dst }).collect();
    let ids = |role: usize| {
        upload::<1, Int>(joined(entries.iter().map(|entry| &entry[role]), None), device)
    };
    let queue = || unique_compact_joined_deferred(ids(1), ids(2), ids(0), &lens, options.clone());
    let want: Vec<_> =
        separate.iter().map(|out| [&out.unique, &out.src, &out.dst].map(Tensor::to_data)).collect();
    let want_joined = |role: usize, len| joined(want.iter().map(|out| &out[role]), len);

    let CompactedJoined { ids: got, unique_lens } = queue().wait().unwrap();
    assert_eq!(unique_lens, Vec::from_iter(want.iter().map(|out| out[0].num_elements())));
    for (role, got) in [got.unique, got.src, got.dst].into_iter().enumerate() {
        assert_same(&got.into_data(), &want_joined(role, None), &format!("joined output {role}"));
    }
    let room = lens.iter().map(|lens| lens.unique_dst + lens.src).sum();
    let padded = queue().into_padded().value.ids.unique.into_data();
    assert_same(&padded, &want_joined(0, Some(room)), "the padded unique");
}

fn faults_when_joined(device: &Device) {
    let lens =
        [(2, 1, 0), (1, 2, 1)].map(|(src, dst, unique_dst)| EntryLens { src, dst, unique_dst });
    let run = |lens: &[EntryLens]| {
        let [src, dst, seeds] = [&[5, 6, 7][..], &[6, 7, 5], &[1]].map(|ids| ints(ids, device));
        unique_compact_joined(src, dst, seeds, lens, FirstSeen)
    };
    assert_eq!(run(&lens).unwrap_err(), Error::MissingId { id: 5, position: 1, entry: 1 });
    assert_eq!(run(&[EntryLens { src: 3, dst: 3, unique_dst: 1 }]).unwrap().unique_lens, [4]);
    assert_refused(&["unique_compact_joined", "1 ids of src", "has 3"], || run(&lens[1..]));
    assert_refused(&["at least one entry"], || run(&[]));
}

fn run(
    device: &Device,
    [seeds, src, dst]: [&[i64]; 3],
    options: impl Into<CompactOptions>,
) -> Result<[Vec<i64>; 3], Error> {
    let out = unique_compact(ints(src, device), ints(dst, device), ints(seeds, device), options)?;
    Ok([out.unique, out.src, out.dst].map(to_ints))
}

fn known_answers(device: &Device) {
    let [unique, src, _] =
        run(device, [&[1, 3, 5, 2, 6], &[2, 3, 1, 4, 5, 2, 5, 1, 4, 4, 6], &[]], FirstSeen)
            .unwrap();
    assert_eq!((unique, src), (vec![1, 3, 5, 2, 6, 4], vec![3, 1, 0, 5, 2, 3, 2, 0, 5, 5, 4]));
    let ids: [&[i64]; 3] = [&[], &[0, 3, 3, 5, 2, 7, 2, 8, 4, 9, 2, 3], &[]];
    assert_eq!(run(device, ids, FirstSeen).unwrap()[0], [0, 3, 5, 2, 7, 8, 4, 9]);
    assert_eq!(run(device, ids, Ascending).unwrap()[0], [0, 2, 3, 4, 5, 7, 8, 9]);
    let repeated = run(device, [&[7, 7, 3], &[3, 9, 7], &[7]], FirstSeen).unwrap();
    assert_eq!(repeated, [vec![7, 7, 3, 9], vec![2, 3, 0], vec![0]]);
}

fn missing_dst(device: &Device) {
    let error = run(device, [&[1], &[2], &[1, 5, 6]], FirstSeen).unwrap_err();
    assert_eq!(error.to_string(), "id 5 at dst[1] of entry 0 is in neither unique_dst nor src");
    assert_eq!(
        run(device, [&[], &[], &[-1]], Ascending),
        Err(Error::MissingId { id: -1, position: 0, entry: 0 })
    );
    assert_eq!(run(device, [&[1], &[2], &[2]], FirstSeen).unwrap()[2], [1]);
}

fn empty_parts(device: &Device) {
    let lens = [[0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 0, 3], [0, 3, 3], [3, 3, 0]];
    let entries = lens.map(|lens| entry("ids:5", DType::I32, lens, 1));
    entries.chunks(1).for_each(|entry| check(device, entry, None));
    check(device, &entries, None);
    check(device, &[entries[0].clone(), entries[0].clone()], None);
    check(device, &[], None);
}

fn dtype(device: &Device, dtype: DType) {
    let src = if dtype == DType::I8 { 100 } else { 200 };
    for pattern in PATTERNS {
        check(device, &[entry(pattern, dtype, [20, src, 50], 2)], None);
    }
}

/// Ids that index a table, and ids that are hashed.
fn shared_tables(device: &Device) {
    for pattern in ["ids:90000", "bits"] {
        let entry = entry(pattern, DType::I64, [3000, 70_001, 60_000], 3);
        check(device, std::slice::from_ref(&entry), None);
        let [seeds, src, dst] = entry.map(|ids| upload::<1, Int>(ids, device));
        let dst = dst.slice_fill(41_000..41_002, -5);
        let error = unique_compact(src, dst, seeds, FirstSeen).unwrap_err();
        assert_eq!(error, Error::MissingId { id: -5, position: 41_000, entry: 0 });
    }
    let small = [0, 1, 2].map(|seed| entry("ids:9000", DType::I32, [100, 12_000, 12_000], seed));
    check(device, &small, None);
}

fn lengths(device: &Device) {
    for len in
        [32, 256, 8192, 32_768].into_iter().flat_map(|len| [len - 1, len, len + 1]).chain([300_000])
    {
        check(
            device,
            &[entry(&format!("ids:{len}"), DType::I32, [len / 8, len, len / 2], 3)],
            None,
        );
    }
}

/// Tables that are filled in slices, tables of the seeds alone, and bitmaps over codes.
fn large_tables(device: &Device, dtype: DType) {
    for pattern in ["bits", "zipf:5000000", "ids:200000", "special", "equal"] {
        check(device, &[entry(pattern, dtype, [300, 9000, 2000], 6)], None);
    }
    for ((_, seeds), (_, src)) in hostile_ids(dtype, 300).into_iter().zip(hostile_ids(dtype, 9000))
    {
        check(device, &[with_dst(seeds, src, 2000)], None);
    }
    // With 32-bit ids, the slices have too little room for so many seeds.
    check(device, &[entry("bits", dtype, [20_000, 5000, 0], 7)], None);
}

/// Ids beside, between and far from those that have codes.
fn faults_among_codes(device: &Device) {
    let (seeds, src) = (&[3, 1000], &[24, 8, 16, 8]);
    let labelled = run(device, [seeds, src, &[1000, 16, 3]], Ascending).unwrap();
    assert_eq!(labelled, [vec![3, 1000, 8, 16, 24], vec![4, 2, 3, 2], vec![1, 3, 0]]);
    for id in [0, 9, 32, -8, i32::MIN.into()] {
        let missing = Error::MissingId { id: id.into(), position: 1, entry: 0 };
        assert_eq!(run(device, [seeds, src, &[8, id]], Ascending), Err(missing));
    }
}

fn scratch_memory(device: &Device) {
    let (len, orders) = (100_000, [FirstSeen, Ascending]);
    // With no `dst`, fewer ids share the same scratch.
    let cases = [(1, len / 10), (2, len / 8), (2, 4 * len)];
    for ((entries, seeds), order) in
        cases.into_iter().flat_map(|case| orders.map(|order| (case, order)))
    {
        let ids = entries * (seeds + len);
        let [seeds, src, dst] =
            entry("bits", DType::I64, [seeds, len, 0], 8).map(|ids| upload::<1, Int>(ids, device));
        device.sync().unwrap();
        let before = allocated_bytes();
        unique_compact_batched(vec![(src, dst, seeds); entries], order).unwrap();
        let scratch = allocated_bytes() - before - 8 * (ids + entries * len);
        assert!(scratch < 24 * ids, "{scratch} bytes for {ids} ids, {order:?}");
    }
}

fn views(device: &Device) {
    for view in View::all(1) {
        let ids = |len| {
            view.of::<1, Int>([len], |shape| {
                upload(generate("ids:30", DType::I32, shape, 0, len as u64), device)
            })
        };
        let (seeds, src) = (ids(5), ids(60));
        let entry = [seeds.to_data(), src.to_data(), src.to_data()];
        assert_matches(
            unique_compact(src.clone(), src, seeds, FirstSeen).unwrap(),
            &entry,
            FirstSeen,
        );
    }
}

fn batches(device: &Device) {
    let entries: Vec<_> = (0..70)
        .map(|at| {
            entry("ids:5000", DType::I32, [at % 7 + 1, at * at * 37 % 300, at % 5], at as u64)
        })
        .collect();
    check(device, &entries, None);
    check(
        device,
        &[entries[9].clone(), entry("bits", DType::I32, [10, 9000, 10], 1), entries[3].clone()],
        None,
    );
}

fn faults_in_a_batch(device: &Device) {
    let entry = |src, dst| (ints(src, device), ints(dst, device), ints(&[], device));
    let outputs = unique_compact_batched(
        vec![entry(&[5, 6], &[]), entry(&[], &[]), entry(&[7], &[])],
        FirstSeen,
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(outputs.into_iter().map(|out| to_ints(out.unique))),
        [vec![5, 6], vec![], vec![7]]
    );
    // Each entry has its own ids.
    let error = unique_compact_batched(
        vec![entry(&[5, 6], &[6]), entry(&[7], &[7, 5]), entry(&[], &[1])],
        FirstSeen,
    )
    .unwrap_err();
    assert_eq!(error, Error::MissingId { id: 5, position: 1, entry: 1 });
}

fn node_counts(device: &Device) {
    let entries = [
        entry("ids:999", DType::I32, [50, 700, 90], 4),
        entry("ids:10", DType::I32, [2, 30, 9], 5),
    ];
    for counts in [[999, 10], [1 << 30, 11], [u64::MAX, 1 << 32]] {
        check(device, &entries, Some(&counts));
        check(device, &entries[..1], Some(&counts[..1]));
    }
}

fn ids_out_of_bounds(device: &Device) {
    let outside = |id, tensor, position, bound| {
        Err(Error::IdOutOfBounds { id, tensor, position, entry: 0, bound })
    };
    for order in [FirstSeen, Ascending] {
        assert_eq!(
            run(device, [&[1, 4], &[2], &[1]], order.with_node_count(4)),
            outside(4, "unique_dst", 1, 4)
        );
        assert_eq!(
            run(device, [&[1], &[2, 2, -1], &[1]], order.with_node_count(4)),
            outside(-1, "src", 2, 4)
        );
        assert_eq!(
            run(device, [&[1], &[2], &[1 << 30]], order.with_node_count(4)),
            outside(1 << 30, "dst", 0, 4)
        );
        assert_eq!(
            run(device, [&[1], &[-5], &[]], order.with_node_count(u64::MAX)),
            outside(-5, "src", 0, u64::MAX)
        );
        assert_eq!(
            run(device, [&[0], &[], &[]], order.with_node_count(0)),
            outside(0, "unique_dst", 0, 0)
        );
        let missing = Error::MissingId { id: 3, position: 0, entry: 0 };
        assert_eq!(run(device, [&[1], &[2], &[3]], order.with_node_count(4)), Err(missing));
    }
}

fn without_waiting(device: &Device) {
    let deferred = |dst| {
        unique_compact_deferred(
            ints(&[9, 4, 9, 1], device),
            ints(dst, device),
            ints(&[1], device),
            Ascending,
        )
    };
    assert_eq!(to_ints(pollster::block_on(deferred(&[4]).wait_async()).unwrap().unique), [1, 4, 9]);
    let Padded { value, lens, faulty } = deferred(&[4]).into_padded();
    assert_eq!(lens.dtype(), index_dtype(device));
    assert_eq!(
        [value.unique, lens, faulty.int()].map(to_ints),
        [vec![1, 4, 9, 0, 0], vec![3], vec![0]]
    );
    assert_eq!(to_ints(deferred(&[5]).into_padded().faulty.int()), [1]);
}

/// The outputs may be views of one buffer, which in-place ops must not confuse.
fn outputs_work_in_other_ops(device: &Device) {
    let out =
        unique_compact(ints(&[9, 4, 9], device), ints(&[4], device), ints(&[1], device), FirstSeen)
            .unwrap();
    assert_eq!(to_ints(out.unique.clone().select(0, out.src.clone())), [9, 4, 9]);
    assert_eq!(to_ints((out.unique + 1).sum()), [17]);
    assert_eq!((to_ints(out.src * 2), to_ints(out.dst)), (vec![2, 4, 2], vec![2]));
}
