//! A stable counting pass that moves a long row into buckets of ascending keys.

use std::ops::Range;
use std::slice::IterMut;

use super::bins::Binning;
use super::{Ranker, SHORTEST_READ, gather};
use crate::cpu::buffer::{LINE_BYTES, prefetch, zeroed_here};
use crate::cpu::keys::Keying;
use crate::cpu::parallel::{MIN_TASK, Outputs, ranges, share};
use crate::cpu::word::{Key, Word};

/// The size at which a tile is quickest for each element.
const BUCKET: usize = 1 << 12;
/// The ends of more buckets than this fall out of the cache.
const MOST_BUCKETS: usize = 1 << 10;

/// Values and their indices.
pub type Bucket<'a, W> = (&'a mut [W], &'a mut [u32]);

impl<K: Key> Ranker<K> {
    /// Returns the buckets that still need sorting.
    pub(super) fn spread<'a, W: Word<Key = K>>(
        &self,
        binning: Binning<K>,
        row: &[W],
        origins: Option<&[u32]>,
        mut outputs: Bucket<'a, W>,
    ) -> Vec<Bucket<'a, W>> {
        let part_len = self.part_len(row.len(), MIN_TASK);
        let counts = self.count_parts(binning, row, part_len);
        let mut totals = vec![0; binning.bins()];
        for counts in &counts {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        let exact = binning.dropped == 0;
        let few_keys = exact && totals.iter().filter(|&&total| total > 0).count() <= MOST_BUCKETS;
        let room =
            if few_keys { 0 } else { (row.len() / MOST_BUCKETS).next_power_of_two().max(BUCKET) };
        let plans = plan_buckets(&totals, room, exact);
        // A bucket of one key needs only its indices moved.
        let moves_values = !few_keys || origins.is_some();

        let mut bucket_of = vec![0u16; totals.len()];
        let mut targets: Vec<_> = counts.iter().map(|_| Vec::with_capacity(plans.len())).collect();
        let mut rest = (&mut *outputs.0, &mut *outputs.1);
        for (number, plan) in (0..).zip(&plans) {
            bucket_of[plan.bins.clone()].fill(number);
            for (targets, counts) in targets.iter_mut().zip(&counts) {
                let len: u32 = counts[plan.bins.clone()].iter().sum();
                let (values, indices) = rest.take(len as usize);
                targets.push(Target { values: values.iter_mut(), indices: indices.iter_mut() });
            }
        }
        let scatter = Scatter { binning, bucket_of: &bucket_of, row, origins };
        share(
            ranges(row.len(), part_len).zip(&mut targets),
            |(part, targets)| match moves_values {
                true => scatter.run::<true>(part, targets),
                false => scatter.run::<false>(part, targets),
            },
        );

        let buckets = plans.iter().map(|plan| (outputs.take(plan.len), plan.is_mixed));
        if !moves_values {
            self.fill_ties(binning.keying, row, buckets.map(|(bucket, _)| bucket));
            return Vec::new();
        }
        buckets.filter_map(|(bucket, is_mixed)| is_mixed.then_some(bucket)).collect()
    }

    /// The number of elements in each bin, for each part.
    pub(super) fn count_parts<W: Word<Key = K>>(
        &self,
        binning: Binning<K>,
        row: &[W],
        part_len: usize,
    ) -> Vec<Vec<u32>> {
        share(row.chunks(part_len), |part| {
            let mut counts = zeroed_here(binning.bins());
            binning.count(part, &mut counts);
            counts
        })
    }

    /// Fills in the values of buckets that have one key each, from their indices.
    fn fill_ties<'a, W: Word<Key = K>>(
        &self,
        keying: Keying<K>,
        row: &[W],
        buckets: impl Iterator<Item = Bucket<'a, W>>,
    ) {
        let mut pieces = Vec::from_iter(buckets.flat_map(|(values, indices)| {
            values.chunks_mut(MIN_TASK).zip(indices.chunks(MIN_TASK))
        }));
        let tasks = row.len().div_ceil(self.part_len(row.len(), SHORTEST_READ));
        let together = pieces.len().div_ceil(tasks);
        share(pieces.chunks_mut(together), |pieces| {
            for (values, indices) in pieces {
                match row[indices[0] as usize] {
                    element if keying.shares_key(element) => gather(values, row, indices),
                    element => values.fill(element),
                }
            }
        });
    }
}

/// What is left of one part's places in one bucket.
struct Target<'a, W> {
    values: IterMut<'a, W>,
    indices: IterMut<'a, u32>,
}

struct Scatter<'a, W: Word> {
    binning: Binning<W::Key>,
    bucket_of: &'a [u16],
    row: &'a [W],
    origins: Option<&'a [u32]>,
}

impl<W: Word> Scatter<'_, W> {
    fn run<const VALUES: bool>(&self, part: Range<usize>, targets: &mut [Target<W>]) {
        let Self { binning, bucket_of, row, origins } = *self;
        binning.for_batches(&row[part.clone()], |first, batch, bins| {
            for (position, (&element, &bin)) in (part.start + first..).zip(batch.iter().zip(bins)) {
                let Target { values, indices } = &mut targets[usize::from(bucket_of[bin as usize])];
                let index = origins.map_or(position as u32, |origins| origins[position]);
                let slot = advance(indices);
                if VALUES {
                    *advance(values) = element;
                }
                *slot = index;
            }
        });
    }
}

/// The processor follows too few streams to fetch each bucket's next line by itself.
#[inline(always)]
fn advance<'a, T>(places: &mut IterMut<'a, T>) -> &'a mut T {
    prefetch(places.as_slice(), LINE_BYTES / size_of::<T>());
    places.next().expect("it was counted")
}

struct Plan {
    bins: Range<usize>,
    len: usize,
    /// A bucket of one key is sorted already.
    is_mixed: bool,
}

/// Whole bins join a bucket while it has room. `exact` bins hold one key each.
fn plan_buckets(counts: &[u32], room: usize, exact: bool) -> Vec<Plan> {
    let mut plans = Vec::<Plan>::new();
    for (bin, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
        match plans.last_mut() {
            Some(plan) if plan.len + count as usize <= room => {
                (plan.bins.end, plan.len, plan.is_mixed) =
                    (bin + 1, plan.len + count as usize, true)
            }
            _ => plans.push(Plan { bins: bin..bin + 1, len: count as usize, is_mixed: !exact }),
        }
    }
    plans
}
