//! The most frequent value: by a counter for each key, or from the sort.

use std::cmp::Reverse;

use super::bins::Binning;
use super::{Ranker, SHORTEST_READ, position};
use crate::cpu::buffer::zeroed;
use crate::cpu::keys::Keying;
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Key, Word};

/// Clearing and reading this many counters costs less than sorting an element.
const COUNTERS_PER_ELEMENT: u64 = 8;
/// More counters than this miss the cache so often that the sort is quicker.
const MOST_COUNTERS: u64 = 1 << 22;

impl<K: Key> Ranker<K> {
    /// The first position of the smallest most frequent value. A NaN equals nothing.
    pub(super) fn mode<W: Word<Key = K>>(&mut self, keying: Keying<K>, row: &[W]) -> usize {
        let squeeze = self.squeeze(keying, row);
        let part_len = self.part_len(row.len(), MIN_TASK).min(row.len());
        if squeeze.largest >= MOST_COUNTERS.min(COUNTERS_PER_ELEMENT * part_len as u64) {
            return self.majority(keying, row).unwrap_or_else(|| self.mode_by_sorting(keying, row));
        }
        let binning = Binning::exact(keying, squeeze);
        let mut counts = std::mem::take(&mut self.counts);
        if row.len() <= part_len {
            counts.clear();
            counts.resize(binning.bins(), 0);
            binning.count(row, &mut counts);
        } else {
            let parts = self.count_parts(binning, row, part_len);
            counts = zeroed(binning.bins());
            self.fill_parts(&mut counts, MIN_TASK, |first, sums| {
                for counts in &parts {
                    sums.iter_mut().zip(&counts[first..]).for_each(|(sum, count)| *sum += count);
                }
            });
        }
        if Some(squeeze.greatest) == keying.nan {
            counts.pop();
        }
        let most = vectorised(
            #[inline(always)]
            || counts.iter().fold(0, |most, &count| count.max(most)),
        );
        let winner = position(&counts, |count| count == most).map(|code| K::wrap(code as u64));
        self.counts = counts;
        let Some(winner) = winner else { return 0 };
        self.find(row, move |element| squeeze.code(keying.key(element)) == winner)
            .expect("it was counted")
    }

    /// The first position of a value that fills over half of the row, as a mask can. Only one that
    /// two of three places have is counted.
    fn majority<W: Word<Key = K>>(&self, keying: Keying<K>, row: &[W]) -> Option<usize> {
        let [a, b, c] = [1, 2, 3].map(|quarter| keying.key(row[row.len() / 4 * quarter]));
        let key = if a == b || a == c { a } else { (b == c).then_some(b)? };
        let wins = Some(key) != keying.nan && self.count(keying, row, key) > row.len() / 2;
        wins.then(|| self.find(row, move |element| keying.key(element) == key))?
    }

    fn mode_by_sorting<W: Word<Key = K>>(&mut self, keying: Keying<K>, row: &[W]) -> usize {
        let (values, indices) = self.sorted(keying, row);
        let numbers = values.partition_point(|&value| Some(keying.key(value)) != keying.nan);
        let key = |at: usize| keying.key(values[at]);
        let longest_from = |first: usize, part: &[W]| {
            let (mut best, mut longest, mut start) = (first, 1, first);
            // A run is longer than the best so far only if it reaches that far ahead.
            while start < first + part.len() && start + longest < numbers {
                if key(start + longest) == key(start) {
                    (best, longest) = (start, longest + 1);
                } else {
                    start += 1;
                }
            }
            (longest, Reverse(best))
        };
        let (_, Reverse(best)) =
            self.reduce_parts(&values[..numbers], SHORTEST_READ, longest_from, Ord::max);
        indices[best] as usize
    }
}
