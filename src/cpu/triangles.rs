//! Matrices made of a lower and an upper triangle, or of one among zeros.

use burn::tensor::Bytes;

use super::Input;
use super::buffer::filled;
use super::view::Rows;
use super::word::Word;

pub(super) fn triangles<W: Word>(
    inputs: &[Input],
    [lower, upper]: [bool; 2],
    shape: &[usize],
) -> Bytes {
    let (x, last) = (inputs[0], shape.len() - 1);
    let ([m, n], [own_m, own_n]) =
        ([shape[last - 1], shape[last]], [x.shape[last - 1], x.shape[last]]);
    let dense = |x| Rows::<W>::innermost(x).dense();
    let (below, above) = (lower.then(|| dense(x)), upper.then(|| dense(inputs[inputs.len() - 1])));
    Bytes::from_elems(filled(shape.iter().product(), n, n, |first, block: &mut [W]| {
        let (mut matrix, mut row) = (first / m, first % m);
        for output in block.chunks_exact_mut(n) {
            if row < own_m {
                let (start, diagonal) = ((matrix * own_m + row) * own_n, row.min(own_n));
                for (source, kept) in [(&below, 0..diagonal), (&above, diagonal..own_n)] {
                    if let Some(source) = source {
                        output[kept.clone()].copy_from_slice(&source[start..][kept]);
                    }
                }
            }
            (matrix, row) = if row + 1 < m { (matrix, row + 1) } else { (matrix + 1, 0) };
        }
    }))
}
