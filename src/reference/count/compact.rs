//! Graph id compaction with the standard collections.

use std::collections::{HashMap, HashSet};

use crate::op::{Compaction, IdOrder};
use crate::reference::element::Element;
use crate::reference::{Array, status, vector};

pub(super) fn compact(inputs: &[Array], op: &Compaction) -> Vec<Array> {
    let Compaction { order, ref bounds, ref edges, .. } = *op;
    let (inputs, indptrs) = inputs.split_at(inputs.len() - edges.len());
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
    for (indptr, &edges) in indptrs.iter().zip(edges) {
        let (offsets, edges) =
            (Vec::from_iter(indptr.iter().map(|x| x.as_integer())), edges as i128);
        faults.extend(offsets.iter().enumerate().map(|(at, &offset)| {
            let in_step = if at == 0 { offset == 0 } else { offset >= offsets[at - 1] };
            !in_step || offset > edges || (at + 1 == offsets.len() && offset != edges)
        }));
    }
    outputs.push(status(&lens, faults.into_iter().position(|faulty| faulty)));
    outputs
}

/// Cuts the inputs into entries, and joins their results.
pub(super) fn joined(inputs: &[Array], op: &Compaction) -> Vec<Array> {
    let mut rest = [0, 1, 2].map(|role| inputs[role].iter().copied());
    let mut cut =
        |lens: &[usize; 3]| [0, 1, 2].map(|role| vector(rest[role].by_ref().take(lens[role])));
    let mut parts = compact(&Vec::from_iter(op.joined.iter().flat_map(&mut cut)), op);
    let status = parts.pop().expect("a status");
    let mut outputs = [Vec::new(), Vec::new(), Vec::new()];
    for (entry, len) in parts.chunks(3).zip(&status) {
        outputs[0].extend(entry[0].iter().take(len.as_integer() as usize));
        outputs[1].extend(&entry[1]);
        outputs[2].extend(&entry[2]);
    }
    outputs[0].resize(inputs[0].len() + inputs[1].len(), Element::ZERO);
    outputs.into_iter().map(vector).chain([status]).collect()
}
