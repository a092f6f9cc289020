//! Squeezes a tile's (key, index) pairs into as few bits as their range allows, and cuts 32-bit
//! windows from them. Digits that do not vary within the tile never reach the network.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::{NONE, all_ones, bit_length, constant, excess, low_bits};
use crate::gpu::primitives::key::Keying;

/// The extremes of the pairs that one unit has seen.
#[derive(CubeType)]
pub struct Extremes<K: Int> {
    least_key: K,
    greatest_key: K,
    /// For floats, the smallest magnitude that is not zero, less one.
    gap: K,
    /// Ends in as many zeros as the differences between all keys do.
    grain: K,
    least_index: u32,
    greatest_index: u32,
}

#[cube]
impl<K: Int> Extremes<K> {
    pub fn new() -> Extremes<K> {
        Extremes::<K> {
            least_key: all_ones::<K>(),
            greatest_key: K::new(0),
            gap: all_ones::<K>(),
            grain: K::new(0),
            least_index: NONE,
            greatest_index: 0u32,
        }
    }

    pub fn see_key(&mut self, keying: &Keying, bits: K, key: K) {
        self.least_key = min(self.least_key, key);
        self.greatest_key = max(self.greatest_key, key);
        self.grain |= if comptime!(keying.format.is_integer()) { bits } else { key };
        if comptime!(keying.format.nan_key().is_some()) {
            self.gap = min(self.gap, keying.magnitude::<K>(bits) - K::new(1));
        }
    }

    pub fn see_index(&mut self, index: u32) {
        self.least_index = min(self.least_index, index);
        self.greatest_index = max(self.greatest_index, index);
    }

    /// Combines the extremes of all units. The whole cube must call it.
    pub fn squeeze(&self, keying: &Keying, #[comptime] indexed: bool) -> Squeeze<K> {
        let zero = constant::<K>(comptime!(keying.format.sign()));
        let infinity = comptime!(keying.format.infinity());
        let binade = constant::<K>(comptime!(infinity & infinity.wrapping_neg()));
        let mut keys = Array::<K>::new(6usize);
        keys[0] = self.least_key;
        keys[1] = !self.greatest_key;
        keys[2] = self.gap;
        keys[3] = K::cast_from((self.grain | binade).trailing_zeros());
        keys[4] = K::cast_from(self.least_index);
        keys[5] = K::cast_from(!self.greatest_index);
        cube_min::<K>(&mut keys, comptime!(if indexed { 6usize } else { 4 }));

        // One binade stays open, or zeros would share their leading bits with the smallest others.
        let smallest =
            min(keys[2], constant::<K>(comptime!(infinity.saturating_sub(1)))) + K::new(1);
        let gap = max(smallest, binade) - binade;
        let mut squeeze = Squeeze::<K> {
            gap_start: zero - gap,
            gap_end: zero + gap,
            key_base: K::new(0),
            greatest_key: !keys[1],
            key_bits: 0u32,
            zero_bits: u32::cast_from(keys[3]),
            index_base: 0u32,
            index_bits: 0u32,
            has_gap: comptime!(infinity != 0),
        };
        squeeze.key_base = squeeze.key(keys[0]);
        squeeze.key_bits =
            excess(bit_length::<K>(squeeze.key(squeeze.greatest_key)), squeeze.zero_bits);
        if indexed {
            squeeze.index_base = u32::cast_from(keys[4]);
            squeeze.index_bits = bit_length::<u32>(!u32::cast_from(keys[5]) - squeeze.index_base);
        }
        squeeze
    }
}

/// Replaces each of the first `len` values with its minimum over the cube, 32 bits at a time.
/// Compilers combine a plane's atomics on one address, so this beats a tree of partial results.
#[cube]
fn cube_min<K: Int>(values: &mut Array<K>, #[comptime] len: usize) {
    let width = K::size_bits().comptime();
    let halves = Shared::<[Atomic<u32>]>::new_slice(comptime!(2 * len));
    if UNIT_POS_X < comptime!(2 * len as u32) {
        halves[UNIT_POS_X as usize].store(NONE);
    }
    sync_cube();
    let top = constant::<K>(comptime!(width as u64 - 32));
    #[unroll]
    for at in 0..len {
        halves[at].fetch_min(u32::cast_from(values[at] >> top));
    }
    sync_cube();
    if comptime!(width > 32) {
        #[unroll]
        for at in 0..len {
            let leads = u32::cast_from(values[at] >> top) == halves[at].load();
            halves[len + at].fetch_min(select(leads, u32::cast_from(values[at]), NONE));
        }
        sync_cube();
    }
    #[unroll]
    for at in 0..len {
        values[at] = K::cast_from(halves[at].load()) << top;
        if comptime!(width > 32) {
            values[at] |= K::cast_from(halves[len + at].load());
        }
    }
}

/// An order-preserving map from a tile's pairs to `key_bits + index_bits` bits.
///
/// Floats of both signs leave most exponents around zero unused, so that gap is closed.
#[derive(CubeType)]
pub struct Squeeze<K: Int> {
    gap_start: K,
    gap_end: K,
    key_base: K,
    greatest_key: K,
    key_bits: u32,
    /// Bits below the `key_bits`, which are zero in every squeezed key.
    zero_bits: u32,
    index_base: u32,
    index_bits: u32,
    #[cube(comptime)]
    has_gap: bool,
}

#[cube]
impl<K: Int> Squeeze<K> {
    fn key(&self, key: K) -> K {
        if comptime!(self.has_gap) {
            key - min(max(key, self.gap_start), self.gap_end) - self.key_base
        } else {
            key - self.key_base
        }
    }

    pub fn bits(&self) -> u32 {
        self.key_bits + self.index_bits
    }

    /// The window that starts `skip` bits into the squeezed pair, with `skip <= bits()`.
    pub fn window(&self, skip: u32) -> Window<K> {
        let width = K::size_bits().comptime();
        let key_left = excess(self.key_bits, skip);
        let index_left = self.index_bits - excess(skip, self.key_bits);
        Window::<K> {
            key_factor: select(
                key_left == 0,
                K::new(0),
                K::new(1)
                    << K::cast_from(
                        comptime!(width as u32)
                            - min(max(key_left, 1u32) + self.zero_bits, comptime!(width as u32)),
                    ),
            ),
            index_factor: select(
                index_left == 0 || key_left >= 32,
                0u32,
                1u32 << (32 - max(index_left, 1u32)),
            ),
            index_shift: key_left & 31,
        }
    }

    /// The window that starts at the index.
    pub fn index_window(&self) -> Window<K> {
        self.window(self.key_bits)
    }

    pub fn key_part(&self, window: &Window<K>, key: K) -> u32 {
        let width = K::size_bits().comptime();
        u32::cast_from(
            (self.key(key) * window.key_factor) >> constant::<K>(comptime!(width as u64 - 32)),
        )
    }

    pub fn part(&self, window: &Window<K>, key: K, index: u32) -> u32 {
        self.key_part(window, key) | self.index_part(window, index)
    }

    /// No pair's first window exceeds this.
    pub fn ceiling(&self, first: &Window<K>) -> u32 {
        self.key_part(first, self.greatest_key) | low_bits(excess(32u32, self.key_bits))
    }

    pub fn index_part(&self, window: &Window<K>, index: u32) -> u32 {
        ((index - self.index_base) * window.index_factor) >> window.index_shift
    }
}

/// Left shifts as factors, which can also be 0 for a part that lies outside the window.
#[derive(CubeType)]
pub struct Window<K: Int> {
    key_factor: K,
    index_factor: u32,
    index_shift: u32,
}
