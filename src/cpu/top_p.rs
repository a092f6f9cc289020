//! The top-p mask: the mass is summed in bins of distance from the top, and only the bin where it
//! suffices is sorted. Short rows are sorted whole.

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};

use super::Input;
use super::buffer::{filled, word_bytes, zeroed};
use super::keys::Keying;
use super::number::Number;
use super::parallel::{MIN_TASK, fill_rows, splits_rows};
use super::pick::pick_rows;
use super::rank::Ranker;
use super::simd::vectorised;
use super::strided::restore_dim;
use super::view::Rows;
use super::word::Word;
use crate::mass::{REACH, weight};
use crate::op::{Keep, Rule, Spec};
use crate::order::{Format, Order};

/// Their sums fit the first cache level.
const MOST_BINS: usize = 2048;
/// Elements that are weighed at once.
const BATCH: usize = 256;
/// Up to this length, the sort of a row costs less than preparing its bins.
const LONGEST_SORTED: usize = 256;
/// Weighing a logit costs about as much as moving this many.
const WEIGHT_COST: usize = 4;
/// Bins span at least this distance, so that their number for each unit is finite.
const NARROWEST: f32 = 1e-30;
/// Marks the elements of the bin where the mass suffices.
const UNDECIDED: u8 = 2;
/// Marks that are looked at together, few enough to be counted in a byte.
const BLOCK: usize = 64;

pub(super) fn top_p_mask(logits: Input, dim: usize, spare_share: u32, spec: &Spec) -> Bytes {
    let mask = match logits.dtype {
        DType::F64 => masks(logits, dim, spare_share, |top, x| {
            (f64::from_bits(top) - f64::from_bits(x)) as f32
        }),
        DType::F16 => masks(logits, dim, spare_share, |top, x| {
            f16::from_bits(top).wide() - f16::from_bits(x).wide()
        }),
        DType::BF16 => masks(logits, dim, spare_share, |top, x| {
            bf16::from_bits(top).wide() - bf16::from_bits(x).wide()
        }),
        _ => masks(logits, dim, spare_share, |top, x| f32::from_bits(top) - f32::from_bits(x)),
    };
    word_bytes(restore_dim(mask, spec.shape.as_slice(), dim), spec.dtype)
}

fn masks<W: Word>(
    logits: Input,
    dim: usize,
    spare_share: u32,
    distance: impl Fn(W, W) -> f32 + Copy + Sync,
) -> Vec<u8> {
    let rows = Rows::<W>::new(logits, dim);
    let [keying, rising] = [Order::Descending, Order::Ascending]
        .map(|order| Keying::new(Format::of(logits.dtype), order));
    if rows.len <= LONGEST_SORTED {
        let rule = Rule::First { k: rows.len, order: Order::Descending, by_index: false };
        let (sorted, order) = pick_rows::<W>(logits, dim, (rule, &[]), Keep::Both);
        return from_sorted(
            &sorted,
            &order,
            rows.len,
            spare_share,
            #[inline(always)]
            move |top, logit| below(&keying, distance, top, logit),
        );
    }
    let (elements, mut masks) = (rows.dense(), zeroed(rows.count * rows.len));
    fill_rows(&mut masks, rows.len, WEIGHT_COST * rows.len, |first, masks| {
        let mut ranker = Ranker::new(splits_rows(rows.count, rows.len));
        let elements = elements[first * rows.len..].chunks_exact(rows.len);
        for (row, mask) in elements.zip(masks.chunks_exact_mut(rows.len)) {
            let [top, bottom] = [keying, rising].map(|keying| {
                let mut position = [0];
                ranker.select(keying, row, 0, &mut position);
                row[position[0] as usize]
            });
            let bins = (row.len() / 8).min(MOST_BINS);
            let mut scale = Scale { keying, top, distance, bins, bins_per_unit: 0.0 };
            scale.bins_per_unit = bins as f32 / scale.distance(bottom).max(NARROWEST);
            scale.fill(&mut ranker, row, spare_share, mask);
        }
    });
    masks
}

/// The masks of rows of `len`, from their descending sort.
fn from_sorted<W: Word>(
    sorted: &[W],
    order: &[u32],
    len: usize,
    spare_share: u32,
    distance: impl Fn(W, W) -> f32 + Copy + Sync,
) -> Vec<u8> {
    filled(sorted.len(), len, WEIGHT_COST * len, |first, masks| {
        let sorted = &sorted[first * len..][..masks.len()];
        let (mut tops, mut weights) = (sorted.to_vec(), vec![0; sorted.len()]);
        for column in 1..len {
            tops.chunks_exact_mut(len).for_each(|row| row[column] = row[0]);
        }
        let slots = weights.iter_mut().zip(&tops).zip(sorted);
        vectorised(
            #[inline(always)]
            move || {
                for ((slot, &top), &logit) in slots {
                    *slot = weight(distance(top, logit));
                }
            },
        );
        let rows = weights.chunks_exact(len).zip(order[first * len..].chunks_exact(len));
        for (mask, (weights, order)) in masks.chunks_exact_mut(len).zip(rows) {
            let mut lacking = needed(weights.iter().copied().map(u64::from).sum(), spare_share);
            for (&weight, &at) in weights.iter().zip(order) {
                mask[at as usize] = u8::from(lacking > 0);
                lacking = lacking.saturating_sub(weight.into());
            }
        }
    })
}

/// The mass that the kept logits must reach.
fn needed(total: u64, spare_share: u32) -> u64 {
    total - ((u128::from(total) * u128::from(spare_share)) >> 32) as u64
}

/// The `distance` of a logit from the `top`, or [`REACH`] if that is less or it is not a number.
#[inline(always)]
fn below<W: Word>(
    keying: &Keying<W::Key>,
    distance: impl Fn(W, W) -> f32,
    top: W,
    logit: W,
) -> f32 {
    let distance = distance(top, logit);
    let distance = if distance < REACH { distance } else { REACH };
    if keying.key(logit) == keying.key(top) { 0.0 } else { distance }
}

/// Weighs the logits of one row, and bins them in descending order.
#[derive(Clone, Copy)]
struct Scale<W: Word, D> {
    keying: Keying<W::Key>,
    top: W,
    distance: D,
    bins: usize,
    bins_per_unit: f32,
}

impl<W: Word, D: Fn(W, W) -> f32 + Copy + Sync> Scale<W, D> {
    #[inline(always)]
    fn distance(&self, logit: W) -> f32 {
        below(&self.keying, self.distance, self.top, logit)
    }

    #[inline(always)]
    fn bin(&self, distance: f32) -> u32 {
        // Adding 2^23 leaves the nearest whole number in the low bits, without a scalar conversion.
        (distance * self.bins_per_unit + 8_388_608.0).to_bits() & 0xffff
    }

    fn fill(self, ranker: &mut Ranker<W::Key>, row: &[W], spare_share: u32, mask: &mut [u8]) {
        let masses = ranker.reduce_parts(
            row,
            MIN_TASK,
            |_, part| self.masses(part),
            |mut a, b| {
                a.iter_mut().zip(b).for_each(|(sum, mass)| *sum += mass);
                a
            },
        );
        let mut lacking = needed(masses.iter().sum(), spare_share);
        let last_bin = spend(&mut lacking, masses).expect("all of it suffices");
        ranker.fill_parts(mask, MIN_TASK, |first, mask| {
            vectorised(
                #[inline(always)]
                move || {
                    for (kept, &logit) in mask.iter_mut().zip(&row[first..]) {
                        let (bin, last) = (self.bin(self.distance(logit)), last_bin as u32);
                        *kept = if bin == last { UNDECIDED } else { u8::from(bin < last) };
                    }
                },
            )
        });
        let logit = row[undecided(mask, 0).next().expect("the bin has mass")];
        let ties = ranker.count(self.keying, row, self.keying.key(logit));
        if undecided(mask, ties).next().is_some() {
            return self.decide_by_sorting(ranker, row, lacking, mask);
        }
        let kept = lacking.div_ceil(weight(self.distance(logit)).into()) as usize;
        let cut = undecided(mask, kept).next().unwrap_or(mask.len());
        let (front, back) = mask.split_at_mut(cut);
        front.iter_mut().for_each(|kept| *kept = u8::from(*kept != 0));
        back.iter_mut().for_each(|kept| *kept = u8::from(*kept == 1));
    }

    fn decide_by_sorting(
        self,
        ranker: &mut Ranker<W::Key>,
        row: &[W],
        mut lacking: u64,
        mask: &mut [u8],
    ) {
        let positions = Vec::from_iter(undecided(mask, 0));
        let logits = Vec::from_iter(positions.iter().map(|&at| row[at]));
        let (logits, order) = ranker.sorted(self.keying, &logits);
        let mut last = None;
        self.weigh(&logits, |first, _, weights| {
            let weights = weights.iter().map(|&weight| weight.into());
            last = last.or_else(|| Some(first + spend(&mut lacking, weights)?));
        });
        for (rank, &at) in order.iter().enumerate() {
            mask[positions[at as usize]] = u8::from(Some(rank) <= last);
        }
    }

    fn masses(self, part: &[W]) -> Vec<u64> {
        let mut masses = vec![0; self.bins + 1];
        self.weigh(part, |_, bins, weights| {
            for (&bin, &weight) in bins.iter().zip(weights) {
                masses[bin as usize] += u64::from(weight);
            }
        });
        masses
    }

    /// Calls `visit(first, bins, weights)` on each batch.
    fn weigh(self, logits: &[W], mut visit: impl FnMut(usize, &[u32], &[u32])) {
        let (mut bins, mut weights) = ([0; BATCH], [0; BATCH]);
        for (first, batch) in (0..).step_by(BATCH).zip(logits.chunks(BATCH)) {
            self.weigh_batch(batch, &mut bins, &mut weights);
            visit(first, &bins[..batch.len()], &weights[..batch.len()]);
        }
    }

    fn weigh_batch(self, batch: &[W], bins: &mut [u32], weights: &mut [u32]) {
        vectorised(
            #[inline(always)]
            move || {
                for ((bin, slot), &logit) in bins.iter_mut().zip(weights).zip(batch) {
                    let distance = self.distance(logit);
                    (*bin, *slot) = (self.bin(distance), weight(distance));
                }
            },
        );
    }
}

/// Takes masses from `lacking`, up to the one that would cover it, whose number it returns.
fn spend(lacking: &mut u64, masses: impl IntoIterator<Item = u64>) -> Option<usize> {
    masses.into_iter().position(|mass| {
        let suffices = mass >= *lacking;
        *lacking -= if suffices { 0 } else { mass };
        suffices
    })
}

/// The undecided positions, but for the first `skipped`.
fn undecided(mask: &[u8], mut skipped: usize) -> impl Iterator<Item = usize> {
    (0..).step_by(BLOCK).zip(mask.chunks(BLOCK)).flat_map(move |(first, block)| {
        let count = usize::from(block.iter().map(|mark| mark / UNDECIDED).sum::<u8>());
        let here = skipped.min(count);
        skipped -= here;
        let marks = (first..).zip(if here < count { block } else { &[] });
        marks.filter_map(|(at, &mark)| (mark == UNDECIDED).then_some(at)).skip(here)
    })
}
