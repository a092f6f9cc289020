//! Long loops over f16. An x86 with AVX2 converts it by an instruction that compilers do not find
//! by themselves, so such a loop sees it a piece at a time, as f32.

use fearless_simd::Simd;
use half::f16;

use super::halves::{narrow_all, widen_all};

/// The elements that are converted at once.
const PIECE: usize = 128;

pub(super) type Stage = [f32; PIECE];
pub(super) const STAGE: Stage = [0.0; PIECE];

/// Elements that a loop sees as `E`. The callbacks must be inlined to gain vectors.
pub(super) trait Staged<E>: Sized {
    /// A few elements, which `stage` must have room for. A [`Stage`] has room for a piece.
    fn seen<'a>(simd: impl Simd, piece: &'a [Self], stage: &'a mut [f32]) -> &'a [E];
    /// Calls `visit(first, piece)` on the pieces of `elements` in turn.
    fn read(simd: impl Simd, elements: &[Self], visit: impl FnMut(usize, &[E]));
    /// Calls `fill(first, piece)` on the pieces of `elements`. They hold anything, unless `kept`.
    fn write(simd: impl Simd, elements: &mut [Self], kept: bool, fill: impl FnMut(usize, &mut [E]));
}

/// Elements that are seen as they are make one piece.
impl<T> Staged<T> for T {
    #[inline(always)]
    fn seen<'a>(_: impl Simd, piece: &'a [T], _: &'a mut [f32]) -> &'a [T] {
        piece
    }

    #[inline(always)]
    fn read(_: impl Simd, elements: &[T], mut visit: impl FnMut(usize, &[T])) {
        visit(0, elements);
    }

    #[inline(always)]
    fn write(_: impl Simd, elements: &mut [T], _: bool, mut fill: impl FnMut(usize, &mut [T])) {
        fill(0, elements);
    }
}

impl Staged<f32> for f16 {
    #[inline(always)]
    fn seen<'a>(simd: impl Simd, piece: &'a [Self], stage: &'a mut [f32]) -> &'a [f32] {
        widen_all(simd, piece, &mut stage[..piece.len()]);
        &stage[..piece.len()]
    }

    #[inline(always)]
    fn read(simd: impl Simd, elements: &[Self], mut visit: impl FnMut(usize, &[f32])) {
        let mut stage = STAGE;
        for (number, piece) in elements.chunks(PIECE).enumerate() {
            visit(number * PIECE, Self::seen(simd, piece, &mut stage));
        }
    }

    #[inline(always)]
    fn write(
        simd: impl Simd,
        elements: &mut [Self],
        kept: bool,
        mut fill: impl FnMut(usize, &mut [f32]),
    ) {
        let mut stage = STAGE;
        for (number, piece) in elements.chunks_mut(PIECE).enumerate() {
            let stage = &mut stage[..piece.len()];
            if kept {
                widen_all(simd, piece, stage);
            }
            fill(number * PIECE, stage);
            narrow_all(simd, stage, piece);
        }
    }
}
