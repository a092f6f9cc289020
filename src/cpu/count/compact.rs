//! Graph id compaction: shares out the entries of a batch, and collects their outputs and faults.

use burn::tensor::Bytes;

use super::numbering::{Entry, Numbered};
use crate::cpu::buffer::zeroed;
use crate::cpu::parallel::{fill_rows, share, threads_for};
use crate::cpu::view::{Rows, naturals};
use crate::cpu::word::Word;
use crate::cpu::{Input, status};
use crate::op::Compaction;
use crate::order::Format;

/// An entry of fewer ids is done by one thread sooner than several would hand its table around.
const SHARED_IDS: usize = 1 << 17;

pub(super) fn compact<W: Word>(inputs: &[Input], op: &Compaction) -> Vec<Bytes> {
    let Compaction { order, ref bounds, ref edges, ref joined } = *op;
    let (inputs, indptrs) = inputs.split_at(inputs.len() - edges.len());
    let format = Format::of(inputs[0].dtype);
    let whole: Vec<_> = inputs.iter().map(|&ids| Rows::<W>::innermost(ids).dense()).collect();
    let total: usize = whole.iter().map(|ids| ids.len()).sum();
    let threads = threads_for(total);

    let number = |entry: Entry<W>| {
        // Entries that are many enough keep a thread each.
        let shared = entry.size() >= SHARED_IDS && entry.size() * threads > total;
        (entry.size(), entry.number(format, order, shared))
    };
    let bound = |entry: usize| bounds.get(entry).copied();
    let mut outputs = Vec::new();
    let entries = if joined.is_empty() {
        let entries = each(whole.chunks(3).enumerate(), threads, |(at, ids)| {
            let [seeds, src, dst] = [&*ids[0], &ids[1], &ids[2]];
            let mut own = [zeroed(src.len()), zeroed(dst.len())];
            let [new_src, new_dst] = &mut own;
            (number(Entry { seeds, src, dst, new_src, new_dst, bound: bound(at) }), own)
        });
        let entries = entries.into_iter().map(|((size, mut entry), [src, dst])| {
            outputs.extend([std::mem::take(&mut entry.unique), src, dst]);
            (size, entry)
        });
        entries.collect()
    } else {
        let (mut src, mut dst) = (zeroed(whole[1].len()), zeroed(whole[2].len()));
        let (mut ids, mut rest) = ([&*whole[0], &whole[1], &whole[2]], [&mut *src, &mut *dst]);
        let entry = |(at, lens): (usize, &[usize; 3])| {
            let [seeds, src, dst] = [0, 1, 2]
                .map(|role| ids[role].split_off(..lens[role]).expect("the lengths add up"));
            let [new_src, new_dst] =
                [0, 1].map(|role| rest[role].split_off_mut(..lens[role + 1]).expect("they add up"));
            Entry { seeds, src, dst, new_src, new_dst, bound: bound(at) }
        };
        let entries = each(joined.iter().enumerate().map(entry), threads, number);
        outputs = vec![join(&entries, threads), src, dst];
        entries
    };

    let (mut fault, mut before) = (None, 0);
    for (size, entry) in &entries {
        fault = fault.or(entry.fault.map(|position| before + position));
        before += size;
    }
    for (&indptr, &edges) in indptrs.iter().zip(edges) {
        fault = fault.or_else(|| Some(before + bad_offset(&naturals(indptr), edges as u64)?));
        before += indptr.shape[0];
    }
    let status = status(entries.iter().map(|(_, entry)| entry.len), fault);
    outputs.into_iter().map(Bytes::from_elems).chain([status]).collect()
}

fn each<I: Send, R: Send>(
    entries: impl ExactSizeIterator<Item = I>,
    threads: usize,
    run: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    if threads > 1 { share(entries, run) } else { entries.map(run).collect() }
}

/// The `unique` of all entries, with all their padding at the end.
fn join<W: Word>(entries: &[(usize, Numbered<W>)], threads: usize) -> Vec<W> {
    let mut joined = zeroed(entries.iter().map(|(_, entry)| entry.unique.len()).sum());
    let mut rest = &mut *joined;
    let parts = entries.iter().map(|(_, entry)| {
        (rest.split_off_mut(..entry.len).expect("there is room for all"), &entry.unique)
    });
    each(parts, threads, |(part, unique)| {
        fill_rows(part, 1, 1, |first, part| part.copy_from_slice(&unique[first..][..part.len()]));
    });
    joined
}

/// The first place where `offsets` fail to rise from 0 to `edges`.
fn bad_offset(offsets: &[u64], edges: u64) -> Option<usize> {
    (0..offsets.len()).position(|at| {
        let (least, most) = if at == 0 { (0, 0) } else { (offsets[at - 1], edges) };
        let least = if at + 1 == offsets.len() { edges } else { least };
        !(least..=most).contains(&offsets[at])
    })
}
