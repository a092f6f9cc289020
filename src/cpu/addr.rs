//! The rank-1 update, in one pass.

use std::num::Wrapping;

use burn::tensor::Bytes;

use super::Input;
use super::buffer::filled;
use super::number::{Number, with_float};
use super::parallel::{fill_rows, pieces};
use super::simd::vectorised;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

/// The matrix that is updated.
pub(crate) enum Updated<'a> {
    Borrowed(Input<'a>),
    /// Dense storage, which becomes the result.
    Owned(Bytes),
}

type Operands<'a> = (Updated<'a>, [Input<'a>; 2]);
/// With no beta, `m` is not read.
type Factors = (Option<Factor>, Factor);

pub(crate) fn addr(inputs: Operands, beta: Factor, alpha: Factor) -> Bytes {
    let (dtype, factors) = (inputs.1[0].dtype, ((!beta.is_zero()).then_some(beta), alpha));
    if dtype.is_bool() {
        return with_word!(dtype, bools(inputs, factors));
    }
    with_float!(dtype, numbers(inputs, factors), with_word!(dtype, numbers(inputs, factors)))
}

fn numbers<T: Number>(inputs: Operands, factors: Factors) -> Bytes {
    update(inputs, factors, T::wide, T::narrow)
}

/// Capping at 1 turns sums and products into or and and.
fn bools<W: Word + Number<Wide = Wrapping<W>>>(inputs: Operands, factors: Factors) -> Bytes {
    update(inputs, factors, |x: W| Wrapping(x.min(W::wrap(1))), |x| x.0.min(W::wrap(1)))
}

fn update<T: Number>(
    (m, [u, v]): Operands,
    (beta, alpha): Factors,
    load: impl Fn(T) -> T::Wide + Sync,
    store: impl Fn(T::Wide) -> T + Sync,
) -> Bytes {
    let (beta, alpha) = (beta.map(T::factor), T::factor(alpha));
    let [u, v] = [u, v].map(|vector| Rows::<T>::innermost(vector).dense());
    let fill = |source: Option<&Rows<T>>, first: usize, block: &mut [T]| {
        let rows = first / v.len()..u.len();
        let mut source = source.map(|m| (m, m.starts(rows), Vec::new()));
        vectorised(
            #[inline(always)]
            || {
                for (row, column, output) in pieces(first, block, v.len()) {
                    let (scale, columns) = (alpha * load(u[row]), column..column + output.len());
                    let pairs = output.iter_mut().zip(&v[columns.clone()]);
                    match (beta, &mut source) {
                        (None, _) => {
                            for (output, &v) in pairs {
                                *output = store(scale * load(v));
                            }
                        }
                        (Some(beta), None) => {
                            for (m, &v) in pairs {
                                *m = store(beta * load(*m) + scale * load(v));
                            }
                        }
                        (Some(beta), Some((m, starts, copy))) => {
                            let start = starts.next().expect("a start for each row");
                            for ((output, &v), &m) in pairs.zip(m.part(start, columns, copy)) {
                                *output = store(beta * load(m) + scale * load(v));
                            }
                        }
                    }
                }
            },
        );
    };
    match m {
        // An empty allocation need not be aligned.
        Updated::Owned(bytes) if bytes.is_empty() => bytes,
        Updated::Owned(mut bytes) => {
            let m = bytemuck::cast_slice_mut(&mut bytes);
            fill_rows(m, 1, 1, |first, block| fill(None, first, block));
            bytes
        }
        Updated::Borrowed(m) => {
            let source = Rows::innermost(m);
            let fill = |first, block: &mut [T]| fill(Some(&source), first, block);
            Bytes::from_elems(filled(u.len() * v.len(), 1, 1, fill))
        }
    }
}
