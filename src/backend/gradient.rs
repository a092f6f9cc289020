//! The gradient of each op, in terms of the inner backend.

use burn::backend::TensorMetadata;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::Shape;

use super::calls::{run_one, to_places, triangle, zeros};
use super::operands::Operand;
use super::pullback::{Pullback, at_least_single, in_single};
use super::solve_gradient::Factors;
use super::{ExtraOps, Operands};
use crate::op::{Linalg, Op, Reduction, Rule, Scan, Spec, Spread};
use crate::reducer::stock::Numbers;

/// What it takes to send one output's gradient back to an op's float inputs.
#[derive(Clone, Debug)]
pub(super) enum Gradient<B: ExtraOps> {
    Picked { dim: usize, indices: IntTensor<B>, input: Shape },
    Ranked { dim: usize, indices: IntTensor<B>, input: Shape },
    Addr { u: FloatTensor<B>, v: FloatTensor<B>, beta: f64, alpha: f64 },
    Triangle { upper: bool, input: Shape },
    Lerp { dim: usize, weights: FloatTensor<B> },
    Mean { dim: usize, input: Shape },
    Variance { dim: usize, x: FloatTensor<B>, mean: FloatTensor<B>, correction: usize },
    Numbers { dim: usize, x: FloatTensor<B>, mean: bool },
    Scan { dim: usize, scan: Scan },
    Factor(Factors<B>),
    Solve { factors: Factors<B>, x: FloatTensor<B> },
}

impl<B: Pullback> Gradient<B> {
    /// The gradient of each leading output that has one, from the op's float and int inputs.
    pub fn of(
        op: &Op,
        floats: &[&FloatTensor<B>],
        ints: &[IntTensor<B>],
        outputs: &Operands<B>,
    ) -> Vec<Option<Self>> {
        let (input, first) = (floats[0].shape(), || floats[0].clone());
        match (op, outputs.0.as_slice()) {
            // Ranks can repeat.
            (&Op::Pick { dim, rule: Rule::Ranks { .. }, .. }, [_, Operand::Int(indices)]) => {
                vec![Some(Self::Ranked { dim, indices: indices.clone(), input })]
            }
            (&Op::Pick { dim, .. }, [_, Operand::Int(indices)]) => {
                vec![Some(Self::Picked { dim, indices: indices.clone(), input })]
            }
            (Op::Addr { beta, alpha }, _) => vec![Some(Self::Addr {
                u: floats[1].clone(),
                v: floats[2].clone(),
                beta: beta.float(),
                alpha: alpha.float(),
            })],
            (&Op::Lerp { dim }, _) => vec![Some(Self::Lerp { dim, weights: floats[1].clone() })],
            (Op::LuUnpack, _) => {
                let triangle = |upper| Some(Self::Triangle { upper, input: input.clone() });
                vec![None, triangle(false), triangle(true)]
            }
            (&Op::Reduce { dim, ref reduction }, outputs) => match (reduction, outputs) {
                (Reduction::Extremes { .. }, [_, _, Operand::Int(low), Operand::Int(high)]) => {
                    let picked =
                        |indices| Some(Self::Picked { dim, indices, input: input.clone() });
                    vec![picked(low.clone()), picked(high.clone())]
                }
                (&Reduction::Moments { correction }, [_, Operand::Float(mean)]) => vec![
                    Some(Self::Variance { dim, x: first(), mean: mean.clone(), correction }),
                    Some(Self::Mean { dim, input }),
                ],
                (&Reduction::Numbers(statistic), _) => {
                    vec![Some(Self::Numbers { dim, x: first(), mean: statistic == Numbers::Mean })]
                }
                _ => Vec::new(),
            },
            (&Op::Scan { dim, scan }, _) => {
                vec![Some(Self::Scan { dim, scan: Scan { reverse: !scan.reverse, ..scan } })]
            }
            (Op::Linalg(Linalg::Factor), [Operand::Float(lu), Operand::Int(pivots)]) => {
                vec![Some(Self::Factor(Factors { lu: lu.clone(), pivots: pivots.clone() }))]
            }
            (Op::Linalg(Linalg::Solve), [Operand::Float(x), _]) => {
                let factors = Factors { lu: first(), pivots: ints[0].clone() };
                vec![Some(Self::Solve { factors, x: x.clone() })]
            }
            _ => Vec::new(),
        }
    }

    /// The gradients of the float inputs with the numbers `inputs`. Most ops have only one.
    pub fn apply(&self, inputs: &[usize], grad: FloatTensor<B>) -> Vec<FloatTensor<B>> {
        let only = match self {
            Self::Addr { u, v, beta, alpha } => {
                let to_input = |&input| match input {
                    0 if *beta == 0.0 => zeros::<B>(grad.shape(), &grad),
                    0 if *beta == 1.0 => grad.clone(),
                    0 => B::scaled(grad.clone(), *beta),
                    1 => contract::<B>(grad.clone(), v, 1, *alpha),
                    _ => contract::<B>(grad.clone(), u, 0, *alpha),
                };
                return inputs.iter().map(to_input).collect();
            }
            Self::Solve { factors, x } => return factors.to_system(inputs, x, grad),
            Self::Picked { dim, indices, input } => {
                to_places::<B>(Op::Unpick { dim: *dim }, grad, indices, input)
            }
            Self::Ranked { dim, indices, input } => {
                to_places::<B>(Op::AddAt { dim: *dim }, grad, indices, input)
            }
            // The weights are constants.
            Self::Lerp { dim, weights } => to_ends::<B>(grad, weights, *dim),
            Self::Triangle { upper, input } => triangle::<B>(grad, *upper, input.clone()),
            Self::Mean { dim, input } => {
                let shares = in_single::<B>(grad, |grad| {
                    B::float_div_scalar(grad, (input[*dim] as f64).into())
                });
                B::float_expand(shares, input.clone())
            }
            Self::Variance { dim, x, mean, correction } => {
                let scale = 2.0 / x.shape()[*dim].saturating_sub(*correction) as f64;
                to_rows::<B>(Spread::ByDeviation { scale }, *dim, x, [grad, mean.clone()])
            }
            Self::Numbers { dim, x, mean } => {
                let grad = if *mean { per_number::<B>(grad, x, *dim) } else { grad };
                to_rows::<B>(Spread::ToNumbers, *dim, x, [grad])
            }
            &Self::Scan { dim, scan } => {
                let spec = Spec::new(grad.shape(), grad.dtype());
                run_one::<B>(Op::Scan { dim, scan }, spec, vec![Operand::Float(grad)])
            }
            Self::Factor(factors) => factors.to_matrix(B::combinable(grad)),
        };
        vec![only]
    }
}

fn to_rows<B: ExtraOps>(
    spread: Spread,
    dim: usize,
    x: &FloatTensor<B>,
    reduced: impl IntoIterator<Item = FloatTensor<B>>,
) -> FloatTensor<B> {
    let inputs = [x.clone()].into_iter().chain(reduced).map(Operand::Float).collect();
    run_one::<B>(Op::Spread { dim, spread }, Spec::new(x.shape(), x.dtype()), inputs)
}

fn contract<B: ExtraOps>(
    matrix: FloatTensor<B>,
    vector: &FloatTensor<B>,
    dim: usize,
    scale: f64,
) -> FloatTensor<B> {
    let spec = Spec::new([matrix.shape()[1 - dim]], matrix.dtype());
    let inputs = vec![Operand::Float(matrix), Operand::Float(vector.clone())];
    run_one::<B>(Op::Contract { dim, scale }, spec, inputs)
}

/// Shares the gradient of each point between its start and its end.
fn to_ends<B: Pullback>(
    grad: FloatTensor<B>,
    weights: &FloatTensor<B>,
    dim: usize,
) -> FloatTensor<B> {
    let mut shape = grad.shape();
    let [outer, inner] = [&shape[..dim], &shape[dim + 1..]].map(|dims| dims.iter().product());
    let points = shape[dim];
    shape[dim] *= 2;
    let factors = [
        B::float_reshape(grad, [outer, 1, points, inner].into()),
        B::float_reshape(weights.clone(), [1, 2, points, 1].into()),
    ];
    B::float_reshape(B::product(factors, [outer, 2, points, inner].into()), shape)
}

/// Divides `grad` by the number of elements of `x` that are not NaN.
fn per_number<B: Pullback>(grad: FloatTensor<B>, x: &FloatTensor<B>, dim: usize) -> FloatTensor<B> {
    in_single::<B>(B::combinable(grad), |grad| {
        let op = Op::Reduce { dim, reduction: Reduction::Numbers(Numbers::Count) };
        let spec = Spec::new(grad.shape(), grad.dtype());
        let x = at_least_single::<B>(x.clone());
        B::float_div(grad, run_one::<B>(op, spec, vec![Operand::Float(x)]))
    })
}
