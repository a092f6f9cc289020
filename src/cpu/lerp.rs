//! Interpolation between two tensors, from the nearer end.

use std::ops::{Add, Mul, Sub};

use burn::tensor::{Bytes, DType};

use super::Input;
use super::parallel::build_rows;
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
    Bytes::from_elems(build_rows(rows[0].count, rows[0].len, |row, output| {
        let [starts, ends, shares] = rows.each_ref().map(|rows| rows.get(row));
        for (at, output) in output.iter_mut().enumerate() {
            let (start, end, share) = (starts[at], ends[at], shares[at]);
            let (base, share) =
                if share < F::from(0.5) { (start, share) } else { (end, share - F::from(1.0)) };
            *output = base + share * (end - start);
        }
    }))
}
