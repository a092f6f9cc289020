//! What differs between devices, and the types and vectors that arithmetic kernels read.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::features::Plane;
use cubecl::ir::{ElemType, FloatKind};

use super::context::{Gpu, word};

/// The types that the elements of `dtype` are stored and computed in. Integers are plain words.
pub(super) fn number_types(dtype: DType) -> [ElemType; 2] {
    match dtype {
        DType::F64 => [FloatKind::F64; 2],
        DType::F32 | DType::Flex32 => [FloatKind::F32; 2],
        DType::F16 => [FloatKind::F16, FloatKind::F32],
        DType::BF16 => [FloatKind::BF16, FloatKind::F32],
        _ => return [word(dtype.size()), word(dtype.size().max(4))],
    }
    .map(ElemType::Float)
}

/// Whether `size` neighbouring rows of `tensor` along `dim` are one aligned vector at each index.
pub(super) fn has_row_vectors(tensor: &CubeTensor, dim: usize, size: usize) -> bool {
    let (shape, strides) = (tensor.meta.shape(), tensor.meta.strides());
    let axes = (0..shape.rank()).filter(|&axis| shape[axis] > 1);
    let Some(minor) = axes.clone().rfind(|&axis| axis != dim) else { return false };
    let mut others = axes.filter(|&axis| axis != minor);
    strides[minor] == 1 && shape[minor] % size == 0 && others.all(|axis| strides[axis] % size == 0)
}

impl Gpu {
    /// The widest vector of `width`-byte elements that `fits`, as 1 always does.
    pub fn vector_size(&self, width: usize, fits: impl Fn(usize) -> bool) -> usize {
        self.client.io_optimized_vector_sizes(width).filter(|&size| fits(size)).max().unwrap_or(1)
    }

    /// Whether division rounds correctly, and a cube that has started keeps running. Graphics APIs
    /// promise neither.
    pub fn is_compute_api(&self) -> bool {
        ["cuda", "hip"].contains(&self.client.name())
    }

    /// The units that can shuffle values between them: 1 without plane ops of a known size.
    pub fn plane(&self) -> u32 {
        let properties = self.client.properties();
        let (least, most) =
            (properties.hardware.plane_size_min, properties.hardware.plane_size_max);
        let usable = least == most && properties.features.plane.contains(Plane::Ops);
        self.tuning.numeric.plane.unwrap_or(if usable { least } else { 1 })
    }

    /// About the number of units that keep the device busy.
    pub fn busy_units(&self) -> usize {
        self.tuning.busy_cubes * 256
    }
}
