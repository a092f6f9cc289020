//! Chooses who counts a row.

use super::majority::lanes;
use super::shape::CountShape;
use crate::gpu::layout::{COLUMNS_TOGETHER, Layout};
use crate::gpu::primitives::team::Teams;
use crate::gpu::tuning::Tuning;
use crate::order::{Class, Format};

const SMALLEST_CUBE: usize = 128;
/// Rows that merge are few, and only small chunks give every processor some.
const MERGING_CUBE: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    /// One unit compares all pairs.
    Unit,
    /// One team counts in shared memory.
    Team(CountShape),
    /// Cubes count chunks, and merge their counts in a table in device memory.
    Merge(CountShape),
    /// One cube counts the trues.
    Majority,
    /// The device chooses between a table of counts and a sort, for this many rows at a time.
    Census { rows: usize },
}

impl Strategy {
    pub(in crate::gpu) fn new(
        tuning: &Tuning,
        rows: &Layout,
        format: Format,
        width: usize,
    ) -> Self {
        if rows.len <= tuning.unit_row {
            return Self::Unit;
        }
        let (items, key_width) = (tuning.count.items, width.max(4));
        let shape = |size: usize, units: usize, interleaved| CountShape {
            teams: Teams { size: size as u32, count: (units.max(size) / size) as u32, interleaved },
            items: items as u32,
        };
        let fitting = |most, size: Option<usize>| {
            tuning.fitting(most, |units| {
                shape(size.unwrap_or(units), units, false).shared_bytes(key_width)
            })
        };
        let largest = fitting(tuning.units.min(tuning.count.chunk / items), None);
        let size = rows.len.div_ceil(items).next_power_of_two();
        if size > largest {
            let alone = rows.len / lanes(rows, width) <= tuning.count.majority_words
                || 2 * rows.count >= tuning.count.processors;
            return if format.class == Class::Bool && alone {
                Self::Majority
            } else if rows.count * rows.len <= tuning.count.merged_elements {
                let units = largest.min(MERGING_CUBE);
                Self::Merge(shape(units, units, false))
            } else {
                Self::Census { rows: (tuning.count.census_elements / rows.len).max(1) }
            };
        }
        let together = if rows.is_interleaved() { COLUMNS_TOGETHER } else { 1 };
        let units = fitting((size * together).max(SMALLEST_CUBE).min(tuning.units), Some(size));
        Self::Team(shape(size, units, rows.is_interleaved()))
    }
}
