//! A survey of some keys, and from it a map to fewer bits that keeps their order.

use super::buffer::batches;
use super::keys::Keying;
use super::simd::vectorised;
use super::word::{Key, Word};

/// What it takes to [`Squeeze`] some keys.
#[derive(Clone, Copy)]
pub(super) struct Survey<K> {
    pub least: K,
    pub greatest: K,
    /// For floats, the smallest distance from `zero` that is not zero, less one.
    nearest: K,
    /// The bits that are set in any key, and in all.
    any: K,
    all: K,
    zero: K,
    binade: K,
}

impl<K: Key> Survey<K> {
    pub fn of<W: Word>(keying: Keying<K>, elements: &[W]) -> Self {
        vectorised(
            #[inline(always)]
            move || Self::inlined(keying, elements),
        )
    }

    /// [`Self::of`], for a caller that has chosen the vectors, and whose `keying` is partly constant.
    #[inline(always)]
    pub fn inlined<W: Word>(keying: Keying<K>, elements: &[W]) -> Self {
        let Keying { zero, binade, .. } = keying;
        let (mut least, mut nearest, mut all) = (K::MAX, K::MAX, K::MAX);
        let (mut greatest, mut any) = (K::ZERO, K::ZERO);
        for batch in batches(elements) {
            for &element in batch {
                let key = keying.key(element);
                (least, greatest) = (least.min(key), greatest.max(key));
                (any, all) = (any | key, all & key);
                nearest = nearest.min(key.max(zero).minus(key.min(zero)).minus(K::ONE));
            }
        }
        let nearest = if binade == K::ZERO { binade } else { nearest };
        Self { least, greatest, nearest, any, all, zero, binade }
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            nearest: self.nearest.min(other.nearest),
            any: self.any | other.any,
            all: self.all & other.all,
            ..self
        }
    }

    /// How many low bits all keys share.
    pub fn shared_bits(&self) -> u32 {
        (self.any ^ self.all).widen().trailing_zeros() % u64::BITS
    }

    pub fn squeeze(self) -> Squeeze<K> {
        let Self { zero, binade, greatest, .. } = self;
        // One binade stays open, or zeros would share their leading bits with the smallest others.
        let gap = if binade == K::ZERO {
            binade
        } else {
            self.nearest.plus(K::ONE).max(binade).minus(binade)
        };
        let shift = self.shared_bits().min(binade.widen().trailing_zeros());
        let gap = [zero.minus(gap), zero.plus(gap)];
        let mut squeeze = Squeeze { gap, base: K::ZERO, shift, largest: 0, greatest };
        squeeze.base = squeeze.closed(self.least);
        squeeze.largest = squeeze.code(greatest).widen();
        squeeze
    }
}

/// An order-preserving map of some keys to `0..=largest`. It drops the bits that they share, and the
/// exponents around zero that floats leave unused.
#[derive(Clone, Copy)]
pub(super) struct Squeeze<K> {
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
