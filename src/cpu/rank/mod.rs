//! Sorting, selection and mode along rows.

mod bins;
mod filter;
mod lanes;
mod mode;
mod network;
mod sample;
mod select;
pub(super) mod short;
mod sort;
mod spread;
mod tile;
mod tiny;
mod trend;

use super::buffer::{batches, fetch_ahead, zeroed};
use super::keys::Keying;
use super::parallel::{MIN_TASK, ranges, share, splits_rows};
use super::simd::vectorised;
use super::squeeze::{Squeeze, Survey};
use super::word::{Key, Word};
use crate::op::{Nans, Nth, Rule};
use crate::order::{Format, Order};
use filter::Candidates;
use tile::Tile;

/// A sort of a row costs about as much as this many selections from it.
const SELECTIONS_PER_SORT: usize = 4;
/// A pass that only reads is so quick that a thread needs this many elements to be worth waking.
const SHORTEST_READ: usize = 8 * MIN_TASK;

/// The ascending stable sort of one row, and its positions, on all threads if it is long.
pub(super) fn sorted<W: Word>(row: &[W], format: Format) -> (Vec<W>, Vec<u32>) {
    Ranker::new(splits_rows(1, row.len())).sorted(Keying::new(format, Order::Ascending), row)
}

/// Scratch that successive rows reuse.
pub(super) struct Ranker<K> {
    /// Whether to share each row between threads.
    split: bool,
    keys: Vec<K>,
    tile: Tile,
    counts: Vec<u32>,
    /// One for each round of a selection that has not begun.
    idle: Vec<Candidates<K>>,
}

impl<K: Key> Ranker<K> {
    pub fn new(split: bool) -> Self {
        let (keys, tile, counts, idle) = Default::default();
        Self { split, keys, tile, counts, idle }
    }

    /// Writes the elements that `rule` picks from `row`, and their positions. There is at least one.
    pub fn choose<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        (rule, ranks): (Rule, &[u32]),
        values: &mut [W],
        indices: &mut [u32],
    ) {
        match rule {
            Rule::First { k, by_index: false, .. } if k == row.len() => {
                return self.sort(keying, row, values, indices);
            }
            Rule::First { by_index: true, .. } => self.select_unsorted(keying, row, indices),
            Rule::First { .. } => self.select(keying, row, 0, indices),
            Rule::Nth(Nth { rank, nans: Nans::Win }) => {
                match keying.nan.and_then(|nan| self.find(row, move |x| keying.key(x) == nan)) {
                    Some(position) => indices[0] = position as u32,
                    None => self.select(keying, row, rank, indices),
                }
            }
            Rule::Nth(_) | Rule::Ranks { .. } => {
                let nans = || keying.nan.map_or(0, |nan| self.count(keying, row, nan));
                wanted_ranks((rule, ranks), row.len(), nans, indices);
                self.locate(keying, row, indices);
            }
            Rule::Mode => indices[0] = self.mode(keying, row) as u32,
        }
        self.gather(values, row, indices);
    }

    fn gather<W: Word>(&self, values: &mut [W], row: &[W], indices: &[u32]) {
        self.fill_parts(values, MIN_TASK, |first, values| gather(values, row, &indices[first..]));
    }

    /// Replaces each rank with the position of its element.
    fn locate<W: Word<Key = K>>(&mut self, keying: Keying<K>, row: &[W], ranks: &mut [u32]) {
        if let [rank] = *ranks {
            return self.select(keying, row, rank as usize, ranks);
        }
        let mut wanted = ranks.to_vec();
        wanted.sort_unstable();
        wanted.dedup();
        let mut spans: Vec<_> = wanted.chunk_by(|rank, next| rank + 1 == *next).collect();
        if spans.len() > SELECTIONS_PER_SORT || row.len() < select::SHORTEST_SAMPLED {
            spans = vec![&wanted];
        }
        let mut found = Vec::new();
        for span in spans {
            let mut positions = vec![0; (span[span.len() - 1] - span[0]) as usize + 1];
            self.select(keying, row, span[0] as usize, &mut positions);
            found.extend(span.iter().map(|rank| positions[(rank - span[0]) as usize]));
        }
        for rank in ranks {
            *rank = found[wanted.partition_point(|other| other < rank)];
        }
    }

    fn squeeze<W: Word<Key = K>>(&self, keying: Keying<K>, row: &[W]) -> Squeeze<K> {
        let survey = |_, part: &[W]| Survey::of(keying, part);
        self.reduce_parts(row, SHORTEST_READ, survey, Survey::join).squeeze()
    }

    /// The first position that passes `test`. One near the start wakes no threads.
    fn find<T: Copy + Sync>(
        &self,
        row: &[T],
        test: impl Fn(T) -> bool + Copy + Sync,
    ) -> Option<usize> {
        let (head, rest) = row.split_at(row.len().min(MIN_TASK));
        let find = |first: usize, part: &[T]| Some(head.len() + first + position(part, test)?);
        position(head, test).or_else(|| self.reduce_parts(rest, SHORTEST_READ, find, Option::or))
    }

    /// How many elements have `key`.
    pub fn count<W: Word<Key = K>>(&self, keying: Keying<K>, row: &[W], key: K) -> usize {
        let count = |_, part: &[W]| {
            vectorised(
                #[inline(always)]
                move || {
                    let mut count = 0;
                    for batch in batches(part) {
                        for &element in batch {
                            count += u32::from(keying.key(element) == key);
                        }
                    }
                    count as usize
                },
            )
        };
        self.reduce_parts(row, SHORTEST_READ, count, |a, b| a + b)
    }

    /// The length of the parts of a row that threads share, which is a multiple of `shortest`.
    pub fn part_len(&self, len: usize, shortest: usize) -> usize {
        let threads = if self.split { rayon::current_num_threads() } else { 1 };
        len.div_ceil(threads).max(1).next_multiple_of(shortest)
    }

    /// Joins in order what `map(first, part)` gives for each part of a row.
    pub fn reduce_parts<T: Sync, R: Send>(
        &self,
        row: &[T],
        shortest: usize,
        map: impl Fn(usize, &[T]) -> R + Sync,
        join: impl Fn(R, R) -> R,
    ) -> R {
        if !self.split || row.len() <= shortest {
            return map(0, row);
        }
        let part_len = self.part_len(row.len(), shortest);
        let parts = share(ranges(row.len(), part_len), |part| map(part.start, &row[part]));
        parts.into_iter().reduce(join).expect("a part")
    }

    /// Calls `fill(first, part)` on each part of a row.
    pub fn fill_parts<T: Send>(
        &self,
        row: &mut [T],
        shortest: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if !self.split || row.len() <= shortest {
            return fill(0, row);
        }
        let part_len = self.part_len(row.len(), shortest);
        share(row.chunks_mut(part_len).enumerate(), |(number, part)| fill(number * part_len, part));
    }

    pub fn sorted<W: Word<Key = K>>(&mut self, keying: Keying<K>, row: &[W]) -> (Vec<W>, Vec<u32>) {
        let (mut values, mut indices) = (zeroed(row.len()), zeroed(row.len()));
        self.sort(keying, row, &mut values, &mut indices);
        (values, indices)
    }
}

/// Writes the ranks that an order statistic asks of a row of `len` elements, `nans` of them NaN.
#[inline(always)]
fn wanted_ranks(
    (rule, ranks): (Rule, &[u32]),
    len: usize,
    nans: impl FnOnce() -> usize,
    wanted: &mut [u32],
) {
    match rule {
        Rule::Nth(Nth { rank, nans: Nans::Last }) => wanted[0] = rank as u32,
        Rule::Nth(Nth { nans: Nans::Skip, .. }) => {
            wanted[0] = (len - nans()).saturating_sub(1) as u32 / 2
        }
        Rule::Nth(Nth { rank, nans: Nans::Win }) => {
            wanted[0] = Some(len - nans()).filter(|&first| first < len).unwrap_or(rank) as u32
        }
        _ if nans() > 0 => wanted.fill(len as u32 - 1),
        _ => wanted.copy_from_slice(ranks),
    }
}

pub(super) fn gather<T: Copy>(gathered: &mut [T], source: &[T], positions: &[u32]) {
    for (element, &position) in gathered.iter_mut().zip(positions) {
        *element = source[position as usize];
    }
}

/// Elements that are tested at once, before the one that passed is looked for.
const LOOK_AHEAD: usize = 32;

#[inline(never)]
fn position<T: Copy>(elements: &[T], test: impl Fn(T) -> bool + Copy) -> Option<usize> {
    let passed = vectorised(
        #[inline(always)]
        || {
            let mut passed = 0;
            for block in elements.as_chunks::<LOOK_AHEAD>().0 {
                fetch_ahead(block);
                if block.iter().fold(false, |any, &element| any | test(element)) {
                    break;
                }
                passed += LOOK_AHEAD;
            }
            passed
        },
    );
    Some(passed + elements[passed..].iter().position(|&element| test(element))?)
}
