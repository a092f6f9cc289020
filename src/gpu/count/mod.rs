//! The ops that count or number equal elements.

mod bincount;
mod census;
mod compact;
mod mode;
mod stage;
mod tiling;
mod unique;

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;

use super::context::{Buffer, Gpu};
use super::layout::{Layout, Matrix};
use crate::op::{Count, Spec};
pub(super) use mode::mode;

pub(super) fn run(
    gpu: &Gpu,
    op: &Count,
    mut inputs: Vec<CubeTensor>,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    match *op {
        Count::Compact(ref op) => compact::compact(gpu, inputs, op, specs),
        Count::Unique { consecutive, padded } => {
            unique::unique(gpu, inputs.remove(0), consecutive, padded, specs)
        }
        Count::Bincount => bincount::bincount(gpu, inputs.remove(0), specs),
    }
}

impl Gpu {
    /// All elements of `tensor` as one dense row.
    fn flattened(&self, tensor: CubeTensor) -> Matrix {
        let len = tensor.meta.shape().num_elements();
        let buffer = match len {
            0 => self.scratch(1, self.word_width(tensor.dtype)),
            _ => self.read(&self.dense(tensor)),
        };
        Matrix { buffer, layout: Layout::dense(1, len) }
    }

    /// `len` elements of `buffer` from `start`, which is aligned as a view has to be.
    fn part(&self, buffer: &Buffer, start: usize, len: usize) -> Buffer {
        let bytes = Spec::new([len * buffer.width], DType::U8);
        let handle = self.view(&buffer.handle, start * buffer.width, &bytes).handle;
        Buffer { handle, len, ..buffer.clone() }
    }
}
