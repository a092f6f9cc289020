//! A part of a row as vectors, and the one read in which a unit finds the best of its own.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::all_ones;
use crate::gpu::primitives::elements::half_of;
use crate::gpu::primitives::key::Keying;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PieceShape {
    /// Elements in a piece.
    pub lanes: usize,
    /// Whether two of them share a word of the vector.
    pub halves: bool,
}

/// A part of a row, as `count` vectors.
#[derive(CubeType)]
pub struct Pieces<'a, E: Int, N: Size> {
    vectors: &'a [Vector<E, N>],
    keying: &'a Keying,
    first: usize,
    stride: usize,
    count: u32,
    #[cube(comptime)]
    pub shape: PieceShape,
}

#[cube]
impl<'a, E: Int, N: Size> Pieces<'a, E, N> {
    pub fn new(
        vectors: &'a [Vector<E, N>],
        keying: &'a Keying,
        first: usize,
        stride: usize,
        count: u32,
        #[comptime] shape: PieceShape,
    ) -> Pieces<'a, E, N> {
        Pieces::<'a, E, N> { vectors, keying, first, stride, count, shape }
    }

    /// Past the last piece, the last again.
    pub fn load(&self, piece: u32) -> Vector<E, N> {
        let at = self.first + min(piece, self.count - 1) as usize * self.stride;
        if comptime!(self.shape.halves && self.shape.lanes == 1) {
            Vector::new(half_of::<E>(self.vectors[at / 2].extract(0usize), at))
        } else {
            self.vectors[at]
        }
    }

    pub fn key<K: Int>(&self, vector: Vector<E, N>, #[comptime] lane: usize) -> K {
        let bits = if comptime!(self.shape.halves) {
            half_of::<E>(vector.extract(comptime!(lane / 2)), lane.runtime())
        } else {
            vector.extract(lane)
        };
        self.keying.key::<K>(K::cast_from(bits))
    }

    /// The best key among the pieces of `member`, its first position, and the best key
    /// of the other pieces. With no piece, a pair that follows all real ones.
    pub fn scan<K: Int>(
        &self,
        member: u32,
        #[comptime] size: u32,
        #[comptime] in_flight: u32,
    ) -> (K, u32, K) {
        let lanes = comptime!(self.shape.lanes);
        let mut best = all_ones::<K>();
        let mut second = all_ones::<K>();
        let mut best_piece = member;
        for first in range_stepped(0u32, (self.count - 1) / size + 1, in_flight) {
            let mut loaded = Array::<Vector<E, N>>::new(in_flight as usize);
            #[unroll]
            for turn in 0..in_flight {
                loaded[turn as usize] = self.load(piece_of(member, first + turn, size));
            }
            #[unroll]
            for turn in 0..in_flight {
                let mut least = self.key::<K>(loaded[turn as usize], 0usize);
                #[unroll]
                for lane in 1..lanes {
                    least = min(least, self.key::<K>(loaded[turn as usize], lane));
                }
                let piece = piece_of(member, first + turn, size);
                // A branch here would hold back the loads.
                least = select(piece < self.count, least, all_ones::<K>());
                best_piece = select(least < best, piece, best_piece);
                second = min(second, max(best, least));
                best = min(best, least);
            }
        }
        let mut lane_of_best = 0u32;
        if comptime!(lanes > 1) {
            let vector = self.load(best_piece);
            #[unroll]
            for step in 0..lanes {
                let lane = comptime!(lanes - 1 - step);
                lane_of_best = select(
                    self.key::<K>(vector, lane) == best,
                    comptime!(lane as u32),
                    lane_of_best,
                );
            }
        }
        (best, best_piece * comptime!(lanes as u32) + lane_of_best, second)
    }
}

/// The piece that `member` of `size` takes in `turn`. Moving on by one each turn keeps data whose
/// period is a power of two from giving all its best to one member.
#[cube]
pub fn piece_of(member: u32, turn: u32, size: u32) -> u32 {
    turn * size + ((member + turn) & (size - 1))
}
