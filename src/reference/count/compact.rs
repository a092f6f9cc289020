//! Graph id compaction with the standard collections.

use std::collections::{HashMap, HashSet};

use crate::op::IdOrder;
use crate::reference::element::Element;
use crate::reference::{Array, status, vector};

pub(super) fn compact(inputs: &[Array], order: IdOrder, bounds: &[u64]) -> Vec<Array> {
    let (mut outputs, mut lens, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (number, entry) in inputs.chunks(3).enumerate() {
        let [seeds, src, dst] =
            [0, 1, 2].map(|i| Vec::from_iter(entry[i].iter().map(|id| id.as_integer())));

        let mut seen: HashSet<i128> = seeds.iter().copied().collect();
        let mut others: Vec<i128> = src.iter().copied().filter(|&id| seen.insert(id)).collect();
        if order == IdOrder::Ascending {
            others.sort();
        }
        let mut unique = [&seeds[..], &others].concat();
        let mut places = HashMap::new();
        for (place, &id) in unique.iter().enumerate() {
            places.entry(id).or_insert(place);
        }

        let in_bounds =
            |id: &i128| bounds.get(number).is_none_or(|&bound| (0..bound.into()).contains(id));
        faults.extend(
            [&seeds, &src, &dst]
                .into_iter()
                .flatten()
                .map(|id| !in_bounds(id) || !seen.contains(id)),
        );
        lens.push(unique.len());
        unique.resize(seeds.len() + src.len(), 0);
        outputs.push(vector(unique.into_iter().map(Element::integer)));
        for ids in [src, dst] {
            outputs
                .push(vector(ids.iter().map(|id| Element::index(*places.get(id).unwrap_or(&0)))));
        }
    }
    outputs.push(status(&lens, faults.into_iter().position(|faulty| faulty)));
    outputs
}
