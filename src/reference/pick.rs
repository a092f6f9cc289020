//! Sorting, selection and mode, all from the standard library's stable sort.

use ndarray::{ArrayView1, Axis, Zip};

use super::Array;
use super::element::Element;
use crate::op::{Keep, Nans, Nth, Rule};
use crate::order::Order;

pub(super) fn pick(inputs: &[Array], dim: usize, rule: Rule, keep: Keep) -> Vec<Array> {
    let x = &inputs[0];
    let mut shape = x.shape().to_vec();
    shape[dim] = rule.count();
    let mut values = Array::from_elem(shape, Element::ZERO);
    let mut indices = values.clone();
    let axis = Axis(dim);
    Zip::from(x.lanes(axis)).and(values.lanes_mut(axis)).and(indices.lanes_mut(axis)).for_each(
        |row, mut values, mut indices| {
            for (place, index) in
                choose(row, rule, inputs.last().expect("an input")).into_iter().enumerate()
            {
                values[place] = row[index];
                indices[place] = Element::index(index);
            }
        },
    );
    if keep == Keep::Payload {
        for (mut at, index) in indices.indexed_iter_mut() {
            at[dim] = index.as_integer() as usize;
            *index = inputs[1][at];
        }
    }
    let kept = [(keep.values(), values), (keep.indices(), indices)];
    kept.into_iter().filter_map(|(keep, array)| keep.then_some(array)).collect()
}

fn choose(row: ArrayView1<Element>, rule: Rule, ranks: &Array) -> Vec<usize> {
    match rule {
        Rule::First { k, order, by_index } => {
            let mut first = argsort(row, order);
            first.truncate(k);
            if by_index {
                first.sort();
            }
            first
        }
        Rule::Nth(Nth { rank, nans }) => {
            let sorted = argsort(row, Order::Ascending);
            let numbers = row.iter().filter(|element| !element.is_nan()).count();
            vec![match nans {
                Nans::Win if numbers < row.len() => sorted[numbers],
                Nans::Skip => sorted[numbers.saturating_sub(1) / 2],
                Nans::Win | Nans::Last => sorted[rank],
            }]
        }
        Rule::Ranks { .. } => {
            let sorted = argsort(row, Order::Ascending);
            let last = sorted[row.len() - 1];
            let at = |rank: &Element| sorted[rank.as_integer() as u32 as usize];
            ranks.iter().map(|rank| if row[last].is_nan() { last } else { at(rank) }).collect()
        }
        Rule::Mode => {
            let sorted = argsort(row, Order::Ascending);
            let runs = sorted.chunk_by(|&a, &b| row[a].number == row[b].number);
            let longest = runs.reduce(|best, run| if run.len() > best.len() { run } else { best });
            vec![longest.expect("a row has elements")[0]]
        }
    }
}

pub(super) fn argsort(row: ArrayView1<Element>, order: Order) -> Vec<usize> {
    // Indexing a view is slow in a debug build.
    let row = &row.to_vec()[..];
    let mut indices: Vec<usize> = (0..row.len()).collect();
    indices.sort_by(|&a, &b| match order {
        Order::Ascending => row[a].compare(row[b]),
        Order::Descending => row[b].compare(row[a]),
    });
    indices
}

/// `join` takes what is in a place, and the value that goes there.
pub(super) fn unpick(
    values: &Array,
    indices: &Array,
    dim: usize,
    shape: &[usize],
    join: impl Fn(Element, Element) -> Element,
) -> Array {
    let mut x = Array::from_elem(shape, Element::ZERO);
    for (mut at, &value) in values.indexed_iter() {
        at[dim] = indices[&at].as_integer() as usize;
        x[&at] = join(x[&at], value);
    }
    x
}
