//! The stable sort of a row. A long one is first spread over buckets, in the outputs themselves, and
//! each bucket is then a short row.

use rayon::prelude::*;

use super::Ranker;
use crate::cpu::keys::{Extremes, Keying};
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;

/// The longest row that sorts within the second cache level or not far beyond it.
const LONGEST_UNSPREAD: usize = 1 << 16;
/// The size that buckets aim for, while there are no more than `MOST_BUCKETS`, whose ends the cache
/// and the page tables still hold.
const BUCKET: usize = 1 << 13;
const MOST_BUCKETS: usize = 512;
/// The leading bits that buckets are cut by.
const BIN_BITS: u32 = 14;
/// Elements whose keys are made at once.
const BATCH: usize = 1024;

impl<W: Word> Ranker<W> {
    /// Fills `values` and `indices`, which are equally long, with the start of the sorted row. The
    /// elements' indices are their `origins`, or else their positions.
    pub(super) fn sort(
        &mut self,
        row: &[W],
        origins: Option<&[u32]>,
        values: &mut [W],
        indices: &mut [u32],
    ) {
        if row.len() > LONGEST_UNSPREAD {
            if values.len() == row.len() {
                return self.spread_and_sort(row, origins, values, indices);
            }
            let (mut all_values, mut all_indices) =
                (vec![W::zeroed(); row.len()], vec![0; row.len()]);
            self.spread_and_sort(row, origins, &mut all_values, &mut all_indices);
            values.copy_from_slice(&all_values[..values.len()]);
            return indices.copy_from_slice(&all_indices[..indices.len()]);
        }
        self.keying.load(row, &mut self.keys);
        let order = self.radix.order(&self.keys, &self.keying).iter().map(|&word| word as u32);
        for ((value, index), position) in values.iter_mut().zip(indices).zip(order) {
            *value = row[position as usize];
            *index = origins.map_or(position, |origins| origins[position as usize]);
        }
    }

    fn spread_and_sort(
        &self,
        row: &[W],
        origins: Option<&[u32]>,
        values: &mut [W],
        indices: &mut [u32],
    ) {
        let buckets = spread(self.keying, row, origins, self.parts(row.len()), values, indices);
        let scratch = || (Self::with(self.keying, self.split), Vec::new(), Vec::new());
        let sort = |(ranker, row, origins): &mut (Self, Vec<W>, Vec<u32>),
                    (values, indices): Bucket<W>| {
            (*values).clone_into(row);
            (*indices).clone_into(origins);
            ranker.sort(row, Some(origins), values, indices);
        };
        if self.split {
            buckets.into_par_iter().for_each_init(scratch, sort);
        } else {
            let mut scratch = scratch();
            buckets.into_iter().for_each(|bucket| sort(&mut scratch, bucket));
        }
    }

    /// The length of the parts of a row that threads share.
    pub(super) fn parts(&self, len: usize) -> usize {
        let threads = if self.split { rayon::current_num_threads() } else { 1 };
        len.div_ceil(threads).max(MIN_TASK).next_multiple_of(BATCH)
    }
}

/// The extremes of a row's keys, in parts of `part_len`.
pub(super) fn extremes<W: Word>(
    keying: Keying<W::Key>,
    row: &[W],
    part_len: usize,
) -> Extremes<W::Key> {
    let of_part = |part: &[W]| {
        vectorised(
            #[inline(always)]
            || part.iter().fold(keying.extremes(), |seen, &element| seen.see(keying.key(element))),
        )
    };
    match row.len() <= part_len {
        true => of_part(row),
        false => row.par_chunks(part_len).map(of_part).reduce(|| keying.extremes(), Extremes::join),
    }
}

/// Calls `visit` with the position and the `code` of each element, made a batch at a time.
#[inline(always)]
pub(super) fn for_each_code<W: Word>(
    part: &[W],
    code: impl Fn(W) -> u32 + Copy,
    mut visit: impl FnMut(usize, usize),
) {
    let mut codes = [0; BATCH];
    for (number, batch) in part.chunks(BATCH).enumerate() {
        vectorised(
            #[inline(always)]
            || codes.iter_mut().zip(batch).for_each(|(slot, &element)| *slot = code(element)),
        );
        (number * BATCH..)
            .zip(&codes[..batch.len()])
            .for_each(|(at, &code)| visit(at, code as usize));
    }
}

type Bucket<'a, W> = (&'a mut [W], &'a mut [u32]);

/// Moves the row stably into buckets of ascending keys, and returns those that still need sorting.
fn spread<'a, W: Word>(
    keying: Keying<W::Key>,
    row: &[W],
    origins: Option<&[u32]>,
    part_len: usize,
    values: &'a mut [W],
    indices: &'a mut [u32],
) -> Vec<Bucket<'a, W>> {
    let squeeze = extremes(keying, row, part_len).squeeze();
    let shift = squeeze.bits().saturating_sub(BIN_BITS);
    let bin_of = move |element| (squeeze.code(keying.key(element)) >> shift).widen() as u32;
    let bins = (squeeze.largest >> shift) as usize + 1;
    let count = |part| {
        let mut counts = vec![0u32; bins];
        for_each_code(part, bin_of, |_, bin| counts[bin] += 1);
        counts
    };
    let counts: Vec<_> = row.par_chunks(part_len).map(count).collect();

    // Whole bins join a bucket while it has room. A bucket of one key is sorted already.
    let room = BUCKET.max(row.len() / MOST_BUCKETS);
    let (mut bucket_of, mut buckets) = (vec![0u16; bins], Vec::<(usize, bool)>::new());
    for (bin, bucket) in bucket_of.iter_mut().enumerate() {
        let len: usize = counts.iter().map(|counts| counts[bin] as usize).sum();
        match buckets.last_mut() {
            Some(_) if len == 0 => {}
            Some((filled, is_mixed)) if *filled + len <= room => {
                (*filled, *is_mixed) = (*filled + len, true)
            }
            _ => buckets.push((len, shift > 0)),
        }
        *bucket = buckets.len() as u16 - 1;
    }

    let mut shares = vec![vec![0; buckets.len()]; counts.len()];
    for (shares, counts) in shares.iter_mut().zip(&counts) {
        bucket_of
            .iter()
            .zip(counts)
            .for_each(|(&bucket, &count)| shares[bucket as usize] += count as usize);
    }
    let mut targets: Vec<Vec<_>> = shares.iter().map(|_| Vec::new()).collect();
    let mut rest = (&mut *values, &mut *indices);
    for bucket in 0..buckets.len() {
        for (targets, shares) in targets.iter_mut().zip(&shares) {
            let (values, indices) = split_off(&mut rest, shares[bucket]);
            targets.push(values.iter_mut().zip(indices));
        }
    }
    row.par_chunks(part_len).zip(targets).enumerate().for_each(|(number, (part, mut targets))| {
        for_each_code(part, bin_of, |at, bin| {
            let (value, index) = targets[bucket_of[bin] as usize].next().expect("it was counted");
            let position = number * part_len + at;
            (*value, *index) =
                (part[at], origins.map_or(position as u32, |origins| origins[position]));
        });
    });

    let mut rest = (values, indices);
    let buckets = buckets.into_iter().map(|(len, is_mixed)| (split_off(&mut rest, len), is_mixed));
    buckets.filter_map(|(bucket, is_mixed)| is_mixed.then_some(bucket)).collect()
}

fn split_off<'a, W>(rest: &mut Bucket<'a, W>, len: usize) -> Bucket<'a, W> {
    rest.0.split_off_mut(..len).zip(rest.1.split_off_mut(..len)).expect("the counts add up")
}
