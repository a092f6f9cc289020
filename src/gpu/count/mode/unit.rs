//! The mode of tiny rows, one row to a unit.

use cubecl::prelude::*;

use super::leader::Leader;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::unit_row::{capacity, load_keys};

pub(super) fn mode(gpu: &Gpu, input: &Matrix, ordering: Ordering, output: &Output) {
    let units = gpu.plain_units();
    launch!(
        gpu,
        input.layout.count.div_ceil(units),
        units,
        mode_of_tiny_rows(
            input.buffer.arg(),
            input.layout.arg(),
            output.arg(),
            ordering.arg(),
            capacity(input.layout.len),
            output.types(&input.buffer),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn mode_of_tiny_rows<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    #[comptime] capacity: usize,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let row = ABSOLUTE_POS;
    if row >= rows.count {
        terminate!();
    }
    let keys = load_keys::<E, K>(input, &rows, &keying, row, capacity);
    let padding = comptime!(capacity as u32) - rows.len;
    let mut leader = Leader::<K>::new();
    #[unroll]
    for item in 0..capacity {
        let (key, column) = (keys[item], comptime!(item as u32).runtime());
        // Only a first occurrence gets the full count.
        let mut count = 1u32 - select(key == !K::new(0), padding, 0u32);
        #[unroll]
        for later in comptime!(item + 1)..capacity {
            count += u32::cast_from(keys[later] == key);
        }
        if column < rows.len && !keying.is_nan::<K>(key) {
            leader.consider(count, key, column);
        }
    }
    sink.put::<E>(row, 0u32, input[rows.at(row, leader.place)], leader.place);
}
