//! Any tensor as rows along one dim, read where they lie.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::context::{Buffer, Gpu};

/// Neighbouring columns that a cube should take together: 32 bytes of f32, one memory sector.
pub const COLUMNS_TOGETHER: usize = 8;

/// Where `count` rows of a tensor are, from row `first` on. Row `r` of the tensor starts at
/// `r / group * group_pitch + r % group * pitch`, and its elements are `stride` apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub count: usize,
    pub len: usize,
    pub stride: usize,
    pub pitch: usize,
    pub first: usize,
    group: usize,
    group_pitch: usize,
}

impl Layout {
    pub fn dense(count: usize, len: usize) -> Self {
        Self { count, len, stride: 1, pitch: len, first: 0, group: count.max(1), group_pitch: 0 }
    }

    /// The rows of a dense tensor.
    pub fn of_shape(shape: &[usize], dim: usize) -> Self {
        let strides: Vec<usize> =
            (1..=shape.len()).map(|from| shape[from..].iter().product()).collect();
        Self::of(shape, &strides, dim).expect("dense dims merge on either side of `dim`")
    }

    /// `None` if the other dims do not merge into two.
    fn of(shape: &[usize], strides: &[usize], dim: usize) -> Option<Self> {
        let len = shape[dim];
        let mut axes = [(1, len), (1, 0)];
        let mut used: usize = 0;
        for axis in (0..shape.len()).rev().filter(|&axis| axis != dim && shape[axis] != 1) {
            match used.checked_sub(1).map(|last| &mut axes[last]) {
                Some((size, stride)) if *size * *stride == strides[axis] || *size == 0 => {
                    *size *= shape[axis]
                }
                _ => {
                    *axes.get_mut(used)? = (shape[axis], strides[axis]);
                    used += 1;
                }
            }
        }
        let [(group, pitch), (groups, group_pitch)] = axes;
        let stride = if len > 1 { strides[dim] } else { 1 };
        Some(Self {
            count: group * groups,
            len,
            stride,
            pitch,
            first: 0,
            group: group.max(1),
            group_pitch,
        })
    }

    /// Up to `count` rows from row `first` on.
    pub fn slice(self, first: usize, count: usize) -> Self {
        Self { first: self.first + first, count: count.min(self.count - first), ..self }
    }

    /// Evenly spaced rows of adjacent elements, which kernels address without a division.
    pub fn is_plain(&self) -> bool {
        self.stride == 1 && self.group >= self.first + self.count
    }

    /// Whether neighbouring rows lie closer than neighbouring elements, as columns do.
    pub fn is_interleaved(&self) -> bool {
        self.stride > 1 && self.count > 1 && self.pitch < self.stride
    }

    /// How many rows interleave with each other, or 1.
    pub fn columns(&self) -> usize {
        if self.is_interleaved() { self.group } else { 1 }
    }

    /// Whether every row is a whole number of aligned vectors of `size` elements.
    pub fn has_vectors(&self, size: usize) -> bool {
        let aligned = [self.len, self.pitch, self.group_pitch].iter().all(|step| step % size == 0);
        size == 1 || (self.stride == 1 && aligned)
    }

    pub fn arg(&self) -> RowsLaunch {
        let Self { count, len, stride, pitch, first, group, group_pitch } = *self;
        RowsLaunch::new(
            count,
            len as u32,
            stride,
            pitch,
            first,
            group,
            group_pitch,
            self.is_plain(),
            self.is_interleaved(),
        )
    }
}

/// A [`Layout`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Rows {
    pub count: usize,
    pub len: u32,
    stride: usize,
    pitch: usize,
    first: usize,
    group: FastDivmod<usize>,
    group_pitch: usize,
    #[cube(comptime)]
    plain: bool,
    #[cube(comptime)]
    pub interleaved: bool,
}

#[cube]
impl Rows {
    pub fn start(&self, row: usize) -> usize {
        if comptime!(self.plain) {
            (self.first + row) * self.pitch
        } else {
            let (group, within) = self.group.div_mod(self.first + row);
            group * self.group_pitch + within * self.pitch
        }
    }

    /// The distance from a row's start to its element `column`.
    pub fn step(&self, column: u32) -> usize {
        if comptime!(self.plain) { column as usize } else { column as usize * self.stride }
    }

    pub fn at(&self, row: usize, column: u32) -> usize {
        self.start(row) + self.step(column)
    }

    /// The row and column of element number `turn` in a block of `2^row_bits` by `2^column_bits`,
    /// numbered so that consecutive units touch neighbouring addresses.
    pub fn walk(&self, turn: u32, row_bits: u32, column_bits: u32) -> (u32, u32) {
        if comptime!(self.interleaved) {
            (turn & ((1u32 << row_bits) - 1), turn >> row_bits)
        } else {
            (turn >> column_bits, turn & ((1u32 << column_bits) - 1))
        }
    }
}

/// A buffer, and the rows in it.
#[derive(Clone)]
pub(super) struct Matrix {
    pub buffer: Buffer,
    pub layout: Layout,
}

impl Matrix {
    /// The largest vector, of up to 8 elements, that the rows consist of.
    pub fn vector_size(&self, gpu: &Gpu) -> usize {
        gpu.vector_size(self.buffer.width, |size| size <= 8 && self.layout.has_vectors(size))
    }

    pub fn slice(&self, first: usize, count: usize) -> Self {
        Self { buffer: self.buffer.clone(), layout: self.layout.slice(first, count) }
    }
}

impl Gpu {
    /// The rows of `tensor` along `dim`, in words that the device has.
    pub fn rows(&self, tensor: CubeTensor, dim: usize) -> Matrix {
        let (tensor, layout) = laid_out(self, tensor, dim);
        Matrix { buffer: self.read(&tensor), layout }
    }

    /// The same, for kernels that read the stored type or its halves, and so need no widening.
    pub fn stored_rows(&self, tensor: CubeTensor, dim: usize) -> Matrix {
        let (tensor, layout) = laid_out(self, tensor, dim);
        Matrix { buffer: self.buffer(tensor.handle.clone(), tensor.dtype.size()), layout }
    }
}

/// Only a view with three unrelated other dims is copied.
fn laid_out(gpu: &Gpu, tensor: CubeTensor, dim: usize) -> (CubeTensor, Layout) {
    match Layout::of(tensor.meta.shape(), tensor.meta.strides(), dim) {
        Some(layout) => (tensor, layout),
        None => {
            let layout = Layout::of_shape(tensor.meta.shape(), dim);
            (gpu.dense(tensor), layout)
        }
    }
}
