//! Sends picked elements back to their places, among zeros.

use burn::tensor::Bytes;

use super::Input;
use super::buffer::{Scattered, filled, zeroed};
use super::number::{Float, with_float};
use super::parallel::{build_rows, ranges, share, task_len, threads_for};
use super::strided::restore_dim;
use super::view::Rows;
use super::word::Word;
use crate::op::Spec;

/// Writes anywhere in this many bytes stay in one core's cache.
const CACHED_BYTES: usize = 1 << 19;
/// A write outside the cache costs about as much as transposing this many elements.
const MISS_COST: usize = 8;

/// The output is `[slabs, len, width]`, and the inputs are `[slabs, picks, width]`.
#[derive(Clone, Copy)]
struct Shape {
    slabs: usize,
    len: usize,
    picks: usize,
    width: usize,
}

pub(super) fn unpick<W: Word>(values: Input, indices: Input, dim: usize, spec: &Spec) -> Bytes {
    let dims = spec.shape.as_slice();
    let [slabs, width] = [&dims[..dim], &dims[dim + 1..]].map(|dims| dims.iter().product());
    let shape = Shape { slabs, len: dims[dim], picks: values.shape[dim], width };
    let scatter = match indices.dtype.size() {
        1 => scatter::<W, u8>,
        2 => scatter::<W, u16>,
        4 => scatter::<W, u32>,
        _ => scatter::<W, u64>,
    };
    // Lines that are few are each written in order.
    let misses = shape.len > MISS_COST && shape.len * width * size_of::<W>() > CACHED_BYTES;
    Bytes::from_elems(if misses && shape.picks * MISS_COST > shape.len {
        let rows = scatter(values, indices, dim, Shape { slabs: slabs * width, width: 1, ..shape });
        restore_dim(rows, dims, dim)
    } else {
        scatter(values, indices, dims.len() - 1, shape)
    })
}

/// The inputs are read with `dim` last.
fn scatter<W: Word, I: Word>(values: Input, indices: Input, dim: usize, shape: Shape) -> Vec<W> {
    let (values, indices) =
        (Rows::<W>::new(values, dim).dense(), Rows::<I>::new(indices, dim).dense());
    let Shape { slabs, len, picks, width } = shape;
    let slab = len * width;
    // Writes the picks from number `first` on to an output that begins at element `skipped`.
    let write = |first: usize, count: usize, output: &Scattered<W>, skipped: usize| {
        let (mut base, mut column) = (first / (picks * width) * slab - skipped, first % width);
        let mut left = picks * width - first % (picks * width);
        for (&value, index) in values[first..][..count].iter().zip(&indices[first..]) {
            output.set(base + index.widen() as usize * width + column, value);
            (column, left) = (if column + 1 == width { 0 } else { column + 1 }, left - 1);
            if left == 0 {
                (base, left) = (base + slab, picks * width);
            }
        }
    };
    if picks > 0 && slabs >= 2 * threads_for(slabs * slab) {
        return filled(slabs * slab, slab, slab, |first, block| {
            let count = block.len() / len * picks;
            write(first * picks * width, count, &Scattered::new(block), first * slab);
        });
    }
    let mut output = zeroed(slabs * slab);
    let (places, step) = (Scattered::new(&mut output), task_len(values.len(), 2));
    share(ranges(values.len(), step), |part| write(part.start, part.len(), &places, 0));
    output
}

pub(super) fn add_at<I: Word>(values: Input, indices: Input, dim: usize, spec: &Spec) -> Bytes {
    fn of<T: Float>(values: Input, places: &[impl Word], dim: usize, shape: &[usize]) -> Bytes {
        let rows = Rows::<T>::new(values, dim);
        let (values, picks) = (rows.dense(), rows.len);
        let sums = build_rows(rows.count, shape[dim], |row, sums: &mut [T]| {
            for (value, at) in values[row * picks..][..picks].iter().zip(&places[row * picks..]) {
                let sum = &mut sums[at.widen() as usize];
                *sum = T::narrow(sum.wide() + value.wide());
            }
        });
        Bytes::from_elems(restore_dim(sums, shape, dim))
    }
    let places = Rows::<I>::new(indices, dim).dense();
    with_float!(
        values.dtype,
        of(values, &places, dim, &spec.shape),
        unreachable!("only floats are added")
    )
}
