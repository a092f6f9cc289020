//! Top-k and order statistics at about one read: cut the row down to candidates, then rank those.

use rayon::prelude::*;

use super::{Ranker, tiny};
use crate::cpu::keys::{Key, Keying};
use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;

/// Elements whose comparisons make one mask.
const BLOCK: usize = 32;
/// Shorter rows are not worth a sample.
const SHORTEST_SAMPLED: usize = 1024;
/// Standard deviations of room around a sampled bound. A row that it misses is taken whole.
const MARGIN: f64 = 3.0;

/// A place in the stable order, between blocks: after the smaller keys, and after `key` itself in
/// the blocks before `block`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cut<K> {
    key: K,
    block: usize,
}

impl<K: Key> Cut<K> {
    const START: Self = Self { key: K::ZERO, block: 0 };
    const END: Self = Self { key: K::MAX, block: usize::MAX };

    /// The mask of the `keys` of block `number` that precede the cut.
    #[inline(always)]
    fn before(self, keys: &[K; BLOCK], number: usize) -> u32 {
        let strict = number >= self.block;
        if strict && self.key == K::ZERO {
            return 0;
        }
        let last = if strict { self.key.minus(K::ONE) } else { self.key };
        (0..BLOCK).fold(0, |mask, lane| mask | if keys[lane] <= last { 1 << lane } else { 0 })
    }
}

/// Elements of a row in their own order, with their positions.
pub(super) struct Candidates<W> {
    pub values: Vec<W>,
    pub positions: Vec<u32>,
}

impl<W> Default for Candidates<W> {
    fn default() -> Self {
        Self { values: Vec::new(), positions: Vec::new() }
    }
}

impl<W: Word> Candidates<W> {
    /// Adds the elements between two cuts, of the blocks of `part` from number `first` on. Returns how
    /// many lie below.
    fn add(
        &mut self,
        keying: Keying<W::Key>,
        part: &[W],
        first: usize,
        [low, high]: [Cut<W::Key>; 2],
    ) -> usize {
        vectorised(
            #[inline(always)]
            || {
                let mut below = 0;
                let (blocks, rest) = part.as_chunks::<BLOCK>();
                let mut padded = [W::zeroed(); BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                let last = (!rest.is_empty()).then_some((&padded, (1 << rest.len()) - 1));
                for (number, (block, present)) in
                    (first..).zip(blocks.iter().map(|block| (block, u32::MAX)).chain(last))
                {
                    let mut keys = [W::Key::ZERO; BLOCK];
                    (0..BLOCK).for_each(|lane| keys[lane] = keying.key(block[lane]));
                    let earlier = low.before(&keys, number) & present;
                    let mut within = high.before(&keys, number) & present & !earlier;
                    below += earlier.count_ones() as usize;
                    while within != 0 {
                        let lane = within.trailing_zeros() as usize % BLOCK;
                        self.values.push(block[lane]);
                        self.positions.push((number * BLOCK + lane) as u32);
                        within &= within - 1;
                    }
                }
                below
            },
        )
    }

    fn clear(&mut self) {
        self.values.clear();
        self.positions.clear();
    }
}

impl<W: Word> Ranker<W> {
    /// The position of the element of `rank`.
    pub(super) fn nth(&mut self, row: &[W], rank: usize) -> usize {
        let mut candidates = Candidates::default();
        if let Some(below) = self.bracket(row, rank, rank, &mut candidates) {
            return candidates.positions[self.nth(&candidates.values, rank - below)] as usize;
        }
        self.keying.load(row, &mut self.keys);
        nth_key(&self.keys, rank, &mut self.spare_keys)
    }

    /// Leaves at least the first `k` in `candidates`, unless most of the row would have to stay.
    pub(super) fn narrow_to_first(
        &mut self,
        row: &[W],
        k: usize,
        candidates: &mut Candidates<W>,
    ) -> bool {
        // The best of each group takes a step for each group, and reading k groups again one for each
        // of their elements.
        match row.len() / k {
            16_384.. => self.first_groups::<{ 8 * BLOCK }>(row, k, candidates),
            256.. => self.first_groups::<BLOCK>(row, k, candidates),
            16.. if row.len() > tiny::LONGEST && k <= tiny::LONGEST / 2 => {
                self.first_lanes(row, k, candidates)
            }
            _ => return self.bracket(row, 0, k - 1, candidates).is_some(),
        }
        true
    }

    /// The k groups with the best elements hold the first k.
    fn first_groups<const N: usize>(
        &mut self,
        row: &[W],
        k: usize,
        candidates: &mut Candidates<W>,
    ) {
        let (keying, part_len) = (self.keying, self.parts(row.len()));
        let fill = |(bests, part): (&mut [W::Key], &[W])| {
            vectorised(
                #[inline(always)]
                || {
                    let (groups, rest) = part.as_chunks::<N>();
                    for (best, group) in bests.iter_mut().zip(groups) {
                        *best = least(keying, group);
                    }
                    if let Some(best) = bests.get_mut(groups.len()) {
                        *best = least(keying, rest);
                    }
                },
            )
        };
        self.keys.resize(row.len().div_ceil(N), W::Key::ZERO);
        match row.len() <= part_len {
            true => fill((&mut self.keys, row)),
            false => {
                self.keys.par_chunks_mut(part_len / N).zip(row.par_chunks(part_len)).for_each(fill)
            }
        }
        let last = nth_key(&self.keys, k - 1, &mut self.spare_keys);
        let bound = Cut { key: self.keys[last], block: (last + 1) * (N / BLOCK) };
        candidates.clear();
        for (number, (&best, group)) in self.keys.iter().zip(row.chunks(N)).enumerate() {
            if (best, number) <= (bound.key, last) {
                candidates.add(keying, group, number * (N / BLOCK), [Cut::START, bound]);
            }
        }
    }

    /// The k-th best among the best of each lane has k elements up to it.
    fn first_lanes(&mut self, row: &[W], k: usize, candidates: &mut Candidates<W>) {
        let keying = self.keying;
        let mut bests = [W::Key::MAX; tiny::LONGEST];
        vectorised(
            #[inline(always)]
            || {
                for block in row.as_chunks::<{ tiny::LONGEST }>().0 {
                    (0..tiny::LONGEST)
                        .for_each(|lane| bests[lane] = bests[lane].min(keying.key(block[lane])));
                }
            },
        );
        let lanes = (2 * k).next_power_of_two().max(8);
        (lanes..tiny::LONGEST).for_each(|lane| {
            bests[lane & (lanes - 1)] = bests[lane & (lanes - 1)].min(bests[lane])
        });
        let key = bests[tiny::order(&bests[..lanes])[k - 1] as usize];
        candidates.clear();
        candidates.add(keying, row, 0, [Cut::START, Cut { key, ..Cut::END }]);
    }

    /// Leaves at least the ranks `first..=last` in `candidates`, by bounds from a sample, and returns
    /// the number of elements below them. `None` if the bounds miss or keep most of the row.
    fn bracket(
        &mut self,
        row: &[W],
        first: usize,
        last: usize,
        candidates: &mut Candidates<W>,
    ) -> Option<usize> {
        if row.len() < SHORTEST_SAMPLED || last - first > row.len() / 2 {
            return None;
        }
        let (keying, count) = (self.keying, (row.len() as f64).powf(2.0 / 3.0) as usize);
        let stratum = row.len() / count;
        // Multiples of the golden ratio fall in step with no period of the data.
        let position = |number: usize| {
            number * stratum
                + (((number as u32).wrapping_mul(0x9e37_79b9) as u64 * stratum as u64) >> 32)
                    as usize
        };
        self.keys.clear();
        self.keys.extend((0..count).map(|number| keying.key(row[position(number)])));
        let mut cut = |rank: usize, side: f64, block: usize| {
            let (expected, share) =
                (rank as f64 * count as f64 / row.len() as f64, rank as f64 / row.len() as f64);
            let rank = expected + side * (MARGIN * (expected * (1.0 - share)).sqrt() + MARGIN);
            let number = (0.0..count as f64)
                .contains(&rank)
                .then(|| nth_key(&self.keys, rank as usize, &mut self.spare_keys))?;
            Some(Cut { key: self.keys[number], block: position(number) / BLOCK + block })
        };
        let cuts =
            [cut(first, -1.0, 0).unwrap_or(Cut::START), cut(last, 1.0, 1).unwrap_or(Cut::END)];

        let (part_len, mut below) = (self.parts(row.len()), 0);
        candidates.clear();
        if row.len() <= part_len {
            below = candidates.add(keying, row, 0, cuts);
        } else {
            let filter = |(number, part)| {
                let mut kept = Candidates::default();
                (kept.add(keying, part, number * part_len / BLOCK, cuts), kept)
            };
            for (earlier, kept) in
                row.par_chunks(part_len).enumerate().map(filter).collect::<Vec<_>>()
            {
                below += earlier;
                candidates.values.extend(kept.values);
                candidates.positions.extend(kept.positions);
            }
        }
        let len = candidates.values.len();
        (below <= first && last < below + len && len <= row.len() / 4 * 3).then_some(below)
    }
}

#[inline(always)]
fn least<W: Word>(keying: Keying<W::Key>, group: &[W]) -> W::Key {
    group.iter().fold(W::Key::MAX, |least, &element| least.min(keying.key(element)))
}

/// The position of the key of `rank` in the stable order.
fn nth_key<K: Key>(keys: &[K], rank: usize, spare: &mut Vec<K>) -> usize {
    if keys.len() <= tiny::LONGEST {
        return tiny::order(keys)[rank].into();
    }
    keys.clone_into(spare);
    let (smaller, &mut key, _) = spare.select_nth_unstable(rank);
    let mut ties = count(smaller, |other| other == key);
    for (number, block) in keys.chunks(8 * BLOCK).enumerate() {
        match ties.checked_sub(count(block, |other| other == key)) {
            Some(left) => ties = left,
            None => {
                let mut places =
                    (number * 8 * BLOCK..).zip(block).filter(|&(_, &other)| other == key);
                return places.nth(ties).expect("it was counted").0;
            }
        }
    }
    unreachable!("the key is one of them")
}

/// How many of at most `u32::MAX` elements pass the test.
pub(super) fn count<T: Copy>(elements: &[T], test: impl Fn(T) -> bool) -> usize {
    vectorised(
        #[inline(always)]
        || elements.iter().fold(0, |count, &element| count + u32::from(test(element))) as usize,
    )
}
