//! The gradient of each op, in terms of the inner backend.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{TensorMetadata, get_device_settings};
use burn::tensor::{DType, Shape, Slice, TensorData};

use super::operands::Operand;
use super::solve_gradient::Factors;
use super::{ExtraOps, Operands};
use crate::op::{Linalg, Op, Reduction, Scan, Spec};
use crate::reducer::stock::Numbers;

/// What it takes to send one output's gradient back to an op's float inputs.
#[derive(Clone, Debug)]
pub(super) enum Gradient<B: ExtraOps> {
    Picked { dim: usize, indices: IntTensor<B>, input: Shape },
    Addr { u: FloatTensor<B>, v: FloatTensor<B>, beta: f64, alpha: f64 },
    Triangle { upper: bool, input: Shape },
    Lerp { shares: FloatTensor<B> },
    Mean { dim: usize, input: Shape },
    Variance { dim: usize, x: FloatTensor<B>, mean: FloatTensor<B>, correction: usize },
    Numbers { dim: usize, x: FloatTensor<B>, mean: bool },
    Scan { dim: usize, scan: Scan },
    Factor(Factors<B>),
    Solve { factors: Factors<B>, x: FloatTensor<B> },
}

impl<B: ExtraOps> Gradient<B> {
    /// The gradient of each leading output that has one, from the op's float and int inputs.
    pub fn of(
        op: &Op,
        floats: &[&FloatTensor<B>],
        ints: &[IntTensor<B>],
        outputs: &Operands<B>,
    ) -> Vec<Option<Self>> {
        let (input, first) = (floats[0].shape(), || floats[0].clone());
        match (op, outputs.0.as_slice()) {
            (&Op::Pick { dim, .. }, [_, Operand::Int(indices)]) => {
                vec![Some(Self::Picked { dim, indices: indices.clone(), input })]
            }
            (Op::Addr { beta, alpha }, _) => vec![Some(Self::Addr {
                u: floats[1].clone(),
                v: floats[2].clone(),
                beta: beta.float(),
                alpha: alpha.float(),
            })],
            (Op::Lerp, _) => vec![Some(Self::Lerp { shares: floats[2].clone() })],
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

    /// The gradient of float input number `input`.
    pub fn apply(&self, input: usize, grad: FloatTensor<B>) -> FloatTensor<B> {
        match self {
            Self::Picked { dim, indices, input } => {
                let spec = Spec::new(input.clone(), grad.dtype());
                let inputs = vec![Operand::Float(grad), Operand::Int(indices.clone())];
                run_one::<B>(Op::Unpick { dim: *dim }, spec, inputs)
            }
            Self::Addr { u, v, beta, alpha } => match input {
                0 if *beta == 0.0 => zeros::<B>(grad.shape(), &grad),
                0 => B::float_mul_scalar(grad, (*beta).into()),
                1 => contract::<B>(grad, v.clone(), 1, *alpha),
                _ => contract::<B>(grad, u.clone(), 0, *alpha),
            },
            // The shares are constants.
            Self::Lerp { shares } => {
                let to_ends = B::float_mul(grad.clone(), shares.clone());
                if input == 0 { B::float_sub(grad, to_ends) } else { to_ends }
            }
            Self::Triangle { upper, input } => triangle::<B>(grad, *upper, input.clone()),
            Self::Mean { dim, input } => {
                let shares = in_single::<B>(grad, |grad, _| {
                    B::float_div_scalar(grad, (input[*dim] as f64).into())
                });
                B::float_expand(shares, input.clone())
            }
            Self::Variance { dim, x, mean, correction } => in_single::<B>(grad, |grad, widen| {
                let scale = 2.0 / x.shape()[*dim].saturating_sub(*correction) as f64;
                B::float_mul(
                    B::float_sub(widen(x), widen(mean)),
                    B::float_mul_scalar(grad, scale.into()),
                )
            }),
            Self::Numbers { dim, x, mean } => numbers::<B>(grad, x, *dim, *mean),
            &Self::Scan { dim, scan } => {
                let spec = Spec::new(grad.shape(), grad.dtype());
                run_one::<B>(Op::Scan { dim, scan }, spec, vec![Operand::Float(grad)])
            }
            Self::Factor(factors) => factors.to_matrix(grad),
            Self::Solve { factors, x } => factors.to_system(x, grad, input == 1),
        }
    }
}

/// Runs an op that has one float output.
pub(super) fn run_one<B: ExtraOps>(op: Op, spec: Spec, inputs: Vec<Operand<B>>) -> FloatTensor<B> {
    B::run(op, vec![spec], Operands(inputs)).0[0].float().expect("a float output").clone()
}

/// Calls `compute(grad, widen)` in at least f32, as a count can overflow a half, and rounds back.
fn in_single<B: ExtraOps>(
    grad: FloatTensor<B>,
    compute: impl FnOnce(FloatTensor<B>, &dyn Fn(&FloatTensor<B>) -> FloatTensor<B>) -> FloatTensor<B>,
) -> FloatTensor<B> {
    let dtype = grad.dtype();
    if dtype.size() >= 4 {
        return compute(grad, &Clone::clone);
    }
    let widen = |x: &FloatTensor<B>| B::float_cast(x.clone(), DType::F32.into());
    B::float_cast(compute(widen(&grad), &widen), dtype.into())
}

/// Gives `grad`, or for a `mean` an equal share of it, to each element of `x` that is not NaN.
fn numbers<B: ExtraOps>(
    mut grad: FloatTensor<B>,
    x: &FloatTensor<B>,
    dim: usize,
    mean: bool,
) -> FloatTensor<B> {
    if mean {
        grad = in_single::<B>(grad, |grad, widen| {
            let op = Op::Reduce { dim, reduction: Reduction::Numbers(Numbers::Count) };
            let counts = run_one::<B>(
                op,
                Spec::new(grad.shape(), grad.dtype()),
                vec![Operand::Float(widen(x))],
            );
            B::float_div(grad, counts)
        });
    }
    let nans = B::float_is_nan(x.clone(), get_device_settings::<B>(&x.device()).bool_dtype);
    B::float_mask_fill(B::float_expand(grad, x.shape()), nans, 0.0.into())
}

pub(super) fn zeros<B: ExtraOps>(shape: Shape, like: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_zeros(shape, &like.device(), like.dtype().into())
}

/// `scale * matrix · vector` over `dim`. A matmul could round the factors to tf32.
fn contract<B: ExtraOps>(
    matrix: FloatTensor<B>,
    vector: FloatTensor<B>,
    dim: usize,
    scale: f64,
) -> FloatTensor<B> {
    let mut dims: [usize; 2] = matrix.shape().dims();
    let result = Shape::new([std::mem::replace(&mut dims[1 - dim], 1)]);
    if matrix.shape().num_elements() == 0 {
        return zeros::<B>(result, &matrix);
    }
    let products = B::float_mul(matrix, B::float_reshape(vector, dims.into()));
    B::float_mul_scalar(B::float_reshape(B::float_sum_dim(products, dim), result), scale.into())
}

/// The part of `grad` on and above the diagonal, or else below it, padded with zeros to `shape`.
pub(super) fn triangle<B: ExtraOps>(
    grad: FloatTensor<B>,
    upper: bool,
    shape: Shape,
) -> FloatTensor<B> {
    let (device, own) = (grad.device(), grad.shape());
    if own.num_elements() == 0 {
        return zeros::<B>(shape, &grad);
    }
    let positions = |dim: usize| {
        let mut line = vec![1; own.rank()];
        line[dim] = own[dim];
        // Under fusion, `arange` is a cumulative sum that takes quadratic time.
        let positions =
            B::int_from_data(TensorData::new((0..own[dim] as i32).collect(), line), &device);
        B::int_expand(positions, own.clone())
    };
    let (row, column) = (positions(own.rank() - 2), positions(own.rank() - 1));
    let bool_dtype = get_device_settings::<B>(&device).bool_dtype;
    let outside = match upper {
        true => B::int_lower(column, row, bool_dtype),
        false => B::int_lower_equal(row, column, bool_dtype),
    };
    let grad = B::float_mask_fill(grad, outside, 0.0.into());
    if own == shape {
        return grad;
    }
    let corner: Vec<Slice> = own.iter().map(|&len| Slice::from(0..len)).collect();
    B::float_slice_assign(zeros::<B>(shape, &grad), &corner, grad)
}
