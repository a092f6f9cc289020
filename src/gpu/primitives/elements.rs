//! Reading and writing the elements of a buffer, also where two of them share a word.

use cubecl::prelude::*;

use super::failure::Patched;
use super::optional::{Optional, optional};
use crate::gpu::context::Buffer;

impl Buffer {
    /// The buffer as an array of [`Self::word`].
    pub fn words_arg(&self) -> BufferArg {
        Buffer { len: self.len.div_ceil(1 + usize::from(self.halves)), ..self.clone() }.arg()
    }

    pub fn elements<E: Int>(&self) -> ElementsLaunch<E> {
        ElementsLaunch::new(self.words_arg(), self.halves)
    }

    /// A target that drops what it is given, unless it is `wanted`.
    pub fn target<E: Int>(&self, wanted: bool) -> TargetLaunch<E> {
        let bound = |halves| (wanted && self.halves == halves).then(|| self.words_arg());
        TargetLaunch::new(optional(bound(false)), optional(bound(true)))
    }
}

#[derive(CubeLaunch, CubeType)]
pub struct Elements<E: Int> {
    words: Box<[E]>,
    #[cube(comptime)]
    halves: bool,
}

#[cube]
impl<E: Int> Elements<E> {
    pub fn get(&self, at: usize) -> E {
        if comptime!(self.halves) { half_of::<E>(self.words[at / 2], at) } else { self.words[at] }
    }
}

/// Element `at`, of the word that it shares.
#[cube]
pub fn half_of<E: Int>(word: E, at: usize) -> E {
    E::cast_from((u32::cast_from(word) >> (16 * (at % 2) as u32)) & 0xffff)
}

#[derive(CubeLaunch, CubeType)]
pub struct Target<E: Int> {
    whole: Optional<Patched<E>>,
    pairs: Optional<Box<[Atomic<u32>]>>,
}

#[cube]
impl<E: Int> Target<E> {
    pub fn set(&mut self, at: usize, element: E) {
        #[comptime]
        if let ComptimeOption::Some(whole) = &mut self.whole.given {
            whole.words[at] = element;
        }
        #[comptime]
        if let ComptimeOption::Some(pairs) = &self.pairs.given {
            // Another unit may be writing the other half.
            let shift = 16 * (at % 2) as u32;
            pairs[at / 2].fetch_and(!(0xffffu32 << shift));
            pairs[at / 2].fetch_or(u32::cast_from(element) << shift);
        }
    }
}
