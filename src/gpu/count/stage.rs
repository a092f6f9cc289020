//! Groups records into buckets by their key, for a later kernel to take a bucket at a time.
//!
//! That turns random accesses all over a large array into accesses that shared memory or the cache
//! can hold. Buckets have a fixed size, and the caller deals with what does not fit.

use cubecl::prelude::*;

use super::tiling::ITEMS;
use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::primitives::bits::scale;
use crate::gpu::primitives::team::{Teams, team_prefix};

/// A key and a value.
pub type Record = Vector<u32, Const<2>>;

/// The most units of a staging cube, and so the most buckets.
pub const MOST_BUCKETS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StageShape {
    /// At least as many as buckets.
    pub units: u32,
    /// Records that a unit brings at once.
    pub items: u32,
}

impl StageShape {
    /// The largest cube of [`ITEMS`] to a unit.
    pub(super) fn fitting(gpu: &Gpu) -> Self {
        let shape = |units: usize| Self { units: units as u32, items: ITEMS };
        let bytes = |units| {
            4 * shape(units).words() + Teams::whole_cube(units as u32).collective_bytes(4) + 8
        };
        shape(gpu.tuning.fitting(gpu.tuning.units.min(MOST_BUCKETS), bytes))
    }

    /// The length of the shared array: two words for each bucket, and for each record to regroup.
    pub fn words(self) -> usize {
        2 * self.units as usize * if self.items > 1 { 1 + self.items as usize } else { 1 }
    }

    /// The cubes that share `len` elements, all on the device at once.
    pub(super) fn cubes(self, gpu: &Gpu, len: usize) -> usize {
        len.div_ceil((self.units * self.items) as usize).min(2 * gpu.tuning.count.processors)
    }
}

/// The memory of a stage.
pub(super) struct Staging {
    pub records: Buffer,
    /// The records that each bucket was offered, less one. They start as all ones.
    pub cursors: Buffer,
    /// The records of all buckets.
    pub room: usize,
}

impl Staging {
    /// With room to spare for `len` records, or with none if so few are not worth staging.
    pub fn new(gpu: &Gpu, len: usize) -> Self {
        let room = len + len / 8;
        let fits = 8 * room as u64 <= gpu.client.properties().memory.max_page_size;
        match len >= gpu.tuning.count.staged_elements.max(1) && fits && room <= i32::MAX as usize {
            true => Self {
                records: gpu.scratch(2 * room, 4),
                cursors: gpu.scratch(MOST_BUCKETS, 4),
                room,
            },
            false => Self::none(gpu),
        }
    }

    pub fn none(gpu: &Gpu) -> Self {
        Self { records: gpu.unused(), cursors: gpu.scratch(MOST_BUCKETS, 4), room: 0 }
    }
}

/// Sets the cursors of a [`Staging`]. All units of the launch must call it.
#[cube]
pub fn clear_cursors(cursors: &mut [u32]) {
    for bucket in range_stepped(ABSOLUTE_POS, MOST_BUCKETS, CUBE_COUNT * CUBE_DIM_X as usize) {
        cursors[bucket] = u32::MAX;
    }
}

#[derive(CubeType)]
pub struct Stage {
    /// A key's bucket is the key times this, over 2^32.
    pub factor: u32,
    /// The records of a bucket.
    pub capacity: u32,
    /// Where the cursors start in their buffer.
    pub first_cursor: usize,
    #[cube(comptime)]
    pub shape: StageShape,
}

#[cube]
impl Stage {
    /// Stages the unit's `wanted` items, and returns those that found no room. The whole cube must
    /// call it, and `shared` is free again after the next barrier.
    pub fn put(
        &self,
        records: &mut [Record],
        cursors: &[Atomic<u32>],
        shared: &Shared<[Atomic<u32>]>,
        keys: &Array<u32>,
        values: &Array<u32>,
        wanted: u32,
    ) -> u32 {
        let (units, items) = (comptime!(self.shape.units), comptime!(self.shape.items));
        let (own, bases) = (UNIT_POS_X as usize, comptime!(units as usize));
        let (keys_at, values_at) = (comptime!(2 * units), comptime!((2 + items) * units));
        shared[own].store(0u32);
        sync_cube();
        let mut ranks = Array::<u32>::new(items as usize);
        #[unroll]
        for item in 0..items as usize {
            ranks[item] = 0u32;
            if (wanted >> item as u32) & 1 != 0 {
                ranks[item] = shared[self.bucket(keys[item])].fetch_add(1u32);
            }
        }
        sync_cube();

        // Each unit looks after the bucket of its own number.
        let count = shared[own].load();
        let mut base = 0u32;
        if count != 0 {
            base = cursors[self.first_cursor + own].fetch_add(count) + 1;
        }
        let mut total = 0u32;
        if comptime!(items > 1) {
            let (before, all) = team_prefix(count, comptime!(Teams::whole_cube(units)));
            shared[own].store(before);
            total = all;
        }
        shared[bases + own].store(base);
        sync_cube();

        let mut left = 0u32;
        #[unroll]
        for item in 0..items as usize {
            if (wanted >> item as u32) & 1 != 0 {
                let bucket = self.bucket(keys[item]);
                let at = shared[bases + bucket].load() + ranks[item];
                left |= u32::cast_from(at >= self.capacity) << item as u32;
                if comptime!(items > 1) {
                    let slot = shared[bucket].load() + ranks[item];
                    shared[(keys_at + slot) as usize].store(keys[item]);
                    shared[(values_at + slot) as usize].store(values[item]);
                } else {
                    self.write(records, at, keys[item], values[item]);
                }
            }
        }
        // In the order of their buckets, the records leave as runs.
        if comptime!(items > 1) {
            sync_cube();
            for slot in range_stepped(UNIT_POS_X, total, units) {
                let key = shared[(keys_at + slot) as usize].load();
                let bucket = self.bucket(key);
                let at = shared[bases + bucket].load() + slot - shared[bucket].load();
                self.write(records, at, key, shared[(values_at + slot) as usize].load());
            }
        }
        left
    }

    fn bucket(&self, key: u32) -> usize {
        scale(key, self.factor) as usize
    }

    fn write(&self, records: &mut [Record], at: u32, key: u32, value: u32) {
        if at < self.capacity {
            let mut record = Record::new(key);
            record.insert(1usize, value);
            records[self.bucket(key) * self.capacity as usize + at as usize] = record;
        }
    }
}
