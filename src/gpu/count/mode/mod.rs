//! The most frequent value of each row, by counting instead of sorting.

mod direct;
mod leader;
mod long;
mod majority;
mod merge;
mod plan;
mod row;
mod shape;
mod team;
mod unit;

use crate::gpu::context::Gpu;
use crate::gpu::layout::Matrix;
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::output::Output;
use crate::order::Format;
use plan::Strategy;

pub(in crate::gpu) fn mode(gpu: &Gpu, input: Matrix, format: Format, output: &Output) {
    let ordering = Ordering::ascending(format);
    match Strategy::new(&gpu.tuning, &input.layout, format, input.buffer.width) {
        Strategy::Unit => unit::mode(gpu, &input, ordering, output),
        Strategy::Team(shape) => team::mode(gpu, &input, ordering, shape, output),
        Strategy::Majority => majority::mode(gpu, &gpu.with_adjacent_elements(input), output),
        Strategy::Census { rows } => {
            for first in (0..input.layout.count).step_by(rows) {
                let input = gpu.with_adjacent_elements(input.slice(first, rows));
                long::mode(gpu, &input, ordering, &output.slice(first, rows));
            }
        }
        Strategy::Merge(shape) => {
            merge::mode(gpu, &gpu.with_adjacent_elements(input), ordering, shape, output)
        }
    }
}
