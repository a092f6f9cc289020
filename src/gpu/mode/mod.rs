//! The most frequent value of each row, by counting instead of sorting.

mod leader;
mod merge;
mod plan;
mod team;
mod unit;

use super::context::Gpu;
use super::layout::Matrix;
use super::primitives::key::Ordering;
use super::primitives::output::Output;
use crate::order::Format;
use plan::Strategy;

pub(super) fn mode(gpu: &Gpu, input: Matrix, format: Format, output: &Output) {
    let ordering = Ordering::ascending(format);
    match Strategy::new(&gpu.tuning, &input.layout, input.buffer.key_width()) {
        Strategy::Unit => unit::mode(gpu, &input, ordering, output),
        Strategy::Team(shape) => team::mode(gpu, &input, ordering, shape, output),
        Strategy::Merge(shape) => {
            merge::mode(gpu, &gpu.with_adjacent_elements(input), ordering, shape, output)
        }
    }
}
