//! Keys without branches, so that loops over them become vector code.

use fearless_simd::prelude::*;

use crate::cpu::buffer::room;
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Key, Word};
use crate::order::{Class, Format, Order};

/// The one order as one formula, whose constants depend on the format.
#[derive(Clone, Copy)]
pub(super) struct Keying<K> {
    magnitude_mask: K,
    largest_magnitude: K,
    /// This many bit patterns from the sign bit on are negative numbers.
    negatives: K,
    sign: K,
    /// The bits that turn a number in two's complement into its key.
    flips: K,
    /// The key of zero.
    pub zero: K,
    /// The lowest exponent bit of a float, or 0.
    pub binade: K,
    pub nan: Option<K>,
}

/// The keys are any words as wide as the elements, or wider.
impl<K: Word> Keying<K> {
    #[inline(always)]
    pub fn new(format: Format, order: Order) -> Self {
        let (sign, all, infinity) =
            (format.sign(), u64::MAX >> (64 - format.bits), format.infinity());
        let (magnitude_mask, largest_magnitude, negatives, bias) = match format.class {
            Class::Float { .. } => (sign - 1, infinity + 1, infinity + 1, sign),
            Class::Signed => (all, all, 0, sign),
            Class::Unsigned => (all, all, 0, 0),
            Class::Bool => (all, 1, 0, 0),
        };
        let flip = if order == Order::Descending { all } else { 0 };
        Self {
            magnitude_mask: K::wrap(magnitude_mask),
            largest_magnitude: K::wrap(largest_magnitude),
            negatives: K::wrap(negatives),
            sign: K::wrap(sign),
            flips: K::wrap(bias ^ flip),
            zero: K::wrap(bias ^ flip),
            binade: K::wrap(infinity & infinity.wrapping_neg()),
            nan: format.nan_key().map(|key| K::wrap(key ^ flip)),
        }
    }

    #[inline(always)]
    pub fn key<W: Word>(&self, element: W) -> K {
        let bits = element.widen();
        let magnitude = K::wrap(bits & self.magnitude_mask.widen()).min(self.largest_magnitude);
        let negative = K::wrap(bits ^ self.sign.widen()) < self.negatives;
        let negated = K::wrap(W::wrap(magnitude.widen().wrapping_neg()).widen());
        let signed = std::hint::select_unpredictable(negative, negated, magnitude);
        K::wrap(signed.widen() ^ self.flips.widen())
    }

    /// [`Self::key`] for a loop that is too short to leave to the compiler.
    #[inline(always)]
    pub fn keys<S: Simd>(&self, simd: S, elements: &[K]) -> K::Vector<S> {
        let bits = K::Vector::<S>::from_slice(simd, elements);
        let magnitude = (bits & self.magnitude_mask).min(self.largest_magnitude);
        let negated = K::Vector::<S>::splat(simd, K::zeroed()) - magnitude;
        (bits ^ self.sign).simd_lt(self.negatives).select(negated, magnitude) ^ self.flips
    }
}

impl<K: Key> Keying<K> {
    /// For elements that are these keys already.
    pub fn of_keys(self) -> Self {
        let (all, none) = (K::MAX, K::ZERO);
        Self { magnitude_mask: all, largest_magnitude: all, negatives: none, flips: none, ..self }
    }

    /// Whether other bits give the same key: a float's zeros and NaNs, and a bool's truths.
    pub fn shares_key<W: Word>(&self, element: W) -> bool {
        let magnitude = K::wrap(element.widen()) & self.magnitude_mask;
        let is_capped = self.largest_magnitude < self.magnitude_mask;
        is_capped && (magnitude == K::ZERO || magnitude >= self.largest_magnitude)
    }

    /// Writes the keys of `elements` to the start of `keys`.
    pub fn fill<W: Word>(self, keys: &mut [K], elements: &[W]) {
        vectorised(
            #[inline(always)]
            move || {
                for (key, &element) in keys.iter_mut().zip(elements) {
                    *key = self.key(element);
                }
            },
        );
    }

    /// The keys of `elements`, in a `buffer` that grows to hold them.
    pub fn load<'a, W: Word>(self, elements: &[W], buffer: &'a mut Vec<K>) -> &'a [K] {
        let keys = room(buffer, elements.len());
        self.fill(keys, elements);
        keys
    }
}

/// The ascending order, with a width that the compiler knows.
#[inline(always)]
pub(super) fn ascending<W: Word>(format: Format) -> Keying<W::Key> {
    Keying::new(Format { bits: 8 * size_of::<W>() as u32, ..format }, Order::Ascending)
}

/// The ascending key of an element.
#[inline(always)]
pub(super) fn key<W: Word>(element: W, format: Format) -> u64 {
    ascending::<W>(format).key(element).widen()
}

/// Calls `body(format)` from a branch for each class. Inlined there, its loops over [`key`] have no
/// branch of their own, and can be vectorised.
#[inline(always)]
pub(super) fn for_class<W: Word>(format: Format, mut body: impl FnMut(Format)) {
    let of = |class| Format { class, ..format };
    match format.class {
        Class::Float { infinity } => body(of(Class::Float { infinity: W::wrap(infinity).widen() })),
        Class::Signed => body(of(Class::Signed)),
        Class::Unsigned => body(of(Class::Unsigned)),
        Class::Bool => body(of(Class::Bool)),
    }
}

/// [`for_class`] with the widest vectors.
#[inline(always)]
pub(super) fn vectorised_for_class<W: Word>(format: Format, body: impl FnMut(Format)) {
    vectorised(
        #[inline(always)]
        move || for_class::<W>(format, body),
    );
}
