//! Lays out the ids, the tables and the outputs of each entry of a batch.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::entry::*;
use super::pack::pack;
use crate::gpu::context::{Buffer, Gpu, seed};
use crate::gpu::count::census::coding::identity;
use crate::gpu::count::census::distinct_keys;
use crate::gpu::primitives::hash_table::slots_for;
use crate::gpu::primitives::key::Ordering;
use crate::op::{Compaction, IdOrder};
use crate::order::Format;

/// While the cache holds a table, its longest probe decides the time, and later its size.
const CACHED_SPARE_PERCENT: usize = 200;
const UNCACHED_SPARE_PERCENT: usize = 100;
/// The sort needs most of the scratch memory that an id may have.
const SORTED_SPARE_PERCENT: usize = 50;
/// No direct table or bitmap is larger than this many words.
const MOST_DIRECT_WORDS: u64 = 1 << 27;
/// The most slices of a table that are filled one after another.
pub const MOST_SLICES: usize = 64;

/// How the new ids get their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    FirstSeen,
    Sorted,
    /// From a bitmap over the ids below each entry's bound.
    Bounded,
    /// From a bitmap over the codes of an entry that has them, and else by sorting.
    Surveyed,
}

impl Ranking {
    pub fn has_codes(self) -> bool {
        matches!(self, Self::Bounded | Self::Surveyed)
    }

    pub fn sorts(self) -> bool {
        matches!(self, Self::Sorted | Self::Surveyed)
    }
}

pub(super) struct Batch {
    /// The buffers with the seeds, `src` and `dst` of all entries.
    pub ids: [Buffer; 3],
    pub ordering: Ordering,
    pub ranking: Ranking,
    /// The tables of each entry; then two words for each 32 ids of `src`, the bits of first
    /// occurrences and the count of earlier ones; then the length of each `unique`; then the
    /// cursors of the slices.
    pub work: Buffer,
    /// Every `unique`, then every `src`, then every `dst`.
    pub output: Buffer,
    pub entries: Vec<[u32; WORDS]>,
    /// `entries` on the device, if any part of them is.
    table: Option<Buffer>,
    /// The padded lengths of all seeds, `src` and `dst`.
    pub totals: [usize; 3],
    /// The words of all tables, and of all bitmaps over `src`.
    slots: usize,
    bitmaps: usize,
    pub cubes: usize,
    pub elements: usize,
    seed: u32,
    strong_exchange: bool,
}

/// What decides the tables of an entry.
#[derive(Clone, Copy)]
struct Request {
    lens: [usize; 3],
    bound: Option<u64>,
}

impl Request {
    /// The words of a bitmap over all ids below the bound, if that is small enough.
    fn bitmap_words(self, gpu: &Gpu) -> Option<usize> {
        let words = self.bound?.div_ceil(32) * 2;
        let most = gpu.tuning.count.direct_slots * self.lens[1] as u64;
        let words = if self.lens[1] == 0 { 0 } else { words };
        (words <= most.min(MOST_DIRECT_WORDS)).then_some(words as usize)
    }

    /// The entry's kind, the slots of its table, and those of a table of its seeds alone.
    fn tables(self, gpu: &Gpu, format: Format, ranking: Ranking) -> (u32, usize, usize) {
        let ([seeds, src, dst], tuning) = (self.lens, &gpu.tuning.count);
        let hashed = |ids: usize| {
            let keys = ids.min(distinct_keys(format));
            let cached = slots_for(keys, CACHED_SPARE_PERCENT);
            match ranking {
                Ranking::FirstSeen if 4 * cached <= tuning.cached_bytes => cached,
                Ranking::FirstSeen => slots_for(keys, UNCACHED_SPARE_PERCENT),
                _ => slots_for(keys, SORTED_SPARE_PERCENT),
            }
        };
        let most_direct = (tuning.direct_slots * (seeds + src) as u64).min(MOST_DIRECT_WORDS);
        let (kind, slots) = match self.bound {
            Some(bound) if ranking == Ranking::FirstSeen && bound <= most_direct => {
                (DIRECT, bound as usize)
            }
            Some(bound) if format.bits == 64 || bound <= u32::MAX.into() => {
                (BOUNDED, hashed(seeds + src))
            }
            _ => (UNBOUNDED, hashed(seeds + src)),
        };
        let slots = match ranking {
            Ranking::Bounded => self.bitmap_words(gpu).expect("the ranking was chosen for that"),
            _ => slots,
        };
        // `dst` is mostly seeds, which the cache can hold when it cannot hold all.
        let spills = 4 * slots > tuning.cached_bytes && 4 * seeds <= src.min(dst);
        let apart = ranking.has_codes() || (spills && kind != DIRECT);
        let seed_slots = slots_for(
            seeds,
            if 8 * seeds <= src { CACHED_SPARE_PERCENT } else { SORTED_SPARE_PERCENT },
        );
        (kind, slots.next_multiple_of(2), if apart { seed_slots.next_multiple_of(2) } else { 0 })
    }
}

impl Batch {
    pub fn new(gpu: &Gpu, inputs: Vec<CubeTensor>, op: &Compaction) -> Self {
        let (format, width) = (Format::of(inputs[0].dtype), inputs[0].dtype.size());
        let lens = |ids: &[CubeTensor]| [0, 1, 2].map(|role| ids[role].meta.shape()[0]);
        let lens = if op.joined.is_empty() {
            inputs.chunks(3).map(lens).collect()
        } else {
            op.joined.clone()
        };
        // As a word, a negative id is past every id that its dtype can hold.
        let bound =
            |number| Some(format.max_integer().saturating_add(1).min(*op.bounds.get(number)?));
        let request = |(number, lens)| Request { lens, bound: bound(number) };
        let requests: Vec<_> = lens.into_iter().enumerate().map(request).collect();
        let sources: usize = requests.iter().map(|request| request.lens[1]).sum();
        let ranking = match op.order {
            IdOrder::FirstSeen => Ranking::FirstSeen,
            _ if requests.iter().all(|request| request.bitmap_words(gpu).is_some()) => {
                Ranking::Bounded
            }
            _ if sources > gpu.tuning.count.surveyed_ids => Ranking::Surveyed,
            _ => Ranking::Sorted,
        };

        // Separate outputs are views that start where their entry does.
        let alignment = gpu.alignment() / width;
        let pitch = if op.joined.is_empty() { alignment } else { 1 };
        let (mut totals, mut slots, mut bitmaps, mut cubes, mut elements) = ([0; 3], 0, 0, 0, 0);
        let mut entries = Vec::with_capacity(requests.len());
        for request in requests {
            let (kind, own_slots, seed_slots) = request.tables(gpu, format, ranking);
            let (lens, bound) = (request.lens, request.bound.unwrap_or(0));
            let mut words = [0; WORDS];
            let sizes = [cubes, elements, slots, own_slots, seed_slots, bitmaps];
            for (word, &size) in words.iter_mut().zip(totals.iter().chain(&lens).chain(&sizes)) {
                *word = size.try_into().expect("unique_compact: the tables exceed 2^32 words");
            }
            words[KIND..CODING].copy_from_slice(&[kind, bound as u32, (bound >> 32) as u32]);
            if ranking == Ranking::Bounded && lens[1] > 0 {
                words[CODING..].copy_from_slice(&identity(format, bound as u32));
            }
            entries.push(words);

            totals = [0, 1, 2].map(|role| totals[role] + lens[role].next_multiple_of(pitch));
            bitmaps += 2 * lens[1].div_ceil(32);
            slots += own_slots + seed_slots;
            cubes += lens.iter().sum::<usize>().div_ceil(gpu.plain_units());
            elements += lens.iter().sum::<usize>();
        }

        let totals = totals.map(|total| total.next_multiple_of(alignment));
        let inputs: Vec<_> = inputs.into_iter().map(|ids| gpu.flattened(ids).buffer).collect();
        let ids =
            inputs.try_into().unwrap_or_else(|inputs: Vec<_>| pack(gpu, &inputs, &entries, totals));
        let table = if entries.len() > 1 {
            let words = bytemuck::cast_slice(entries.as_flattened());
            Some(gpu.buffer(gpu.client.create_from_slice(words), 4))
        } else {
            (ranking == Ranking::Surveyed).then(|| gpu.scratch(WORDS, 4))
        };
        let [seeds, src, dst] = totals;
        Self {
            ids,
            ordering: Ordering::ascending(format),
            ranking,
            work: gpu.scratch(slots + bitmaps + entries.len() + MOST_SLICES, 4),
            output: gpu.scratch(seeds + 2 * src + dst, width),
            entries,
            table,
            totals,
            slots,
            bitmaps,
            cubes,
            elements,
            seed: seed(),
            strong_exchange: gpu.has_strong_exchange(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The largest `word` of any entry.
    pub fn most(&self, word: usize) -> usize {
        self.entries.iter().map(|words| words[word] as usize).max().unwrap_or(0)
    }

    /// The cubes that hold seeds or `src`, and maybe more.
    pub fn inserting_cubes(&self, gpu: &Gpu) -> usize {
        let last = self.entries[self.len() - 1];
        last[FIRST_CUBE] as usize
            + ((last[LENS] + last[LENS + 1]) as usize).div_ceil(gpu.plain_units())
    }

    /// Where `output` has the `unique`, `src` and `dst` of the first entry.
    pub fn output_starts(&self) -> [usize; 3] {
        let [seeds, src, _] = self.totals;
        [0, seeds + src, seeds + 2 * src]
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
        let (starts, lens) = (self.output_starts(), self.slots + self.bitmaps);
        EntriesLaunch::new(
            self.table.as_ref().unwrap_or(&self.ids[0]).arg(),
            single,
            self.len(),
            self.slots,
            lens,
            starts[1],
            starts[2],
            self.seed,
            (self.ranking == Ranking::Surveyed).into(),
            (self.ranking == Ranking::Bounded).into(),
            self.len() > 1,
            self.ranking != Ranking::FirstSeen,
            self.strong_exchange,
        )
    }
}
