//! Cases of the ops that count or number equal elements.

use std::collections::HashSet;

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::prelude::*;
use burn_extra_ops::testing::reference;

use super::draw::Draw;
use crate::count::compact::{check_entries, joined, with_dst};
use crate::count::{bincount, unique};
use crate::harness::*;

const ORDERS: [IdOrder; 2] = [IdOrder::Ascending, IdOrder::FirstSeen];

pub fn unique(draw: &mut Draw) {
    fn check<K: Basic + 'static>(draw: &mut Draw) {
        let ((shape, dim), pattern) = (draw.rows(0), draw.pattern());
        if draw.one_in(6) {
            let len = shape.iter().product();
            unique::check_padding(draw.tensor::<1, K>(&pattern, [len], 0), "padded");
        } else {
            let form = draw.one_of(&unique::FORMS);
            unique::check(draw.tensor::<3, K>(&pattern, shape, dim), &[form], "trimmed");
        }
    }
    with_kind!(draw.dtype, check(draw));
}

pub fn bincount(draw: &mut Draw) {
    let ((shape, dim), bins) = (draw.rows(0), draw.length_or_none(8 * draw.room));
    let valid = bins.min(positive_values(draw.dtype) + 1).max(1);
    let pattern = match draw.below(4) {
        0 => draw.pattern(),
        1 => format!("zipf:{valid}"),
        _ => format!("ids:{valid}"),
    };
    bincount::check(draw.tensor::<3, Int>(&pattern, shape, dim), bins, "the counts");
}

pub fn compact(draw: &mut Draw) {
    let count = if draw.one_in(2) { 1 } else { draw.length(40) };
    let (pattern, order) = (draw.pattern(), draw.one_of(&ORDERS));
    let (room, has_strangers) = (draw.room / count, draw.one_in(8));
    let mut entry = |_| {
        let [seeds, src] = [4, 1].map(|share| ids(draw, &pattern, room / share, 2));
        let known = seeds.dims()[0] + src.dims()[0];
        let len = if known == 0 { 0 } else { draw.length_or_none(room) };
        let [.., dst] = with_dst(seeds.to_data(), src.to_data(), len);
        let dst = match has_strangers && draw.one_in(2) {
            true => ids(draw, &pattern, room, 1),
            false => draw.tensor_of(dst),
        };
        [seeds, src, dst]
    };
    let entries: Vec<_> = (0..count).map(&mut entry).collect();
    match entries.iter().enumerate().find_map(first_missing) {
        Some(error) => {
            let entries = entries.into_iter().map(|[seeds, src, dst]| (src, dst, seeds));
            assert_eq!(unique_compact_batched(entries.collect(), order).err(), Some(error));
        }
        None => {
            let counts = entries.iter().map(|entry| node_count(draw, &entry[..2]));
            let counts = counts.collect::<Option<Vec<_>>>().filter(|_| draw.one_in(2));
            check_entries(entries, draw.note(order), draw.note(counts).as_deref());
        }
    }
}

/// Each node type has to come out as the plain form gives it for the edges of all its blocks.
pub fn csc(draw: &mut Draw) {
    let (types, count) = (draw.length(3), draw.length(4));
    let (pattern, order, room) = (draw.pattern(), draw.one_of(&ORDERS), draw.room / count);
    let seeds: Vec<_> = (0..types).map(|_| ids(draw, &pattern, room / 4, 2)).collect();
    let mut block = |_| {
        let (src_type, dst_type) = (draw.below(types), draw.below(types));
        let [columns] = seeds[dst_type].dims();
        let indices = match columns {
            0 => draw.tensor(&pattern, [0], 0),
            _ => ids(draw, &pattern, room, 2 * count),
        };
        let offset = |column| (column * indices.dims()[0] / columns.max(1)) as i64;
        let indptr = TensorData::new((0..=columns).map(offset).collect(), [columns + 1]);
        let indptr = draw.tensor_of(indptr.convert_dtype(draw.dtype));
        CscBlock { indptr, indices, src_type, dst_type }
    };
    let blocks: Vec<_> = (0..count).map(&mut block).collect();
    let out = unique_compact_csc_batched(blocks.clone(), seeds.clone(), order).unwrap();
    let none = draw.data("equal", &[0], 0);
    for (number, (seeds, got)) in seeds.into_iter().zip(out.unique).enumerate() {
        let edges = |blocks: &[CscBlock]| {
            let own = blocks.iter().filter(|block| block.src_type == number);
            let parts = Vec::from_iter(own.map(|block| block.indices.to_data()));
            joined(parts.iter().chain([&none]), None)
        };
        let entry = [seeds.into_data(), edges(&blocks), none.clone()];
        let [unique, src, _] = reference::compact(&entry, order);
        assert_same(&got.into_data(), &unique, &format!("unique of type {number}, {order:?}"));
        assert_same(&edges(&out.blocks), &src, &format!("indices of type {number}, {order:?}"));
    }
}

pub fn positive_values(dtype: DType) -> usize {
    (1 << (8 * dtype.size() - usize::from(dtype.is_int())).min(31)) - 1
}

/// Up to `most` ids, and so few that their dtype can number `parts` such tensors.
fn ids(draw: &mut Draw, pattern: &str, most: usize, parts: usize) -> Tensor<1, Int> {
    let most = most.min(positive_values(draw.dtype) / parts);
    let len = if draw.one_in(10) { 0 } else { draw.length(most) };
    draw.note(len);
    draw.tensor(pattern, [len], 0)
}

pub fn integers<const D: usize>(ids: &Tensor<D, Int>) -> Vec<i128> {
    match ids.dtype() {
        DType::U64 => ids.to_data().iter::<u64>().map(i128::from).collect(),
        _ => ids.to_data().iter::<i64>().map(i128::from).collect(),
    }
}

fn first_missing((entry, [seeds, src, dst]): (usize, &[Tensor<1, Int>; 3])) -> Option<Error> {
    let known: HashSet<i128> = [seeds, src].into_iter().flat_map(integers).collect();
    let (position, id) =
        integers(dst).into_iter().enumerate().find(|(_, id)| !known.contains(id))?;
    Some(Error::MissingId { id, position, entry })
}

/// A tight or a loose bound on the ids, if they have one.
fn node_count(draw: &mut Draw, ids: &[Tensor<1, Int>]) -> Option<u64> {
    let mut ids = ids.iter().flat_map(integers);
    let tight =
        ids.try_fold(0, |bound, id| Some(u64::try_from(id).ok()?.checked_add(1)?.max(bound)));
    Some(tight?.saturating_add(draw.one_of(&[0, 0, 1, 1 << 20])))
}
