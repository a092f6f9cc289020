//! Order statistics of tiny rows, one row to a unit.

use cubecl::prelude::*;

use super::tally::{NanRule, nan_rule};
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::unit_row::{capacity, load_keys};
use crate::op::Nth;

pub(super) fn nth(gpu: &Gpu, input: &Matrix, ordering: Ordering, nth: Nth, output: &Output) {
    let units = gpu.plain_units();
    launch!(
        gpu,
        input.layout.count.div_ceil(units),
        units,
        nth_of_tiny_rows(
            input.buffer.arg(),
            input.layout.arg(),
            output.arg(),
            ordering.arg(),
            nth.rank as u32,
            nan_rule(nth.nans),
            capacity(input.layout.len),
            output.types(&input.buffer),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn nth_of_tiny_rows<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    rank: u32,
    rule: NanRule,
    #[comptime] capacity: usize,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let row = ABSOLUTE_POS;
    if row >= rows.count {
        terminate!();
    }
    let keys = load_keys::<E, K>(input, &rows, &keying, row, capacity);
    let mut ranks = Array::<u32>::new(capacity);
    let mut nans = 0u32;
    #[unroll]
    for item in 0..capacity {
        nans += u32::cast_from(keying.is_nan::<K>(keys[item]));
        ranks[item] = comptime!(item as u32);
        #[unroll]
        for earlier in 0..item {
            let overtakes = u32::cast_from(keys[item] < keys[earlier]);
            ranks[earlier] += overtakes;
            ranks[item] -= overtakes;
        }
    }
    let rank = rule.rank(rank, rows.len, nans);
    let mut column = 0u32;
    #[unroll]
    for item in 0..capacity {
        column = select(ranks[item] == rank, comptime!(item as u32), column);
    }
    sink.put::<E>(row, 0u32, input[rows.at(row, column)], column);
}
