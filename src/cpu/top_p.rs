//! The top-p mask: a quickselect that goes by mass instead of by count.

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};

use super::Input;
use super::parallel::build_rows;
use super::view::{Rows, restore_dim};
use super::word::{Word, index_bytes, key};
use crate::mass::{TOP_WEIGHT, weight};
use crate::op::Spec;
use crate::order::Format;

pub(super) fn top_p_mask(logits: Input, dim: usize, spare_share: u32, spec: &Spec) -> Bytes {
    let mask = match logits.dtype {
        DType::F64 => mask(logits, dim, spare_share, |top, x| {
            (f64::from_bits(top) - f64::from_bits(x)) as f32
        }),
        DType::F16 => mask(logits, dim, spare_share, |top, x| {
            f16::from_bits(top).to_f32() - f16::from_bits(x).to_f32()
        }),
        DType::BF16 => mask(logits, dim, spare_share, |top, x| {
            bf16::from_bits(top).to_f32() - bf16::from_bits(x).to_f32()
        }),
        _ => mask(logits, dim, spare_share, |top, x| f32::from_bits(top) - f32::from_bits(x)),
    };
    index_bytes(restore_dim(mask, spec.shape.as_slice(), dim), spec.dtype)
}

fn mask<W: Word>(
    logits: Input,
    dim: usize,
    spare_share: u32,
    distance: impl Fn(W, W) -> f32 + Sync,
) -> Vec<u32> {
    let (rows, format) = (Rows::<W>::new(logits, dim), Format::of(logits.dtype));
    let descending = |logit| key(logit, format) ^ W::wrap(u64::MAX).widen();
    build_rows(rows.count, rows.len, |row, mask| {
        let row = rows.get(row);
        let top = *row.iter().min_by_key(|&&logit| descending(logit)).expect("a row has elements");
        let weighed = row.iter().enumerate().map(|(index, &logit)| {
            let weight = if descending(logit) == descending(top) {
                TOP_WEIGHT
            } else {
                weight(distance(top, logit))
            };
            (W::pair(descending(logit), index), weight)
        });
        let mut weighed: Vec<_> = weighed.collect();
        let kept = keep_mass(&mut weighed, spare_share);
        for &(pair, _) in &weighed[..kept] {
            mask[W::split(pair).1 as usize] = 1;
        }
    })
}

/// Moves the shortest prefix with enough mass to the front, and returns its length.
fn keep_mass<P: Ord>(weighed: &mut [(P, u32)], spare_share: u32) -> usize {
    let mass = |part: &[(P, u32)]| part.iter().map(|&(_, weight)| u64::from(weight)).sum::<u64>();
    let total = mass(weighed);
    let mut lacking = total - ((u128::from(total) * u128::from(spare_share)) >> 32) as u64;
    let (mut start, mut end) = (0, weighed.len());
    while end - start > 1 {
        let half = (end - start) / 2;
        let front = mass(weighed[start..end].select_nth_unstable(half).0);
        if front >= lacking {
            end = start + half;
        } else {
            (start, lacking) = (start + half, lacking - front);
        }
    }
    end
}
