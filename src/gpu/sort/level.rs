//! New words for a row whose keys crowd into a few bins, spread as evenly as their ranks.
//!
//! The leading bits of a pair give its zone. One of the zone's keys, most likely its commonest, parts
//! it into three classes: below, equal and above. Each class gets a share of the words by its size,
//! and stretches the range that it really covers over that share: of its keys, or if they are equal
//! of its indices. Integers often crowd around zero however wide their range, so their leading bits
//! are blended with a logarithm.
//!
//! Its loops are not unrolled, so that compilers keep this rare path small and out of registers.

use cubecl::prelude::*;

use super::bins::Bins;
use super::shape::{Extent, TileShape, padded};
use super::squeeze::Squeeze;
use super::tile::Tile;
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::{NONE, bit_length, constant, mix, scale};
use crate::gpu::primitives::key::Keying;
use crate::order::Format;

const SIDES: usize = 3;

/// The planes of the table of classes. Once they are counted, a class's first slot lies above its
/// size, and its greatest code gives way to the factor that stretches it.
const SIZE: usize = 0;
const LEAST: usize = 1;
const GREATEST: usize = 2;
const PLANES: usize = 3;

/// A zone takes ten counters, and each unit has at least five bins.
fn zone_bits(shape: TileShape) -> u32 {
    shape.units().ilog2() - 1
}

/// The leading bits that pairs of one zone are sure to share.
pub fn shared_bits(shape: TileShape, format: Format) -> u32 {
    if format.is_integer() { 0 } else { zone_bits(shape) }
}

/// Puts the words in the tile's order, column by column, using the bins as its table. The whole cube
/// must call it; it ends with a barrier.
#[cube]
pub fn level<K: Int>(
    tile: &mut Tile<K>,
    bins: &mut Bins,
    keying: &Keying,
    extent: Extent,
    squeeze: &Squeeze<K>,
) {
    let shape = comptime!(tile.shape);
    let zones = comptime!(1usize << zone_bits(shape));
    let unit = UNIT_POS_X as usize;
    if unit < zones {
        #[unroll]
        for side in 0..SIDES {
            bins.counters[entry(SIZE, SIDES * unit + side, shape)].store(0u32);
            bins.counters[entry(LEAST, SIDES * unit + side, shape)].store(NONE);
            bins.counters[entry(GREATEST, SIDES * unit + side, shape)].store(0u32);
        }
        bins.counters[entry(PLANES, unit, shape)].store(0u32);
    }
    sync_cube();
    classify::<K>(tile, &*bins, keying, extent, squeeze);
    sync_cube();
    share_out(bins, shape);
    sync_cube();

    let slot_bits = 32 - extent.levels;
    for item in 0..comptime!(shape.items) {
        let column = UNIT_POS_X * comptime!(shape.items) + item;
        let mut word = NONE.runtime();
        if column < extent.len {
            let code = tile.order[padded(column, shape)];
            let class = (code >> comptime!(30 - zone_bits(shape))) as usize;
            let slots = bins.counters[entry(SIZE, class, shape)].load();
            let fraction = (code - bins.counters[entry(LEAST, class, shape)].load())
                * bins.counters[entry(GREATEST, class, shape)].load();
            let place =
                ((slots >> 16) << slot_bits) + scale(fraction, ((slots & 0xffff) << slot_bits) - 1);
            word = (place & !extent.mask()) | column;
        }
        tile.order[padded(column, shape)] = word;
    }
    sync_cube();
}

/// After the planes come the columns of the keys that part the zones.
#[cube]
fn entry(#[comptime] plane: usize, class: usize, #[comptime] shape: TileShape) -> usize {
    comptime!((plane * SIDES) << zone_bits(shape)) + class
}

/// A word that never falls as pairs rise, whose top bits are the zone.
#[cube]
fn position<K: Int>(keying: &Keying, key: K, leading: u32) -> u32 {
    let mut word = leading;
    if comptime!(keying.format.is_integer()) {
        let (zero, width) = (keying.key::<K>(K::new(0)), K::size_bits().comptime());
        let distance = max(key, zero) - min(key, zero);
        let exponent = bit_length::<K>(distance);
        let aligned = distance << K::cast_from(comptime!(width as u32) - max(exponent, 1u32));
        let mantissa = u32::cast_from(aligned >> constant::<K>(comptime!(width as u64 - 24)));
        // As in a float. It stays below 2^30.
        let logarithm = (exponent << 23) + mantissa;
        word = leading / 2 + select(key < zero, (1u32 << 30) - logarithm, (1u32 << 30) + logarithm);
    }
    word
}

/// Gives each column a code, its class above what orders it there, and measures the classes.
#[cube]
fn classify<K: Int>(
    tile: &mut Tile<K>,
    bins: &Bins,
    keying: &Keying,
    extent: Extent,
    squeeze: &Squeeze<K>,
) {
    let shape = comptime!(tile.shape);
    let (units, zone_bits) = (comptime!(shape.units()), comptime!(zone_bits(shape)));
    let (window, index_window) = (squeeze.window(0u32), squeeze.index_window());
    let luck = mix(UNIT_POS_X + 1);
    let sample = scale(luck, extent.len);
    let (bits, index) = tile.element(0u32, sample, extent);
    let key = keying.key::<K>(bits);
    let leading = position::<K>(keying, key, squeeze.part(&window, key, index));
    // Any of a zone's samples will do. CUDA takes competing stores for a race.
    bins.counters[entry(PLANES, (leading >> comptime!(32 - zone_bits)) as usize, shape)]
        .exchange(sample);
    sync_cube();

    // Units start all over the row, so that the extremes are soon found and seldom written.
    let turns = (extent.len - 1) / units + 1;
    let mut column = scale(luck, turns) * units + UNIT_POS_X;
    for _ in 0..turns {
        if column < extent.len {
            let (bits, index) = tile.element(0u32, column, extent);
            let key = keying.key::<K>(bits);
            let mut leading = squeeze.key_part(&window, key);
            let mut among_equals = column;
            if comptime!(shape.indexed) {
                leading |= squeeze.index_part(&window, index);
                among_equals = squeeze.index_part(&index_window, index) >> comptime!(zone_bits + 2);
            }
            leading = position::<K>(keying, key, leading);
            let zone = (leading >> comptime!(32 - zone_bits)) as usize;
            let pivot = bins.counters[entry(PLANES, zone, shape)].load();
            let pivot = keying.key::<K>(tile.bits[pivot as usize]);
            let class =
                SIDES * zone + usize::cast_from(key >= pivot) + usize::cast_from(key > pivot);
            let within = select(
                key == pivot,
                among_equals,
                (leading << zone_bits) >> comptime!(zone_bits + 2),
            );
            let code = ((class as u32) << comptime!(30 - zone_bits)) | within;
            tile.order[padded(column, shape)] = code;
            bins.counters[entry(SIZE, class, shape)].fetch_add(1u32);
            lower(&bins.counters[entry(LEAST, class, shape)], code);
            if code > bins.counters[entry(GREATEST, class, shape)].load() {
                bins.counters[entry(GREATEST, class, shape)].fetch_max(code);
            }
        }
        column = select(column + units < turns * units, column + units, UNIT_POS_X);
    }
}

/// Finds each class's first slot and its factor. The whole cube must call it.
#[cube]
fn share_out(bins: &mut Bins, #[comptime] shape: TileShape) {
    let first = SIDES * UNIT_POS_X as usize;
    let end = min(first + SIDES, comptime!(SIDES << zone_bits(shape)));
    let mut sum = 0u32;
    for class in first..end {
        sum += bins.counters[entry(SIZE, class, shape)].load();
    }
    let mut start = bins.before(sum);
    for class in first..end {
        let size = bins.counters[entry(SIZE, class, shape)].load();
        if size != 0 {
            let range = bins.counters[entry(GREATEST, class, shape)].load()
                - bins.counters[entry(LEAST, class, shape)].load();
            bins.counters[entry(SIZE, class, shape)].store((start << 16) | size);
            bins.counters[entry(GREATEST, class, shape)].store(NONE / (range + 1));
            start += size;
        }
    }
}
