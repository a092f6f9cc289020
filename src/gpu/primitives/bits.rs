//! Bit tricks and hashing, for one unit.

use cubecl::prelude::*;

/// No position, no slot, no fault. All ones, so that an atomic minimum replaces it.
pub const NONE: u32 = u32::MAX;

/// A constant of a word type.
#[cube]
pub fn constant<K: Int>(#[comptime] value: u64) -> K {
    K::new(comptime!(value as i64))
}

/// By the bits of an f32 or f64, as shader compilers may assume that no float is a NaN.
#[cube]
pub fn is_nan<K: Int>(bits: K) -> bool {
    let width = K::size().comptime();
    let infinity = comptime!(match width {
        8 => f64::INFINITY.to_bits(),
        _ => f32::INFINITY.to_bits().into(),
    });
    bits + bits > constant::<K>(comptime!(2 * infinity))
}

#[cube]
pub fn all_ones<K: Int>() -> K {
    !K::new(0)
}

/// The number of bits up to the highest one that is set.
#[cube]
pub fn bit_length<K: Int>(value: K) -> u32 {
    let width = K::size_bits().comptime();
    comptime!(width as u32) - u32::cast_from(value.leading_zeros())
}

/// A mask of the lowest `count` bits, for any `count`.
#[cube]
pub fn low_bits(count: u32) -> u32 {
    select(count >= 32, NONE, (1u32 << (count & 31)) - 1)
}

/// Clears the lowest set bit of `mask` and returns its number.
#[cube]
pub fn pop_lowest(mask: &mut u32) -> u32 {
    let lowest = u32::trailing_zeros(*mask);
    *mask &= *mask - 1;
    lowest
}

/// An offset that constants are about to be added to. No offset has its top bit set, and showing
/// that lets compilers fold the constants into the loads, instead of holding a register for each.
#[cube]
pub fn anchor(offset: usize) -> usize {
    let width = usize::size_bits().comptime();
    if comptime!(width == 32) { offset & 0x7fff_ffff } else { offset }
}

/// `a - b`, or 0 if that is negative.
#[cube]
pub fn excess(a: u32, b: u32) -> u32 {
    max(a, b) - b
}

/// A bijection in which every input bit affects every output bit (MurmurHash3's finaliser).
#[cube]
pub fn mix(value: u32) -> u32 {
    let a = (value ^ (value >> 16)) * 0x85eb_ca6bu32;
    let b = (a ^ (a >> 13)) * 0xc2b2_ae35u32;
    b ^ (b >> 16)
}

/// A seeded hash of a whole key.
#[cube]
pub fn hash<K: Int>(key: K, seed: u32) -> u32 {
    let width = K::size_bits().comptime();
    let low = mix(u32::cast_from(key) ^ seed);
    if comptime!(width > 32) { mix(low + u32::cast_from(key >> K::new(32))) } else { low }
}

/// Maps a uniform 32-bit `hash` to `0..range`, without a division.
#[cube]
pub fn scale(hash: u32, range: u32) -> u32 {
    u32::mul_hi(hash, range)
}

/// A random position in stratum `number` of `count` nearly equal strata of `0..len`, with
/// `count <= 2^16`. Strata do not decrease with their number.
#[cube]
pub fn sample_position(number: u32, count: u32, len: u32, seed: u32) -> u32 {
    let (size, longer) = (len / count, len % count);
    let start = number * size + number * longer / count;
    let end = (number + 1) * size + (number + 1) * longer / count;
    start + scale(mix(number ^ seed), end - start)
}
