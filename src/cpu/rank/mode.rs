//! The most frequent value: by comparing all pairs, by a counter for each key, or from the sort.

use rayon::prelude::*;

use super::sort::{extremes, for_each_code};
use super::{Ranker, tiny};
use crate::cpu::word::Word;

/// Clearing and reading this many counters costs less than sorting an element.
const COUNTERS_PER_ELEMENT: u64 = 8;
/// More counters than this miss the cache so often that the sort is quicker.
const MOST_COUNTERS: u64 = 1 << 22;

impl<W: Word> Ranker<W> {
    /// The first position of the smallest most frequent value. A NaN equals nothing.
    pub(super) fn mode(&mut self, row: &[W]) -> usize {
        let keying = self.keying;
        if row.len() <= tiny::LONGEST {
            keying.load(row, &mut self.keys);
            let entries = self.keys.iter().zip(tiny::frequencies(&self.keys)).zip(0u8..);
            // One number that orders by count, then key, then position.
            let merit = |((&key, count), at): ((&W::Key, u32), u8)| {
                let count = if Some(key) == keying.nan { 0 } else { count };
                u128::from(!count) << 72 | u128::from(key.widen()) << 8 | u128::from(at)
            };
            return (entries.map(merit).min().expect("a row has elements") as u8).into();
        }
        let part_len = self.parts(row.len());
        let squeeze = extremes(keying, row, part_len).squeeze();
        if squeeze.largest
            >= MOST_COUNTERS.min(COUNTERS_PER_ELEMENT * part_len.min(row.len()) as u64)
        {
            return self.mode_by_sorting(row);
        }

        let code = move |element| squeeze.code(keying.key(element)).widen() as u32;
        let tally = |part: &[W], mut counts: Vec<u32>| {
            counts.clear();
            counts.resize(squeeze.largest as usize + 1, 0);
            for_each_code(part, code, |_, code| counts[code] += 1);
            counts
        };
        self.counts = match row.len() <= part_len {
            true => tally(row, std::mem::take(&mut self.counts)),
            false => {
                let add = |mut sums: Vec<u32>, counts: Vec<u32>| {
                    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
                    sums
                };
                row.par_chunks(part_len)
                    .map(|part| tally(part, Vec::new()))
                    .reduce_with(add)
                    .expect("a part")
            }
        };
        if Some(squeeze.greatest) == keying.nan {
            self.counts.pop();
        }
        let most = self.counts.iter().copied().max();
        let winner = self.counts.iter().position(|&count| Some(count) == most);
        row.iter().position(|&element| Some(code(element) as usize) == winner).unwrap_or(0)
    }

    fn mode_by_sorting(&mut self, row: &[W]) -> usize {
        let (mut values, mut indices) = (vec![W::zeroed(); row.len()], vec![0; row.len()]);
        self.sort(row, None, &mut values, &mut indices);
        self.keying.load(&values, &mut self.keys);
        let numbers = self.keys.partition_point(|&key| Some(key) != self.keying.nan);
        // A run is longer than the best so far only if it reaches that far ahead.
        let (keys, mut best, mut longest) = (&self.keys[..numbers], 0, 1);
        let mut start = 0;
        while let Some(&ahead) = keys.get(start + longest) {
            if ahead == keys[start] {
                (best, longest) = (start, longest + 1);
            } else {
                start += 1;
            }
        }
        indices[best] as usize
    }
}
