//! Elements as plain unsigned words, so that one instance of an algorithm serves every dtype of a
//! size.

use burn::tensor::{Bytes, DType};
use fearless_simd::{Simd, SimdInt, SimdIntElement};

use super::buffer::filled;
use super::keys::{Key, Keying};
use super::simd::vectorised;
use crate::order::{Class, Format, Order};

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

/// An integer element's value, or `None` when it is negative.
pub(super) fn natural<W: Word>(element: W, format: Format) -> Option<u64> {
    Some(element.widen()).filter(|&value| value <= format.max_integer())
}

/// Stores indices in an int dtype that has room for them.
pub(super) fn index_bytes(indices: Vec<u32>, dtype: DType) -> Bytes {
    word_bytes(indices, dtype)
}

/// Stores whole numbers in a dtype that has room for them.
pub(super) fn word_bytes<T: Word>(numbers: Vec<T>, dtype: DType) -> Bytes {
    fn convert<T: Word, W: Word>(numbers: &[T]) -> Bytes {
        Bytes::from_elems(filled(numbers.len(), 1, 1, |first, words: &mut [W]| {
            for (word, number) in words.iter_mut().zip(&numbers[first..]) {
                *word = W::wrap(number.widen());
            }
        }))
    }
    match dtype.size() {
        size if size == size_of::<T>() => Bytes::from_elems(numbers),
        1 => convert::<T, u8>(&numbers),
        2 => convert::<T, u16>(&numbers),
        4 => convert::<T, u32>(&numbers),
        _ => convert::<T, u64>(&numbers),
    }
}
