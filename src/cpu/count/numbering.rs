//! Numbers the ids of one node type by their first appearance, on one thread or on all.

use super::codes::Codes;
use super::firsts::{Firsts, Homes, NOWHERE, Tree};
use super::marks::Marks;
use super::tally::AHEAD;
use crate::cpu::buffer::{atomic, prefetch, zeroed, zeroed_here};
use crate::cpu::keys::key;
use crate::cpu::masks::{WORD, ones, pack};
use crate::cpu::parallel::{fill_rows, share, task_len};
use crate::cpu::rank::sorted;
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Word, natural};
use crate::op::IdOrder;
use crate::order::Format;

/// The ids of one node type, and the outputs for them.
pub(super) struct Entry<'a, W> {
    pub seeds: &'a [W],
    pub src: &'a [W],
    pub dst: &'a [W],
    pub new_src: &'a mut [W],
    pub new_dst: &'a mut [W],
    pub bound: Option<u64>,
}

pub(super) struct Numbered<W> {
    /// With zeros up to the most that there could be.
    pub unique: Vec<W>,
    pub len: usize,
    /// A position among the seeds, `src` and `dst`.
    pub fault: Option<usize>,
}

impl<W: Word> Entry<'_, W> {
    pub fn size(&self) -> usize {
        self.seeds.len() + self.src.len() + self.dst.len()
    }

    pub fn number(mut self, format: Format, order: IdOrder, shared: bool) -> Numbered<W> {
        let (seeds, known) = (self.seeds.len(), self.seeds.len() + self.src.len());
        let codes = Codes::survey(&[self.seeds, self.src], format, shared);
        let homes = Homes::new(codes, known);
        let (mut slots, mut unique) = match shared {
            true => (zeroed(homes.slots()), zeroed(known)),
            false => (zeroed_here(homes.slots()), zeroed_here(known)),
        };
        let (slots, tree) = (atomic(&mut slots), &Tree::default());
        let (direct, hashed) = (
            Firsts::<W, true>::new(&homes, slots, tree),
            Firsts::<W, false>::new(&homes, slots, tree),
        );
        let (len, missing) = match (homes, shared) {
            (Homes::Direct { .. }, true) => self.together(direct, &mut unique),
            (Homes::Direct { .. }, false) => self.alone(direct, &mut unique),
            (Homes::Hashed { .. }, true) => self.together(hashed, &mut unique),
            (Homes::Hashed { .. }, false) => self.alone(hashed, &mut unique),
        };
        if order == IdOrder::Ascending {
            self.reorder(&mut unique[seeds..len], format);
        }
        // A `dst` outside the bound is either missing, or also among the others.
        let outside = self.bound.zip(codes).and_then(|(bound, codes)| {
            let outside = |&id: &W| natural(id, format).is_none_or(|id| id >= bound);
            let ends = [codes.least, codes.greatest].map(|end| W::wrap(key(W::wrap(end), format)));
            ends.iter().any(outside).then(|| self.seeds.iter().chain(self.src).position(outside))?
        });
        Numbered { unique, len, fault: outside.or(missing.map(|at| known + at)) }
    }

    /// One pass, in which the table's places are those in `unique`. Returns how many there are,
    /// and the first `dst` that is missing.
    fn alone<const DIRECT: bool>(
        &mut self,
        firsts: Firsts<W, DIRECT>,
        unique: &mut [W],
    ) -> (usize, Option<usize>) {
        let mut len = self.seeds.len();
        unique[..len].copy_from_slice(self.seeds);
        firsts.visit(self.seeds, |at, id, home| {
            firsts.note::<false>((id, home), at as u32, |place| unique[place as usize]);
        });
        let new_src = &mut *self.new_src;
        firsts.visit(self.src, |at, id, home| {
            let place =
                firsts.note::<false>((id, home), len as u32, |place| unique[place as usize]);
            (new_src[at], unique[len]) = (W::wrap(place.into()), id);
            len += usize::from(place as usize == len);
        });
        // The last id was written there even if it was not new.
        if let Some(spare) = unique.get_mut(len) {
            *spare = W::zeroed();
        }
        let id_at = |place: u32| unique[place as usize];
        (len, look_up(firsts, (self.dst, self.new_dst), id_at, |place| place))
    }

    /// As [`Self::alone`], but the table's places are those among the seeds and `src`. The first
    /// occurrences are marked, and the marks before each give its number.
    fn together<const DIRECT: bool>(
        &mut self,
        firsts: Firsts<W, DIRECT>,
        unique: &mut [W],
    ) -> (usize, Option<usize>) {
        let (seeds, src) = (self.seeds, self.src);
        let id_at = move |place: u32| match (place as usize).checked_sub(seeds.len()) {
            Some(at) => src[at],
            None => seeds[place as usize],
        };
        let (own_seeds, others) = unique.split_at_mut(seeds.len());
        fill_rows(own_seeds, 1, 1, |first, copy| {
            copy.copy_from_slice(&seeds[first..][..copy.len()]);
            firsts.visit(copy, |at, id, home| {
                firsts.note::<true>((id, home), (first + at) as u32, id_at);
            });
        });
        let step = Marks::step(src.len());
        share(src.chunks(step).enumerate(), |(task, ids)| {
            let first = seeds.len() + task * step;
            firsts.visit(ids, |at, id, home| {
                firsts.note::<true>((id, home), (first + at) as u32, id_at);
            });
        });

        // The ids' dtype holds any place, so `new_src` can keep them for now.
        let tasks = src.chunks(step).zip(self.new_src.chunks_mut(step));
        let news = Marks::new(src.len(), tasks, |(ids, places), first, words| {
            let parts = ids.chunks(PART).zip(places.chunks_mut(PART));
            for (part, (ids, places)) in parts.enumerate() {
                look_up(firsts, (ids, places), id_at, |place| place);
                let (first, words) = (first + part * PART, &mut words[part * PART / WORD..]);
                mark_own(places, seeds.len() + first, words);
            }
        });
        let number = |place: u32| match (place as usize).checked_sub(seeds.len()) {
            Some(at) => (seeds.len() + news.before(at)) as u32,
            None => place,
        };
        let tasks = news.tasks().zip(news.split(others)).zip(self.new_src.chunks_mut(step));
        share(tasks, |((range, unique), new_src)| {
            vectorised(
                #[inline(always)]
                || {
                    let mut count = 0;
                    for (first, places) in range.step_by(WORD).zip(new_src.chunks_mut(WORD)) {
                        for bit in ones(news.word(first)) {
                            (unique[count], count) = (src[first + bit], count + 1);
                        }
                        for place in places {
                            *place = W::wrap(number(place.widen() as u32).into());
                        }
                    }
                },
            );
        });

        let step = task_len(self.dst.len(), 1);
        let tasks = self.dst.chunks(step).zip(self.new_dst.chunks_mut(step)).enumerate();
        let missing = share(tasks, |(task, ids)| {
            let missing = vectorised(
                #[inline(always)]
                || look_up(firsts, ids, id_at, number),
            );
            Some(task * step + missing?)
        });
        (seeds.len() + news.count, missing.into_iter().flatten().next())
    }

    /// Sorts the `others`, which follow the seeds, and gives the outputs their new numbers.
    fn reorder(&mut self, others: &mut [W], format: Format) {
        let (seeds, (ids, places)) = (self.seeds.len(), sorted(others, format));
        let mut numbers = zeroed(others.len());
        let shared = atomic(&mut numbers);
        fill_rows(others, 1, 1, |first, others| {
            others.copy_from_slice(&ids[first..][..others.len()]);
            for at in first..first + others.len() {
                prefetch(shared, places.get(at + AHEAD).map_or(0, |&place| place as usize));
                let number = (seeds + at) as u32;
                shared[places[at] as usize].store(number, std::sync::atomic::Ordering::Relaxed);
            }
        });
        for output in [&mut *self.new_src, self.new_dst] {
            fill_rows(output, 1, 1, |_, output| {
                for old in output {
                    if let Some(&new) = numbers.get((old.widen() as usize).wrapping_sub(seeds)) {
                        *old = W::wrap(new.into());
                    }
                }
            });
        }
    }
}

/// Ids that are looked up and then marked, while their places are in the cache.
const PART: usize = 64 * WORD;

/// Marks each of `places` that is its own, counted from `first`.
fn mark_own<W: Word>(places: &[W], first: usize, words: &mut [[u64; 2]]) {
    vectorised(
        #[inline(always)]
        || {
            for (word, ([bits, _], places)) in words.iter_mut().zip(places.chunks(WORD)).enumerate()
            {
                let first = first + word * WORD;
                let own = |(at, &place): (usize, &W)| place == W::wrap((first + at) as u64);
                *bits = pack(places.iter().enumerate().map(own));
            }
        },
    );
}

/// Writes the `number` of each id's first place, or 0, and returns the first id that has none.
#[inline(always)]
fn look_up<W: Word, const DIRECT: bool>(
    firsts: Firsts<W, DIRECT>,
    (ids, output): (&[W], &mut [W]),
    id_at: impl Fn(u32) -> W + Copy,
    number: impl Fn(u32) -> u32,
) -> Option<usize> {
    let mut missing = None;
    firsts.visit(ids, |at, id, home| match firsts.find(id, home, id_at) {
        NOWHERE => missing = missing.or(Some(at)),
        place => output[at] = W::wrap(number(place).into()),
    });
    missing
}
