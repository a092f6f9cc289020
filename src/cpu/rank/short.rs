//! Short rows, one to a lane: columns are compared a vector of rows at a time.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::lanes::Lanes;
use super::tiny::LONGEST;
use super::wanted_ranks;
use crate::cpu::keys::Keying;
use crate::cpu::masks::ones;
use crate::cpu::simd::level;
use crate::cpu::view::{Line, Rows, TOGETHER};
use crate::cpu::word::{Key, Word};
use crate::op::{Nans, Nth, Rule};

/// With fewer rows, so many lanes are idle that each row is better ranked alone.
const FEWEST_ROWS: usize = 4;

/// What it costs to bring a column into the lanes, in passes over it.
const COPY_COST: usize = 4;
/// What it costs to select from a row by itself, in passes over one column.
const SELECTION_COST: usize = 2400;

pub fn suits(rows: usize, len: usize, rule: Rule) -> bool {
    match len <= LONGEST {
        true => rows >= FEWEST_ROWS,
        false => rows >= TOGETHER && takes_passes(len, rule),
    }
}

/// Whether a pass for each pick is quicker than comparing all pairs, and than a selection.
fn takes_passes(len: usize, rule: Rule) -> bool {
    let Rule::First { k, .. } = rule else { return false };
    k < len && k <= len / 4 + 2 && len <= SELECTION_COST / (k + COPY_COST)
}

/// As [`Ranker::choose`](super::Ranker::choose), for as many rows from `first` on as fill the
/// outputs.
pub fn choose<W: Word>(
    keying: Keying<W::Key>,
    (rows, first): (&Rows<W>, usize),
    (rule, ranks): (Rule, &[u32]),
    values: &mut [W],
    indices: &mut [u32],
) {
    let (len, k) = (rows.len, rule.count());
    let mut elements = vec![[W::zeroed(); TOGETHER]; len];
    let mut lines = vec![[W::Key::ZERO; TOGETHER]; 2 * len];
    let (keys, places) = lines.split_at_mut(len);
    let starts = rows.start_lines(first..first + indices.len() / k);
    let outputs = values.chunks_mut(TOGETHER * k).zip(indices.chunks_mut(TOGETHER * k));
    for ((values, indices), starts) in outputs.zip(starts) {
        rows.copy_lines(&starts, 0, &mut elements);
        keying.fill(keys.as_flattened_mut(), elements.as_flattened());
        match rule {
            Rule::Mode => modes(keys, keying.nan, indices),
            Rule::Nth(Nth { nans: Nans::Win, .. }) if first_nans(keys, keying.nan, indices) => {}
            Rule::First { k, by_index, .. } if takes_passes(len, rule) => {
                dispatch!(level(), simd => leaders(simd, keys, k, indices));
                if by_index {
                    indices.chunks_exact_mut(k).for_each(<[u32]>::sort_unstable);
                }
            }
            _ => {
                let nans = dispatch!(level(), simd => place(simd, keys, keying.nan, places));
                match rule {
                    Rule::First { by_index: true, .. } => placed_before(places, k, indices),
                    Rule::Nth(_) => placed_at(places, nans, rule, indices),
                    _ => in_order(places, nans, (rule, ranks), indices),
                }
            }
        }
        for (lane, (values, indices)) in
            values.chunks_exact_mut(k).zip(indices.chunks_exact(k)).enumerate()
        {
            for (value, &index) in values.iter_mut().zip(indices) {
                *value = elements[index as usize][lane % TOGETHER];
            }
        }
    }
}

/// Whether all rows have a NaN, and then writes where their first ones are.
fn first_nans<K: Key>(keys: &[Line<K>], nan: Option<K>, indices: &mut [u32]) -> bool {
    let Some(nan) = nan else { return false };
    let firsts = dispatch!(level(), simd => {
        let lanes = Lanes::<_, K>::new(simd);
        let mut firsts = [lanes.splat(K::MAX); TOGETHER];
        for (column, line) in keys.iter().enumerate().rev() {
            let (line, column) = (lanes.load(line), lanes.splat(K::wrap(column as u64)));
            for part in lanes.parts() {
                firsts[part] = line[part].simd_eq(lanes.splat(nan)).select(column, firsts[part]);
            }
        }
        lanes.store(&firsts)
    });
    !firsts.contains(&K::MAX) && {
        write_columns(firsts, indices);
        true
    }
}

/// Writes the first `k` columns of each row's stable order, with a pass for each.
#[inline(always)]
fn leaders<S: Simd, K: Key>(simd: S, keys: &[Line<K>], k: usize, indices: &mut [u32]) {
    let lanes = Lanes::<S, K>::new(simd);
    // The least key that is left, and the first column that may have it.
    let (mut floors, mut starts) = ([lanes.zero; TOGETHER], [lanes.zero; TOGETHER]);
    for place in 0..k {
        let (mut least, mut columns) = ([lanes.splat(K::MAX); TOGETHER], [lanes.zero; TOGETHER]);
        for (column, line) in keys.iter().enumerate().rev() {
            let (line, column) = (lanes.load(line), lanes.splat(K::wrap(column as u64)));
            for part in lanes.parts() {
                let (key, floor) = (line[part], floors[part]);
                let is_left =
                    key.simd_gt(floor) | (key.simd_eq(floor) & column.simd_ge(starts[part]));
                let wins = is_left & key.simd_le(least[part]);
                least[part] = wins.select(key, least[part]);
                columns[part] = wins.select(column, columns[part]);
            }
        }
        for part in lanes.parts() {
            (floors[part], starts[part]) = (least[part], columns[part] + lanes.splat(K::ONE));
        }
        for (index, column) in indices[place..].iter_mut().step_by(k).zip(lanes.store(&columns)) {
            *index = column.widen() as u32;
        }
    }
}

/// Lists each row's columns whose place is below `k`.
fn placed_before<K: Key>(places: &[Line<K>], k: usize, indices: &mut [u32]) {
    for (lane, indices) in (0..TOGETHER).zip(indices.chunks_exact_mut(k)) {
        let mask = places
            .iter()
            .rev()
            .fold(0, |mask, line| mask << 1 | u64::from(line[lane].widen() < k as u64));
        indices.iter_mut().zip(ones(mask)).for_each(|(index, column)| *index = column as u32);
    }
}

/// Writes the column at the one place that `rule` asks of each row.
fn placed_at<K: Key>(places: &[Line<K>], nans: Line<K>, rule: Rule, indices: &mut [u32]) {
    let columns = dispatch!(level(), simd => {
        let (lanes, mut wanted) = (Lanes::<_, K>::new(simd), [K::ZERO; TOGETHER]);
        for (wanted, nans) in wanted.iter_mut().zip(nans) {
            let mut rank = [0];
            wanted_ranks((rule, &[]), places.len(), || nans.widen() as usize, &mut rank);
            *wanted = K::wrap(rank[0].into());
        }
        let (wanted, mut columns) = (lanes.load(&wanted), [lanes.zero; TOGETHER]);
        for (column, line) in places.iter().enumerate() {
            let (line, column) = (lanes.load(line), lanes.splat(K::wrap(column as u64)));
            for part in lanes.parts() {
                columns[part] = line[part].simd_eq(wanted[part]).select(column, columns[part]);
            }
        }
        lanes.store(&columns)
    });
    write_columns(columns, indices);
}

/// Writes the columns at the places that `rule` asks for, from each row's whole order.
fn in_order<K: Key>(
    places: &[Line<K>],
    nans: Line<K>,
    (rule, ranks): (Rule, &[u32]),
    indices: &mut [u32],
) {
    let mut orders = [[0u8; LONGEST]; TOGETHER];
    for (column, places) in (0..).zip(places) {
        for (order, place) in orders.iter_mut().zip(places) {
            order[place.widen() as usize % LONGEST] = column;
        }
    }
    for ((indices, order), nans) in indices.chunks_exact_mut(rule.count()).zip(&orders).zip(nans) {
        if let Rule::First { .. } = rule {
            indices.iter_mut().zip(order).for_each(|(index, &column)| *index = column.into());
        } else {
            wanted_ranks((rule, ranks), places.len(), || nans.widen() as usize, indices);
            indices.iter_mut().for_each(|index| *index = order[*index as usize].into());
        }
    }
}

fn write_columns<K: Key>(columns: Line<K>, indices: &mut [u32]) {
    indices.iter_mut().zip(columns).for_each(|(index, column)| *index = column.widen() as u32);
}

/// Gives each key its place in its row's stable order, and returns each row's number of NaNs.
#[inline(always)]
fn place<S: Simd, K: Key>(
    simd: S,
    keys: &[Line<K>],
    nan: Option<K>,
    places: &mut [Line<K>],
) -> Line<K> {
    let lanes = Lanes::<S, K>::new(simd);
    let mut nans = [lanes.zero; TOGETHER];
    for (column, line) in keys.iter().enumerate() {
        let (earlier, own) = places[..=column].split_at_mut(column);
        let mut sums = [lanes.splat(K::wrap(column as u64)); TOGETHER];
        let line = lanes.load(line);
        for (other, places) in keys.iter().zip(earlier) {
            let (other, mut moved) = (lanes.load(other), lanes.load(places));
            for part in lanes.parts() {
                let passed = lanes.count(other[part].simd_gt(line[part]));
                moved[part] += passed;
                sums[part] -= passed;
            }
            *places = lanes.store(&moved);
        }
        own[0] = lanes.store(&sums);
        if let Some(nan) = nan {
            for part in lanes.parts() {
                nans[part] += lanes.count(line[part].simd_eq(lanes.splat(nan)));
            }
        }
    }
    lanes.store(&nans)
}

fn modes<K: Key>(keys: &[Line<K>], nan: Option<K>, indices: &mut [u32]) {
    write_columns(dispatch!(level(), simd => mode_columns(simd, keys, nan)), indices);
}

/// A value's first occurrence has the most equal keys after it.
#[inline(always)]
fn mode_columns<S: Simd, K: Key>(simd: S, keys: &[Line<K>], nan: Option<K>) -> Line<K> {
    let lanes = Lanes::<S, K>::new(simd);
    let (mut best, mut most, mut columns) =
        (lanes.load(&keys[0]), [lanes.zero; TOGETHER], [lanes.zero; TOGETHER]);
    for (column, line) in keys.iter().enumerate() {
        let (line, mut counts) = (lanes.load(line), [lanes.zero; TOGETHER]);
        for other in &keys[column + 1..] {
            let other = lanes.load(other);
            for part in lanes.parts() {
                counts[part] += lanes.count(other[part].simd_eq(line[part]));
            }
        }
        for part in lanes.parts() {
            let count = match nan {
                Some(nan) => line[part].simd_eq(lanes.splat(nan)).select(lanes.zero, counts[part]),
                None => counts[part],
            };
            let wins = count.simd_gt(most[part])
                | (count.simd_eq(most[part]) & line[part].simd_lt(best[part]));
            best[part] = wins.select(line[part], best[part]);
            most[part] = wins.select(count, most[part]);
            columns[part] = wins.select(lanes.splat(K::wrap(column as u64)), columns[part]);
        }
    }
    lanes.store(&columns)
}
