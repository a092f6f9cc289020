//! Graph id compaction: number the ids in one pass, then look the destinations up in parallel.

use std::collections::HashMap;
use std::hash::Hash;

use burn::tensor::Bytes;
use rayon::prelude::*;

use crate::cpu::parallel::MIN_TASK;
use crate::cpu::view::Rows;
use crate::cpu::word::{Word, key, natural};
use crate::cpu::{Input, status};
use crate::op::IdOrder;
use crate::order::Format;

pub(super) fn compact<W: Word + Hash>(
    inputs: &[Input],
    order: IdOrder,
    bounds: &[u64],
) -> Vec<Bytes> {
    let entries = inputs.par_chunks(3).enumerate();
    let entries: Vec<_> =
        entries.map(|(at, ids)| Entry::<W>::new(ids, order, bounds.get(at).copied())).collect();
    let (mut fault, mut before) = (None, 0);
    for (entry, ids) in entries.iter().zip(inputs.chunks(3)) {
        fault = fault.or(entry.fault.map(|position| before + position));
        before += ids.iter().map(|ids| ids.shape[0]).sum::<usize>();
    }
    let status = status(entries.iter().map(|entry| entry.len), fault);
    let outputs = entries.into_iter().flat_map(|entry| entry.outputs.map(Bytes::from_elems));
    outputs.chain([status]).collect()
}

struct Entry<W> {
    outputs: [Vec<W>; 3],
    len: usize,
    fault: Option<usize>,
}

impl<W: Word + Hash> Entry<W> {
    fn new(inputs: &[Input], order: IdOrder, bound: Option<u64>) -> Self {
        let format = Format::of(inputs[0].dtype);
        let [seeds, src, dst] = [0, 1, 2].map(|at| Rows::<W>::innermost(inputs[at]).get(0));

        let mut places = HashMap::with_capacity(seeds.len() + src.len());
        for (place, &id) in seeds.iter().enumerate() {
            places.entry(id).or_insert(place as u32);
        }
        let mut unique = seeds.to_vec();
        for &id in &*src {
            places.entry(id).or_insert_with(|| {
                unique.push(id);
                unique.len() as u32 - 1
            });
        }
        if order == IdOrder::Ascending {
            unique[seeds.len()..].par_sort_unstable_by_key(|&id| key(id, format));
            places.extend((0..).zip(&unique).skip(seeds.len()).map(|(place, &id)| (id, place)));
        }

        let relabel = |ids: &[W]| {
            let label = |id| W::wrap(places.get(id).copied().unwrap_or(0).into());
            ids.par_iter().with_min_len(MIN_TASK).map(label).collect::<Vec<_>>()
        };
        let (new_src, new_dst) = (relabel(&src), relabel(&dst));
        let outside =
            |&id: &W| bound.is_some_and(|bound| natural(id, format).is_none_or(|id| id >= bound));
        let missing =
            |(id, label): (&W, &W)| outside(id) || (label.widen() == 0 && !places.contains_key(id));
        let known = seeds.len() + src.len();
        let fault = seeds.iter().chain(&*src).position(outside);
        let fault =
            fault.or_else(|| dst.iter().zip(&new_dst).position(missing).map(|at| known + at));

        let len = unique.len();
        unique.resize(known, W::zeroed());
        Self { outputs: [unique, new_src, new_dst], len, fault }
    }
}
