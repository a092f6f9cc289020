//! Where the ids, the tables and the outputs of each entry of a batch lie.

use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::pack::pack;
use crate::gpu::context::{Buffer, Gpu, seed};
use crate::gpu::primitives::bits::{NONE, low_bits};
use crate::gpu::primitives::hash_table::{Keys, KeysExpand, Table, slots_for};
use crate::op::IdOrder;
use crate::order::Format;

/// The words that describe an entry. Starts and lengths are those of its seeds, `src` and `dst`.
const STARTS: usize = 0;
const LENS: usize = 3;
const FIRST_CUBE: usize = 6;
const FIRST_ELEMENT: usize = 7;
const FIRST_SLOT: usize = 8;
const SLOTS: usize = 9;
const KIND: usize = 10;
const BOUND: usize = 11;
const WORDS: usize = 13;

/// Kinds of entry: any id is valid; ids are checked against a bound; an id is also its own slot.
const UNBOUNDED: u32 = 0;
const BOUNDED: u32 = 1;
const DIRECT: u32 = 2;

pub(super) struct Batch {
    /// The seeds, `src` and `dst` of all entries.
    pub ids: [Buffer; 3],
    /// The tables; then a word of first-occurrence bits and a count of earlier ones for each 32 ids
    /// of `src`; then, for ascending order, the final number of each first occurrence.
    pub work: Buffer,
    entries: Vec<[u32; WORDS]>,
    uploaded: Option<Buffer>,
    /// The padded lengths of `ids`.
    pub totals: [usize; 3],
    slots: usize,
    pub cubes: usize,
    seed: u32,
}

impl Batch {
    pub fn new(gpu: &Gpu, inputs: Vec<CubeTensor>, order: IdOrder, bounds: &[u64]) -> Self {
        let (format, width) = (Format::of(inputs[0].dtype), inputs[0].dtype.size());
        // Outputs are views that start where their entry does, as does its bitmap.
        let alignment = (gpu.alignment() / width).max(32);
        let (mut totals, mut slots, mut cubes, mut elements) = ([0; 3], 0, 0, 0);
        let mut entries = Vec::new();
        for (number, ids) in inputs.chunks(3).enumerate() {
            let lens = [0, 1, 2].map(|role| ids[role].meta.shape()[0]);
            let known = lens[0] + lens[1];
            // As a word, a negative id is past every id that its dtype can hold.
            let bound =
                bounds.get(number).map(|&bound| bound.min(format.max_integer().saturating_add(1)));
            let (kind, own_slots) = match bound {
                Some(bound)
                    if bound <= (gpu.tuning.count.direct_slots * known as u64).min(1 << 28) =>
                {
                    (DIRECT, bound as usize)
                }
                Some(bound) if format.bits == 64 || bound <= u32::MAX.into() => {
                    (BOUNDED, slots_for(known))
                }
                _ => (UNBOUNDED, slots_for(known)),
            };
            let mut words = [0; WORDS];
            let mut set = |at: usize, values: &[usize]| {
                for (word, &value) in words[at..].iter_mut().zip(values) {
                    *word = value
                        .try_into()
                        .expect("unique_compact: the tables of this batch exceed 2^32 words");
                }
            };
            set(STARTS, &totals);
            set(LENS, &lens);
            set(FIRST_CUBE, &[cubes, elements, slots, own_slots]);
            let bound = bound.unwrap_or(0);
            words[KIND..].copy_from_slice(&[kind, bound as u32, (bound >> 32) as u32]);
            entries.push(words);

            totals = [0, 1, 2].map(|role| totals[role] + lens[role].next_multiple_of(alignment));
            slots += own_slots.next_multiple_of(2);
            cubes += (known + lens[2]).div_ceil(gpu.plain_units());
            elements += known + lens[2];
        }

        let mut inputs = inputs.into_iter().map(|ids| match ids.meta.shape()[0] {
            0 => gpu.scratch(1, width),
            _ => gpu.read(&into_contiguous(ids)),
        });
        let (ids, uploaded) = if entries.len() == 1 {
            ([0, 1, 2].map(|_| inputs.next().expect("three inputs")), None)
        } else {
            let inputs: Vec<_> = inputs.collect();
            let packed = [0, 1, 2].map(|role| {
                let parts = inputs.iter().skip(role).step_by(3).zip(&entries);
                pack(
                    gpu,
                    parts.map(|(ids, words)| (ids, words[STARTS + role], words[LENS + role])),
                    totals[role],
                    width,
                )
            });
            let table = gpu.client.create_from_slice(bytemuck::cast_slice(entries.as_flattened()));
            (packed, Some(gpu.buffer(table, 4)))
        };
        let numbers = if order == IdOrder::Ascending { totals[1] } else { 0 };
        let work = gpu.scratch(slots + totals[1] / 16 + numbers, 4);
        Self { ids, work, entries, uploaded, totals, slots, cubes, seed: seed() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn longest_src(&self) -> usize {
        self.entries.iter().map(|words| words[LENS + 1] as usize).max().unwrap_or(0)
    }

    /// The cubes that hold seeds or `src`, and maybe more.
    pub fn inserting_cubes(&self, gpu: &Gpu) -> usize {
        let last = self.entries[self.len() - 1];
        last[FIRST_CUBE] as usize
            + ((last[LENS] + last[LENS + 1]) as usize).div_ceil(gpu.plain_units())
    }

    /// The part of `work` that starts as all ones.
    pub fn cleared(&self) -> Buffer {
        Buffer { len: self.slots + self.totals[1] / 16, ..self.work.clone() }
    }

    /// The output buffer holds every `unique`, then every `src`, then every `dst`.
    fn output_starts(&self) -> [usize; 3] {
        let [seeds, src, _] = self.totals;
        [0, seeds + src, seeds + 2 * src]
    }

    pub fn output_len(&self) -> usize {
        self.output_starts()[2] + self.totals[2]
    }

    pub fn output_offsets(&self) -> impl Iterator<Item = usize> {
        let starts = self.output_starts();
        self.entries.iter().flat_map(move |words| {
            let [seeds, src, dst] = [0, 1, 2].map(|role| words[STARTS + role] as usize);
            [seeds + src, starts[1] + src, starts[2] + dst]
        })
    }

    pub fn arg(&self) -> EntriesLaunch {
        let mut single = SequenceArg::new();
        self.entries[0].iter().for_each(|&word| single.push(word));
        let (table, starts) =
            (self.uploaded.as_ref().unwrap_or(&self.ids[0]), self.output_starts());
        EntriesLaunch::new(
            table.arg(),
            single,
            self.len(),
            self.slots,
            self.slots + self.totals[1] / 16,
            starts[1],
            starts[2],
            self.seed,
            self.uploaded.is_some(),
        )
    }
}

/// A [`Batch`] on the device. A single entry travels as scalars, which needs no upload.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Entries {
    table: Box<[u32]>,
    single: Sequence<u32>,
    pub count: usize,
    bitmaps: usize,
    numbers: usize,
    src_outputs: usize,
    dst_outputs: usize,
    seed: u32,
    #[cube(comptime)]
    uploaded: bool,
}

#[cube]
impl Entries {
    fn word(&self, entry: usize, #[comptime] word: usize) -> u32 {
        if comptime!(self.uploaded) { self.table[entry * WORDS + word] } else { self.single[word] }
    }

    pub fn get(&self, number: usize) -> Entry {
        let (seeds_start, src_start) =
            (self.word(number, STARTS) as usize, self.word(number, comptime!(STARTS + 1)) as usize);
        let dst_start = self.word(number, comptime!(STARTS + 2)) as usize;
        let (seeds, src) = (self.word(number, LENS), self.word(number, comptime!(LENS + 1)));
        let first = self.word(number, FIRST_SLOT) as usize;
        Entry {
            number,
            seeds_start,
            src_start,
            dst_start,
            seeds,
            src,
            dst: self.word(number, comptime!(LENS + 2)),
            first_cube: self.word(number, FIRST_CUBE),
            first_element: self.word(number, FIRST_ELEMENT),
            table: Table {
                first,
                slots: self.word(number, SLOTS),
                elements: seeds + src,
                seed: self.seed,
                spacing: 1usize,
            },
            kind: self.word(number, KIND),
            bound_low: self.word(number, BOUND),
            bound_high: self.word(number, comptime!(BOUND + 1)),
            bitmap: self.bitmaps + src_start / 16,
            numbers: self.numbers + src_start,
            unique_output: seeds_start + src_start,
            src_output: self.src_outputs + src_start,
            dst_output: self.dst_outputs + dst_start,
        }
    }

    /// This cube's entry, and this unit's place among its seeds, `src` and `dst`, which may be past
    /// them.
    pub fn locate(&self) -> (Entry, u32) {
        let mut low = 0usize;
        if comptime!(self.uploaded) {
            let mut high = self.count;
            while high - low > 1 {
                let middle = (low + high) / 2;
                if self.word(middle, FIRST_CUBE) <= CUBE_POS as u32 {
                    low = middle;
                } else {
                    high = middle;
                }
            }
        }
        let entry = self.get(low);
        let place = (CUBE_POS as u32 - entry.first_cube) * CUBE_DIM_X + UNIT_POS_X;
        (entry, place)
    }
}

#[derive(CubeType)]
pub(super) struct Entry {
    pub number: usize,
    pub seeds_start: usize,
    pub src_start: usize,
    pub dst_start: usize,
    pub seeds: u32,
    pub src: u32,
    pub dst: u32,
    first_cube: u32,
    /// The number of ids in earlier entries.
    pub first_element: u32,
    table: Table,
    kind: u32,
    bound_low: u32,
    bound_high: u32,
    pub bitmap: usize,
    pub numbers: usize,
    pub unique_output: usize,
    pub src_output: usize,
    pub dst_output: usize,
}

#[cube]
impl Entry {
    pub fn admits<K: Int>(&self, id: K) -> bool {
        let width = K::size_bits().comptime();
        let mut bound = K::cast_from(self.bound_low);
        if comptime!(width > 32) {
            bound |= K::cast_from(self.bound_high) << K::new(32);
        }
        self.kind == UNBOUNDED || id < bound
    }

    /// Offers the `position` of an admitted `id`, and returns the one that it met, or itself.
    pub fn insert<E: Int, K: Int>(
        &self,
        work: &[Atomic<u32>],
        known: &Known<E>,
        id: K,
        position: u32,
    ) -> u32 {
        let mut rival = NONE.runtime();
        if self.kind == DIRECT {
            let word = self.table.word(u32::cast_from(id));
            // Reading first keeps a frequent id from queueing on its slot.
            rival = work[word].load();
            if position < rival {
                rival = work[word].fetch_min(position);
            }
        } else {
            let (_, met) = self.table.insert::<K, Known<E>>(work, known, id, position);
            rival = met;
        }
        select(rival == NONE, position, rival)
    }

    /// The first position of an admitted `id` among the seeds and `src`, or `NONE`.
    pub fn first_position<E: Int, K: Int>(
        &self,
        work: &[Atomic<u32>],
        known: &Known<E>,
        id: K,
    ) -> u32 {
        if self.kind == DIRECT {
            work[self.table.word(u32::cast_from(id))].load()
        } else {
            self.table.find::<K, Known<E>>(work, known, id)
        }
    }

    /// The word that holds the bit of `src[at]`.
    pub fn bitmap_word(&self, at: u32) -> usize {
        self.bitmap + 2 * (at / 32) as usize
    }

    /// Whether `src[at]` is a first occurrence, and how many of those precede it.
    pub fn firsts_before(&self, work: &[Atomic<u32>], at: u32) -> (bool, u32) {
        let (bits, earlier) =
            (work[self.bitmap_word(at)].load(), work[self.bitmap_word(at) + 1].load());
        ((bits >> (at % 32)) & 1 != 0, earlier + u32::count_ones(bits & low_bits(at % 32)))
    }
}

/// An entry's seeds followed by its `src`.
#[derive(CubeType)]
pub(super) struct Known<'a, E: Int> {
    seeds: &'a [E],
    src: &'a [E],
    entry: &'a Entry,
}

#[cube]
impl<'a, E: Int, K: Int> Keys<K> for Known<'a, E> {
    fn key_at(&self, position: u32) -> K {
        self.id::<K>(position)
    }
}

#[cube]
impl<'a, E: Int> Known<'a, E> {
    pub fn new(seeds: &'a [E], src: &'a [E], entry: &'a Entry) -> Known<'a, E> {
        Known::<'a, E> { seeds, src, entry }
    }

    pub fn id<K: Int>(&self, position: u32) -> K {
        if position < self.entry.seeds {
            K::cast_from(self.seeds[self.entry.seeds_start + position as usize])
        } else {
            K::cast_from(self.src[self.entry.src_start + (position - self.entry.seeds) as usize])
        }
    }
}
