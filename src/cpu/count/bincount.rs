//! Counts ids in a tally for each thread.

use burn::tensor::Bytes;

use super::tally::Tally;
use crate::cpu::buffer::{filled, index_bytes};
use crate::cpu::parallel::share;
use crate::cpu::simd::vectorised;
use crate::cpu::view::Rows;
use crate::cpu::word::Word;
use crate::cpu::{Input, status};
use crate::op::Spec;
use crate::order::Format;

pub(super) fn bincount<W: Word>(ids: Input, spec: &Spec) -> [Bytes; 2] {
    let (format, bins) = (Format::of(ids.dtype), spec.shape[0]);
    let ids = Rows::<W>::innermost(ids).dense();
    // One more bin takes the ids that are outside. Negative ones have bits above any other's.
    let inside = format.max_integer().saturating_add(1).min(bins as u64);
    let bin = move |id: &W| if id.widen() < inside { id.widen() as u32 } else { bins as u32 };
    let load = |ids: &[W], codes: &mut [u32]| {
        vectorised(
            #[inline(always)]
            move || codes.iter_mut().zip(ids).for_each(|(code, id)| *code = bin(id)),
        );
    };
    let step = Tally::step(ids.len(), bins + 1, usize::MAX);
    let tallies = share(ids.chunks(step), |ids| Tally::new(ids, bins + 1, load, |_| {}));
    let counts = filled(bins, 1, 1, |first, counts| {
        tallies.iter().for_each(|tally| tally.add_to(first, counts));
    });
    let faulty = tallies.iter().position(|tally| tally.counts[bins] > 0);
    let fault =
        faulty.and_then(|part| (part * step..ids.len()).find(|&at| ids[at].widen() >= inside));
    [index_bytes(counts, spec.dtype), status([], fault)]
}
