//! Pivots to permutations, and packed factors to P, L and U.

use burn::tensor::Bytes;

use super::parallel::build_rows;
use super::view::{Rows, naturals};
use super::word::{Word, index_bytes};
use super::{Input, status};
use crate::op::Spec;
use crate::order::Format;

pub(super) fn permutation(pivots: Input, spec: &Spec) -> [Bytes; 2] {
    let (permutations, fault) = apply_pivots(pivots, spec.shape[spec.shape.rank() - 1]);
    [index_bytes(permutations, spec.dtype), status([], fault)]
}

/// The permutations, and the position of the first bad pivot, which swaps nothing.
pub(super) fn apply_pivots(pivots: Input, rows: usize) -> (Vec<u32>, Option<usize>) {
    let (&count, batch) = pivots.shape.split_last().expect("tensors have a dim");
    let pivots = naturals(pivots, batch.len());
    let valid = |pivot: u64| (1..=rows as u64).contains(&pivot);
    let permutations = build_rows(batch.iter().product(), rows, |matrix, permutation| {
        permutation.iter_mut().zip(0..).for_each(|(entry, row)| *entry = row);
        for (row, &pivot) in pivots[matrix * count..][..count].iter().enumerate() {
            if valid(pivot) {
                permutation.swap(row, pivot as usize - 1);
            }
        }
    });
    (permutations, pivots.iter().position(|&pivot| !valid(pivot)))
}

pub(super) fn lu_unpack<W: Word>(lu: Input, pivots: Input) -> [Bytes; 4] {
    let (batch, size) = lu.shape.split_at(lu.shape.len() - 2);
    let (batch, m, n) = (batch.iter().product::<usize>(), size[0], size[1]);
    let k = m.min(n);
    let one = W::wrap(Format::of(lu.dtype).float_one());
    let lu = Rows::<W>::innermost(lu);

    let (permutations, fault) = apply_pivots(pivots, m);
    let mut p = vec![W::zeroed(); batch * m * m];
    for (at, &row) in permutations.iter().enumerate() {
        p[(at / m * m + row as usize) * m + at % m] = one;
    }
    let l = build_rows(batch * m, k, |row, output: &mut [W]| {
        let below = (row % m).min(k);
        output[..below].copy_from_slice(&lu.get(row)[..below]);
        if let Some(diagonal) = output.get_mut(row % m) {
            *diagonal = one;
        }
    });
    let u = build_rows(batch * k, n, |row, output: &mut [W]| {
        let (matrix, row) = (row / k, row % k);
        output[row..].copy_from_slice(&lu.get(matrix * m + row)[row..]);
    });
    [Bytes::from_elems(p), Bytes::from_elems(l), Bytes::from_elems(u), status([], fault)]
}
