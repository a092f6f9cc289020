//! Groups of equal elements, from a stable sort.

use crate::reference::element::Element;
use crate::reference::{Array, status, vector};

/// The padded values, first indices, inverse and counts, and the status.
pub(super) fn unique(x: &Array, consecutive: bool) -> Vec<Array> {
    let mut elements: Vec<(usize, Element)> = x.iter().copied().enumerate().collect();
    if !consecutive {
        elements.sort_by(|a, b| a.1.compare(b.1));
    }
    let groups: Vec<_> =
        elements.chunk_by(|a, b| a.1.compare(b.1).is_eq() && !a.1.is_nan()).collect();

    let [mut values, mut firsts, mut inverse, mut counts] =
        [(); 4].map(|()| vec![Element::ZERO; x.len()]);
    for (number, group) in groups.iter().enumerate() {
        values[number] = group[0].1;
        firsts[number] = Element::index(group[0].0);
        counts[number] = Element::index(group.len());
        group.iter().for_each(|&(index, _)| inverse[index] = Element::index(number));
    }
    let inverse = Array::from_shape_vec(x.shape(), inverse).expect("a group for each element");
    vec![vector(values), vector(firsts), inverse, vector(counts), status(&[groups.len()], None)]
}
