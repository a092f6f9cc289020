//! Graph id compaction: number the ids in one pass, then look the destinations up in parallel.

use std::collections::HashMap;
use std::hash::Hash;

use burn::tensor::Bytes;
use rayon::prelude::*;

use super::flattened;
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::view::naturals;
use crate::cpu::word::{Word, key, natural};
use crate::cpu::{Input, status};
use crate::op::{Compaction, IdOrder};
use crate::order::Format;

pub(super) fn compact<W: Word + Hash>(inputs: &[Input], op: &Compaction) -> Vec<Bytes> {
    let Compaction { order, ref bounds, ref edges, ref joined } = *op;
    let (inputs, indptrs) = inputs.split_at(inputs.len() - edges.len());
    let format = Format::of(inputs[0].dtype);
    let whole: Vec<_> = inputs.iter().map(|&ids| flattened::<W>(ids)).collect();
    let mut ids: Vec<&[W]> = whole.iter().map(|ids| &**ids).collect();
    if !joined.is_empty() {
        let mut rest = std::mem::take(&mut ids);
        for (at, &len) in joined.as_flattened().iter().enumerate() {
            ids.push(rest[at % 3].split_off(..len).expect("the lengths add up"));
        }
    }
    let entry = |(at, ids): (usize, &[&[W]])| {
        Entry::new([ids[0], ids[1], ids[2]], format, order, bounds.get(at).copied())
    };
    let entries: Vec<_> = ids.par_chunks(3).enumerate().map(entry).collect();
    let (mut fault, mut before) = (None, 0);
    for (entry, ids) in entries.iter().zip(ids.chunks(3)) {
        fault = fault.or(entry.fault.map(|position| before + position));
        before += ids.iter().map(|ids| ids.len()).sum::<usize>();
    }
    for (&indptr, &edges) in indptrs.iter().zip(edges) {
        fault = fault.or_else(|| Some(before + bad_offset(&naturals(indptr, 0), edges as u64)?));
        before += indptr.shape[0];
    }
    let status = status(entries.iter().map(|entry| entry.len), fault);
    let outputs = match joined.is_empty() {
        true => entries.into_iter().flat_map(|entry| entry.outputs).collect(),
        false => join(&entries),
    };
    outputs.into_iter().map(Bytes::from_elems).chain([status]).collect()
}

/// Each output of all entries, with the padding of every `unique` at the end.
fn join<W: Word>(entries: &[Entry<W>]) -> Vec<Vec<W>> {
    let mut outputs = vec![Vec::new(); 3];
    for Entry { outputs: [unique, src, dst], len, .. } in entries {
        for (output, part) in outputs.iter_mut().zip([&unique[..*len], src, dst]) {
            output.extend_from_slice(part);
        }
    }
    outputs[0].resize(entries.iter().map(|entry| entry.outputs[0].len()).sum(), W::zeroed());
    outputs
}

/// The first place where `offsets` fail to rise from 0 to `edges`.
fn bad_offset(offsets: &[u64], edges: u64) -> Option<usize> {
    (0..offsets.len()).position(|at| {
        let (least, most) = if at == 0 { (0, 0) } else { (offsets[at - 1], edges) };
        let least = if at + 1 == offsets.len() { edges } else { least };
        !(least..=most).contains(&offsets[at])
    })
}

struct Entry<W> {
    outputs: [Vec<W>; 3],
    len: usize,
    fault: Option<usize>,
}

impl<W: Word + Hash> Entry<W> {
    fn new(
        [seeds, src, dst]: [&[W]; 3],
        format: Format,
        order: IdOrder,
        bound: Option<u64>,
    ) -> Self {
        let mut places = HashMap::with_capacity(seeds.len() + src.len());
        for (place, &id) in seeds.iter().enumerate() {
            places.entry(id).or_insert(place as u32);
        }
        let mut unique = seeds.to_vec();
        for &id in src {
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
        let (new_src, new_dst) = (relabel(src), relabel(dst));
        let outside =
            |&id: &W| bound.is_some_and(|bound| natural(id, format).is_none_or(|id| id >= bound));
        let missing =
            |(id, label): (&W, &W)| outside(id) || (label.widen() == 0 && !places.contains_key(id));
        let known = seeds.len() + src.len();
        let fault = seeds.iter().chain(src).position(outside);
        let fault =
            fault.or_else(|| dst.iter().zip(&new_dst).position(missing).map(|at| known + at));

        let len = unique.len();
        unique.resize(known, W::zeroed());
        Self { outputs: [unique, new_src, new_dst], len, fault }
    }
}
