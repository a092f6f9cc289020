//! Tensors as buffers of words, also where the device has no integer as narrow as their dtype.
//!
//! WGSL has f16 but cannot reach its bits, so there each half is widened to a word and packed
//! again. Sort and top-k instead reach the [halves](super::primitives::elements) where they lie.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::context::{Buffer, Gpu, launch};
use crate::op::Spec;

impl Gpu {
    /// The storage of `tensor`, with the tensor's own strides.
    pub fn read(&self, tensor: &CubeTensor) -> Buffer {
        let stored = self.buffer(tensor.handle.clone(), self.word_width(tensor.dtype));
        if stored.width == tensor.dtype.size() {
            return stored;
        }
        let (wide, units) = (self.scratch(2 * stored.len, 4), self.plain_units());
        launch!(
            self,
            stored.len.div_ceil(units),
            units,
            widen(stored.arg(), wide.arg(), stored.len)
        );
        wide
    }

    /// A dense buffer for kernels to fill, which [`Self::finish`] turns into the output.
    pub fn output(&self, spec: &Spec) -> Buffer {
        self.scratch(spec.shape.num_elements(), self.word_width(spec.dtype))
    }

    pub fn finish(&self, filled: Buffer, spec: &Spec) -> CubeTensor {
        if filled.width == spec.dtype.size() {
            return self.view(&filled.handle, 0, spec);
        }
        let (packed, units) = (self.scratch(filled.len.div_ceil(2), 4), self.plain_units());
        launch!(
            self,
            packed.len.div_ceil(units),
            units,
            pack(filled.arg(), packed.arg(), filled.len)
        );
        self.view(&packed.handle, 0, spec)
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn widen(pairs: &[u32], halves: &mut [u32], words: usize) {
    if ABSOLUTE_POS < words {
        let pair = pairs[ABSOLUTE_POS];
        halves[2 * ABSOLUTE_POS] = pair & 0xffff;
        halves[2 * ABSOLUTE_POS + 1] = pair >> 16;
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn pack(halves: &[u32], pairs: &mut [u32], len: usize) {
    let low = 2 * ABSOLUTE_POS;
    if low < len {
        pairs[ABSOLUTE_POS] = halves[low] | (halves[min(low + 1, len - 1)] << 16);
    }
}
