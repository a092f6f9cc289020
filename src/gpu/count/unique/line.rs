//! The line along which groups lie, as kernels see it.

use cubecl::prelude::*;

use crate::gpu::count::census::coding::{CODING_WORDS, Coding};
use crate::gpu::count::tiling::{ITEMS, tiles};
use crate::gpu::primitives::key::Keying;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The input as it is.
    Runs,
    Sorted,
    /// The codes if there are any, and else the sorted elements.
    Census,
}

#[derive(CubeLaunch, CubeType)]
pub struct Line {
    /// The number of elements.
    pub len: u32,
    pub spans: u32,
    /// Where in the work each code has the complement of its first index.
    pub firsts: usize,
    /// Where in the work each span has its number of groups, and the place where its last begins.
    pub totals: usize,
    /// Where in the work each code has its group, or each [`ITEMS`] places have the number of
    /// earlier groups and a mask of those that begin there.
    pub marks: usize,
    #[cube(comptime)]
    pub kind: Kind,
}

#[cube]
impl Line {
    pub fn coding<K: Int>(&self, work: &[u32]) -> Coding<K> {
        if comptime!(self.kind == Kind::Census) {
            Coding::<K>::load(work, 0usize)
        } else {
            Coding::<K>::from_words(0u32, 0u32, 0u32, 0u32)
        }
    }

    /// The length of the line, given the number of codes.
    pub fn places(&self, range: u32) -> u32 {
        select(range == 0, self.len, range)
    }

    /// The first tile of this cube's span, and the one after its last.
    pub fn span(&self, range: u32, #[comptime] units: u32) -> (u32, u32) {
        let tiles = tiles(self.places(range), units);
        let span_tiles = tiles.div_ceil(self.spans);
        (CUBE_POS as u32 * span_tiles, min(tiles, (CUBE_POS as u32 + 1) * span_tiles))
    }

    /// A mask of the [`ITEMS`] places from `first` at which a group begins.
    pub fn heads<E: Int, K: Int>(
        &self,
        ordered: &[E],
        work: &[u32],
        keying: &Keying,
        range: u32,
        first: u32,
    ) -> u32 {
        let places = self.places(range);
        let mut heads = 0u32;
        if range != 0 {
            #[unroll]
            for item in 0..ITEMS {
                let occurs = work[CODING_WORDS + min(first + item, places - 1) as usize] != 0;
                heads |= u32::cast_from(occurs && first + item < places) << item;
            }
        } else {
            let before = min(max(first, 1u32) - 1, places - 1);
            let mut previous = keying.key::<K>(K::cast_from(ordered[before as usize]));
            heads = u32::cast_from(first == 0);
            #[unroll]
            for item in 0..ITEMS {
                let at = min(first + item, places - 1);
                let key = keying.key::<K>(K::cast_from(ordered[at as usize]));
                let begins = key != previous || keying.is_nan::<K>(key);
                heads |= u32::cast_from(begins && first + item < places) << item;
                previous = key;
            }
        }
        heads
    }
}
