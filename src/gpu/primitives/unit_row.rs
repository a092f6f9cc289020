//! Rows so short that one unit holds each in registers and compares all its pairs.

use cubecl::prelude::*;

use super::bits::all_ones;
use super::key::Keying;
use crate::gpu::layout::Rows;

/// The registers for a row of `len`, in few enough sizes that new lengths seldom compile a kernel.
pub fn capacity(len: usize) -> usize {
    len.next_multiple_of(if len <= 16 { 4 } else { 8 })
}

/// The keys of a row, then all ones.
#[cube]
pub(in crate::gpu) fn load_keys<E: Int, K: Int>(
    input: &[E],
    rows: &Rows,
    keying: &Keying,
    row: usize,
    #[comptime] capacity: usize,
) -> Array<K> {
    let mut keys = Array::<K>::new(capacity);
    let start = rows.start(row);
    #[unroll]
    for item in 0..capacity {
        let column = comptime!(item as u32).runtime();
        let key =
            keying.key::<K>(K::cast_from(input[start + rows.step(min(column, rows.len - 1))]));
        keys[item] = select(column < rows.len, key, all_ones::<K>());
    }
    keys
}
