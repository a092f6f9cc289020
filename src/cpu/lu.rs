//! Pivots to permutations, and packed factors to P, L and U.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use burn::tensor::Bytes;

use super::buffer::{filled, index_bytes};
use super::parallel::build_rows;
use super::simd::vectorised;
use super::view::Rows;
use super::word::{Word, with_word};
use super::{Input, status};
use crate::op::Spec;
use crate::order::Format;

pub(super) fn permutation(pivots: Input, spec: &Spec) -> [Bytes; 2] {
    let swaps = Swaps::new(pivots, spec.shape[spec.shape.rank() - 1]);
    let permutations = swaps.permutations(false);
    [index_bytes(permutations, spec.dtype), status([], swaps.fault)]
}

/// Checked pivots, counted from 0.
pub(super) struct Swaps {
    partners: Vec<u32>,
    matrices: usize,
    count: usize,
    rows: usize,
    /// The position of the first bad pivot, which swaps nothing.
    pub fault: Option<usize>,
}

impl Swaps {
    pub fn new(pivots: Input, rows: usize) -> Self {
        with_word!(pivots.dtype, Self::read(pivots, rows))
    }

    fn read<W: Word>(pivots: Input, rows: usize) -> Self {
        let most = W::wrap(Format::of(pivots.dtype).max_integer().min(rows as u64));
        let lists = Rows::<W>::innermost(pivots);
        let (pivots, fault) = (lists.dense(), AtomicUsize::new(usize::MAX));
        let partner = |pivot: W| W::wrap(pivot.widen().wrapping_sub(1));
        let partners = filled(pivots.len(), 1, 1, |first, block: &mut [u32]| {
            let pivots = &pivots[first..];
            let valid = vectorised(
                #[inline(always)]
                || {
                    let mut valid = true;
                    for (output, &pivot) in block.iter_mut().zip(pivots) {
                        *output = partner(pivot).widen() as u32;
                        valid &= partner(pivot) < most;
                    }
                    valid
                },
            );
            if !valid {
                for ((at, output), &pivot) in (first..).zip(block).zip(pivots) {
                    if partner(pivot) >= most {
                        *output = (at % lists.len) as u32;
                        fault.fetch_min(at, Relaxed);
                    }
                }
            }
        });
        let fault = Some(fault.into_inner()).filter(|&at| at != usize::MAX);
        Self { partners, matrices: lists.count, count: lists.len, rows, fault }
    }

    /// The row that each row of a matrix is swapped with, in turn.
    pub fn of(&self, matrix: usize) -> &[u32] {
        &self.partners[matrix * self.count..][..self.count]
    }

    /// The same swaps in the opposite order give the `inverse`.
    pub fn permutations(&self, inverse: bool) -> Vec<u32> {
        build_rows(self.matrices, self.rows, |matrix, permutation| {
            permutation.iter_mut().enumerate().for_each(|(row, entry)| *entry = row as u32);
            let swaps = self.of(matrix).iter().enumerate();
            let swap = |(row, &partner): (usize, &u32)| permutation.swap(row, partner as usize);
            if inverse { swaps.rev().for_each(swap) } else { swaps.for_each(swap) }
        })
    }
}

pub(super) fn lu_unpack<W: Word>(lu: Input, pivots: Input) -> [Bytes; 4] {
    let (rank, one) = (lu.shape.len(), W::wrap(Format::of(lu.dtype).float_one()));
    let (m, n) = (lu.shape[rank - 2], lu.shape[rank - 1]);
    let (k, lu, swaps) = (m.min(n), Rows::<W>::innermost(lu), Swaps::new(pivots, m));

    let columns = swaps.permutations(true);
    let p = build_rows(columns.len(), m, |row, output| output[columns[row] as usize] = one);
    let l = filled(lu.count * k, k, k, |first, block: &mut [W]| {
        let (rows, mut copy) = ((0..m).cycle().skip(first % m), Vec::new());
        let starts = lu.starts(first..lu.count);
        for ((output, start), row) in block.chunks_exact_mut(k).zip(starts).zip(rows) {
            let below = row.min(k);
            output[..below].copy_from_slice(lu.part(start, 0..below, &mut copy));
            if let Some(diagonal) = output.get_mut(row) {
                *diagonal = one;
            }
        }
    });
    let u = filled(swaps.matrices * k * n, n, n, |first, block: &mut [W]| {
        let mut copy = Vec::new();
        // A tall matrix has more rows than its U.
        let numbers = first / k * m + first % k..lu.count;
        let starts = lu.starts(numbers).zip((0..m).cycle().skip(first % k));
        let starts = starts.filter(|&(_, row)| row < k);
        for (output, (start, row)) in block.chunks_exact_mut(n).zip(starts) {
            output[row..].copy_from_slice(lu.part(start, row..n, &mut copy));
        }
    });
    [Bytes::from_elems(p), Bytes::from_elems(l), Bytes::from_elems(u), status([], swaps.fault)]
}
