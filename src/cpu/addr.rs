//! The rank-1 update, in one pass.

use std::num::Wrapping;

use burn::tensor::Bytes;
use fearless_simd::{Simd, dispatch};

use super::Input;
use super::buffer::overwritten;
use super::elementwise::BATCH;
use super::number::{Number, with_float};
use super::parallel::{fill_rows, pieces};
use super::simd::level;
use super::staged::{STAGE, Stage};
use super::strided::stored_in;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Factor;

/// Shorter rows are not worth a loop each, so both vectors are spread over a batch of them.
const SHORT_ROW: usize = 6;
/// The same for halves, which are slow to convert without vectors.
const SHORT_HALVES: usize = 24;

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
    update::<T>(inputs, factors, Number::wide, Number::narrow)
}

/// Capping at 1 turns sums and products into or and and.
fn bools<W: Word + Number<Wide = Wrapping<W>, Seen = W>>(
    inputs: Operands,
    factors: Factors,
) -> Bytes {
    update::<W>(inputs, factors, |x: W| Wrapping(x.min(W::wrap(1))), |x| x.0.min(W::wrap(1)))
}

fn update<T: Number>(
    (m, [u, v]): Operands,
    (beta, alpha): Factors,
    load: impl Fn(T::Seen) -> T::Wide + Sync,
    store: impl Fn(T::Wide) -> T::Seen + Sync,
) -> Bytes {
    let (beta, alpha) = (beta.map(T::factor), T::factor(alpha));
    let [u, v] = [u, v].map(|vector| Rows::<T>::innermost(vector).dense());
    let (shape, len) = ([u.len(), v.len()], v.len());
    let u_rows = Rows::<T>::innermost(stored_in(&u, &shape, &[1, 0]));
    let is_short = len < if size_of::<T>() == 2 { SHORT_HALVES } else { SHORT_ROW };
    let repeats = if is_short { (BATCH.min(u.len() * len) / len.max(1)) + 2 } else { 0 };
    let v_rows = v.repeat(repeats);
    let fill = |m: Option<&Rows<T>>, first: usize, block: &mut [T]| {
        let (mut m_copy, mut u_copy) = (Vec::new(), Vec::new());
        let m = m.filter(|_| beta.is_some());
        let formula = Formula { alpha, beta, load: &load, store: &store };
        dispatch!(level(), simd => {
            let mut stages = [STAGE; 3];
            if is_short {
                for (first, output) in (first..).step_by(BATCH).zip(block.chunks_mut(BATCH)) {
                    let batch = first..first + output.len();
                    let u = Column::Spread(u_rows.flat(batch.clone(), &mut u_copy));
                    let m = m.map(|m| m.flat(batch, &mut m_copy));
                    formula.apply(simd, (m, u, &v_rows[first % len..]), output, &mut stages);
                }
                return;
            }
            let mut starts = m.map(|m| m.starts(first / len..u.len()));
            for (row, column, output) in pieces(first, block, len) {
                let m = m.zip(starts.as_mut().and_then(Iterator::next));
                let columns = column..column + output.len();
                let m = m.map(|(m, start)| m.part(start, columns, &mut m_copy));
                formula.apply(simd, (m, Column::One(u[row]), &v[column..]), output, &mut stages);
            }
        });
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
            Bytes::from_elems(overwritten(u.len() * v.len(), 1, 1, fill))
        }
    }
}

/// The elements of `u` for some of the output.
#[derive(Clone, Copy)]
enum Column<'a, T> {
    One(T),
    Spread(&'a [T]),
}

struct Formula<T: Number, L, S> {
    alpha: T::Wide,
    beta: Option<T::Wide>,
    load: L,
    store: S,
}

impl<T: Number, L: Fn(T::Seen) -> T::Wide, S: Fn(T::Wide) -> T::Seen> Formula<T, L, S> {
    /// Without `m`, the `output` holds the old elements.
    #[inline(always)]
    fn apply(
        &self,
        simd: impl Simd,
        (m, u, v): (Option<&[T]>, Column<T>, &[T]),
        output: &mut [T],
        [m_stage, u_stage, v_stage]: &mut [Stage; 3],
    ) {
        let Self { alpha, ref load, .. } = *self;
        T::write(
            simd,
            output,
            self.beta.is_some() && m.is_none(),
            #[inline(always)]
            |first, output| {
                let piece = first..first + output.len();
                let v = T::seen(simd, &v[piece.clone()], v_stage).iter();
                let m = m.map(
                    #[inline(always)]
                    |m| T::seen(simd, &m[piece.clone()], m_stage),
                );
                match u {
                    Column::One(u) => {
                        let scale = alpha * load(T::seen(simd, &[u], u_stage)[0]);
                        self.add(v.map(|&v| scale * load(v)), m, output);
                    }
                    Column::Spread(u) => {
                        let pairs = T::seen(simd, &u[piece], u_stage).iter().zip(v);
                        self.add(pairs.map(|(&u, &v)| alpha * load(u) * load(v)), m, output);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn add(
        &self,
        products: impl Iterator<Item = T::Wide>,
        m: Option<&[T::Seen]>,
        output: &mut [T::Seen],
    ) {
        let (Self { load, store, .. }, pairs) = (self, output.iter_mut().zip(products));
        match (self.beta, m) {
            (None, _) => {
                for (output, product) in pairs {
                    *output = store(product);
                }
            }
            (Some(beta), None) => {
                for (m, product) in pairs {
                    *m = store(beta * load(*m) + product);
                }
            }
            (Some(beta), Some(m)) => {
                for ((output, product), &m) in pairs.zip(m) {
                    *output = store(beta * load(m) + product);
                }
            }
        }
    }
}
