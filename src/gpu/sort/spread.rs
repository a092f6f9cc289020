//! A tile's first map from (key, index) pairs to bins.
//!
//! It is linear in the key over the range that the tile holds, so digits that do not vary take no
//! bins. For floats that is close to logarithmic in the value, which suits heavy tails. Bins that
//! the keys leave over divide the indices, which spreads the ties of narrow keys.

use cubecl::prelude::*;

use super::shape::{Extent, TileShape};
use crate::gpu::primitives::bits::{bit_length, constant};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::team::{Teams, team_min};
use crate::order::Class;

#[derive(CubeType)]
pub struct Spread<K: Int> {
    /// Floats of both signs leave most exponents around zero unused, so that gap is closed.
    gap_start: K,
    gap_end: K,
    key_base: K,
    /// Left shifts, as factors.
    key_factor: K,
    index_factor: u32,
    index_base: u32,
    index_shift: u32,
    scale: u32,
    #[cube(comptime)]
    has_gap: bool,
}

#[cube]
impl<K: Int> Spread<K> {
    /// Fits a map onto `bins` bins to the pairs of all units. The whole cube must call it.
    pub fn fit(
        keys: &Array<K>,
        bits: &Array<K>,
        indices: &Array<u32>,
        keying: &Keying,
        extent: Extent,
        bins: u32,
        #[comptime] shape: TileShape,
    ) -> Spread<K> {
        let infinity = comptime!(match keying.format.class {
            // A bucket's keys are close together, and it needs the lane for its indices.
            Class::Float { infinity } if !shape.indexed() => infinity,
            _ => 0,
        });
        let (mut least, mut greatest) = (keys[0], keys[0]);
        let (mut least_index, mut greatest_index) = (indices[0], indices[0]);
        let mut gap = constant::<K>(infinity);
        #[unroll]
        for item in 0..comptime!(shape.items as usize) {
            least = min(least, keys[item]);
            greatest = max(greatest, keys[item]);
            if comptime!(shape.indexed()) {
                least_index = min(least_index, indices[item]);
                greatest_index = max(greatest_index, indices[item]);
            } else if comptime!(infinity != 0) {
                gap = min(gap, keying.magnitude::<K>(bits[item]) - K::new(1));
            }
        }
        let mut lanes = Vector::<K, Const<4>>::new(if comptime!(shape.indexed()) { K::cast_from(least_index) } else { gap });
        lanes.insert(0usize, least);
        lanes.insert(1usize, !greatest);
        if comptime!(shape.indexed()) {
            lanes.insert(3usize, K::cast_from(!greatest_index));
        }
        let lanes = team_min::<K, Const<4>>(lanes, comptime!(Teams::whole_cube(shape.units())));
        let (least, greatest) = (lanes.extract(0usize), !lanes.extract(1usize));
        let (first_index, last_index) = if comptime!(shape.indexed()) {
            (u32::cast_from(lanes.extract(2usize)), !u32::cast_from(lanes.extract(3usize)))
        } else {
            (0u32.runtime(), extent.len.value - 1)
        };

        let zero = constant::<K>(comptime!(keying.format.sign()));
        let mut spread = Spread::<K> {
            gap_start: zero - lanes.extract(2usize),
            gap_end: zero + lanes.extract(2usize),
            key_base: K::new(0),
            key_factor: K::new(0),
            index_factor: 0u32,
            index_base: first_index,
            index_shift: 0u32,
            scale: 0u32,
            has_gap: comptime!(infinity != 0),
        };
        spread.key_base = spread.squeezed(least);
        let key_bits = bit_length::<K>(spread.squeezed(greatest));
        spread.key_factor = K::new(1) << K::cast_from(comptime!(32 * shape.key_words) - max(key_bits, 1u32));
        spread.index_factor = select(key_bits < 32, 1u32 << (32 - max(bit_length::<u32>(last_index - first_index), 1u32)), 0u32);
        spread.index_shift = key_bits % 32;
        // Rounding the codes' range up keeps the greatest pair within the bins.
        spread.scale = (bins << 14) / ((max(spread.code(greatest, last_index), 0x8000_0000u32) >> 18) + 1);
        spread
    }

    fn squeezed(&self, key: K) -> K {
        if comptime!(self.has_gap) {
            key - min(max(key, self.gap_start), self.gap_end) - self.key_base
        } else {
            key - self.key_base
        }
    }

    /// The leading 32 of the bits that vary.
    fn code(&self, key: K, index: u32) -> u32 {
        let width = K::size_bits().comptime();
        let key_part = (self.squeezed(key) * self.key_factor) >> constant::<K>(comptime!(width as u64 - 32));
        u32::cast_from(key_part) | (((index - self.index_base) * self.index_factor) >> self.index_shift)
    }

    pub fn bin(&self, key: K, index: u32) -> u32 {
        u32::mul_hi(self.code(key, index), self.scale)
    }
}
