//! A bitonic sorting network for 32-bit words.
//!
//! Each lane first sorts the words that pass through it, and only the last few merges cross lanes.
//! So most steps are a minimum and a maximum of whole vectors.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use crate::cpu::simd::level;

/// The vectors that a pass keeps in registers, which makes three steps for each load and store.
const HELD: usize = 8;
type Held<S> = [<S as Simd>::u32s; HELD];

/// As many words as the widest vectors hold in one pass.
pub const SHORTEST: usize = 16 * HELD;

/// The shortest network for eight inputs.
#[rustfmt::skip]
const SORT_HELD: [(usize, usize); 19] = [
    (0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3),
    (4, 5), (6, 7), (2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6),
];
const MIRROR: [(usize, usize); 4] = [(0, 7), (1, 6), (2, 5), (3, 4)];
const FOUR_APART: [(usize, usize); 4] = [(0, 4), (1, 5), (2, 6), (3, 7)];
const TWO_APART: [(usize, usize); 4] = [(0, 2), (1, 3), (4, 6), (5, 7)];
const NEIGHBOURS: [(usize, usize); 4] = [(0, 1), (2, 3), (4, 5), (6, 7)];

/// Sorts `words` into `sorted`. Their length is a power of two, and at least [`SHORTEST`].
pub fn sort(words: &mut [u32], sorted: &mut [u32]) {
    dispatch!(level(), simd => sort_with(simd, words, sorted));
}

#[inline(always)]
fn sort_with<S: Simd>(simd: S, words: &mut [u32], sorted: &mut [u32]) {
    let (lanes, len) = (S::u32s::LEN, words.len());
    pass(simd, words, lanes, false, &[&SORT_HELD]);
    // Runs lie down a lane until they fill it, and then in neighbouring lanes.
    let mut run = 2 * HELD * lanes;
    while run <= len * lanes {
        let mut block = if run <= len {
            pass(simd, words, run / HELD, true, &[&MIRROR, &TWO_APART, &NEIGHBOURS]);
            run / HELD
        } else {
            match run / len {
                2 => merge_lanes::<S, 2>(simd, words),
                4 => merge_lanes::<S, 4>(simd, words),
                8 => merge_lanes::<S, 8>(simd, words),
                _ => merge_lanes::<S, 16>(simd, words),
            }
            len
        };
        while block >= HELD * lanes {
            block /= HELD;
            pass(simd, words, block, false, &[&FOUR_APART, &TWO_APART, &NEIGHBOURS]);
        }
        match block / lanes {
            4 => pass(simd, words, lanes, false, &[&TWO_APART, &NEIGHBOURS]),
            2 => pass(simd, words, lanes, false, &[&NEIGHBOURS]),
            _ => {}
        }
        run *= 2;
    }
    join_lanes(simd, words, sorted);
}

/// Applies `steps` to every set of vectors that lie `stride` words apart. The upper half of a
/// `mirrored` set is counted from the other end.
#[inline(always)]
fn pass<S: Simd>(
    simd: S,
    words: &mut [u32],
    stride: usize,
    mirrored: bool,
    steps: &[&[(usize, usize)]],
) {
    let lanes = S::u32s::LEN;
    for block in words.chunks_exact_mut(HELD * stride) {
        let mut parts: [&mut [u32]; HELD] = Default::default();
        let mut rest = block;
        for part in &mut parts {
            (*part, rest) = rest.split_at_mut(stride);
        }
        let mut at = 0;
        while at + lanes <= stride {
            let starts = [at, if mirrored { stride - lanes - at } else { at }];
            let mut held: Held<S> = [S::u32s::splat(simd, 0); HELD];
            for number in 0..HELD {
                let start = starts[2 * number / HELD];
                held[number] = S::u32s::from_slice(simd, &parts[number][start..start + lanes]);
            }
            for &step in steps {
                for &(low, high) in step {
                    (held[low], held[high]) =
                        (held[low].min(held[high]), held[low].max(held[high]));
                }
            }
            for number in 0..HELD {
                let start = starts[2 * number / HELD];
                held[number].store_slice(&mut parts[number][start..start + lanes]);
            }
            at += lanes;
        }
    }
}

/// The steps of a merge that cross lanes, for runs of `WIDTH` lanes.
#[inline(always)]
fn merge_lanes<S: Simd, const WIDTH: usize>(simd: S, words: &mut [u32]) {
    let lanes = S::u32s::LEN;
    if WIDTH > lanes {
        return;
    }
    let (front, back) = words.split_at_mut(words.len() / 2);
    for (front, back) in front.chunks_exact_mut(lanes).zip(back.rchunks_exact_mut(lanes)) {
        let own = S::u32s::from_slice(simd, front);
        let other = partners(simd, S::u32s::from_slice(simd, back), WIDTH - 1);
        let (low, high, is_low) = (own.min(other), own.max(other), lower_lanes(simd, WIDTH / 2));
        let other = partners(simd, is_low.select(high, low), WIDTH - 1);
        for (mut vector, slot) in [(is_low.select(low, high), front), (other, back)] {
            for distance in [4, 2, 1] {
                if distance <= WIDTH / 4 {
                    let other = partners(simd, vector, distance);
                    vector =
                        lower_lanes(simd, distance).select(vector.min(other), vector.max(other));
                }
            }
            vector.store_slice(slot);
        }
    }
}

/// Gives each lane the word of the lane whose number differs from its own in `bits`.
#[inline(always)]
fn partners<S: Simd>(simd: S, vector: S::u32s, bits: usize) -> S::u32s {
    vector.swizzle_dyn(S::u8s::from_fn(simd, |byte| (byte ^ (4 * bits)) as u8))
}

#[inline(always)]
fn lower_lanes<S: Simd>(simd: S, bit: usize) -> S::mask32s {
    S::u32s::from_fn(simd, |lane| (lane & bit) as u32).simd_eq(0)
}

/// Writes the words of each lane after those of the lane before.
#[inline(always)]
fn join_lanes<S: Simd>(simd: S, words: &[u32], joined: &mut [u32]) {
    let lanes = S::u32s::LEN;
    let (joined, depth) = (joined.as_chunks_mut::<HELD>().0, words.len() / (HELD * lanes));
    for (at, block) in words.chunks_exact(HELD * lanes).enumerate() {
        let mut held: Held<S> = [S::u32s::splat(simd, 0); HELD];
        for (vector, words) in held.iter_mut().zip(block.chunks_exact(lanes)) {
            *vector = S::u32s::from_slice(simd, words);
        }
        for _ in 0..HELD.ilog2() {
            let before = held;
            for (low, high) in FOUR_APART {
                (held[2 * low], held[2 * low + 1]) = before[low].interleave(before[high]);
            }
        }
        let mut pieces = [[0; HELD]; SHORTEST / HELD];
        for (vector, slot) in held.iter().zip(pieces.as_flattened_mut().chunks_exact_mut(lanes)) {
            vector.store_slice(slot);
        }
        for (lane, piece) in pieces[..lanes].iter().enumerate() {
            joined[lane * depth + at] = *piece;
        }
    }
}
