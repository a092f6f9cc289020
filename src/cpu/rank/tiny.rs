//! Keys so few that comparing all pairs, a vector at a time, beats any algorithm with branches.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::lanes::Lanes;
use crate::cpu::simd::level;
use crate::cpu::view::TOGETHER;
use crate::cpu::word::Key;

pub const LONGEST: usize = 64;

/// Fills `order` with the positions of `keys` in stable order.
pub fn order<K: Key>(keys: &[K], order: &mut [u32]) {
    let mut taken = [0u8; LONGEST];
    let ranks = dispatch!(level(), simd => count_smaller(simd, keys));
    // Equal keys have as many smaller ones, and take the places from there on in turn.
    for (position, first) in (0..).zip(&ranks[..keys.len()]) {
        let first = first.widen() as usize % LONGEST;
        order[first + usize::from(taken[first])] = position;
        taken[first] += 1;
    }
}

/// The key of `rank`, which is the largest with no more smaller ones than that.
pub fn nth<K: Key>(keys: &[K], rank: usize) -> K {
    dispatch!(level(), simd => {
        let mut nth = K::ZERO;
        for (&key, smaller) in keys.iter().zip(&count_smaller(simd, keys)) {
            nth = nth.max(if *smaller <= K::wrap(rank as u64) { key } else { K::ZERO });
        }
        nth
    })
}

#[inline(always)]
fn count_smaller<S: Simd, K: Key>(simd: S, keys: &[K]) -> [K; LONGEST] {
    let (lanes, mut counts) = (Lanes::<S, K>::new(simd), [K::ZERO; LONGEST]);
    counts[..keys.len()].copy_from_slice(keys);
    for line in &mut counts.as_chunks_mut().0[..keys.len().div_ceil(TOGETHER)] {
        let (own, mut sums) = (lanes.load(line), [lanes.zero; TOGETHER]);
        for &other in keys {
            for part in lanes.parts() {
                sums[part] += lanes.count(own[part].simd_gt(lanes.splat(other)));
            }
        }
        *line = lanes.store(&sums);
    }
    counts
}
