//! One pass over tensors of one shape, which may be broadcast or strided.

use burn::tensor::Bytes;
use bytemuck::Pod;

use super::Input;
use super::buffer::overwritten;
use super::simd::vectorised;
use super::view::Rows;

/// Elements of each input that are made dense at once, in the first-level cache.
pub(super) const BATCH: usize = 2048;

pub(super) fn map<T: Pod + Send + Sync, const N: usize>(
    inputs: [Input; N],
    formula: impl Fn([T; N]) -> T + Copy + Sync,
) -> Bytes {
    let dim = inputs[0].shape.iter().rposition(|&len| len > 1).unwrap_or(0);
    let inputs = inputs.map(|input| Rows::<T>::new(input, dim));
    Bytes::from_elems(overwritten(inputs[0].count * inputs[0].len, 1, 1, |first, block| {
        let mut copies = [const { Vec::new() }; N];
        for (first, outputs) in (first..).step_by(BATCH).zip(block.chunks_mut(BATCH)) {
            let mut inputs = inputs.iter();
            let batches = copies.each_mut().map(|copy| {
                inputs.next().expect("a copy for each").flat(first..first + outputs.len(), copy)
            });
            vectorised(
                #[inline(always)]
                move || apply(batches, outputs, formula),
            );
        }
    }))
}

#[inline(always)]
fn apply<T: Copy, const N: usize>(
    mut inputs: [&[T]; N],
    outputs: &mut [T],
    formula: impl Fn([T; N]) -> T,
) {
    inputs.iter_mut().for_each(|input| *input = &input[..outputs.len()]);
    for at in 0..outputs.len() {
        outputs[at] = formula(std::array::from_fn(|input| inputs[input][at]));
    }
}
