//! Parts of rows that are sorted on their own, with bounds that only the device may know.

use cubecl::prelude::*;

use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::layout::Layout;

/// `per_row` segments in each row, in order and not overlapping.
#[derive(Clone)]
pub(in crate::gpu) struct Segments {
    /// The length of every segment, then the first column of every segment. `None` for whole rows.
    table: Option<Buffer>,
    pub count: usize,
    pub per_row: usize,
    /// The length to plan for. Longer segments are sorted too, only more slowly.
    pub expected_len: usize,
}

impl Segments {
    pub fn whole_rows(layout: &Layout) -> Self {
        Self { table: None, count: layout.count, per_row: 1, expected_len: layout.len }
    }

    pub fn listed(table: Buffer, layout: &Layout, per_row: usize, expected_len: usize) -> Self {
        Self { table: Some(table), count: layout.count * per_row, per_row, expected_len }
    }

    pub fn arg(&self, gpu: &Gpu) -> SegmentListLaunch {
        let table = self.table.clone().unwrap_or_else(|| gpu.unused());
        SegmentListLaunch::new(
            table.arg(),
            self.count,
            self.per_row,
            self.expected_len as u32,
            self.table.is_some().into(),
        )
    }
}

/// [`Segments`] on the device.
#[derive(CubeLaunch, CubeType)]
pub(in crate::gpu) struct SegmentList {
    table: Box<[u32]>,
    pub count: usize,
    pub per_row: usize,
    row_len: u32,
    listed: u32,
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Segment {
    pub row: usize,
    pub start: u32,
    pub len: u32,
}

#[cube]
impl SegmentList {
    /// Empty if `number` is past the last segment.
    pub fn get(&self, number: usize) -> Segment {
        let mut start = 0u32;
        let mut len = 0u32;
        if number < self.count {
            len = self.row_len;
            if self.listed != 0 {
                len = self.table[number];
                start = self.table[self.count + number];
            }
        }
        Segment { row: number / self.per_row, start, len }
    }
}
