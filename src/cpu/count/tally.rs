//! Counts codes in a byte each, so that every thread can keep all counts in its own cache.

use crate::cpu::buffer::{RUN_AHEAD, prefetch, prefetch_run, zeroed_here};
use crate::cpu::masks::{WORD, pack};
use crate::cpu::parallel::threads_for;
use crate::cpu::simd::vectorised;

/// Codes that are worked out together, and then counted.
pub(super) const BATCH: usize = 16 * WORD;
/// How many codes ahead a table that is not in the nearest cache is fetched.
pub(super) const AHEAD: usize = 32;
/// Tables of more bytes than this are fetched ahead.
pub(super) const CACHED_BYTES: usize = 1 << 18;
/// Counts past the real ones, which take turns at a frequent code.
const DECOYS: usize = 16;
/// The most bytes of all tallies, for each element.
const BYTES_PER_ELEMENT: usize = 8;

pub(super) struct Tally {
    /// A count that passes 255 goes back to 1, so 0 still means none.
    pub counts: Vec<u8>,
    /// A code for each time that happened, sorted at the end.
    carries: Vec<u32>,
}

impl Tally {
    /// How many of `len` elements go to each tally of `range` codes.
    pub fn step(len: usize, range: usize, most_tallies: usize) -> usize {
        let tallies = threads_for(len).min(len.saturating_mul(BYTES_PER_ELEMENT) / range);
        len.div_ceil(tallies.clamp(1, most_tallies)).max(1).next_multiple_of(WORD)
    }

    /// Counts the codes that `load` gives for each batch of `elements`, and tells `news` which of
    /// each word of them were the first of their kind.
    #[inline(always)]
    pub fn new<W>(
        elements: &[W],
        range: usize,
        load: impl Fn(&[W], &mut [u32]),
        mut news: impl FnMut(u64),
    ) -> Self {
        let mut counts = zeroed_here::<u8>(range + DECOYS);
        counts[range..].fill(1);
        let (mut tally, mut codes) = (Self { counts, carries: Vec::new() }, [0; BATCH + AHEAD]);
        for first in (0..elements.len()).step_by(BATCH) {
            let len = BATCH.min(elements.len() - first);
            load(&elements[first..], &mut codes);
            let repeats = divert(&mut codes[..len], range as u32);
            for at in (0..len).step_by(WORD) {
                prefetch_run(elements, first + at + RUN_AHEAD, WORD);
                let (codes, len) = (&codes[at..], WORD.min(len - at));
                let Self { counts, carries } = &mut tally;
                news(match range > CACHED_BYTES {
                    true => count::<true>(codes, len, counts, carries),
                    false => count::<false>(codes, len, counts, carries),
                });
            }
            let mut total = repeats + u32::from(tally.counts[codes[0] as usize]);
            while total > u8::MAX.into() {
                tally.carries.push(codes[0]);
                total -= u32::from(u8::MAX);
            }
            tally.counts[codes[0] as usize] = total as u8;
        }
        tally.counts.truncate(range);
        tally.carries.retain(|&code| (code as usize) < range);
        tally.carries.sort_unstable();
        tally
    }

    /// Adds to `sums` the counts of the codes from `first` on.
    pub fn add_to(&self, first: usize, sums: &mut [u32]) {
        vectorised(
            #[inline(always)]
            || {
                for (sum, &count) in sums.iter_mut().zip(&self.counts[first..]) {
                    *sum += u32::from(count);
                }
            },
        );
        let start = self.carries.partition_point(|&code| (code as usize) < first);
        for &code in &self.carries[start..] {
            let Some(sum) = sums.get_mut(code as usize - first) else { break };
            *sum += u32::from(u8::MAX);
        }
    }
}

/// Counts the first `len` of `codes`, and returns which were new.
#[inline(always)]
fn count<const FAR: bool>(
    codes: &[u32],
    len: usize,
    counts: &mut [u8],
    carries: &mut Vec<u32>,
) -> u64 {
    let mut new = [0; WORD];
    let mut count = |new: &mut u8, code: u32, later: u32| {
        if FAR {
            prefetch(counts, later as usize);
        }
        let count = &mut counts[code as usize];
        *new = *count;
        *count = count.wrapping_add(1);
        if *count == 0 {
            std::hint::cold_path();
            carry(count, carries, code);
        }
    };
    let (codes, new_eights) = (&codes[..WORD + AHEAD], new.as_chunks_mut::<8>().0);
    for (eight, new) in new_eights.iter_mut().enumerate().take(len / 8) {
        for (at, new) in (8 * eight..).zip(new) {
            count(new, codes[at], codes[at + AHEAD]);
        }
    }
    for at in len / 8 * 8..len {
        count(&mut new[at], codes[at], 0);
    }
    pack(new[..len].iter().map(|&before| before == 0))
}

/// Additions to one count wait for each other. So if the first of `codes` is frequent, this sends
/// its repeats to the counts from `decoys` on, and returns how many they were.
fn divert(codes: &mut [u32], decoys: u32) -> u32 {
    let Some((&mut hot, rest)) = codes.split_first_mut() else { return 0 };
    vectorised(
        #[inline(always)]
        move || {
            let repeats = |codes: &[u32]| codes.iter().map(|&code| u32::from(code == hot)).sum();
            let sampled: u32 = repeats(&rest[..rest.len().min(WORD)]);
            if sampled < WORD as u32 / 4 {
                return 0;
            }
            let repeats = repeats(rest);
            for (at, code) in rest.iter_mut().enumerate() {
                *code = if *code == hot { decoys + at as u32 % DECOYS as u32 } else { *code };
            }
            repeats
        },
    )
}

#[cold]
#[inline(never)]
fn carry(count: &mut u8, carries: &mut Vec<u32>, code: u32) {
    *count = 1;
    carries.push(code);
}
