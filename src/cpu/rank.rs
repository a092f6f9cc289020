//! Ranks one row as (key, index) pairs. The pairs differ, so unstable algorithms give the stable
//! result.

use rayon::prelude::*;

use super::parallel::MIN_TASK;
use super::word::{Word, key};
use crate::op::{Nans, Nth, Rule};
use crate::order::{Format, Order};

/// Scratch that successive rows reuse.
pub(super) struct Ranker<W: Word> {
    format: Format,
    /// Whether to share each row between threads.
    split: bool,
    pairs: Vec<W::Pair>,
}

impl<W: Word> Ranker<W> {
    pub fn new(format: Format, split: bool) -> Self {
        Self { format, split, pairs: Vec::new() }
    }

    /// Writes the positions that `rule` picks from `row`. There is at least one.
    pub fn choose(&mut self, row: &[W], rule: Rule, ranks: &[u32], chosen: &mut [u32]) {
        match rule {
            Rule::First { k, order, by_index } => {
                self.keep_first(row, k, order);
                if !by_index {
                    self.sort();
                }
                for (index, &pair) in chosen.iter_mut().zip(&self.pairs) {
                    *index = W::split(pair).1;
                }
                if by_index {
                    chosen.sort_unstable();
                }
            }
            Rule::Nth(nth) => chosen[0] = self.nth(row, nth),
            Rule::Ranks { .. } => self.ranks(row, ranks, chosen),
            Rule::Mode => chosen[0] = self.mode(row),
        }
    }

    fn pairing(
        &self,
        order: Order,
    ) -> impl Fn((usize, &W)) -> W::Pair + Copy + Send + Sync + use<W> {
        let format = self.format;
        let flip = if order == Order::Descending { W::wrap(u64::MAX).widen() } else { 0 };
        move |(index, &element)| W::pair(key(element, format) ^ flip, index)
    }

    fn load(&mut self, row: &[W], order: Order) {
        let pair = self.pairing(order);
        if self.split {
            row.par_iter()
                .with_min_len(MIN_TASK)
                .enumerate()
                .map(pair)
                .collect_into_vec(&mut self.pairs);
        } else {
            self.pairs.clear();
            self.pairs.extend(row.iter().enumerate().map(pair));
        }
    }

    fn sort(&mut self) {
        match self.split {
            true => self.pairs.par_sort_unstable(),
            false => self.pairs.sort_unstable(),
        }
    }

    /// Leaves the first `k` pairs, in no order.
    fn keep_first(&mut self, row: &[W], k: usize, order: Order) {
        /// Above this share of a row, a running threshold rejects too little to pay.
        const STREAMING_SHARE: usize = 16;
        let pair = self.pairing(order);
        if k > row.len() / STREAMING_SHARE {
            self.load(row, order);
        } else if self.split {
            let part = row.len().div_ceil(rayon::current_num_threads());
            let parts = row.par_chunks(part).enumerate().flat_map_iter(|(number, elements)| {
                let mut best = Vec::new();
                stream(&mut best, (number * part..).zip(elements).map(pair), k);
                best
            });
            self.pairs = parts.collect();
        } else {
            stream(&mut self.pairs, row.iter().enumerate().map(pair), k);
        }
        cut(&mut self.pairs, k);
    }

    fn nth(&mut self, row: &[W], Nth { rank, nans }: Nth) -> u32 {
        self.load(row, Order::Ascending);
        let is_nan = |&&pair: &&W::Pair| Some(W::split(pair).0) == self.format.nan_key();
        let numbers = || row.len() - self.pairs.iter().filter(is_nan).count();
        let rank = match nans {
            Nans::Last => rank,
            Nans::Win => Some(numbers()).filter(|&numbers| numbers < row.len()).unwrap_or(rank),
            Nans::Skip => numbers().saturating_sub(1) / 2,
        };
        W::split(*self.pairs.select_nth_unstable(rank).1).1
    }

    fn ranks(&mut self, row: &[W], ranks: &[u32], chosen: &mut [u32]) {
        self.load(row, Order::Ascending);
        let (key, index) = W::split(*self.pairs.iter().max().expect("a row has elements"));
        if Some(key) == self.format.nan_key() {
            return chosen.fill(index);
        }
        let mut ascending = ranks.to_vec();
        ascending.sort_unstable();
        ascending.dedup();
        place(&mut self.pairs, 0, &ascending);
        for (index, &rank) in chosen.iter_mut().zip(ranks) {
            *index = W::split(self.pairs[rank as usize]).1;
        }
    }

    fn mode(&mut self, row: &[W]) -> u32 {
        self.load(row, Order::Ascending);
        self.sort();
        let nan = self.format.nan_key();
        let runs = self
            .pairs
            .chunk_by(|&a, &b| W::split(a).0 == W::split(b).0 && Some(W::split(a).0) != nan);
        // The last of the longest runs, seen from the end, is the smallest value.
        let longest = runs.rev().max_by_key(|run| run.len());
        W::split(longest.expect("a row has elements")[0]).1
    }
}

/// Moves the pair of each of the ascending `ranks` to its place, where `pairs` start at rank `first`.
fn place<P: Ord>(pairs: &mut [P], first: u32, ranks: &[u32]) {
    if let (lower, [rank, higher @ ..]) = ranks.split_at(ranks.len() / 2) {
        let (before, _, after) = pairs.select_nth_unstable((rank - first) as usize);
        place(before, first, lower);
        place(after, rank + 1, higher);
    }
}

/// Gathers a superset of the `k` smallest pairs, dropping each pair that `k` earlier ones beat.
fn stream<P: Copy + Ord>(best: &mut Vec<P>, mut pairs: impl Iterator<Item = P>, k: usize) {
    best.clear();
    best.extend(pairs.by_ref().take(k));
    let Some(mut worst) = best.iter().max().copied() else { return };
    for pair in pairs {
        if pair < worst {
            best.push(pair);
            if best.len() == 2 * k + 16 {
                cut(best, k);
                worst = best[k - 1];
            }
        }
    }
}

/// Keeps the `k` smallest, with the largest of them last if any were dropped.
fn cut<P: Ord>(pairs: &mut Vec<P>, k: usize) {
    if k < pairs.len() {
        pairs.select_nth_unstable(k - 1);
        pairs.truncate(k);
    }
}
