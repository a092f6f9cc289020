//! Small codes for values that lie close together, so that a code can be an index.
//!
//! A survey finds the least and the greatest value and the low bits that all share. Only the device
//! learns whether the codes fit a table, and later kernels branch on that.

use cubecl::prelude::*;

use crate::gpu::count::tiling::{ITEMS, load_tile, tiles};
use crate::gpu::layout::Rows;
use crate::gpu::primitives::bits::{all_ones, bit_length};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::{Teams, team_min};
use crate::order::{Class, Format};

/// The words of a stored [`Coding`].
pub const CODING_WORDS: usize = 4;

/// What a cube has seen: the least ordinal, the complement of the greatest, and a mask of the low
/// bits in which they all agree.
pub type Summary<K> = Vector<K, Const<4>>;

/// Labels often come as f32, where the keys of whole numbers lie far apart.
fn counts_whole_numbers(format: Format) -> bool {
    format.bits == 32 && format.nan_key().is_some()
}

/// A number that orders and equates elements as their keys do, for those that have one.
#[cube]
pub fn ordinal<K: Int>(keying: &Keying, bits: K) -> K {
    if comptime!(counts_whole_numbers(keying.format)) {
        let (word, whole) = (u32::cast_from(bits), whole_part(u32::cast_from(bits)));
        K::cast_from(select(word < 0x8000_0000u32, 0x8000_0000u32 + whole, 0x8000_0000u32 - whole))
    } else {
        keying.key::<K>(bits)
    }
}

/// False for a NaN, and for an f32 that is no whole number up to 2^30.
#[cube]
pub fn has_ordinal<K: Int>(keying: &Keying, bits: K) -> bool {
    if comptime!(counts_whole_numbers(keying.format)) {
        let word = u32::cast_from(bits);
        u32::reinterpret(f32::cast_from(whole_part(word))) == word & 0x7fff_ffff
    } else {
        !keying.is_nan::<K>(keying.key::<K>(bits))
    }
}

#[cube]
fn whole_part(bits: u32) -> u32 {
    u32::cast_from(f32::reinterpret(min(bits & 0x7fff_ffff, 0x4e80_0000u32)))
}

/// The 64-bit number with these halves, or the low one in a 32-bit `K`.
#[cube]
pub fn join<K: Int>(low: u32, high: u32) -> K {
    let width = K::size_bits().comptime();
    if comptime!(width > 32) {
        K::cast_from(low) | (K::cast_from(high) << K::new(32))
    } else {
        K::cast_from(low)
    }
}

/// The stored [`Coding`] whose codes are the ids `0..range` themselves.
pub fn identity(format: Format, range: u32) -> [u32; CODING_WORDS] {
    let zero = if format.class == Class::Signed { format.sign() } else { 0 };
    [zero as u32, (zero >> 32) as u32, 0, range]
}

#[derive(CubeType)]
pub struct Coding<K: Int> {
    least: K,
    shift: u32,
    /// The number of codes, or 0 if the values are too far apart for them.
    pub range: u32,
}

#[cube]
impl<K: Int> Coding<K> {
    pub fn from_words(low: u32, high: u32, shift: u32, range: u32) -> Coding<K> {
        Coding::<K> { least: join::<K>(low, high), shift, range }
    }

    pub fn load(words: &[u32], at: usize) -> Coding<K> {
        Coding::<K>::from_words(words[at], words[at + 1], words[at + 2], words[at + 3])
    }

    pub fn store(&self, words: &mut [u32], at: usize) {
        words[at] = u32::cast_from(self.least);
        words[at + 1] = u32::cast_from(self.least >> K::new(16) >> K::new(16));
        words[at + 2] = self.shift;
        words[at + 3] = self.range;
    }

    /// The code of a surveyed element.
    pub fn code(&self, keying: &Keying, bits: K) -> u32 {
        u32::cast_from((ordinal::<K>(keying, bits) - self.least) >> K::cast_from(self.shift))
    }

    /// The code of any integer, or `range` if it has none.
    pub fn checked_code(&self, keying: &Keying, bits: K) -> u32 {
        let offset = ordinal::<K>(keying, bits) - self.least;
        let code = u32::cast_from(offset >> K::cast_from(self.shift));
        let exact = K::cast_from(code) << K::cast_from(self.shift) == offset;
        select(exact, min(code, self.range), self.range)
    }

    /// The integer that has `code`.
    pub fn integer(&self, keying: &Keying, code: u32) -> K {
        // An integer's ascending key is its own inverse.
        keying.key::<K>(self.least + (K::cast_from(code) << K::cast_from(self.shift)))
    }

    /// From the `parts` summaries at `first`, with at most `limit` codes. The whole cube must call.
    pub fn settle(
        summaries: &[Summary<K>],
        first: usize,
        parts: u32,
        keying: &Keying,
        limit: u32,
        #[comptime] cube: Teams,
    ) -> Coding<K> {
        let mut own = summaries[first];
        for part in range_stepped(UNIT_POS_X, parts, comptime!(cube.size)) {
            own = min(own, summaries[first + part as usize]);
        }
        Coding::<K>::of(team_min::<K, Const<4>>(own, cube), keying, limit)
    }

    fn of(summary: Summary<K>, keying: &Keying, limit: u32) -> Coding<K> {
        let (least, most) = (summary.extract(0usize), !summary.extract(1usize));
        // Where all bits agree, the shift would be the whole width.
        let width = K::size_bits().comptime();
        let shift = bit_length::<K>(summary.extract(2usize)) % comptime!(width as u32);
        let last = (most - least) >> K::cast_from(shift);
        let misfit = comptime!(keying.format.nan_key().is_some()) && most == all_ones::<K>();
        let fits = last < K::cast_from(limit) && !misfit;
        Coding::<K> { least, shift, range: select(fits, u32::cast_from(last) + 1, 0u32) }
    }
}

/// The cubes that divide a row, and the most codes that it may have.
#[derive(CubeType)]
pub struct Survey {
    pub parts: u32,
    pub limit: u32,
    #[cube(comptime)]
    pub cube: Teams,
}

#[cube]
impl Survey {
    /// Looks at this cube's share of the `len` elements from `start`, or at enough of it to see
    /// that they exceed the limit. The whole cube must call it, and `len` is not 0.
    pub(in crate::gpu) fn run<E: Int, K: Int>(
        &self,
        input: &[E],
        rows: &Rows,
        keying: &Keying,
        start: usize,
        len: u32,
    ) -> Summary<K> {
        let (units, part) = (comptime!(self.cube.size), (CUBE_POS % self.parts as usize) as u32);
        let anchor = ordinal::<K>(keying, K::cast_from(input[start]));
        let mut least = anchor;
        let mut most = anchor;
        let mut varying = K::new(0);
        for tile in range_stepped(part, tiles(len, units), self.parts) {
            let bits = load_tile::<E, K>(input, rows, start, len, tile, units);
            #[unroll]
            for item in 0..ITEMS as usize {
                let own = ordinal::<K>(keying, bits[item]);
                least = min(least, own);
                most =
                    select(has_ordinal::<K>(keying, bits[item]), max(most, own), all_ones::<K>());
                varying |= own ^ anchor;
            }
            if Coding::<K>::of(summary::<K>(least, most, varying), keying, self.limit).range == 0 {
                break;
            }
        }
        team_min::<K, Const<4>>(summary::<K>(least, most, varying), comptime!(self.cube))
    }
}

#[cube]
fn summary<K: Int>(least: K, most: K, varying: K) -> Summary<K> {
    let mut summary = Summary::<K>::new(least);
    summary.insert(1usize, !most);
    summary.insert(2usize, (varying - K::new(1)) & !varying);
    summary
}
