//! The [softmax weights](crate::mass) on the device, from descending keys.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::constant;
use crate::gpu::primitives::rounding::rounded;
use crate::mass::{FRACTION_BITS, HALVINGS_PER_UNIT, REACH, SERIES, TOP_WEIGHT};
use crate::order::Format;

/// The weight of `key` in a row whose first key is `top`.
#[cube]
#[allow(clippy::needless_range_loop)] // Only a range unrolls.
pub fn weight_of<K: Int>(key: K, top: K, zero: u32, #[comptime] format: Format) -> u32 {
    let (top_bits, bits) = (bits_of::<K>(top, format), bits_of::<K>(key, format));
    let distance = if comptime!(format.bits == 64) {
        f32::cast_from(
            f64::reinterpret(u64::cast_from(top_bits)) - f64::reinterpret(u64::cast_from(bits)),
        )
    } else {
        to_f32(u32::cast_from(top_bits), format) - to_f32(u32::cast_from(bits), format)
    };
    let distance = rounded::<f32, u32, Const<1>>(Vector::new(distance), zero).extract(0usize);
    // Shaders need not handle infinities and NaNs, so the keys rule those out.
    let in_reach = is_finite::<K>(key, format) && is_finite::<K>(top, format) && distance < REACH;
    let halvings = u32::cast_from(select(in_reach, distance, 0.0f32) * HALVINGS_PER_UNIT);
    let (fraction, shift) = (halvings << comptime!(32 - FRACTION_BITS), halvings >> FRACTION_BITS);
    let mut power = 0u32;
    #[unroll]
    for term in 0..comptime!(SERIES.len()) {
        power = comptime!(SERIES[term]) - u32::mul_hi(power, fraction);
    }
    select(
        key == top,
        TOP_WEIGHT,
        select(in_reach, (power + ((1u32 << shift) >> 1)) >> shift, 0u32),
    )
}

#[cube]
fn bits_of<K: Int>(key: K, #[comptime] format: Format) -> K {
    let sign = constant::<K>(comptime!(format.sign()));
    select(key > sign, key, sign - key)
}

#[cube]
fn is_finite<K: Int>(key: K, #[comptime] format: Format) -> bool {
    let largest = comptime!(format.infinity() - 1);
    key - constant::<K>(comptime!(format.sign() - largest)) <= constant::<K>(comptime!(2 * largest))
}

/// A finite float of up to 32 bits, exactly.
#[cube]
fn to_f32(bits: u32, #[comptime] format: Format) -> f32 {
    if comptime!(format.bits == 32 || format.infinity().count_ones() == 8) {
        f32::reinterpret(bits << comptime!(32 - format.bits))
    } else {
        let magnitude = bits & 0x7fff;
        let normal = f32::reinterpret((magnitude << 13) + comptime!((127u32 - 15) << 23));
        let size = select(
            magnitude < 0x400,
            f32::cast_from(magnitude) * comptime!(2f32.powi(-24)),
            normal,
        );
        select(bits > 0x7fff, -size, size)
    }
}
