//! The CPU path: strided slices in, dense buffers out.

mod addr;
mod buffer;
mod count;
mod elementwise;
mod halves;
mod keys;
mod lerp;
mod lu;
mod masks;
mod number;
mod parallel;
mod pick;
#[cfg(feature = "autodiff")]
pub(crate) mod pullback;
mod rank;
mod reduce;
mod scan;
mod search;
pub(crate) mod simd;
mod solve;
mod spread;
mod squeeze;
mod staged;
#[cfg(feature = "testing")]
pub(crate) mod stream;
mod strided;
mod top_p;
mod triangles;
mod unpick;
mod view;
mod word;

use burn::tensor::{Bytes, DType};

use crate::op::{NO_FAULT, Op, Rule, Spec};
pub(crate) use addr::{Updated, addr};
use word::with_word;

/// A tensor's storage and layout. Offsets and strides count elements.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub offset: usize,
    pub shape: &'a [usize],
    pub strides: &'a [isize],
}

pub(crate) fn run(op: &Op, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let first = inputs[0];
    match *op {
        Op::Pick { dim, rule: Rule::First { k: 1, order, .. }, keep } if inputs.len() == 1 => {
            reduce::first(first, dim, order, keep, specs)
        }
        Op::Pick { dim, rule, keep } => {
            with_word!(first.dtype, pick::pick(inputs, dim, rule, keep, specs))
        }
        Op::Unpick { dim } => {
            vec![with_word!(first.dtype, unpick::unpick(first, inputs[1], dim, &specs[0]))]
        }
        Op::AddAt { dim } => {
            vec![with_word!(inputs[1].dtype, unpick::add_at(first, inputs[1], dim, &specs[0]))]
        }
        Op::TopP { dim, spare_share } => {
            vec![top_p::top_p_mask(first, dim, spare_share, &specs[0])]
        }
        Op::Lerp { dim } => vec![lerp::lerp(first, inputs[1], dim)],
        Op::Contract { dim, scale } => vec![reduce::contract(first, inputs[1], dim, scale)],
        Op::Spread { dim, spread } => vec![spread::spread(inputs, dim, spread)],
        Op::Triangles { lower, upper } => {
            vec![with_word!(
                first.dtype,
                triangles::triangles(inputs, [lower, upper], &specs[0].shape)
            )]
        }
        Op::Addr { beta, alpha } => {
            vec![addr((Updated::Borrowed(first), [inputs[1], inputs[2]]), beta, alpha)]
        }
        Op::Permutation => lu::permutation(first, &specs[0]).into(),
        Op::LuUnpack => with_word!(first.dtype, lu::lu_unpack(first, inputs[1])).into(),
        Op::Linalg(op) => solve::run(op, specs, inputs),
        Op::Reduce { dim, ref reduction } => reduce::reduce(first, dim, reduction, specs),
        Op::Scan { dim, scan } => vec![scan::scan(first, dim, scan)],
        Op::Search(side) => {
            vec![with_word!(first.dtype, search::search(first, inputs[1], side, &specs[0]))]
        }
        Op::Count(ref op) => count::run(op, specs, inputs),
        Op::Truncate => unreachable!("a view, which the backend makes"),
    }
}

fn status(lens: impl IntoIterator<Item = usize>, fault: Option<usize>) -> Bytes {
    let fault = fault.map_or(NO_FAULT, |position| position as i32);
    Bytes::from_elems(lens.into_iter().map(|len| len as i32).chain([fault]).collect())
}
