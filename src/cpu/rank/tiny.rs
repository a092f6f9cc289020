//! Rows so short that comparing all pairs, a vector at a time, beats any algorithm with branches.

use super::keys::{Key, vectorised};

pub const LONGEST: usize = 64;

/// For each key, how many of all `keys` stand in `relation(other, key, other is earlier)` to it.
#[inline(always)]
fn count<K: Key>(keys: &[K], relation: impl Fn(K, K, bool) -> bool + Copy) -> [u32; LONGEST] {
    #[inline(always)]
    fn in_lanes<K: Key, const N: usize>(
        keys: &[K],
        relation: impl Fn(K, K, bool) -> bool,
        counts: &mut [u32],
    ) {
        let (mut lanes, mut sums) = ([K::ZERO; N], [0; N]);
        lanes[..keys.len()].copy_from_slice(keys);
        for (at, &other) in (0..).zip(keys) {
            for lane in 0..N {
                sums[lane] += u32::from(relation(other, lanes[lane], at < lane as i32));
            }
        }
        counts[..N].copy_from_slice(&sums);
    }
    let mut counts = [0; LONGEST];
    vectorised(
        #[inline(always)]
        || match keys.len() {
            ..=8 => in_lanes::<K, 8>(keys, relation, &mut counts),
            9..=16 => in_lanes::<K, 16>(keys, relation, &mut counts),
            17..=32 => in_lanes::<K, 32>(keys, relation, &mut counts),
            _ => in_lanes::<K, LONGEST>(keys, relation, &mut counts),
        },
    );
    counts
}

/// The positions of `keys` in stable order, then zeros.
pub fn order<K: Key>(keys: &[K]) -> [u8; LONGEST] {
    let ranks = count(keys, |other, key, is_earlier| (other < key) | (is_earlier & (other == key)));
    let mut order = [0; LONGEST];
    for (position, &rank) in (0..).zip(&ranks[..keys.len()]) {
        order[rank as usize % LONGEST] = position;
    }
    order
}

pub fn frequencies<K: Key>(keys: &[K]) -> [u32; LONGEST] {
    count(keys, |other, key, _| other == key)
}
