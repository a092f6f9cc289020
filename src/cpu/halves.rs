//! Converts halves without branches, so that loops over them become vector code.

use fearless_simd::Simd;
use half::{bf16, f16};

#[inline(always)]
pub(super) fn from_bf16(x: bf16) -> f32 {
    f32::from_bits(u32::from(x.to_bits()) << 16)
}

#[inline(always)]
pub(super) fn to_bf16(x: f32) -> bf16 {
    let bits = if x.is_nan() { x.to_bits() | 1 << 22 } else { to_even(x.to_bits(), 16) };
    bf16::from_bits((bits >> 16) as u16)
}

/// Adds what makes dropping the `low` bits round to the nearest, and ties to even.
#[inline(always)]
fn to_even(bits: u32, low: u32) -> u32 {
    bits.wrapping_add((1 << (low - 1)) - 1 + (bits >> low & 1))
}

/// The difference between the exponent biases of f32 and f16, in an f32's exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal f16.
const LEAST_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
pub(super) fn from_f16(x: f16) -> f32 {
    let bits = u32::from(x.to_bits());
    let magnitude = (bits & 0x7fff) << 13;
    let normal = magnitude + if magnitude >= 0x7c00 << 13 { 2 * REBIAS } else { REBIAS };
    let subnormal = f32::from_bits(magnitude | LEAST_NORMAL.to_bits()) - LEAST_NORMAL;
    let magnitude = if magnitude < 1 << 23 { subnormal.to_bits() } else { normal };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

#[inline(always)]
pub(super) fn to_f16(x: f32) -> f16 {
    let magnitude = x.abs();
    let normal = (to_even(magnitude.to_bits().wrapping_sub(REBIAS), 13) >> 13).min(0x7c00);
    // The last place of 0.5 is that of a subnormal f16, so the addition rounds.
    let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let bits = if magnitude < LEAST_NORMAL { subnormal } else { normal };
    let bits = if x.is_nan() { 0x7e00 | x.to_bits() >> 13 & 0x3ff } else { bits };
    f16::from_bits((bits | x.to_bits() >> 16 & 0x8000) as u16)
}

/// [`from_f16`] from one slice to another of its length.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn widen_all(simd: impl Simd, halves: &[f16], singles: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2()
        && halves.len() >= f16c::LANES
    {
        return f16c::each(
            halves,
            singles,
            #[inline(always)]
            |x| f16c::widen(avx2, x),
        );
    }
    singles.iter_mut().zip(halves).for_each(|(single, &half)| *single = from_f16(half));
}

/// [`to_f16`] from one slice to another of its length.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn narrow_all(simd: impl Simd, singles: &[f32], halves: &mut [f16]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2()
        && halves.len() >= f16c::LANES
    {
        return f16c::each(
            singles,
            halves,
            #[inline(always)]
            |x| f16c::narrow(avx2, x),
        );
    }
    halves.iter_mut().zip(singles).for_each(|(half, &single)| *half = to_f16(single));
}

/// `half` has these too, but makes a call for each vector.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;
    use fearless_simd::kernel;
    use half::f16;

    pub const LANES: usize = 8;

    kernel!(
        #[inline(always)]
        pub fn widen(avx2: Avx2, halves: [f16; LANES]) -> [f32; LANES] {
            cast(_mm256_cvtph_ps(cast(halves)))
        }
    );

    kernel!(
        #[inline(always)]
        pub fn narrow(avx2: Avx2, singles: [f32; LANES]) -> [f16; LANES] {
            cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(singles)))
        }
    );

    /// The last vector overlaps the one before, so there is no scalar tail.
    #[inline(always)]
    pub fn each<A: Copy, B>(
        source: &[A],
        output: &mut [B],
        convert: impl Fn([A; LANES]) -> [B; LANES],
    ) {
        if let (Some(output), Some(&source)) = (output.last_chunk_mut(), source.last_chunk()) {
            *output = convert(source);
        }
        for (output, &source) in output.as_chunks_mut().0.iter_mut().zip(source.as_chunks().0) {
            *output = convert(source);
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    /// The f16s, which end within a vector, and the floats at and beside each tie between two.
    #[test]
    fn every_level_converts_as_half_does() {
        let halves = Vec::from_iter((3..=u16::MAX).map(f16::from_bits));
        let near = |x: &f16| {
            [0, 0xfff, 0x1000, 0x1001].map(|low| f32::from_bits(x.to_f32().to_bits() | low))
        };
        let subnormal_ties = (0..1024).map(|at| (at as f32 + 0.5) * f16::from_bits(1).to_f32());
        let singles =
            Vec::from_iter(halves.iter().flat_map(near).chain(subnormal_ties).chain([1e9]));
        for level in [Level::new(), Level::baseline()] {
            let (mut wide, mut narrow) = (vec![0.0; halves.len()], vec![f16::ZERO; singles.len()]);
            dispatch!(level, simd => {
                widen_all(simd, &halves, &mut wide);
                narrow_all(simd, &singles, &mut narrow);
            });
            for (got, half) in wide.iter().zip(&halves) {
                assert!(
                    got.to_bits() == half.to_f32().to_bits() || (got.is_nan() && half.is_nan())
                );
            }
            for (got, &single) in narrow.iter().zip(&singles) {
                assert_eq!(got.to_bits(), f16::from_f32(single).to_bits(), "{single:e}");
            }
        }
    }
}
