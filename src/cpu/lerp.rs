//! Interpolation between two tensors, from the nearer end.

use std::ops::{Add, Mul, Sub};

use burn::tensor::{Bytes, DType};

use super::Input;
use super::buffer::filled;
use super::parallel::pieces;
use super::strided::part;
use super::view::Rows;

pub(super) fn lerp(inputs: [Input; 3]) -> Bytes {
    if inputs[0].dtype == DType::F64 {
        interpolate::<f64>(inputs)
    } else {
        interpolate::<f32>(inputs)
    }
}

fn interpolate<F>(inputs: [Input; 3]) -> Bytes
where
    F: bytemuck::Pod
        + Send
        + Sync
        + PartialOrd
        + From<f32>
        + Add<Output = F>
        + Sub<Output = F>
        + Mul<Output = F>,
{
    let rows = inputs.map(Rows::<F>::innermost);
    let len = rows[0].len;
    Bytes::from_elems(filled(rows[0].count * len, 1, 1, |first, block| {
        let mut copies = [const { Vec::new() }; 3];
        for (row, column, output) in pieces(first, block, len) {
            let [starts, ends, shares] = &mut copies;
            let read = |input: usize, copy| {
                let rows = &rows[input];
                part(rows, rows.start(row), column..column + output.len(), copy)
            };
            let (starts, ends, shares) = (read(0, starts), read(1, ends), read(2, shares));
            let inputs = starts.iter().zip(ends).zip(shares);
            for (output, ((&start, &end), &share)) in output.iter_mut().zip(inputs) {
                let (base, share) =
                    if share < F::from(0.5) { (start, share) } else { (end, share - F::from(1.0)) };
                *output = base + share * (end - start);
            }
        }
    }))
}
