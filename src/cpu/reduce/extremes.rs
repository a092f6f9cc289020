//! The first of the least or greatest elements of each row.

use burn::tensor::Bytes;

use super::walk::{Kernel, LINES, TOGETHER, Tile, chosen, output, walk};
use crate::cpu::Input;
use crate::cpu::buffer::{RUN_AHEAD, prefetch_run};
use crate::cpu::keys::Keying;
use crate::cpu::simd::vectorised;
use crate::cpu::word::{Word, index_bytes};
use crate::op::{Keep, Spec};
use crate::order::{Format, Order};

/// Elements of a row that are searched for their best key alone. Only the best block of a leaf is
/// read again for the index.
const BLOCK: usize = 512;
const _: () = assert!(LINES <= 256, "the narrowest word numbers the lines");

pub(super) fn first<W: Word>(
    x: Input,
    dim: usize,
    order: Order,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let kernel = Extremes::<W, 1>::new(Format::of(x.dtype), [order]);
    let places = walk(x, dim, &kernel, |totals, places: &mut [u32]| {
        places.iter_mut().zip(totals).for_each(|(place, [best])| *place = best.index);
    });
    let values = keep.values().then(|| chosen::<W, _>(x, dim, &places, |&place| place as usize));
    let indices = keep.indices().then(|| index_bytes(places, specs[specs.len() - 1].dtype));
    values.into_iter().chain(indices).collect()
}

pub(super) fn both<W: Word>(x: Input, dim: usize, specs: &[Spec]) -> Vec<Bytes> {
    let format = Format::of(x.dtype);
    let kernel = Extremes::<W, 2>::new(format, [Order::Ascending, Order::Descending]);
    let places = walk(x, dim, &kernel, |totals, places: &mut [[u32; 2]]| {
        for (places, [low, high]) in places.iter_mut().zip(totals) {
            let low = if Some(high.key.widen()) == format.nan_key() { high } else { low };
            *places = [low.index, high.index];
        }
    });
    let values = |side: usize| chosen::<W, _>(x, dim, &places, |places| places[side] as usize);
    let indices = |(side, spec): (usize, &Spec)| {
        index_bytes(output(&places, |places| places[side]), spec.dtype)
    };
    (0..2).map(values).chain(specs[2..].iter().enumerate().map(indices)).collect()
}

#[derive(Clone, Copy)]
struct Best<W> {
    key: W,
    index: u32,
}

/// Finds the greatest key on each of `N` sides.
struct Extremes<W, const N: usize> {
    /// In the width of the element, which fills a vector with the most keys.
    keying: Keying<W>,
    /// All ones on a side that wants the least element.
    flips: [W; N],
}

impl<W: Word, const N: usize> Extremes<W, N> {
    fn new(format: Format, orders: [Order; N]) -> Self {
        let flip = |order| W::wrap(if order == Order::Ascending { u64::MAX } else { 0 });
        Self { keying: Keying::new(format, Order::Ascending), flips: orders.map(flip) }
    }
}

/// The greatest of these is wanted.
#[inline(always)]
fn merit<W: Word>(keying: &Keying<W>, element: W, flip: W) -> W {
    W::wrap(keying.key(element).widen() ^ flip.widen())
}

impl<W: Word, const N: usize> Kernel<W> for Extremes<W, N> {
    type Totals = Vec<[Best<W>; N]>;

    fn combine(&self, totals: &mut Self::Totals, later: Self::Totals) {
        for (best, later) in totals.as_flattened_mut().iter_mut().zip(later.as_flattened()) {
            *best = std::hint::select_unpredictable(later.key > best.key, *later, *best);
        }
    }

    fn along(&self, rows: Tile<W>, first: usize) -> Self::Totals {
        let (keying, flips) = (self.keying, self.flips);
        let mut totals = Vec::with_capacity(rows.count);
        vectorised(
            #[inline(always)]
            || {
                for number in 0..rows.count {
                    let row = rows.get(number);
                    let mut bests = [Best { key: W::zeroed(), index: 0 }; N];
                    for (start, block) in (0..).step_by(BLOCK).zip(row.chunks(BLOCK)) {
                        prefetch_run(block, RUN_AHEAD, block.len());
                        let mut tops = [W::zeroed(); N];
                        for &element in block {
                            for (top, flip) in tops.iter_mut().zip(flips) {
                                *top = merit(&keying, element, flip).max(*top);
                            }
                        }
                        for (best, top) in bests.iter_mut().zip(tops) {
                            if top > best.key {
                                (best.key, best.index) = (top, start);
                            }
                        }
                    }
                    for (best, flip) in bests.iter_mut().zip(flips) {
                        let start = best.index as usize;
                        let mut offset = u32::MAX;
                        for (at, &element) in
                            row[start..row.len().min(start + BLOCK)].iter().enumerate()
                        {
                            let found = merit(&keying, element, flip) == best.key;
                            offset = offset.min(if found { at as u32 } else { u32::MAX });
                        }
                        best.index += first as u32 + offset;
                    }
                    totals.push(bests);
                }
            },
        );
        totals
    }

    fn across(&self, tile: Tile<W>, first: usize) -> Self::Totals {
        let (keying, len) = (self.keying, tile.len);
        let mut scratch = vec![W::zeroed(); 2 * N * len];
        vectorised(
            #[inline(always)]
            || {
                let (tops, places) = scratch.split_at_mut(N * len);
                let ((tops, other_tops), (places, other_places)) =
                    (tops.split_at_mut(len), places.split_at_mut(len));
                for first in (0..tile.count).step_by(TOGETHER) {
                    improve(
                        (tile, first),
                        (keying, self.flips),
                        tops,
                        places,
                        other_tops,
                        other_places,
                    );
                }
            },
        );
        let mut totals = vec![[Best { key: W::zeroed(), index: 0 }; N]; len];
        let (tops, places) = scratch.split_at(N * len);
        for (side, (tops, places)) in tops.chunks(len).zip(places.chunks(len)).enumerate() {
            for (total, (&key, line)) in totals.iter_mut().zip(tops.iter().zip(places)) {
                total[side] = Best { key, index: first as u32 + line.widen() as u32 };
            }
        }
        totals
    }
}

/// Raises each of `tops` to the best key in a few lines, and notes that line in `places`. The
/// second side's lists are arguments of their own so that the compiler sees no overlap.
#[inline(always)]
fn improve<W: Word, const N: usize>(
    (tile, first): (Tile<W>, usize),
    (keying, flips): (Keying<W>, [W; N]),
    tops: &mut [W],
    places: &mut [W],
    other_tops: &mut [W],
    other_places: &mut [W],
) {
    let column = tile.four(first);
    let raise = |elements: [W; TOGETHER], flip: W, top: &mut W, place: &mut W| {
        let (mut best, mut line) = (*top, *place);
        for (offset, &element) in elements.iter().enumerate() {
            let key = merit(&keying, element, flip);
            line =
                std::hint::select_unpredictable(key > best, W::wrap((first + offset) as u64), line);
            best = best.max(key);
        }
        (*top, *place) = (best, line);
    };
    let (len, other_len) = (tile.len, (N - 1) * tile.len);
    let (tops, places) = (&mut tops[..len], &mut places[..len]);
    let (other_tops, other_places) = (&mut other_tops[..other_len], &mut other_places[..other_len]);
    for at in 0..len {
        let elements = column(at);
        raise(elements, flips[0], &mut tops[at], &mut places[at]);
        if N == 2 {
            raise(elements, flips[N - 1], &mut other_tops[at], &mut other_places[at]);
        }
    }
}
