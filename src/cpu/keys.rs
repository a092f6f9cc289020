//! Keys without branches, so that loops over them become vector code.

use std::ops::{BitAnd, BitOr, BitXor, Shl, Shr};

use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;
use crate::order::{Class, Format, Order};

pub(super) trait Key:
    Word<Key = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const BITS: u32;
    const ZERO: Self;
    const ONE: Self;
    const MAX: Self;

    /// Wraps, as does [`Self::minus`].
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! keys {
    ($($key:ty),*) => {$(
        impl Key for $key {
            const BITS: u32 = <$key>::BITS;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const MAX: Self = <$key>::MAX;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}
keys!(u32, u64);

/// The one order as one formula, whose constants depend on the format.
#[derive(Clone, Copy)]
pub struct Keying<K> {
    magnitude_mask: K,
    largest_magnitude: K,
    /// This many bit patterns from the sign bit on are negative numbers.
    negatives: K,
    /// The key of zero.
    zero: K,
    flip: K,
    /// The lowest exponent bit of a float, or 0.
    binade: K,
    pub nan: Option<K>,
}

impl<K: Key> Keying<K> {
    #[inline(always)]
    pub fn new(format: Format, order: Order) -> Self {
        let (sign, all, infinity) =
            (format.sign(), u64::MAX >> (64 - format.bits), format.infinity());
        let [magnitude_mask, largest_magnitude, negatives, zero] = match format.class {
            Class::Float { .. } => [sign - 1, infinity + 1, infinity + 1, sign],
            Class::Signed => [all, all, 0, sign],
            Class::Unsigned => [all, all, 0, 0],
            Class::Bool => [all, 1, 0, 0],
        }
        .map(K::wrap);
        let flip = K::wrap(if order == Order::Descending { all } else { 0 });
        let nan = format.nan_key().map(|key| K::wrap(key) ^ flip);
        Self {
            magnitude_mask,
            largest_magnitude,
            negatives,
            zero,
            flip,
            binade: K::wrap(infinity & infinity.wrapping_neg()),
            nan,
        }
    }

    #[inline(always)]
    pub fn key<W: Word>(&self, element: W) -> K {
        let bits = K::wrap(element.widen());
        let magnitude = (bits & self.magnitude_mask).min(self.largest_magnitude);
        let signed = if bits.minus(self.zero) < self.negatives {
            K::ZERO.minus(magnitude)
        } else {
            magnitude
        };
        (signed.plus(self.zero) & K::wrap(W::wrap(u64::MAX).widen())) ^ self.flip
    }

    /// Replaces `keys` with those of `row`.
    pub fn load<W: Word>(self, row: &[W], keys: &mut Vec<K>) {
        keys.resize(row.len(), K::ZERO);
        vectorised(
            #[inline(always)]
            || keys.iter_mut().zip(row).for_each(|(key, &element)| *key = self.key(element)),
        );
    }

    /// What is known of no keys at all.
    pub fn extremes(&self) -> Extremes<K> {
        let zero = self.zero ^ self.flip;
        Extremes {
            least: K::MAX,
            greatest: K::ZERO,
            nearest: K::MAX,
            varying: K::ZERO,
            zero,
            binade: self.binade,
        }
    }
}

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
    #[inline(always)]
    pub fn see(mut self, key: K) -> Self {
        let distance = key.max(self.zero).minus(key.min(self.zero));
        self.least = self.least.min(key);
        self.greatest = self.greatest.max(key);
        self.nearest = self.nearest.min(distance.minus(K::ONE));
        self.varying = self.varying | distance;
        self
    }

    pub fn of(self, keys: &[K]) -> Self {
        vectorised(
            #[inline(always)]
            || keys.iter().fold(self, |extremes, &key| extremes.see(key)),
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
        let shift = (self.varying | binade).widen().trailing_zeros() % K::BITS;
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
