//! Groups equal elements: by a tally when their keys lie close together, and else as the runs of
//! their sort.

use std::sync::atomic::Ordering::Relaxed;

use burn::tensor::Bytes;

use super::codes::Codes;
use super::marks::Marks;
use super::tally::{AHEAD, BATCH, Tally};
use crate::cpu::buffer::{
    RUN_AHEAD, atomic, index_bytes, prefetch, prefetch_run, uncleared, zeroed,
};
use crate::cpu::keys::{key, vectorised_for_class};
use crate::cpu::masks::{BLOCK, WORD, ones, pack};
use crate::cpu::parallel::{fill_rows, ranges, share, task_len};
use crate::cpu::rank::{gather, sorted};
use crate::cpu::simd::vectorised;
use crate::cpu::view::Rows;
use crate::cpu::word::Word;
use crate::cpu::{Input, status};
use crate::op::Spec;
use crate::order::Format;

/// With more codes for each element, reading the tallies costs more than a sort.
const CODES_PER_ELEMENT: usize = 4;

pub(super) fn unique<W: Word>(
    x: Input,
    consecutive: bool,
    padded: bool,
    specs: &[Spec],
) -> Vec<Bytes> {
    let (format, x) = (Format::of(x.dtype), Rows::<W>::innermost(x).dense());
    let wanted = Wanted { len: x.len(), padded, indices: specs.len() > 2 };
    let groups = if consecutive {
        of_runs(&x, None, format, wanted)
    } else if let Some(codes) = Codes::survey(&[&x], format, true)
        && let Some(range) = codes.range(x.len().saturating_mul(CODES_PER_ELEMENT))
        && Some(codes.greatest) != format.nan_key()
    {
        of_codes(&x, codes, range, wanted)
    } else {
        let (values, places) = sorted(&x, format);
        of_runs(&values, Some(&places), format, wanted)
    };

    let Groups { count, values, firsts, inverse, counts } = groups;
    let mut outputs = vec![Bytes::from_elems(values)];
    if wanted.indices {
        outputs.extend([firsts, inverse, counts].map(|list| index_bytes(list, specs[1].dtype)));
    }
    outputs.push(status([count], None));
    outputs
}

#[derive(Clone, Copy)]
struct Wanted {
    len: usize,
    padded: bool,
    indices: bool,
}

/// The lists of indices are empty unless they are wanted.
struct Groups<W> {
    count: usize,
    values: Vec<W>,
    firsts: Vec<u32>,
    inverse: Vec<u32>,
    counts: Vec<u32>,
}

impl<W: Word> Groups<W> {
    /// The `inverse` is written in order, unless it is `scattered`.
    fn new(count: usize, Wanted { len, padded, indices }: Wanted, scattered: bool) -> Self {
        fn buffer<T: Word>(len: usize, cleared: bool) -> Vec<T> {
            if cleared { zeroed(len) } else { uncleared(len) }
        }
        let (room, lists) = (if padded { len } else { count }, usize::from(indices));
        Self {
            count,
            values: buffer(room, padded),
            firsts: buffer(lists * room, padded),
            inverse: buffer(lists * len, scattered),
            counts: buffer(lists * room, padded),
        }
    }
}

/// The runs of `x`, whose elements came from `places` or are where they were.
fn of_runs<W: Word>(x: &[W], places: Option<&[u32]>, format: Format, wanted: Wanted) -> Groups<W> {
    let heads = Marks::new(x.len(), ranges(x.len(), Marks::step(x.len())), |_, first, words| {
        mark_heads(x, first, words, format);
    });
    let mut groups = Groups::new(heads.count, wanted, places.is_some());
    let lists = heads.split(&mut groups.firsts).zip(heads.split(&mut groups.counts));
    let tasks = heads.tasks().zip(heads.split(&mut groups.values)).zip(lists);
    share(tasks, |((range, values), (firsts, counts))| {
        let (mut group, mut list) = (0, [0; BATCH + BLOCK]);
        for first in range.clone().step_by(BATCH) {
            let list = heads.list(first..range.end.min(first + BATCH), &mut list);
            let own = group..group + list.len();
            match list.len() {
                BATCH => values[own.clone()].copy_from_slice(&x[first..first + BATCH]),
                _ => gather(&mut values[own.clone()], x, list),
            }
            if wanted.indices {
                counts[own.clone()].copy_from_slice(list);
                match places {
                    Some(places) => gather(&mut firsts[own.clone()], places, list),
                    None => firsts[own.clone()].copy_from_slice(list),
                }
            }
            group = own.end;
        }
        // Each count holds where its run begins.
        if let Some(last) = counts.len().checked_sub(1) {
            (0..last).for_each(|run| counts[run] = counts[run + 1] - counts[run]);
            counts[last] = heads.next(range.end) as u32 - counts[last];
        }
    });

    let step = Marks::step(x.len());
    if let Some(places) = places.filter(|_| wanted.indices) {
        let inverse = atomic(&mut groups.inverse);
        share(heads.tasks(), |range| {
            let mut numbers = [0; BATCH];
            for first in range.clone().step_by(BATCH) {
                let numbers = &mut numbers[..BATCH.min(range.end - first)];
                heads.latest(first, numbers);
                for (at, &number) in (first..).zip(&*numbers) {
                    prefetch(inverse, places.get(at + AHEAD).map_or(0, |&place| place as usize));
                    inverse[places[at] as usize].store(number, Relaxed);
                }
            }
        });
    } else {
        share(groups.inverse.chunks_mut(step).enumerate(), |(task, inverse)| {
            heads.latest(task * step, inverse)
        });
    }
    groups
}

/// Marks the elements from `first` on that differ from the one before.
fn mark_heads<W: Word>(x: &[W], first: usize, words: &mut [[u64; 2]], format: Format) {
    vectorised_for_class::<W>(
        format,
        #[inline(always)]
        |format| {
            let nan = format.nan_key().map(W::wrap);
            let differ = |(&a, &b): (&W, &W)| {
                let (a, b) = (W::wrap(key(a, format)), W::wrap(key(b, format)));
                (a != b) | (Some(a) == nan)
            };
            for (first, [word, _]) in (first..).step_by(WORD).zip(&mut *words) {
                prefetch_run(x, first + RUN_AHEAD, WORD);
                // The very first element has none before it.
                let (start, own) = (first.max(1), u64::from(first == 0));
                *word = pack(x[start - 1..].iter().zip(&x[start..]).map(differ)) << own | own;
            }
        },
    );
}

/// Each thread tallies a part of `x`, and notes which of its elements are the first of their kind
/// there. A code's first occurrence is then the one so noted in the first part that has the code.
fn of_codes<W: Word>(x: &[W], codes: Codes, range: usize, wanted: Wanted) -> Groups<W> {
    // An entry of `table` is a group's number, and above it the first part that has the group.
    let number_bits = usize::BITS - range.leading_zeros();
    let step = Tally::step(x.len(), range, 1 << (u32::BITS - number_bits).min(u8::BITS));
    let load = |x: &[W], output: &mut [u32]| codes.load(x, output, range as u32);
    let (tallies, news): (Vec<_>, Vec<_>) = share(x.chunks(step), |part| {
        let mut news = Vec::with_capacity(part.len().div_ceil(WORD));
        (Tally::new(part, range, load, |word| news.push(word)), news)
    })
    .into_iter()
    .unzip();

    let present = Marks::new(range, ranges(range, Marks::step(range)), |_, first, words| {
        mark_present(&tallies, first, words);
    });
    // Other formats have keys that several elements share.
    let decodes = codes.format.is_integer();
    let wanted = Wanted { indices: wanted.indices || !decodes, ..wanted };
    let mut groups = Groups::<W>::new(present.count, wanted, false);
    let mut table = zeroed::<u32>(range);
    let lists = present.split(&mut groups.values).zip(present.split(&mut groups.counts));
    let tasks = present.tasks().zip(table.chunks_mut(Marks::step(range))).zip(lists);
    share(tasks, |((range, table), (values, counts))| {
        let (before, mut group) = (present.before(range.start), 0);
        for (start, entries) in range.step_by(BATCH).zip(table.chunks_mut(BATCH)) {
            let mut owners = [0; BATCH];
            if wanted.indices {
                tallies.iter().for_each(|tally| tally.add_to(start, entries));
                find_owners(&tallies, start, &mut owners);
            }
            for first in (0..entries.len()).step_by(WORD) {
                for at in ones(present.word(start + first)).map(|bit| first + bit) {
                    values[group] = codes.integer(start + at);
                    if wanted.indices {
                        counts[group] = entries[at];
                        entries[at] =
                            (before + group) as u32 | u32::from(owners[at]) << number_bits;
                    }
                    group += 1;
                }
            }
        }
    });
    if !wanted.indices {
        return groups;
    }

    let (firsts, number_mask) = (atomic(&mut groups.firsts), (1 << number_bits) - 1);
    let task = task_len(x.len(), 1).next_multiple_of(BATCH);
    share(groups.inverse.chunks_mut(task).enumerate(), |(number, inverse)| {
        let mut batch = [0; BATCH + AHEAD];
        for (start, inverse) in (number * task..).step_by(BATCH).zip(inverse.chunks_mut(BATCH)) {
            load(&x[start..], &mut batch);
            for (offset, inverse) in (0..).step_by(WORD).zip(inverse.chunks_mut(WORD)) {
                prefetch_run(x, start + offset + RUN_AHEAD, WORD);
                look_up(&table, &batch[offset..], inverse);
                let first = start + offset;
                let (part, new) = (first / step, news[first / step][first % step / WORD]);
                if new != 0 {
                    let owned =
                        pack(inverse.iter().map(|entry| entry >> number_bits == part as u32));
                    for at in ones(new & owned) {
                        let group = (inverse[at] & number_mask) as usize;
                        firsts[group].store((first + at) as u32, Relaxed);
                    }
                }
                inverse.iter_mut().for_each(|entry| *entry &= number_mask);
            }
        }
    });
    if !decodes {
        fill_rows(&mut groups.values[..groups.count], 1, 1, |first, values| {
            gather(values, x, &groups.firsts[first..])
        });
    }
    groups
}

#[inline(always)]
fn look_up(table: &[u32], codes: &[u32], entries: &mut [u32]) {
    for ((entry, &code), &later) in entries.iter_mut().zip(codes).zip(&codes[AHEAD..]) {
        prefetch(table, later as usize);
        *entry = table[code as usize];
    }
}

/// Marks the codes from `first` on that any tally has.
fn mark_present(tallies: &[Tally], first: usize, words: &mut [[u64; 2]]) {
    vectorised(
        #[inline(always)]
        || {
            for (first, words) in (first..).step_by(BATCH).zip(words.chunks_mut(BATCH / WORD)) {
                let mut any = [0; BATCH];
                for tally in tallies {
                    any.iter_mut()
                        .zip(&tally.counts[first..])
                        .for_each(|(any, count)| *any |= count);
                }
                for ([word, _], any) in words.iter_mut().zip(any.as_chunks::<WORD>().0) {
                    *word = pack(any.iter().map(|&any| any != 0));
                }
            }
        },
    );
}

/// The first tally that has each code from `first` on.
fn find_owners(tallies: &[Tally], first: usize, owners: &mut [u8; BATCH]) {
    vectorised(
        #[inline(always)]
        || {
            for (part, tally) in tallies.iter().enumerate().rev() {
                for (owner, &count) in owners.iter_mut().zip(&tally.counts[first..]) {
                    *owner = if count == 0 { *owner } else { part as u8 };
                }
            }
        },
    );
}
