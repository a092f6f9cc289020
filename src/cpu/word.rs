//! Elements as plain unsigned words, so that one instance of an algorithm serves every dtype of a
//! size.

use std::ops::Shr;

use fearless_simd::{Simd, SimdInt, SimdIntElement};

use crate::order::Format;

pub(super) trait Word: bytemuck::Pod + SimdIntElement + Ord + Send + Sync {
    /// Holds the keys of such elements.
    type Key: Key;
    /// The widest vector of them at a level.
    type Vector<S: Simd>: SimdInt<S, Element = Self>;

    fn widen(self) -> u64;
    fn wrap(value: u64) -> Self;
}

macro_rules! words {
    ($($word:ty => $key:ty, $vector:ident);*) => {$(
        impl Word for $word {
            type Key = $key;
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn wrap(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}
words!(u8 => u32, u8s; u16 => u32, u16s; u32 => u32, u32s; u64 => u64, u64s);

pub(super) trait Key: Word<Key = Self> + Shr<u32, Output = Self> {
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

/// Calls a function whose one generic is the word of `dtype`.
macro_rules! with_word {
    ($dtype:expr, $($function:ident)::+ ($($argument:expr),*)) => {
        match $dtype.size() {
            1 => $($function)::+::<u8>($($argument),*),
            2 => $($function)::+::<u16>($($argument),*),
            4 => $($function)::+::<u32>($($argument),*),
            _ => $($function)::+::<u64>($($argument),*),
        }
    };
}
pub(super) use with_word;

/// An integer element's value, or `None` when it is negative.
pub(super) fn natural<W: Word>(element: W, format: Format) -> Option<u64> {
    Some(element.widen()).filter(|&value| value <= format.max_integer())
}
