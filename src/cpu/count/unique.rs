//! Groups equal elements: in a table when their keys lie close together, and else by sorting.

use burn::tensor::Bytes;
use rayon::prelude::*;

use super::flattened;
use crate::cpu::parallel::MIN_TASK;
use crate::cpu::word::{Word, index_bytes, key};
use crate::cpu::{Input, status};
use crate::op::Spec;
use crate::order::Format;

/// A table may have this many keys for each element.
const TABLE_KEYS: u64 = 2;

#[derive(Default)]
struct Groups {
    firsts: Vec<u32>,
    inverse: Vec<u32>,
    counts: Vec<u32>,
}

pub(super) fn unique<W: Word>(x: Input, consecutive: bool, specs: &[Spec]) -> Vec<Bytes> {
    let (format, x) = (Format::of(x.dtype), flattened::<W>(x));
    let keys = || x.par_iter().with_min_len(MIN_TASK).map(|&element| key(element, format));
    let groups = if consecutive {
        Groups::of_runs(x.iter().map(|&element| key(element, format)).zip(0..), x.len(), format)
    } else if let (Some(least), Some(most)) = (keys().min(), keys().max())
        && most - least < TABLE_KEYS * x.len() as u64
        && Some(most) != format.nan_key()
    {
        let code = |element| (key(element, format) - least) as usize;
        Groups::of_codes(&x, (most - least) as usize + 1, code)
    } else {
        let mut pairs: Vec<_> = keys().enumerate().map(|(at, key)| W::pair(key, at)).collect();
        pairs.par_sort_unstable();
        Groups::of_runs(pairs.into_iter().map(W::split), x.len(), format)
    };

    let Groups { mut firsts, inverse, mut counts } = groups;
    let status = status([firsts.len()], None);
    let mut values = bytemuck::zeroed_vec::<W>(x.len());
    values.iter_mut().zip(&firsts).for_each(|(value, &first)| *value = x[first as usize]);
    let mut outputs = vec![Bytes::from_elems(values)];
    if let [_, indices, _, _, _] = specs {
        firsts.resize(x.len(), 0);
        counts.resize(x.len(), 0);
        outputs.extend([firsts, inverse, counts].map(|list| index_bytes(list, indices.dtype)));
    }
    outputs.push(status);
    outputs
}

impl Groups {
    /// From `len` keys with their indices, in an order that has each group together.
    fn of_runs(pairs: impl Iterator<Item = (u64, u32)>, len: usize, format: Format) -> Self {
        let mut groups = Self { inverse: vec![0; len], ..Self::default() };
        let mut previous = None;
        for (key, index) in pairs {
            if previous != Some(key) || previous == format.nan_key() {
                groups.firsts.push(index);
                groups.counts.push(0);
            }
            previous = Some(key);
            let group = groups.counts.len() - 1;
            groups.counts[group] += 1;
            groups.inverse[index as usize] = group as u32;
        }
        groups
    }

    /// From a `code` below `range` that orders the elements.
    fn of_codes<W: Word>(x: &[W], range: usize, code: impl Fn(W) -> usize + Sync) -> Self {
        let mut table = vec![[0u32; 2]; range];
        for (index, &element) in x.iter().enumerate().rev() {
            let [count, first] = &mut table[code(element)];
            (*count, *first) = (*count + 1, index as u32);
        }
        let mut groups = Self::default();
        let mut number = |[count, first]: [u32; 2]| {
            if count > 0 {
                groups.firsts.push(first);
                groups.counts.push(count);
            }
            (groups.counts.len() as u32).wrapping_sub(1)
        };
        let numbers: Vec<u32> = table.into_iter().map(&mut number).collect();
        let elements = x.par_iter().with_min_len(MIN_TASK);
        Self { inverse: elements.map(|&element| numbers[code(element)]).collect(), ..groups }
    }
}
