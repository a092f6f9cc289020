//! Rows so short that comparing all pairs, a vector at a time, beats any algorithm with branches.

use crate::cpu::keys::Key;
use crate::cpu::simd::vectorised;

pub const LONGEST: usize = 64;

/// For each key, how many of all `keys` stand in `relation(other, key)` to it.
#[inline(always)]
fn count<K: Key>(keys: &[K], relation: impl Fn(K, K) -> bool + Copy) -> [u32; LONGEST] {
    #[inline(always)]
    fn in_lanes<K: Key, const N: usize>(
        keys: &[K],
        relation: impl Fn(K, K) -> bool,
        counts: &mut [u32],
    ) {
        let (mut lanes, mut sums) = ([K::ZERO; N], [0; N]);
        lanes[..keys.len()].copy_from_slice(keys);
        for &other in keys {
            // Keeps the compiler from vectorising this loop instead of the next.
            let other = std::hint::black_box(other);
            for lane in 0..N {
                sums[lane] += u32::from(relation(other, lanes[lane]));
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
    let smaller = count(keys, |other, key| other < key);
    let (mut order, mut taken) = ([0; LONGEST], [0; LONGEST]);
    // Equal keys have as many smaller ones, and take the places from there on in turn.
    for (position, &first) in (0..).zip(&smaller[..keys.len()]) {
        let taken = &mut taken[first as usize % LONGEST];
        order[(first as usize + usize::from(*taken)) % LONGEST] = position;
        *taken += 1u8;
    }
    order
}

pub fn frequencies<K: Key>(keys: &[K]) -> [u32; LONGEST] {
    count(keys, |other, key| other == key)
}
