//! Lines of keys that are as long at every vector width.

use fearless_simd::prelude::*;

use crate::cpu::view::{Line, TOGETHER};
use crate::cpu::word::Key;

/// Moves a line to and from the vectors at the start of an array. The compiler drops the others.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd, K: Key> {
    simd: S,
    pub zero: K::Vector<S>,
}

impl<S: Simd, K: Key> Lanes<S, K> {
    const WIDTH: usize = K::Vector::<S>::LEN;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { simd, zero: K::Vector::<S>::splat(simd, K::ZERO) }
    }

    #[inline(always)]
    pub fn parts(self) -> std::ops::Range<usize> {
        0..TOGETHER / Self::WIDTH
    }

    #[inline(always)]
    pub fn splat(self, key: K) -> K::Vector<S> {
        K::Vector::<S>::splat(self.simd, key)
    }

    #[inline(always)]
    pub fn count(self, mask: <K::Vector<S> as SimdBase<S>>::Mask) -> K::Vector<S> {
        mask.select(self.splat(K::ONE), self.zero)
    }

    #[inline(always)]
    pub fn load(self, line: &Line<K>) -> Line<K::Vector<S>> {
        let mut vectors = [self.zero; TOGETHER];
        for part in self.parts() {
            let keys = &line[part * Self::WIDTH..][..Self::WIDTH];
            vectors[part] = K::Vector::<S>::from_slice(self.simd, keys);
        }
        vectors
    }

    #[inline(always)]
    pub fn store(self, vectors: &Line<K::Vector<S>>) -> Line<K> {
        let mut line = [K::ZERO; TOGETHER];
        for part in self.parts() {
            vectors[part].store_slice(&mut line[part * Self::WIDTH..][..Self::WIDTH]);
        }
        line
    }
}
