//! The same rectangle of each matrix of a batch, read and written four columns at a time.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::gpu::capabilities::number_types;
use crate::gpu::context::Gpu;
use crate::gpu::layout::{Layout, Matrix, Rows};
use crate::op::Spec;

/// Four neighbouring elements of a row.
pub(super) type Quad<F> = Vector<F, Const<4>>;

#[derive(Clone)]
pub(super) struct Region {
    pub matrix: Matrix,
    pub batch: usize,
    /// The rows of a whole matrix.
    all_rows: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    pub fn of(gpu: &Gpu, tensor: CubeTensor) -> Self {
        let shape = tensor.meta.shape().clone();
        Self::whole(gpu.rows(tensor, shape.rank() - 1), &shape)
    }

    /// Dense matrices, for [`Gpu::finish`] to turn into the output.
    pub fn output(gpu: &Gpu, spec: &Spec) -> Self {
        let (&len, others) = spec.shape.split_last().expect("matrices have dims");
        let layout = Layout::dense(others.iter().product(), len);
        Self::whole(Matrix { buffer: gpu.output(spec), layout }, &spec.shape)
    }

    fn whole(matrix: Matrix, shape: &[usize]) -> Self {
        let &[ref batch @ .., m, n] = shape else { unreachable!("matrices have two dims") };
        Self { matrix, batch: batch.iter().product(), all_rows: m, rows: 0..m, columns: 0..n }
    }

    /// Another rectangle of the same matrices.
    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { rows, columns, ..self.clone() }
    }

    pub fn with_rows(&self, rows: Range<usize>) -> Self {
        self.part(rows, self.columns.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.batch == 0 || self.rows.is_empty() || self.columns.is_empty()
    }

    pub fn float(&self) -> ElemType {
        number_types(if self.matrix.buffer.width == 8 { DType::F64 } else { DType::F32 })[0]
    }

    /// The size of the vectors that a kernel reads all of `regions` in: 4 or 1.
    pub fn vector_size(regions: &[&Self]) -> usize {
        let aligned = |region: &&Self| {
            !region.is_empty()
                && region.matrix.layout.has_vectors(4)
                && (region.columns.start | region.columns.end).is_multiple_of(4)
        };
        if regions.iter().all(aligned) { 4 } else { 1 }
    }

    /// The buffer, or an alias if it `is` the one that the kernel binds as number `position`.
    pub fn buffer(&self, is: Option<usize>) -> BufferArg {
        match is {
            Some(position) => BufferArg::alias(position, self.matrix.buffer.len),
            None => self.matrix.buffer.arg(),
        }
    }

    pub fn arg(&self) -> BlockLaunch {
        let Self { rows, columns, .. } = self;
        let [left, height, width] =
            [columns.start, rows.len(), columns.len()].map(|len| len as u32);
        BlockLaunch::new(
            self.matrix.layout.arg(),
            self.batch,
            self.all_rows,
            rows.start,
            left,
            height,
            width,
        )
    }
}

/// A [`Region`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Block {
    rows: Rows,
    pub batch: usize,
    pub all_rows: usize,
    pub top: usize,
    pub left: u32,
    pub height: u32,
    pub width: u32,
}

#[cube]
impl Block {
    /// Where row `row` of the block starts in matrix `matrix`.
    pub fn start(&self, matrix: usize, row: u32) -> usize {
        self.rows.at(matrix * self.all_rows + self.top + row as usize, self.left)
    }

    pub fn at(&self, matrix: usize, row: u32, column: u32) -> usize {
        self.start(matrix, row) + self.rows.step(column)
    }

    /// Quad `quad` of the row at `start`, with zeros beyond the block.
    pub fn load<F: Float, N: Size>(
        &self,
        buffer: &[Vector<F, N>],
        start: usize,
        quad: u32,
    ) -> Quad<F> {
        let size = N::value();
        let mut values = zeros::<F>();
        #[unroll]
        for load in 0..comptime!(4 / size) {
            let column = 4 * quad + comptime!(load as u32);
            if column < self.width {
                let vector = buffer[(start + self.rows.step(column)) / size];
                #[unroll]
                for lane in 0..size {
                    values.insert(comptime!(load + lane), vector.extract(lane));
                }
            }
        }
        values
    }

    /// Writes the part of a quad that lies within the block.
    pub fn store<F: Float, N: Size>(
        &self,
        buffer: &mut [Vector<F, N>],
        start: usize,
        quad: u32,
        values: Quad<F>,
    ) {
        let size = N::value();
        #[unroll]
        for store in 0..comptime!(4 / size) {
            let column = 4 * quad + comptime!(store as u32);
            if column < self.width {
                let mut vector = Vector::<F, N>::new(F::from_int(0));
                #[unroll]
                for lane in 0..size {
                    vector.insert(lane, values.extract(comptime!(store + lane)));
                }
                buffer[(start + self.rows.step(column)) / size] = vector;
            }
        }
    }
}

#[cube]
pub(super) fn zeros<F: Float>() -> Quad<F> {
    Vector::<F, Const<4>>::new(F::from_int(0))
}

/// `own - weight * other`. Every elimination is this one fused step, so that of two equal rows one
/// becomes exactly zero.
#[cube]
pub(super) fn eliminate<F: Float>(own: Quad<F>, weight: F, other: Quad<F>) -> Quad<F> {
    fma(Vector::<F, Const<4>>::new(-weight), other, own)
}
