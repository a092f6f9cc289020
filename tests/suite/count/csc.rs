//! Compaction of blocks in compressed sparse column form.

use burn::prelude::*;
use burn::tensor::DType;
use burn_extra_ops::IdOrder::{Ascending, FirstSeen};
use burn_extra_ops::prelude::*;

use crate::harness::*;

pub fn tests() -> Tests {
    let mut tests = tests![one_block, bad_offsets, node_types, faults_among_blocks, refusals];
    tests.push(Test::new("narrow_offsets", narrow_offsets).needs(DType::I8));
    tests
}

fn run(
    device: &Device,
    [indptr, indices, seeds]: [&[i64]; 3],
    options: impl Into<CompactOptions>,
) -> Result<[Vec<i64>; 3], Error> {
    let [indptr, indices, seeds] = [indptr, indices, seeds].map(|ids| ints(ids, device));
    let out = unique_compact_csc(indptr, indices, seeds, options)?;
    Ok([out.unique, out.indptr, out.indices].map(to_ints))
}

fn block(device: &Device, indptr: &[i64], indices: &[i64], types: [usize; 2]) -> CscBlock {
    let (indptr, indices) = (ints(indptr, device), ints(indices, device));
    CscBlock { indptr, indices, src_type: types[0], dst_type: types[1] }
}

fn one_block(device: &Device) {
    let block: [&[i64]; 3] = [&[0, 2, 2, 5], &[9, 3, 4, 9, 1], &[5, 3, 8]];
    let indptr = || block[0].to_vec();
    let first_seen = [vec![5, 3, 8, 9, 4, 1], indptr(), vec![3, 1, 4, 3, 5]];
    assert_eq!(run(device, block, FirstSeen), Ok(first_seen));
    let ascending = [vec![5, 3, 8, 1, 4, 9], indptr(), vec![5, 1, 4, 5, 3]];
    assert_eq!(run(device, block, Ascending.with_node_count(10)), Ok(ascending));
    assert_eq!(run(device, [&[0], &[], &[]], Ascending), Ok([vec![], vec![0], vec![]]));
    assert_eq!(run(device, [&[0, 0], &[], &[4]], FirstSeen), Ok([vec![4], vec![0, 0], vec![]]));
}

fn bad_offsets(device: &Device) {
    let cases: [(&[i64], _); 5] =
        [(&[1, 2, 3], 0), (&[0, -1, 3], 1), (&[0, 4, 3], 1), (&[0, 2, 2], 2), (&[0, 3, 4], 2)];
    for (indptr, position) in cases {
        let error =
            Error::BadOffset { offset: indptr[position].into(), position, block: 0, edges: 3 };
        assert_eq!(run(device, [indptr, &[7, 8, 9], &[1, 2]], FirstSeen), Err(error));
    }
    let falling = run(device, [&[0, 2, 1, 3], &[7, 8, 9], &[1, 2, 3]], FirstSeen).unwrap_err();
    assert_eq!(falling.to_string(), "indptr[2] of block 0 is 1, but must rise from 0 to 3");
    assert!(run(device, [&[0], &[7], &[]], FirstSeen).is_err());
}

/// As a byte, -56 is 200.
fn narrow_offsets(device: &Device) {
    let indptr = ints(&[0, -56], device).cast(DType::I8);
    let error = unique_compact_csc(indptr, ints(&[1; 200], device), ints(&[1], device), FirstSeen);
    assert_eq!(
        error.unwrap_err(),
        Error::BadOffset { offset: -56, position: 1, block: 0, edges: 200 }
    );
}

fn node_types(device: &Device) {
    let blocks = vec![
        block(device, &[0, 1, 3], &[8, 1, 6], [0, 0]),
        block(device, &[0, 0, 0], &[], [0, 0]),
        block(device, &[0, 2, 2], &[8, 8], [2, 0]),
        block(device, &[0, 3], &[5, 6, 2], [0, 1]),
    ];
    let seeds = [&[1, 2][..], &[8], &[]].map(|ids| ints(ids, device));
    let out = unique_compact_csc_batched(blocks, seeds.into(), FirstSeen).unwrap();
    let unique: Vec<_> = out.unique.into_iter().map(to_ints).collect();
    assert_eq!(unique, [vec![1, 2, 8, 6, 5], vec![8], vec![8]]);
    assert_eq!((to_ints(out.blocks[3].indptr.clone()), out.blocks[3].dst_type), (vec![0, 3], 1));
    let indices: Vec<_> = out.blocks.into_iter().map(|block| to_ints(block.indices)).collect();
    assert_eq!(indices, [vec![2, 0, 3], vec![], vec![0, 0], vec![4, 3, 1]]);
    let none = unique_compact_csc_batched(Vec::new(), Vec::new(), FirstSeen).unwrap();
    assert!(none.unique.is_empty() && none.blocks.is_empty());
}

fn faults_among_blocks(device: &Device) {
    let deferred = |end, count| {
        let blocks =
            vec![block(device, &[0, 1], &[2], [0, 0]), block(device, &[0, end], &[3], [0, 0])];
        let options = FirstSeen.with_node_count(count);
        unique_compact_csc_batched_deferred(blocks, vec![ints(&[1], device)], options)
    };
    let error = Error::BadOffset { offset: 2, position: 1, block: 1, edges: 1 };
    assert_eq!(deferred(2, 9).wait().unwrap_err(), error);
    let error = Error::IdOutOfBounds { id: 3, tensor: "src", position: 1, entry: 0, bound: 3 };
    assert_eq!(deferred(1, 3).wait().unwrap_err(), error);
    assert_eq!(to_ints(deferred(2, 9).into_padded().faulty.int()), [1]);
}

fn refusals(device: &Device) {
    assert_refused(&["unique_compact_csc", "2 entries", "2 seeds"], || {
        run(device, [&[0, 1], &[7], &[1, 2]], FirstSeen)
    });
    let refused = |words: &[&str], block| {
        let seeds = vec![ints(&[1], device)];
        assert_refused(words, || unique_compact_csc_batched(vec![block], seeds, FirstSeen));
    };
    refused(&["block 0", "node type 4"], block(device, &[0, 1], &[2], [4, 0]));
    let indices = ints(&[2], device).cast(DType::U32);
    refused(&["U32", "differ"], CscBlock { indices, ..block(device, &[0, 1], &[], [0, 0]) });
}
