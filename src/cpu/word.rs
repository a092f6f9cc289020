//! Elements as plain unsigned words, so that one instance of an algorithm serves every dtype of a
//! size.

use burn::tensor::{Bytes, DType};
use rayon::prelude::*;

use super::keys::Key;
use super::parallel::MIN_TASK;
use crate::order::{Class, Format};

pub(super) trait Word: bytemuck::Pod + Ord + Send + Sync {
    /// Holds the keys of such elements.
    type Key: Key;
    /// Room for a key above a 32-bit index.
    type Pair: Copy + Ord + Send + Sync;

    fn widen(self) -> u64;
    fn wrap(value: u64) -> Self;
    fn pair(key: u64, index: usize) -> Self::Pair;
    fn split(pair: Self::Pair) -> (u64, u32);
}

macro_rules! words {
    ($($word:ty => $key:ty => $pair:ty),*) => {$(
        impl Word for $word {
            type Key = $key;
            type Pair = $pair;

            #[inline(always)]
            fn widen(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn wrap(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn pair(key: u64, index: usize) -> $pair {
                <$pair>::from(key) << 32 | index as $pair
            }

            #[inline(always)]
            fn split(pair: $pair) -> (u64, u32) {
                ((pair >> 32) as u64, pair as u32)
            }
        }
    )*};
}
words!(u8 => u32 => u64, u16 => u32 => u64, u32 => u32 => u64, u64 => u64 => u128);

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

/// The ascending key of an element.
#[inline(always)]
pub(super) fn key<W: Word>(element: W, format: Format) -> u64 {
    let (bits, sign) = (element.widen(), 1 << (8 * size_of::<W>() - 1));
    match format.class {
        Class::Float { infinity } => {
            let magnitude = (bits & (sign - 1)).min(infinity + 1);
            let negative = bits.wrapping_sub(sign) <= infinity;
            std::hint::select_unpredictable(negative, sign - magnitude, sign + magnitude)
        }
        Class::Signed => bits ^ sign,
        Class::Unsigned => bits,
        Class::Bool => bits.min(1),
    }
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

/// An integer element's value, or `None` when it is negative.
pub(super) fn natural<W: Word>(element: W, format: Format) -> Option<u64> {
    Some(element.widen()).filter(|&value| value <= format.max_integer())
}

/// Stores indices in an int dtype that has room for them.
pub(super) fn index_bytes(indices: Vec<u32>, dtype: DType) -> Bytes {
    fn convert<W: Word>(indices: &[u32]) -> Bytes {
        let words = indices.par_iter().with_min_len(MIN_TASK).map(|&index| W::wrap(index.into()));
        Bytes::from_elems(words.collect())
    }
    match dtype.size() {
        4 => Bytes::from_elems(indices),
        _ => with_word!(dtype, convert(&indices)),
    }
}
