//! Counts a row's elements by the leading bits of their keys.

use super::sample::sorted_sample;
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
/// Around a centre, each doubling of the distance has `2^OCTAVE_BITS` bins.
const OCTAVE_BITS: u32 = 7;

/// The codes of a row's elements, less their low bits.
#[derive(Clone, Copy)]
pub struct Binning<K> {
    pub keying: Keying<K>,
    pub squeeze: Squeeze<K>,
    pub dropped: u32,
    /// With a centre, the bins are instead those of the distances from that code, as floats.
    centre: Option<K>,
}

impl<K: Key> Binning<K> {
    /// A bin for each code.
    pub fn exact(keying: Keying<K>, squeeze: Squeeze<K>) -> Self {
        Self { keying, squeeze, dropped: 0, centre: None }
    }

    /// The bins that `len` elements are spread by.
    pub fn coarse(keying: Keying<K>, squeeze: Squeeze<K>, len: usize) -> Self {
        let bits = (len.ilog2() - BIN_LEN_BITS).clamp(BIN_BITS[0], BIN_BITS[1]);
        Self { dropped: squeeze.bits().saturating_sub(bits), ..Self::exact(keying, squeeze) }
    }

    /// Outliers or long tails can leave most of a row in one bin, round after round. If a sample
    /// shows that, the bins are made narrow there and wider with the distance.
    pub fn fitted<W: Word<Key = K>>(self, row: &[W]) -> Self {
        let codes = sorted_sample(row, |element| self.squeeze.code(self.keying.key(element)));
        let [low, middle, high] = [1, 2, 3].map(|quarter| codes[quarter * codes.len() / 4]);
        let is_crowded = low < high && high.minus(low) >> self.dropped == K::ZERO;
        Self { centre: is_crowded.then_some(middle), ..self }
    }

    pub fn bins(&self) -> usize {
        match self.centre {
            Some(centre) => around(centre, K::wrap(self.squeeze.largest)) as usize + 1,
            None => (self.squeeze.largest >> self.dropped) as usize + 1,
        }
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
                let codes =
                    elements.iter().map(|&element| self.squeeze.code(self.keying.key(element)));
                let pairs = bins.iter_mut().zip(codes);
                match self.centre {
                    Some(centre) => {
                        for (bin, code) in pairs {
                            *bin = around(centre, code)
                        }
                    }
                    None => {
                        for (bin, code) in pairs {
                            *bin = (code >> self.dropped).widen() as u32
                        }
                    }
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

/// The bin of `code`, from 0 for the code 0.
#[inline(always)]
fn around<K: Key>(centre: K, code: K) -> u32 {
    let bins_within = |distance: K| {
        let bits = (distance.widen() as f32 + 1.0).to_bits() - 1f32.to_bits();
        bits >> (f32::MANTISSA_DIGITS - 1 - OCTAVE_BITS)
    };
    let bins = bins_within(code.max(centre).minus(code.min(centre)));
    bins_within(centre).wrapping_add(if code < centre { bins.wrapping_neg() } else { bins })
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
