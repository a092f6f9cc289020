//! The best keys of a block that fills a vector, and their places.

use fearless_simd::prelude::*;

use crate::cpu::buffer::fetch_ahead;
use crate::cpu::keys::Keying;
use crate::cpu::word::Word;

/// Vectors in one turn of the loop over a block.
const STEP: usize = 4;
/// Vectors that are searched for a key without a branch, which would cost as much if it is missed.
pub(super) const STRETCH: usize = 8;

#[inline(always)]
pub(super) fn lanes<S: Simd, W: Word>(_: S) -> usize {
    W::Vector::<S>::LEN
}

/// The best key of a block on each side. The last vector of a short one overlaps the one before, so
/// there is no scalar tail.
#[inline(always)]
pub(super) fn tops<S: Simd, W: Word, const N: usize>(
    simd: S,
    keying: Keying<W>,
    flips: [W; N],
    block: &[W],
) -> [W; N] {
    let (lanes, mut bests) = (W::Vector::<S>::LEN, [W::zeroed(); N]);
    let last = keying.keys(simd, &block[block.len() - lanes..]);
    let mut tops = [last; N];
    for side in 0..N {
        tops[side] ^= flips[side];
    }
    // A processor can drop the prefetches for a whole block, if they come at once.
    let mut steps = block.chunks_exact(STEP * lanes);
    for step in &mut steps {
        fetch_ahead(step);
        raise_tops(simd, (keying, flips), &mut tops, step);
    }
    fetch_ahead(steps.remainder());
    raise_tops(simd, (keying, flips), &mut tops, steps.remainder());
    for side in 0..N {
        bests[side] = tops[side].reduce_max();
    }
    bests
}

/// Takes in the whole vectors of `elements`.
#[inline(always)]
fn raise_tops<S: Simd, W: Word, const N: usize>(
    simd: S,
    (keying, flips): (Keying<W>, [W; N]),
    tops: &mut [W::Vector<S>; N],
    elements: &[W],
) {
    for elements in elements.chunks_exact(W::Vector::<S>::LEN) {
        let keys = keying.keys(simd, elements);
        for side in 0..N {
            tops[side] = tops[side].max(keys ^ flips[side]);
        }
    }
}

/// The first place in a block that has `key`.
#[inline(always)]
pub(super) fn locate<S: Simd, W: Word>(
    simd: S,
    keying: Keying<W>,
    mut block: &[W],
    key: W,
) -> usize {
    let lanes = W::Vector::<S>::LEN;
    let mut skipped = 0;
    while block.len() >= 3 * STRETCH * lanes {
        let mut found = keying.keys(simd, &block[..lanes]).simd_eq(key);
        for elements in block[lanes..STRETCH * lanes].chunks_exact(lanes) {
            found |= keying.keys(simd, elements).simd_eq(key);
        }
        if found.any_true() {
            block = &block[..STRETCH * lanes];
        } else {
            (block, skipped) = (&block[STRETCH * lanes..], skipped + STRETCH * lanes);
        }
    }
    let (mut first, mut place) = (block.len(), 0);
    while first > 0 {
        first = first.saturating_sub(lanes);
        let found = keying.keys(simd, &block[first..first + lanes]).simd_eq(key).to_bitmask();
        place = std::hint::select_unpredictable(
            found != 0,
            first + found.trailing_zeros() as usize,
            place,
        );
    }
    skipped + place
}
