//! The ops that count or number equal elements.

mod compact;
mod unique;

use super::element::Element;
use super::{Array, status, vector};
use crate::op::{Count, Spec};

pub(super) fn run(op: &Count, specs: &[Spec], inputs: &[Array]) -> Vec<Array> {
    match *op {
        Count::Compact(ref op) if op.joined.is_empty() => compact::compact(inputs, op),
        Count::Compact(ref op) => compact::joined(inputs, op),
        Count::Unique { consecutive, .. } => {
            let mut outputs = unique::unique(&inputs[0], consecutive);
            outputs.drain(specs.len() - 1..outputs.len() - 1);
            outputs
        }
        Count::Bincount => bincount(&inputs[0], specs[0].shape[0]),
    }
}

fn bincount(ids: &Array, bins: usize) -> Vec<Array> {
    let (mut counts, mut fault) = (vec![0; bins], None);
    for (position, id) in ids.iter().enumerate() {
        match usize::try_from(id.as_integer()).ok().and_then(|bin| counts.get_mut(bin)) {
            Some(count) => *count += 1,
            None => fault = fault.or(Some(position)),
        }
    }
    vec![vector(counts.into_iter().map(Element::index)), status(&[], fault)]
}
