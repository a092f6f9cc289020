//! The first of the least or greatest elements of each row.

use burn::tensor::Bytes;
use fearless_simd::{dispatch, prelude::*};

use super::block::{STRETCH, lanes, locate, tops};
use super::walk::{Kernel, LINES, TOGETHER, Tile, walk};
use crate::cpu::Input;
use crate::cpu::buffer::{index_bytes, zeroed};
use crate::cpu::keys::Keying;
use crate::cpu::simd::{level, vectorised};
use crate::cpu::view::Rows;
use crate::cpu::word::Word;
use crate::op::{Keep, Spec};
use crate::order::{Format, Order};

/// Elements of a row that are searched for their best key alone. Only the best block of a leaf is
/// read again for the index.
const BLOCK: usize = 512;
/// The most elements in a vector.
const MOST_LANES: usize = 64;
const _: () = assert!(LINES <= 256, "the narrowest word numbers the lines");

pub(super) fn first<W: Word>(
    x: Input,
    dim: usize,
    order: Order,
    keep: Keep,
    specs: &[Spec],
) -> Vec<Bytes> {
    let ([values], [indices]) = find::<W, 1>(x, dim, [order], keep);
    let values = keep.values().then(|| Bytes::from_elems(values));
    let indices = keep.indices().then(|| index_bytes(indices, specs[specs.len() - 1].dtype));
    values.into_iter().chain(indices).collect()
}

pub(super) fn both<W: Word>(x: Input, dim: usize, specs: &[Spec]) -> Vec<Bytes> {
    let keep = if specs.len() > 2 { Keep::Both } else { Keep::Values };
    let (values, indices) = find::<W, 2>(x, dim, [Order::Ascending, Order::Descending], keep);
    let indices =
        indices.into_iter().zip(&specs[2..]).map(|(list, spec)| index_bytes(list, spec.dtype));
    values.into_iter().map(Bytes::from_elems).chain(indices).collect()
}

/// The values and the indices that are kept of the first element in each order. With two orders, a
/// NaN is first in both.
fn find<W: Word, const N: usize>(
    x: Input,
    dim: usize,
    orders: [Order; N],
    keep: Keep,
) -> ([Vec<W>; N], [Vec<u32>; N]) {
    let (rows, kernel) = (Rows::<W>::new(x, dim), Extremes::new(Format::of(x.dtype), orders));
    let mut values = orders.map(|_| zeroed(if keep.values() { rows.count } else { 0 }));
    let mut indices = orders.map(|_| zeroed(if keep.indices() { rows.count } else { 0 }));
    let outputs =
        (values.each_mut().map(Vec::as_mut_slice), indices.each_mut().map(Vec::as_mut_slice));
    walk(&rows, &kernel, outputs, |block, mut bests, (values, indices)| {
        let len = block.len();
        if let (2, Some(nan)) = (N, kernel.keying.nan) {
            let (lows, highs) = bests.indices.split_at_mut(len);
            for ((low, &high), &key) in lows.iter_mut().zip(&*highs).zip(&bests.keys[len..]) {
                *low = std::hint::select_unpredictable(key == nan, high, *low);
            }
        }
        for ((values, indices), found) in
            values.into_iter().zip(indices).zip(bests.indices.chunks(len))
        {
            rows.choose(block.start, found.iter().copied(), values);
            indices.copy_from_slice(&found[..indices.len()]);
        }
    });
    (values, indices)
}

/// Those of all rows on one side, and then on the other.
struct Bests<W> {
    keys: Vec<W>,
    indices: Vec<u32>,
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
    type Totals = Bests<W>;
    const SHORTEST_LINE: usize = MOST_LANES / if size_of::<W>() == 8 { 4 } else { 2 };

    fn combine(&self, bests: &mut Bests<W>, later: Bests<W>) {
        let later = later.keys.into_iter().zip(later.indices);
        for ((key, index), later) in bests.keys.iter_mut().zip(&mut bests.indices).zip(later) {
            *index = std::hint::select_unpredictable(later.0 > *key, later.1, *index);
            *key = later.0.max(*key);
        }
    }

    fn along(&self, rows: Tile<W>, first: usize) -> Bests<W> {
        let (keying, flips, len) = (self.keying, self.flips, rows.len);
        let (mut keys, mut indices) = (vec![W::zeroed(); N * rows.count], vec![0; N * rows.count]);
        // Nothing beats a NaN on the last side, and the other side then takes it too.
        let winning_nan = keying.nan.filter(|_| flips[N - 1] == W::zeroed());
        dispatch!(level(), simd => {
            let lanes = lanes::<_, W>(simd);
            let mut padded = [W::zeroed(); MOST_LANES];
            for number in 0..rows.count {
                let (mut row, mut bests) = (rows.get(number), [(W::zeroed(), 0); N]);
                if len < lanes {
                    padded.fill(row[0]);
                    padded[..len].copy_from_slice(row);
                    row = &padded;
                }
                // Where NaNs are common, the first vector settles a row.
                if let Some(nan) = winning_nan
                    && len > STRETCH * lanes
                    && keying.keys(simd, &row[..lanes]).simd_eq(nan).any_true()
                {
                    row = &row[..lanes];
                }
                let end = row.len().min(len.max(lanes));
                // The last block reaches back, if it would not fill a vector.
                let block = |start: usize| start.min(end - lanes)..end.min(start + BLOCK);
                for start in (0..end).step_by(BLOCK) {
                    let tops = tops(simd, keying, flips, &row[block(start)]);
                    for (best, top) in bests.iter_mut().zip(tops) {
                        *best = std::hint::select_unpredictable(top > best.0, (top, start), *best);
                    }
                    if Some(bests[N - 1].0) == winning_nan {
                        break;
                    }
                }
                for (side, (key, start)) in bests.into_iter().enumerate() {
                    let offset = locate(simd, keying, &row[block(start)], key ^ flips[side]);
                    keys[side * rows.count + number] = key;
                    indices[side * rows.count + number] = (first + block(start).start + offset) as u32;
                }
            }
        });
        Bests { keys, indices }
    }

    fn across(&self, tile: Tile<W>, first: usize) -> Self::Totals {
        let (keying, len) = (self.keying, tile.len);
        let (mut keys, mut indices) = (vec![W::zeroed(); 2 * N * len], vec![0; N * len]);
        vectorised(
            #[inline(always)]
            || {
                let (tops, places) = keys.split_at_mut(N * len);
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
                for (index, line) in indices.iter_mut().zip(&keys[N * len..]) {
                    *index = first as u32 + line.widen() as u32;
                }
            },
        );
        keys.truncate(N * len);
        Bests { keys, indices }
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
