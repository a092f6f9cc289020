//! One triangle of each matrix, among zeros.

use burn::tensor::Bytes;

use super::Input;
use super::buffer::filled;
use super::view::Rows;
use super::word::Word;

pub(super) fn triangle<W: Word>(x: Input, upper: bool, shape: &[usize]) -> Bytes {
    let last = shape.len() - 1;
    let ([m, n], [own_m, own_n]) =
        ([shape[last - 1], shape[last]], [x.shape[last - 1], x.shape[last]]);
    let x = Rows::<W>::innermost(x).dense();
    Bytes::from_elems(filled(shape.iter().product(), n, n, |first, block: &mut [W]| {
        let (mut matrix, mut row) = (first / m, first % m);
        for output in block.chunks_exact_mut(n) {
            if row < own_m {
                let kept = if upper { row.min(own_n)..own_n } else { 0..row.min(own_n) };
                let source = &x[(matrix * own_m + row) * own_n..];
                output[kept.clone()].copy_from_slice(&source[kept]);
            }
            (matrix, row) = if row + 1 < m { (matrix, row + 1) } else { (matrix + 1, 0) };
        }
    }))
}
