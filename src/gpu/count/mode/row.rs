//! One row of the input.

use cubecl::prelude::*;

use crate::gpu::layout::Rows;
use crate::gpu::primitives::hash_table::{Keys, KeysExpand};
use crate::gpu::primitives::key::Keying;

#[derive(CubeType)]
pub(super) struct Row<'a, E: Int> {
    input: &'a [E],
    rows: &'a Rows,
    pub keying: &'a Keying,
    start: usize,
    pub len: u32,
}

#[cube]
impl<'a, E: Int> Row<'a, E> {
    pub fn new(input: &'a [E], rows: &'a Rows, keying: &'a Keying, row: usize) -> Row<'a, E> {
        Row::<'a, E> { input, rows, keying, start: rows.start(row), len: rows.len }
    }

    pub fn bits<K: Int>(&self, column: u32) -> K {
        K::cast_from(self.input[self.start + self.rows.step(column)])
    }
}

#[cube]
impl<'a, E: Int, K: Int> Keys<K> for Row<'a, E> {
    fn key_at(&self, position: u32) -> K {
        self.keying.key::<K>(self.bits::<K>(position))
    }
}
