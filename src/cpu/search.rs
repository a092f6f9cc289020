//! Search without branches, on several values at once to overlap their cache misses. Few values
//! bisect the row where it lies, and many descend a tree of its keys.

use burn::tensor::Bytes;
use bytemuck::Zeroable;
use fearless_simd::{Simd, dispatch, prelude::*};

use super::Input;
use super::buffer::{RUN_AHEAD, filled, index_bytes, prefetch, prefetch_run, zeroed};
use super::keys::{ascending, key, vectorised_for_class};
use super::parallel::{fill_rows, pieces, threads_for};
use super::simd::{level, vectorised};
use super::view::Rows;
use super::word::Word;
use crate::op::{Side, Spec};
use crate::order::Format;

/// Values that are bisected together.
const TOGETHER: usize = 16;
/// Values that descend a level together.
const DESCENDING: usize = 64;
/// The keys of a node, which are compared at once.
const NODE: usize = 16;
/// A tree pays for itself if the row has at most this many elements for each value.
const ELEMENTS_PER_VALUE: usize = 16;
/// Levels with more keys than this are not in the nearest caches.
const CACHED_KEYS: usize = 1 << 15;
/// One value costs about as much as moving this many elements.
const VALUE_COST: usize = 4;

pub(super) fn search<W: Word>(sorted: Input, values: Input, side: Side, spec: &Spec) -> Bytes {
    let (format, rows) = (Format::of(sorted.dtype), Rows::<W>::innermost(sorted));
    let values = Rows::<W>::innermost(values).dense();
    let job =
        Job { per_row: values.len() / rows.count.max(1), rows, values: &values, format, side };
    let places = if job.rows.len == 0 || job.per_row == 0 {
        zeroed(values.len())
    } else if job.per_row < DESCENDING.max(job.rows.len / ELEMENTS_PER_VALUE) {
        job.bisect()
    } else if size_of::<W>() == 8 {
        job.descend::<i64>()
    } else {
        job.descend::<i32>()
    };
    index_bytes(places, spec.dtype)
}

struct Job<'a, W> {
    rows: Rows<'a, W>,
    values: &'a [W],
    per_row: usize,
    format: Format,
    side: Side,
}

impl<W: Word> Job<'_, W> {
    fn bisect(&self) -> Vec<u32> {
        let cost = VALUE_COST * (self.rows.len.ilog2() as usize + 1);
        filled(self.values.len(), 1, cost, |first, block| {
            let mut rows = self.rows.starts(first / self.per_row..self.rows.count);
            let mut next_row = || rows.next().expect("a row for each value");
            let (mut start, mut left) = (next_row(), self.per_row - first % self.per_row);
            let values = self.values[first..][..block.len()].chunks(TOGETHER);
            for (places, values) in block.chunks_mut(TOGETHER).zip(values) {
                // Lanes without a value search a row as well.
                let mut starts = [start; TOGETHER];
                for slot in &mut starts[..values.len()] {
                    if left == 0 {
                        (start, left) = (next_row(), self.per_row);
                    }
                    (*slot, left) = (start, left - 1);
                }
                vectorised(
                    #[inline(always)]
                    || self.find(&starts, values, places),
                );
            }
        })
    }

    /// Sets each of `places` to the number of elements that come before its value in its row.
    #[inline(always)]
    fn find(&self, starts: &[isize; TOGETHER], values: &[W], places: &mut [u32]) {
        let (keying, is_left) = (ascending::<W>(self.format), self.side == Side::Left);
        let (mut elements, mut found) = ([W::zeroed(); TOGETHER], [0; TOGETHER]);
        elements[..values.len()].copy_from_slice(values);
        let mut targets = [W::Key::zeroed(); TOGETHER];
        targets.iter_mut().zip(elements).for_each(|(target, value)| *target = keying.key(value));
        let mut len = self.rows.len as u32;
        while len > 0 {
            let half = len.div_ceil(2);
            for lane in 0..values.len().min(TOGETHER) {
                elements[lane] = self.rows.element(starts[lane], (found[lane] + half - 1) as usize);
            }
            for lane in 0..TOGETHER {
                let key = keying.key(elements[lane]);
                let passed = (key < targets[lane]) | (!is_left & (key == targets[lane]));
                found[lane] += std::hint::select_unpredictable(passed, half, 0);
            }
            len -= half;
        }
        places.copy_from_slice(&found[..places.len()]);
    }

    fn descend<K: Key>(&self) -> Vec<u32> {
        let (len, per_row) = (self.values.len(), self.per_row);
        let fill = |tree: &Tree<K>, first: usize, places: &mut [u32]| {
            let mut targets = [K::MAX; DESCENDING];
            for (places, values) in
                places.chunks_mut(DESCENDING).zip(self.values[first..].chunks(DESCENDING))
            {
                prefetch_run(values, RUN_AHEAD, DESCENDING);
                load(values, &mut targets, self.format);
                tree.count(&targets, places, self.side);
            }
        };
        // One thread for each row keeps its tree in that thread's cache.
        if self.rows.count >= 2 * threads_for(len * VALUE_COST) {
            return filled(len, per_row, per_row * VALUE_COST, |first, block| {
                for (row, places) in (first..).zip(block.chunks_mut(per_row)) {
                    fill(&Tree::new(&self.rows, row, self.format), row * per_row, places);
                }
            });
        }
        let tree = |row| Tree::new(&self.rows, row, self.format);
        let trees: Vec<_> = (0..self.rows.count).map(tree).collect();
        filled(len, 1, VALUE_COST, |first, block| {
            for (row, column, places) in pieces(first, block, per_row) {
                fill(&trees[row], row * per_row + column, places);
            }
        })
    }
}

/// A signed key, as not all vector units compare unsigned ones.
trait Key: SimdIntElement + bytemuck::Pod + Send + Sync {
    const MAX: Self;

    fn of(key: u64) -> Self;
    /// How many keys of `node` are below `self`.
    fn rank<S: Simd>(self, simd: S, node: &[Self; NODE]) -> u32;
}

impl Key for i32 {
    const MAX: Self = Self::MAX;

    #[inline(always)]
    fn of(key: u64) -> Self {
        key as Self ^ Self::MIN
    }

    #[inline(always)]
    fn rank<S: Simd>(self, simd: S, node: &[Self; NODE]) -> u32 {
        fearless_simd::i32x16::from_slice(simd, node).simd_lt(self).to_bitmask().count_ones()
    }
}

impl Key for i64 {
    const MAX: Self = Self::MAX;

    #[inline(always)]
    fn of(key: u64) -> Self {
        key as Self ^ Self::MIN
    }

    #[inline(always)]
    fn rank<S: Simd>(self, simd: S, node: &[Self; NODE]) -> u32 {
        let low = fearless_simd::i64x8::from_slice(simd, &node[..8]).simd_lt(self);
        let high = fearless_simd::i64x8::from_slice(simd, &node[8..]).simd_lt(self);
        low.to_bitmask().count_ones() + high.to_bitmask().count_ones()
    }
}

fn load<W: Word, K: Key>(elements: &[W], keys: &mut [K], format: Format) {
    vectorised_for_class::<W>(
        format,
        #[inline(always)]
        |format| {
            for (output, &element) in keys.iter_mut().zip(elements) {
                *output = K::of(key(element, format));
            }
        },
    );
}

/// The first level is the row's keys. Each further one has the last key of every node of the level
/// before it but the last node, so a descent stays in bounds even if the row is not sorted.
struct Tree<K> {
    keys: Vec<K>,
    /// Where each level begins in `keys`. Nodes begin on cache lines.
    levels: Vec<usize>,
    len: usize,
}

impl<K: Key> Tree<K> {
    fn new<W: Word>(rows: &Rows<W>, row: usize, format: Format) -> Self {
        let above = |&len: &usize| (len > NODE).then(|| len.div_ceil(NODE) - 1);
        let lens = || std::iter::successors(Some(rows.len), above);
        let mut keys = zeroed::<K>(lens().map(|len| len + NODE).sum::<usize>() + NODE);
        let (mut levels, mut at) = (Vec::new(), keys.as_ptr().align_offset(64).min(NODE));
        for len in lens() {
            let (earlier, level) = keys.split_at_mut(at);
            let (level, padding) = level[..len.next_multiple_of(NODE)].split_at_mut(len);
            padding.fill(K::MAX);
            match levels.last() {
                None => fill_rows(level, 1, 1, |first, keys| {
                    let (columns, mut copy) = (first..first + keys.len(), Vec::new());
                    load(rows.part(rows.start(row), columns, &mut copy), keys, format);
                }),
                Some(&below) => fill_rows(level, 1, NODE, |first, keys| {
                    let nodes = earlier[below + first * NODE..].chunks_exact(NODE);
                    keys.iter_mut().zip(nodes).for_each(|(key, node)| *key = node[NODE - 1]);
                }),
            }
            levels.push(at);
            at += len.next_multiple_of(NODE);
        }
        Self { keys, levels, len: rows.len }
    }

    /// Raises each of `places` from 0 to the number of keys that come before its target.
    fn count(&self, targets: &[K; DESCENDING], places: &mut [u32], side: Side) {
        dispatch!(level(), simd => {
            // The keys up to a target are those below the next one, if there is a next one.
            let mut raised = *targets;
            if side == Side::Right {
                raised.iter_mut().for_each(|target| *target += K::from(*target != K::MAX));
            }
            for (height, &start) in self.levels.iter().enumerate().rev() {
                let nodes = self.keys[start..].as_chunks::<NODE>().0;
                let far = height > 0 && self.len >> ((height as u32 - 1) * NODE.ilog2()) > CACHED_KEYS;
                let below = &self.keys[self.levels[height.saturating_sub(1)]..];
                for (place, target) in places.iter_mut().zip(&raised) {
                    *place = *place * NODE as u32 + target.rank(simd, &nodes[*place as usize]);
                    if far {
                        prefetch(below, *place as usize * NODE);
                    }
                }
            }
            if side == Side::Right {
                for (place, &target) in places.iter_mut().zip(targets) {
                    *place = if target == K::MAX { self.len as u32 } else { *place };
                }
            }
        });
    }
}
