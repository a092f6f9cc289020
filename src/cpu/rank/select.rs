//! Top-k and order statistics at about one read: cut the row down to candidates, and repeat on
//! those until they are few enough to sort.

use std::ops::Range;

use super::filter::{Candidates, Cut, Window};
use super::sample::sample_position;
use super::{Ranker, SHORTEST_READ, network, tile, tiny};
use crate::cpu::buffer::{fetch_ahead, room};
use crate::cpu::keys::Keying;
use crate::cpu::masks::BLOCK;
use crate::cpu::parallel::{MIN_TASK, ranges, share};
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Key, Word};

/// Shorter rows are not worth a sample.
pub(super) const SHORTEST_SAMPLED: usize = 513;
/// Standard deviations of room around a sampled bound. A row that both miss is sorted.
const MARGINS: [f64; 2] = [3.0, 8.0];
/// With this many elements for each one wanted, the best of each group makes the quickest bound.
const SPARSE: usize = 256;
/// Sorting an element by key and by position costs about as much as reading this many again.
const READS_PER_SORT: usize = 24;
/// Groups are a multiple of this, which fills every unrolled vector loop.
const SHORTEST_GROUP: usize = 2 * BLOCK;

impl<K: Key> Ranker<K> {
    /// Fills `chosen` with the positions of the elements from rank `first` on.
    pub fn select<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        first: usize,
        chosen: &mut [u32],
    ) {
        if self.follow_trend(keying, row, first, chosen) {
            return;
        }
        let ranks = first..first + chosen.len();
        if row.len() > tiny::LONGEST {
            let mut kept = self.idle.pop().unwrap_or_default();
            let narrowed = self.narrow(keying, row, ranks.clone(), &mut kept);
            if narrowed {
                self.select(keying.of_keys(), &kept.keys, first - kept.below, chosen);
                self.fill_parts(chosen, MIN_TASK, |_, chosen| {
                    chosen.iter_mut().for_each(|at| *at = kept.positions[*at as usize]);
                });
            }
            self.idle.push(kept);
            if narrowed {
                return;
            }
        }
        match row.len() <= tile::LONGEST {
            true => chosen.copy_from_slice(&self.order(keying, row)[ranks]),
            false => chosen.copy_from_slice(&self.sorted(keying, row).1[ranks]),
        }
    }

    /// Fills `chosen` with the positions of the first elements, in their own order.
    pub(super) fn select_unsorted<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        chosen: &mut [u32],
    ) {
        let k = chosen.len();
        if k <= tiny::LONGEST / 2 || (row.len() / k >= READS_PER_SORT && k <= MIN_TASK) {
            self.select(keying, row, 0, chosen);
            return chosen.sort_unstable();
        }
        // A second read costs less than sorting so many.
        self.select(keying, row, k - 1, &mut chosen[..1]);
        let last = (keying.key(row[chosen[0] as usize]), chosen[0]);
        let high = Cut { key: last.0, block: last.1 as usize / BLOCK + 1 };
        let mut kept = self.idle.pop().unwrap_or_default();
        kept.clear();
        self.keep(keying, row, Window { low: None, high, enough: usize::MAX }, &mut kept);
        // Only the block of the last can have too many.
        let cut = kept.positions.partition_point(|&position| position <= last.1);
        let end = kept.keys.len().min(cut + BLOCK);
        let doubtful = kept.keys[cut..end].iter().zip(&kept.positions[cut..]);
        let wanted = doubtful.filter_map(|(&key, position)| (key < last.0).then_some(position));
        let (before, after) = chosen.split_at_mut(cut);
        let (middle, after) = after.split_at_mut(after.len() - (kept.keys.len() - end));
        before.copy_from_slice(&kept.positions[..cut]);
        middle.iter_mut().zip(wanted).for_each(|(slot, &position)| *slot = position);
        after.copy_from_slice(&kept.positions[end..]);
        self.idle.push(kept);
    }

    /// Whether it left `ranks` in `kept`, and dropped enough of the row.
    fn narrow<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        ranks: Range<usize>,
        kept: &mut Candidates<K>,
    ) -> bool {
        let (len, k) = (row.len(), ranks.end);
        kept.clear();
        if len / k >= SPARSE && len >= SHORTEST_SAMPLED {
            self.keep_best_groups(keying, row, k, kept);
        } else if k <= tiny::LONGEST / 2 && len >= (8 * k).min(network::SHORTEST + 1) {
            let window = Window { low: None, high: bound_by_lanes(keying, row, k), enough: k };
            kept.add(keying, row, 0, window);
        } else if len >= SHORTEST_SAMPLED && ranks.len() <= len / 2 {
            for margin in MARGINS {
                kept.clear();
                let window = self.bracket(keying, row, ranks.clone(), margin);
                self.keep(keying, row, window, kept);
                if kept.holds(&ranks) {
                    break;
                }
            }
        }
        kept.holds(&ranks) && kept.keys.len() <= len / 4 * 3
    }

    fn keep<W: Word<Key = K>>(
        &self,
        keying: Keying<K>,
        row: &[W],
        window: Window<K>,
        kept: &mut Candidates<K>,
    ) {
        let part_len = self.part_len(row.len(), SHORTEST_READ);
        if row.len() <= part_len {
            return kept.add(keying, row, 0, window);
        }
        kept.join(&share(ranges(row.len(), part_len), |part| {
            let mut kept = Candidates::default();
            kept.add(keying, &row[part.clone()], part.start, window);
            kept
        }));
    }

    /// The k groups with the best elements hold the first k.
    fn keep_best_groups<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        k: usize,
        kept: &mut Candidates<K>,
    ) {
        // Balances selecting among the groups against reading k of them again.
        let group_len = (2 * (row.len() / k).isqrt()).next_multiple_of(SHORTEST_GROUP);
        let mut groups = self.idle.pop().unwrap_or_default();
        let bests = room(&mut groups.keys, row.len().div_ceil(group_len));
        self.fill_parts(bests, SHORTEST_READ.div_ceil(group_len), |first, bests| {
            fill_bests(keying, &row[first * group_len..], group_len, bests)
        });
        let numbers = room(&mut groups.positions, k);
        self.select(keying.of_keys(), bests, 0, numbers);
        let high = Cut { key: bests[numbers[k - 1] as usize], ..Cut::END };
        numbers.sort_unstable();
        for first in numbers.iter().map(|&number| number as usize * group_len) {
            let group = &row[first..row.len().min(first + group_len)];
            kept.add(keying, group, first, Window { low: None, high, enough: k });
        }
        self.idle.push(groups);
    }

    /// Bounds from a sample, which very likely hold `ranks` between them.
    fn bracket<W: Word<Key = K>>(
        &mut self,
        keying: Keying<K>,
        row: &[W],
        ranks: Range<usize>,
        margin: f64,
    ) -> Window<K> {
        let bits = ((2 * row.len().ilog2() + 1) / 3).clamp(7, tile::LONGEST.ilog2());
        let position = |number| sample_position(number, bits, row.len());
        let mut sample = vec![W::zeroed(); 1 << bits];
        self.fill_parts(&mut sample, MIN_TASK / 16, |first, sample| {
            (first..).zip(sample).for_each(|(number, element)| *element = row[position(number)]);
        });
        let order = self.order(keying, &sample);
        let cut = |rank: usize, side: f64, blocks_after: usize| {
            let share = rank as f64 / row.len() as f64;
            let expected = share * sample.len() as f64;
            let rank = expected + side * margin * ((expected * (1.0 - share)).sqrt() + 1.0);
            let number = *order.get(rank as usize).filter(|_| rank >= 0.0)? as usize;
            let block = position(number) / BLOCK + blocks_after;
            Some(Cut { key: keying.key(sample[number]), block })
        };
        let high = cut(ranks.end - 1, 1.0, 1).unwrap_or(Cut::END);
        Window { low: cut(ranks.start, -1.0, 0), high, enough: ranks.end }
    }
}

fn fill_bests<W: Word>(keying: Keying<W::Key>, part: &[W], group_len: usize, bests: &mut [W::Key]) {
    vectorised(
        #[inline(always)]
        move || {
            for (best, group) in bests.iter_mut().zip(part.chunks(group_len)) {
                fetch_ahead(group);
                let mut least = W::Key::MAX;
                for &element in group {
                    least = least.min(keying.key(element));
                }
                *best = least;
            }
        },
    );
}

/// The k-th best among the best of each lane has k elements up to it.
fn bound_by_lanes<W: Word>(keying: Keying<W::Key>, row: &[W], k: usize) -> Cut<W::Key> {
    const LANES: usize = tiny::LONGEST;
    let mut bests = vectorised(
        #[inline(always)]
        move || {
            let mut bests = [W::Key::MAX; LANES];
            let (blocks, rest) = row.as_chunks::<LANES>();
            for block in blocks {
                fetch_ahead(block);
                for lane in 0..LANES {
                    bests[lane] = bests[lane].min(keying.key(block[lane]));
                }
            }
            for (best, &element) in bests.iter_mut().zip(rest) {
                *best = keying.key(element).min(*best);
            }
            bests
        },
    );
    let mut lanes = LANES;
    while lanes >= 4 * k.max(8) {
        lanes /= 2;
        let (front, back) = bests.split_at_mut(lanes);
        front.iter_mut().zip(back).for_each(|(best, other)| *best = (*best).min(*other));
    }
    Cut { key: tiny::nth(&bests[..lanes], k - 1), ..Cut::END }
}
