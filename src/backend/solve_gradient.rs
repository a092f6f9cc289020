//! The gradients of `lu_factor` and `lu_solve`, from substitutions and products.

use std::ops::Range;

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::{DType, Slice};

use super::ExtraOps;
use super::calls::{packed, run_one, to_places, triangle, zeros};
use super::operands::{Operand, Operands};
use super::pullback::Pullback;
use crate::op::{Linalg, Op, STATUS_DTYPE, Spec, Triangle};

/// The factors of `A = P L U`.
#[derive(Clone, Debug)]
pub(super) struct Factors<B: ExtraOps> {
    pub lu: FloatTensor<B>,
    pub pivots: IntTensor<B>,
}

impl<B: Pullback> Factors<B> {
    /// The gradient of `A`, from that of the packed factors.
    pub fn to_matrix(&self, grad: FloatTensor<B>) -> FloatTensor<B> {
        let (shape, lu) = (grad.shape(), &self.lu);
        let (down, across) = (shape.rank() - 2, shape.rank() - 1);
        let (m, n, k) = (shape[down], shape[across], shape[down].min(shape[across]));
        if shape.num_elements() == 0 {
            return grad;
        }
        let (square, own) = (part::<B>(lu, 0..k, 0..k), part::<B>(&grad, 0..k, 0..k));
        let (l, u) = (masked::<B>(square.clone(), false), masked::<B>(square.clone(), true));
        let mut lower = B::float_add(own.clone(), product::<B>(B::float_transpose(l), own.clone()));
        let mut upper = product::<B>(own, B::float_transpose(u));
        if n > k {
            let rest = B::float_transpose(part::<B>(lu, 0..k, k..n));
            lower = B::float_sub(lower, product::<B>(part::<B>(&grad, 0..k, k..n), rest));
        }
        if m > k {
            let rest = B::float_transpose(part::<B>(lu, k..m, 0..k));
            upper = B::float_sub(upper, product::<B>(rest, part::<B>(&grad, k..m, 0..k)));
        }
        let core = packed::<B>(lower, upper);

        let over_l = |x| substitute_transposed::<B>(square.clone(), x, Triangle::L);
        let over_u = |x| {
            B::float_transpose(substitute::<B>(square.clone(), B::float_transpose(x), Triangle::U))
        };
        self.permuted(match (m > k, n > k) {
            (true, _) => {
                over_u(B::float_cat(vec![over_l(core), part::<B>(&grad, k..m, 0..k)], down))
            }
            (_, true) => {
                over_l(B::float_cat(vec![over_u(core), part::<B>(&grad, 0..k, k..n)], across))
            }
            _ => over_l(over_u(core)),
        })
    }

    /// The gradients of `inputs`, from that of the solution `x`. The packed factors are input 0, and
    /// the right sides input 1.
    pub fn to_system(
        &self,
        inputs: &[usize],
        x: &FloatTensor<B>,
        grad: FloatTensor<B>,
    ) -> Vec<FloatTensor<B>> {
        if grad.shape().num_elements() == 0 {
            return inputs
                .iter()
                .map(|&input| zeros::<B>([&self.lu, x][input].shape(), x))
                .collect();
        }
        let past_u = substitute_transposed::<B>(self.lu.clone(), grad, Triangle::U);
        let past_l = substitute_transposed::<B>(self.lu.clone(), past_u.clone(), Triangle::L);
        let to_factors = || {
            let negated = B::scaled(x.clone(), -1.0);
            let halfway = product::<B>(masked::<B>(self.lu.clone(), true), negated.clone());
            let lower = product::<B>(past_l.clone(), B::float_transpose(halfway));
            packed::<B>(lower, product::<B>(past_u.clone(), B::float_transpose(negated)))
        };
        let to_input =
            |&input| if input == 0 { to_factors() } else { self.permuted(past_l.clone()) };
        inputs.iter().map(to_input).collect()
    }

    /// `P x`
    fn permuted(&self, x: FloatTensor<B>) -> FloatTensor<B> {
        let (shape, dim) = (x.shape(), x.shape().rank() - 2);
        let specs =
            vec![Spec::new(shape[..=dim].to_vec(), DType::I32), Spec::new([1], STATUS_DTYPE)];
        let outputs =
            B::run(Op::Permutation, specs, Operands(vec![Operand::Int(self.pivots.clone())]));
        let Operand::Int(order) = &outputs.0[0] else { unreachable!("permutations are ints") };
        let order = B::int_reshape(order.clone(), [&shape[..=dim], &[1]].concat().into());
        to_places::<B>(Op::Unpick { dim }, x, &B::int_expand(order, shape.clone()), &shape)
    }
}

fn part<B: ExtraOps>(
    x: &FloatTensor<B>,
    rows: Range<usize>,
    columns: Range<usize>,
) -> FloatTensor<B> {
    let shape = x.shape();
    let batch = shape[..shape.rank() - 2].iter().map(|&len| 0..len);
    B::float_slice(x.clone(), &batch.chain([rows, columns]).map(Slice::from).collect::<Vec<_>>())
}

fn masked<B: ExtraOps>(x: FloatTensor<B>, upper: bool) -> FloatTensor<B> {
    let shape = x.shape();
    triangle::<B>(x, upper, shape)
}

fn product<B: ExtraOps>(a: FloatTensor<B>, b: FloatTensor<B>) -> FloatTensor<B> {
    let (mut shape, last) = (a.shape(), a.shape().rank() - 1);
    shape[last] = b.shape()[last];
    let spec = Spec::new(shape, a.dtype());
    run_one::<B>(Op::Linalg(Linalg::Product), spec, vec![Operand::Float(a), Operand::Float(b)])
}

fn substitute<B: ExtraOps>(
    t: FloatTensor<B>,
    b: FloatTensor<B>,
    triangle: Triangle,
) -> FloatTensor<B> {
    let (op, spec) = (Op::Linalg(Linalg::Substitute(triangle)), Spec::new(b.shape(), b.dtype()));
    run_one::<B>(op, spec, vec![Operand::Float(t), Operand::Float(b)])
}

/// Solves with the transpose of a `triangle` of `t`.
fn substitute_transposed<B: ExtraOps>(
    t: FloatTensor<B>,
    b: FloatTensor<B>,
    triangle: Triangle,
) -> FloatTensor<B> {
    substitute::<B>(B::float_transpose(t), b, Triangle { upper: !triangle.upper, ..triangle })
}
