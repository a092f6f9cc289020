//! A table from each id to the first place that has it, which threads can fill together.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::codes::Codes;
use super::tally::AHEAD;
use crate::cpu::buffer::{RUN_AHEAD, prefetch, prefetch_run};
use crate::cpu::masks::WORD;
use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;

/// With at most this many codes for each id, a slot for each code beats a hash.
const CODES_PER_ID: usize = 8;
/// The slots of a hash for each id. Few are then taken, and the processor foresees most branches.
const SLOTS_PER_ID: usize = 4;
/// An id that finds this many slots taken goes to a tree, which bounds the time on any ids.
const PROBES: usize = 12;
/// Ids whose slots are worked out together.
const BATCH: usize = 256;

/// How an id finds its slot.
#[derive(Clone, Copy)]
pub(super) enum Homes {
    Direct { codes: Codes, range: u32 },
    Hashed { seed: u64, homes: u32 },
}

impl Homes {
    pub fn new(codes: Option<Codes>, ids: usize) -> Self {
        match codes.and_then(|codes| Some((codes, codes.range(ids.saturating_mul(CODES_PER_ID))?)))
        {
            Some((codes, range)) => Self::Direct { codes, range: range as u32 },
            None => Self::Hashed {
                seed: RandomState::new().hash_one(()),
                homes: u32::try_from(ids.saturating_mul(SLOTS_PER_ID)).unwrap_or(u32::MAX),
            },
        }
    }

    pub fn slots(self) -> usize {
        match self {
            // The last stays empty, for the ids that have no code.
            Self::Direct { range, .. } => range as usize + 1,
            Self::Hashed { homes, .. } => homes as usize + PROBES,
        }
    }

    fn load<W: Word>(self, ids: &[W], output: &mut [u32]) {
        match self {
            Self::Direct { codes, range } => codes.load(ids, output, range),
            Self::Hashed { seed, homes } => vectorised(
                #[inline(always)]
                move || {
                    for (home, id) in output.iter_mut().zip(ids) {
                        let mixed = (id.widen() ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                        let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                        *home = (((mixed >> 32) * u64::from(homes)) >> 32) as u32;
                    }
                },
            ),
        }
    }
}

/// The ids that found no slot, with their first places.
pub(super) type Tree<W> = Mutex<BTreeMap<W, u32>>;

/// A slot holds the complement of a place, so that zero is empty and the first place is the
/// greatest. It holds no id: that is read from the place.
#[derive(Clone, Copy)]
pub(super) struct Firsts<'a, W, const DIRECT: bool> {
    homes: &'a Homes,
    slots: &'a [AtomicU32],
    tree: &'a Tree<W>,
}

/// The place of an id that is not in the table.
pub(super) const NOWHERE: u32 = u32::MAX;

impl<'a, W: Word, const DIRECT: bool> Firsts<'a, W, DIRECT> {
    pub fn new(homes: &'a Homes, slots: &'a [AtomicU32], tree: &'a Tree<W>) -> Self {
        Self { homes, slots, tree }
    }

    /// Calls `visit(at, id, home)` for each of `ids`, with its slot on the way to the cache.
    #[inline(always)]
    pub fn visit(self, ids: &[W], mut visit: impl FnMut(usize, W, usize)) {
        let mut homes = [0; BATCH + AHEAD];
        for (first, batch) in (0..).step_by(BATCH).zip(ids.chunks(BATCH)) {
            self.homes.load(&ids[first..], &mut homes);
            for start in (0..batch.len()).step_by(WORD) {
                prefetch_run(ids, first + start + RUN_AHEAD, WORD);
                for at in start..batch.len().min(BATCH).min(start + WORD) {
                    prefetch(self.slots, homes[at + AHEAD] as usize);
                    visit(first + at, batch[at], homes[at] as usize);
                }
            }
        }
    }

    /// The first place of `id`, or [`NOWHERE`]. `id_at` reads a place.
    #[inline(always)]
    pub fn find(self, id: W, home: usize, id_at: impl Fn(u32) -> W) -> u32 {
        if DIRECT {
            return !self.slots[home].load(Relaxed);
        }
        for slot in &self.slots[home..home + PROBES] {
            let place = !slot.load(Relaxed);
            if place == NOWHERE || id_at(place) == id {
                return place;
            }
        }
        find_in_tree(self.tree, id)
    }

    /// Notes that `id` is at `place`, and returns its first place so far. Unless the table is
    /// `SHARED`, places must come in order.
    #[inline(always)]
    pub fn note<const SHARED: bool>(
        self,
        (id, home): (W, usize),
        place: u32,
        id_at: impl Fn(u32) -> W,
    ) -> u32 {
        let lower = |slot: &AtomicU32, held: u32| {
            if !SHARED {
                slot.store(!held.min(place), Relaxed);
            } else if place < held {
                slot.fetch_max(!place, Relaxed);
            }
            held.min(place)
        };
        if DIRECT {
            return lower(&self.slots[home], !self.slots[home].load(Relaxed));
        }
        for slot in &self.slots[home..home + PROBES] {
            let mut held = !slot.load(Relaxed);
            if held == NOWHERE {
                if !SHARED {
                    return lower(slot, held);
                }
                match slot.compare_exchange(0, !place, Relaxed, Relaxed) {
                    Ok(_) => return place,
                    Err(taken) => held = !taken,
                }
            }
            if id_at(held) == id {
                return lower(slot, held);
            }
        }
        note_in_tree(self.tree, id, place)
    }
}

#[cold]
fn find_in_tree<W: Word>(tree: &Tree<W>, id: W) -> u32 {
    tree.lock().expect("no thread panics").get(&id).copied().unwrap_or(NOWHERE)
}

#[cold]
fn note_in_tree<W: Word>(tree: &Tree<W>, id: W, place: u32) -> u32 {
    let mut tree = tree.lock().expect("no thread panics");
    *tree.entry(id).and_modify(|first| *first = place.min(*first)).or_insert(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With one home for all ids, most of them end in the tree.
    #[test]
    fn colliding_ids_keep_their_first_places() {
        const DISTINCT: u32 = 5 * PROBES as u32;
        let ids: Vec<u32> = (0..3 * DISTINCT).map(|at| at % DISTINCT * 7).collect();
        let (homes, id_at) = (Homes::Hashed { seed: 1, homes: 1 }, |at: u32| ids[at as usize]);
        for shared in [false, true] {
            let slots: Vec<_> = (0..homes.slots()).map(|_| AtomicU32::new(0)).collect();
            let tree = Tree::default();
            let firsts = Firsts::<u32, false>::new(&homes, &slots, &tree);
            for at in 0..3 * DISTINCT {
                let late = 3 * DISTINCT - 1 - at;
                match shared {
                    true => firsts.note::<true>((id_at(late), 0), late, id_at),
                    false => firsts.note::<false>((id_at(at), 0), at, id_at),
                };
            }
            firsts.visit(&ids, |_, id, home| assert_eq!(firsts.find(id, home, id_at), id / 7));
            assert_eq!(firsts.find(1, 0, id_at), NOWHERE);
            assert_eq!(tree.into_inner().unwrap().len(), DISTINCT as usize - PROBES);
        }
    }
}
