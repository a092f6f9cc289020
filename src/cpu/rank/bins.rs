//! Counts a row's elements by the leading bits of their keys.

use crate::cpu::buffer::fetch_ahead;
use crate::cpu::keys::Keying;
use crate::cpu::simd::vectorised;
use crate::cpu::squeeze::Squeeze;
use crate::cpu::word::{Key, Word};

/// Elements whose codes are made at once.
const BATCH: usize = 512;
/// Fewer counters would wait for each other. A vector pass for each is quicker.
const FEWEST_COUNTERS: usize = 5;
/// Buckets are made of whole bins, and are nearly full if a bin holds about `2^BIN_LEN_BITS`.
const BIN_LEN_BITS: u32 = 7;
const BIN_BITS: [u32; 2] = [10, 14];

/// The codes of a row's elements, less their low bits.
#[derive(Clone, Copy)]
pub struct Binning<K> {
    pub keying: Keying<K>,
    pub squeeze: Squeeze<K>,
    pub dropped: u32,
}

impl<K: Key> Binning<K> {
    /// The bins that `len` elements are spread by.
    pub fn coarse(keying: Keying<K>, squeeze: Squeeze<K>, len: usize) -> Self {
        let bits = (len.ilog2() - BIN_LEN_BITS).clamp(BIN_BITS[0], BIN_BITS[1]);
        Self { keying, squeeze, dropped: squeeze.bits().saturating_sub(bits) }
    }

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
            fetch_ahead(batch);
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

    /// Adds the number of elements in each bin to `counts`.
    pub fn count<W: Word<Key = K>>(self, part: &[W], counts: &mut [u32]) {
        if counts.len() >= FEWEST_COUNTERS {
            return self.for_batches(part, |_, _, bins| {
                bins.iter().for_each(|&bin| counts[bin as usize] += 1)
            });
        }
        self.for_batches(part, |_, _, bins| count_each(bins, counts));
    }
}

fn count_each(bins: &[u32], counts: &mut [u32]) {
    vectorised(
        #[inline(always)]
        || {
            for (bin, count) in (0..).zip(counts) {
                *count += bins.iter().fold(0, |count, &other| count + u32::from(other == bin));
            }
        },
    )
}
