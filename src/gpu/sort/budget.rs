//! Keeps a sort's scratch memory under 1.5 times its outputs, by taking a few rows at a time.

use super::digits::stage_width;
use super::plan::{Partitioned, Strategy};
use super::segments::Segments;
use crate::gpu::context::Gpu;
use crate::gpu::layout::{Layout, Matrix};
use crate::gpu::primitives::output::Output;
use crate::order::Format;

/// A little under the promise, which leaves room for the tables.
const BUDGET: f64 = 1.45;
/// Bytes that a partition needs for each element's bucket number, rounding included.
const LABEL: f64 = 1.1;

#[derive(Clone, Copy, Debug)]
pub struct Slices {
    /// Rows in each slice but the last.
    pub rows: usize,
    /// Whether strided rows are copied to dense ones and back.
    pub transposed: bool,
    pub strategy: Strategy,
}

impl Slices {
    pub(in crate::gpu) fn new(gpu: &Gpu, input: &Matrix, format: Format, output: &Output) -> Self {
        let (Layout { count, len, .. }, key_width) = (input.layout, input.buffer.key_width());
        let tuning = &gpu.tuning;
        // All sizes are bytes for each element.
        let bytes = |wanted: bool, width: usize| if wanted { width as f64 } else { 0.0 };
        let (value, index) =
            (bytes(true, input.buffer.width), bytes(output.has_indices, output.indices.width));
        let outputs = bytes(output.has_values, input.buffer.width) + index;
        let copies = bytes(input.layout.stride > 1, 1) * value
            + bytes(output.layout.stride > 1, 1) * outputs;
        let relay = |stages: u32, value: f64, carried: Option<usize>, borrows: bool| {
            let carried = carried.unwrap_or(0) as f64;
            let lent =
                bytes(output.has_values, input.buffer.width) + bytes(index >= carried, 1) * carried;
            f64::from(stages.min(2)) * (value + carried) - bytes(borrows && stages > 1, 1) * lent
        };
        let scratch = |strategy, borrows| match strategy {
            Strategy::Digits(plan) => {
                let value = stage_width(gpu, input.buffer.width, output) as f64;
                relay(plan.passes - 1, value, output.carried_width(), borrows) + plan.table_bytes()
            }
            Strategy::Partitions(plan) => {
                relay(plan.levels, value, output.has_indices.then_some(4), borrows) + LABEL
            }
            _ => 0.0,
        };
        let budget = BUDGET * outputs * count as f64;

        let fitting = |transposed: bool| {
            let mut rows = count;
            while rows > 0 {
                let strategy = Strategy::new(tuning, &Layout::dense(rows, len), format, key_width);
                let each = scratch(strategy, rows == count) + bytes(transposed, 1) * copies;
                if each * rows as f64 <= budget {
                    return Some(Self {
                        rows: count.div_ceil(count.div_ceil(rows)),
                        transposed,
                        strategy,
                    });
                }
                rows = ((budget / each) as usize).min(rows - 1);
            }
            None
        };
        let worth_copying = copies > 0.0 && count * len > tuning.strided_elements;
        worth_copying.then(|| fitting(true)).flatten().or_else(|| fitting(false)).unwrap_or_else(
            || {
                let plan = Partitioned::new(
                    tuning,
                    &Segments::whole_rows(&Layout::dense(1, len)),
                    key_width,
                );
                Self { rows: 1, transposed: false, strategy: Strategy::Gathered(plan) }
            },
        )
    }
}
