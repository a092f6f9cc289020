//! A stable counting pass that moves a long row into buckets of ascending keys.

use std::ops::Range;

use super::squeeze::{Extremes, Squeeze};
use super::{Ranker, SHORTEST_READ};
use crate::cpu::keys::{Key, Keying};
use crate::cpu::parallel::{MIN_TASK, share};
use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;

/// The size at which a tile is quickest for each element.
const BUCKET: usize = 1 << 12;
/// The ends of more buckets than this fall out of the cache.
const MOST_BUCKETS: usize = 1 << 10;
/// Buckets are made of whole bins, and are nearly full if a bin holds about `2^BIN_LEN_BITS`.
const BIN_LEN_BITS: u32 = 7;
const BIN_BITS: [u32; 2] = [10, 14];
/// Elements whose codes are made at once.
const BATCH: usize = 1024;

/// Values and their indices.
pub type Bucket<'a, W> = (&'a mut [W], &'a mut [u32]);

/// The codes of a row's elements, less their low bits.
#[derive(Clone, Copy)]
pub struct Binning<K> {
    pub keying: Keying<K>,
    pub squeeze: Squeeze<K>,
    pub dropped: u32,
}

impl<K: Key> Binning<K> {
    pub fn bins(&self) -> usize {
        (self.squeeze.largest >> self.dropped) as usize + 1
    }

    /// Calls `visit(first, elements, bins)` on each batch of a part of the row.
    #[inline(always)]
    pub fn for_batches<W: Word<Key = K>>(
        self,
        part: &[W],
        mut visit: impl FnMut(usize, &[W], &[u32]),
    ) {
        let mut bins = [0; BATCH];
        for (first, batch) in (0..).step_by(BATCH).zip(part.chunks(BATCH)) {
            self.fill(&mut bins, batch);
            visit(first, batch, &bins[..batch.len()]);
        }
    }

    fn fill<W: Word<Key = K>>(self, bins: &mut [u32], elements: &[W]) {
        vectorised(
            #[inline(always)]
            move || {
                for (bin, &element) in bins.iter_mut().zip(elements) {
                    let code = self.squeeze.code(self.keying.key(element));
                    *bin = (code >> self.dropped).widen() as u32;
                }
            },
        );
    }

    /// Replaces `counts` with the number of elements in each bin.
    pub fn count<W: Word<Key = K>>(self, part: &[W], counts: &mut Vec<u32>) {
        counts.clear();
        counts.resize(self.bins(), 0);
        let counts = &mut counts[..];
        self.for_batches(part, |_, _, bins| bins.iter().for_each(|&bin| counts[bin as usize] += 1));
    }
}

impl<K: Key> Ranker<K> {
    pub(super) fn squeeze<W: Word<Key = K>>(&self, keying: Keying<K>, row: &[W]) -> Squeeze<K> {
        let extremes = |_, part: &[W]| Extremes::of(keying, part);
        self.reduce_parts(row, SHORTEST_READ, extremes, Extremes::join).squeeze()
    }

    /// Returns the buckets that still need sorting.
    pub(super) fn spread<'a, W: Word<Key = K>>(
        &self,
        keying: Keying<K>,
        row: &[W],
        origins: Option<&[u32]>,
        mut outputs: Bucket<'a, W>,
    ) -> Vec<Bucket<'a, W>> {
        let squeeze = self.squeeze(keying, row);
        let bin_bits = (row.len().ilog2() - BIN_LEN_BITS).clamp(BIN_BITS[0], BIN_BITS[1]);
        let binning = Binning { keying, squeeze, dropped: squeeze.bits().saturating_sub(bin_bits) };
        let count = |first, part: &[W]| {
            let mut counts = Vec::new();
            binning.count(part, &mut counts);
            vec![(first..first + part.len(), counts)]
        };
        let parts = self.reduce_parts(row, MIN_TASK, count, |mut parts, later| {
            parts.extend(later);
            parts
        });
        let mut totals = vec![0; binning.bins()];
        for (_, counts) in &parts {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        let plans = plan_buckets(&totals, row.len(), binning.dropped == 0);

        let mut bucket_of = vec![0u16; totals.len()];
        let mut targets: Vec<_> = parts.iter().map(|_| Vec::with_capacity(plans.len())).collect();
        let mut rest = (&mut *outputs.0, &mut *outputs.1);
        for (number, plan) in (0..).zip(&plans) {
            bucket_of[plan.bins.clone()].fill(number);
            for (targets, (_, counts)) in targets.iter_mut().zip(&parts) {
                let len: u32 = counts[plan.bins.clone()].iter().sum();
                let (values, indices) = split_off(&mut rest, len as usize);
                targets.push(values.iter_mut().zip(indices));
            }
        }
        let scatter = |((part, _), targets): (&(Range<usize>, _), &mut Vec<_>)| {
            let (targets, bucket_of) = (&mut targets[..], &bucket_of[..]);
            let mut put = |element, index, bin: u32| {
                let target: &mut std::iter::Zip<_, _> =
                    &mut targets[usize::from(bucket_of[bin as usize])];
                let (value, slot): (&mut W, &mut u32) = target.next().expect("it was counted");
                (*value, *slot) = (element, index);
            };
            binning.for_batches(&row[part.clone()], |first, batch, bins| {
                let (first, entries) = (part.start + first, batch.iter().zip(bins));
                match origins {
                    Some(origins) => entries
                        .zip(&origins[first..])
                        .for_each(|((&element, &bin), &origin)| put(element, origin, bin)),
                    None => entries
                        .enumerate()
                        .for_each(|(at, (&element, &bin))| put(element, (first + at) as u32, bin)),
                }
            });
        };
        share(parts.iter().zip(&mut targets), scatter);

        let buckets = plans.iter().map(|plan| (split_off(&mut outputs, plan.len), plan.is_mixed));
        buckets.filter_map(|(bucket, is_mixed)| is_mixed.then_some(bucket)).collect()
    }
}

struct Plan {
    bins: Range<usize>,
    len: usize,
    /// A bucket of one key is sorted already.
    is_mixed: bool,
}

/// Whole bins join a bucket while it has room. `exact` bins hold one key each.
fn plan_buckets(counts: &[u32], len: usize, exact: bool) -> Vec<Plan> {
    let few_keys = exact && counts.iter().filter(|&&count| count > 0).count() <= MOST_BUCKETS;
    let room = if few_keys { 0 } else { (len / MOST_BUCKETS).next_power_of_two().max(BUCKET) };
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

fn split_off<'a, W>(rest: &mut Bucket<'a, W>, len: usize) -> Bucket<'a, W> {
    rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len)).expect("the counts add up")
}
