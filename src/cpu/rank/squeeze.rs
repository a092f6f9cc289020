//! Maps from keys to fewer bits that keep their order.

use super::batches;
use crate::cpu::keys::{Key, Keying};
use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;

/// What it takes to [`Squeeze`] some keys.
#[derive(Clone, Copy)]
pub struct Extremes<K> {
    least: K,
    greatest: K,
    /// The smallest distance from `zero` that is not zero, less one.
    nearest: K,
    /// The bits that are set in the distance of any key from `zero`.
    varying: K,
    zero: K,
    binade: K,
}

impl<K: Key> Extremes<K> {
    /// What is known of no keys at all.
    #[inline(always)]
    fn new(keying: &Keying<K>) -> Self {
        let Keying { zero, binade, .. } = *keying;
        Self { least: K::MAX, greatest: K::ZERO, nearest: K::MAX, varying: K::ZERO, zero, binade }
    }

    #[inline(always)]
    fn see(mut self, key: K) -> Self {
        let distance = key.max(self.zero).minus(key.min(self.zero));
        self.least = self.least.min(key);
        self.greatest = self.greatest.max(key);
        self.nearest = self.nearest.min(distance.minus(K::ONE));
        self.varying |= distance;
        self
    }

    pub fn of<W: Word<Key = K>>(keying: Keying<K>, elements: &[W]) -> Self {
        vectorised(
            #[inline(always)]
            move || {
                let mut seen = Self::new(&keying);
                for batch in batches(elements) {
                    for &element in batch {
                        seen = seen.see(keying.key(element));
                    }
                }
                seen
            },
        )
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            nearest: self.nearest.min(other.nearest),
            varying: self.varying | other.varying,
            ..self
        }
    }

    pub fn squeeze(self) -> Squeeze<K> {
        let Self { zero, binade, .. } = self;
        // One binade stays open, or zeros would share their leading bits with the smallest others.
        let gap = if binade == K::ZERO {
            binade
        } else {
            self.nearest.plus(K::ONE).max(binade).minus(binade)
        };
        let shift = (self.varying | binade).widen().trailing_zeros() % K::BITS as u32;
        let mut squeeze = Squeeze {
            gap: [zero.minus(gap), zero.plus(gap)],
            base: K::ZERO,
            shift,
            largest: 0,
            greatest: self.greatest,
        };
        squeeze.base = squeeze.closed(self.least);
        squeeze.largest = squeeze.code(self.greatest).widen();
        squeeze
    }
}

/// An order-preserving map of some keys to `0..=largest`. It drops the bits that they share, and the
/// exponents around zero that floats leave unused.
#[derive(Clone, Copy)]
pub struct Squeeze<K> {
    gap: [K; 2],
    base: K,
    shift: u32,
    pub largest: u64,
    /// The key that maps to `largest`.
    pub greatest: K,
}

impl<K: Key> Squeeze<K> {
    #[inline(always)]
    fn closed(&self, key: K) -> K {
        key.minus(key.max(self.gap[0]).min(self.gap[1]))
    }

    #[inline(always)]
    pub fn code(&self, key: K) -> K {
        self.closed(key).minus(self.base) >> self.shift
    }

    pub fn bits(&self) -> u32 {
        u64::BITS - self.largest.leading_zeros()
    }
}

/// The stretches that a sample of keys lies in, laid end to end. Keys between two stretches share
/// a code, but outliers, masks and clusters waste no bits.
#[derive(Clone, Copy)]
pub struct Stretches<K>([[K; 2]; STRETCHES]);

/// Enough for negative numbers, zeros, positive numbers, and a mask or NaNs.
const STRETCHES: usize = 4;

impl<K: Key> Stretches<K> {
    /// From a sorted sample.
    pub fn of(sample: &[K]) -> Self {
        let gap = |after: usize| sample[after + 1].minus(sample[after]);
        let mut widest: [(K, usize); _] = [(K::ZERO, 0); STRETCHES - 1];
        for after in 0..sample.len() - 1 {
            let mut entry = (gap(after), after);
            for held in &mut widest {
                [entry, *held] = [entry.min(*held), entry.max(*held)];
            }
        }
        let (first, last) = (sample[0], sample[sample.len() - 1]);
        let open = widest.iter().fold(last.minus(first), |open, &(gap, _)| open.minus(gap));
        // Most keys that the sample missed lie close to it.
        let margin = K::wrap(open.widen() / 4 + 1);
        let below = |key: K| key.max(margin).minus(margin);
        let above = |key: K| key.min(K::MAX.minus(margin)).plus(margin);

        widest.sort_unstable_by_key(|&(_, after)| after);
        let mut stretches = [[below(first), above(last)]; STRETCHES];
        for (number, &(_, after)) in widest.iter().enumerate() {
            let end = above(sample[after]);
            stretches[number][1] = end;
            stretches[number + 1][0] = below(sample[after + 1]).max(end);
        }
        Self(stretches)
    }

    #[inline(always)]
    pub fn code(&self, key: K) -> K {
        let mut code = K::ZERO;
        for [start, end] in self.0 {
            code = code.plus(key.max(start).min(end).minus(start));
        }
        code
    }

    pub fn bits(&self) -> u32 {
        u64::BITS - self.code(K::MAX).widen().leading_zeros()
    }
}

/// Spread-out positions of `2^count_bits` samples from `len` elements, in order.
#[inline(always)]
pub fn sample_position(number: usize, count_bits: u32, len: usize) -> usize {
    let stratum = len >> count_bits;
    // Multiples of the golden ratio fall in step with no period of the data.
    let offset = (u64::from((number as u32).wrapping_mul(0x9e37_79b9)) * stratum as u64) >> 32;
    (((number as u64 * len as u64) >> count_bits) + offset) as usize
}
