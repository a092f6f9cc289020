//! Flags as the bits of a word, and those bits as lists of places.

use fearless_simd::prelude::*;

/// The places in a word of a bitmap.
pub(super) const WORD: usize = 64;
/// Keys whose comparisons make one mask.
pub(super) const BLOCK: usize = 32;

/// Up to a word of `flags`, the first in the lowest bit.
#[inline(always)]
pub(super) fn pack(flags: impl Iterator<Item = bool>) -> u64 {
    let mut bytes = [0u8; WORD];
    for (byte, flag) in bytes.iter_mut().zip(flags) {
        *byte = flag.into();
    }
    let mut word = 0;
    for (at, &eight) in bytes.as_chunks().0.iter().enumerate() {
        // The product has the low bit of each byte in its top byte.
        word |= u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * at);
    }
    word
}

/// The number of ones up to each bit of `word`, that bit included.
#[inline(always)]
pub(super) fn running_counts(word: u64) -> [u8; WORD] {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let (mut counts, mut before) = ([0; WORD], 0);
    for (counts, bits) in counts.as_chunks_mut().0.iter_mut().zip(word.to_le_bytes()) {
        // Each byte keeps its own bit, and the last product adds it to all later bytes.
        let own = (u64::from(bits) * EACH_BYTE) & 0x8040_2010_0804_0201;
        let flags = (own + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE;
        *counts = (flags + before).wrapping_mul(EACH_BYTE).to_le_bytes();
        before += u64::from(bits.count_ones());
    }
    counts
}

/// The places of the ones in `word`, lowest first.
#[inline(always)]
pub(super) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}

/// Lists `first` plus the number of each set bit after the `len` entries of `list`, which has room
/// for a block more. Returns the new length.
#[inline(always)]
pub(super) fn list_bits<S: Simd>(
    simd: S,
    mask: u32,
    first: usize,
    list: &mut [u32],
    len: usize,
) -> usize {
    let (lanes, list) = (S::u32s::LEN, &mut list[len..len + BLOCK]);
    // Where the lanes must be looked up to be compressed, two scalar steps are quicker.
    if lanes < 16 && mask.count_ones() <= 2 {
        list[0] = first as u32 + mask.trailing_zeros();
        list[1] = first as u32 + (mask & mask.wrapping_sub(1)).trailing_zeros();
        return len + mask.count_ones() as usize;
    }
    let mut added = 0;
    for part in 0..BLOCK / lanes {
        let bits = u64::from(mask) >> (part * lanes) & ((1 << lanes) - 1);
        let numbers = S::u32s::from_fn(simd, |lane| (part * lanes + lane) as u32) + first as u32;
        let listed = numbers.compress(S::mask32s::from_bitmask(simd, bits));
        listed.store_slice(&mut list[added..added + lanes]);
        added += bits.count_ones() as usize;
    }
    len + added
}
