//! Counts ids in one set of bins for each thread.

use burn::tensor::Bytes;
use rayon::prelude::*;

use super::flattened;
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::word::{Word, index_bytes, natural};
use crate::cpu::{Input, status};
use crate::op::Spec;
use crate::order::Format;

pub(super) fn bincount<W: Word>(ids: Input, spec: &Spec) -> [Bytes; 2] {
    let (format, bins, ids) = (Format::of(ids.dtype), spec.shape[0], flattened::<W>(ids));
    // One more bin takes the ids that are outside.
    let bin = |&id: &W| natural(id, format).unwrap_or(u64::MAX).min(bins as u64) as usize;
    let count = |part: &[W]| {
        let mut counts = vec![0u32; bins + 1];
        part.iter().for_each(|id| counts[bin(id)] += 1);
        counts
    };
    let add = |mut sums: Vec<u32>, counts: Vec<u32>| {
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        sums
    };
    // A part has to outweigh its own bins.
    let part = ids.len().div_ceil(rayon::current_num_threads()).max(4 * MIN_TASK).max(bins);
    let mut counts = ids.par_chunks(part).map(count).reduce_with(add).unwrap_or_else(|| count(&[]));
    let outside = counts.pop().filter(|&outside| outside > 0);
    let fault = outside.and_then(|_| ids.iter().position(|id| bin(id) == bins));
    [index_bytes(counts, spec.dtype), status([], fault)]
}
