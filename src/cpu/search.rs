//! Binary search without branches, on several values at once to overlap their cache misses.

use burn::tensor::Bytes;

use super::Input;
use super::parallel::fill_rows;
use super::view::Rows;
use super::word::{Word, for_class, index_bytes, key};
use crate::op::{Side, Spec};
use crate::order::Format;

const TOGETHER: usize = 16;

pub(super) fn search<W: Word>(sorted: Input, values: Input, side: Side, spec: &Spec) -> Bytes {
    let (format, rows) = (Format::of(sorted.dtype), Rows::<W>::innermost(sorted));
    let (sorted, values) = (rows.dense(), Rows::<W>::innermost(values).dense());
    let mut places = vec![0; values.len()];
    if !sorted.is_empty() {
        let per_row = values.len() / rows.count;
        fill_rows(&mut places, 1, rows.len.ilog2() as usize + 1, |mut at, mut places| {
            while !places.is_empty() {
                let (row, left) = (at / per_row, per_row - at % per_row);
                let (some, rest) = places.split_at_mut(left.min(places.len()));
                let (row, values) = (&sorted[row * rows.len..][..rows.len], &values[at..]);
                for (places, values) in some.chunks_mut(TOGETHER).zip(values.chunks(TOGETHER)) {
                    for_class::<W>(
                        format,
                        #[inline(always)]
                        |format| match side {
                            Side::Left => find(row, values, places, format, |a, b| a < b),
                            Side::Right => find(row, values, places, format, |a, b| a <= b),
                        },
                    );
                }
                (at, places) = (at + some.len(), rest);
            }
        });
    }
    index_bytes(places, spec.dtype)
}

/// Raises each of `places` from 0 to the number of elements whose key is `before` its value's.
#[inline(always)]
fn find<W: Word>(
    row: &[W],
    values: &[W],
    places: &mut [u32],
    format: Format,
    before: impl Fn(u64, u64) -> bool,
) {
    let mut targets = [0; TOGETHER];
    targets.iter_mut().zip(values).for_each(|(target, &value)| *target = key(value, format));
    let mut len = row.len() as u32;
    while len > 0 {
        let half = len.div_ceil(2);
        for (place, &target) in places.iter_mut().zip(&targets) {
            let passed = before(key(row[(*place + half - 1) as usize], format), target);
            *place += std::hint::select_unpredictable(passed, half, 0);
        }
        len -= half;
    }
}
