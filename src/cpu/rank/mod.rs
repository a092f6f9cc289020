//! Sorting, selection and mode of one row.

mod mode;
mod radix;
mod select;
mod sort;
mod tiny;

use crate::cpu::buffer::zeroed;
use crate::cpu::keys::Keying;
use crate::cpu::parallel::splits_rows;
use crate::cpu::word::Word;
use crate::op::{Nans, Nth, Rule};
use crate::order::{Format, Order};
use radix::Radix;
use select::{Candidates, count};

/// A sort of a row costs about as much as this many selections from it.
const SELECTIONS_PER_SORT: usize = 6;

/// The ascending stable sort of one row, and its positions, on all threads if it is long.
pub(super) fn sorted<W: Word>(row: &[W], format: Format) -> (Vec<W>, Vec<u32>) {
    let (mut values, mut indices) = (zeroed(row.len()), zeroed(row.len()));
    let mut ranker = Ranker::with(Keying::new(format, Order::Ascending), splits_rows(1, row.len()));
    ranker.sort(row, None, &mut values, &mut indices);
    (values, indices)
}

/// Scratch that successive rows reuse.
pub(super) struct Ranker<W: Word> {
    keying: Keying<W::Key>,
    /// Whether to share each row between threads.
    split: bool,
    keys: Vec<W::Key>,
    spare_keys: Vec<W::Key>,
    counts: Vec<u32>,
    radix: Radix,
    candidates: Candidates<W>,
}

impl<W: Word> Ranker<W> {
    pub fn new(format: Format, rule: Rule, split: bool) -> Self {
        let order = if let Rule::First { order, .. } = rule { order } else { Order::Ascending };
        Self::with(Keying::new(format, order), split)
    }

    fn with(keying: Keying<W::Key>, split: bool) -> Self {
        let (keys, spare_keys, counts, radix, candidates) = Default::default();
        Self { keying, split, keys, spare_keys, counts, radix, candidates }
    }

    /// Writes the elements that `rule` picks from `row`, and their positions. There is at least one.
    pub fn choose(
        &mut self,
        row: &[W],
        rule: Rule,
        ranks: &[u32],
        values: &mut [W],
        indices: &mut [u32],
    ) {
        match rule {
            Rule::First { by_index: false, .. } => return self.first(row, values, indices),
            Rule::First { by_index: true, .. } => {
                self.first(row, values, indices);
                indices.sort_unstable();
            }
            Rule::Nth(Nth { rank, nans }) => {
                let numbers =
                    if nans == Nans::Last { row.len() } else { row.len() - self.nans(row) };
                let rank = match nans {
                    Nans::Skip => numbers.saturating_sub(1) / 2,
                    _ if numbers < row.len() => numbers,
                    _ => rank,
                };
                indices[0] = self.nth(row, rank) as u32;
            }
            Rule::Ranks { .. } => self.ranks(row, ranks, indices),
            Rule::Mode => indices[0] = self.mode(row) as u32,
        }
        values.iter_mut().zip(indices).for_each(|(value, index)| *value = row[*index as usize]);
    }

    fn first(&mut self, row: &[W], values: &mut [W], indices: &mut [u32]) {
        let mut candidates = std::mem::take(&mut self.candidates);
        match values.len() < row.len() && self.narrow_to_first(row, values.len(), &mut candidates) {
            true => self.sort(&candidates.values, Some(&candidates.positions), values, indices),
            false => self.sort(row, None, values, indices),
        }
        self.candidates = candidates;
    }

    fn nans(&self, row: &[W]) -> usize {
        let keying = self.keying;
        keying.nan.map_or(0, |nan| count(row, |element| keying.key(element) == nan))
    }

    fn ranks(&mut self, row: &[W], ranks: &[u32], chosen: &mut [u32]) {
        if self.nans(row) > 0 {
            return chosen.fill(self.nth(row, row.len() - 1) as u32);
        }
        let wanted = chosen.iter_mut().zip(ranks).map(|(index, &rank)| (index, rank as usize));
        if ranks.len() <= SELECTIONS_PER_SORT {
            return wanted.for_each(|(index, rank)| *index = self.nth(row, rank) as u32);
        }
        let (mut values, mut indices) = (vec![W::zeroed(); row.len()], vec![0; row.len()]);
        self.sort(row, None, &mut values, &mut indices);
        wanted.for_each(|(index, rank)| *index = indices[rank]);
    }
}
