//! The gradient of each op, in terms of the inner backend.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{TensorMetadata, get_device_settings};
use burn::tensor::{Shape, Slice, TensorData};

use super::operands::Operand;
use super::{ExtraOps, Operands};
use crate::op::{Op, Spec};

/// What it takes to send one output's gradient back to an op's float inputs.
#[derive(Clone, Debug)]
pub(super) enum Gradient<B: ExtraOps> {
    Picked { dim: usize, indices: IntTensor<B>, input: Shape },
    Addr { u: FloatTensor<B>, v: FloatTensor<B>, beta: f64, alpha: f64 },
    Triangle { upper: bool, input: Shape },
    Lerp { shares: FloatTensor<B> },
}

impl<B: ExtraOps> Gradient<B> {
    /// The gradient of each leading output that has one.
    pub fn of(op: &Op, floats: &[&FloatTensor<B>], outputs: &Operands<B>) -> Vec<Option<Self>> {
        let input = floats[0].shape();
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
            _ => Vec::new(),
        }
    }

    /// The gradient of float input number `input`.
    pub fn apply(&self, input: usize, grad: FloatTensor<B>) -> FloatTensor<B> {
        match self {
            Self::Picked { dim, indices, input } => {
                let spec = Spec::new(input.clone(), grad.dtype());
                let inputs = Operands(vec![Operand::Float(grad), Operand::Int(indices.clone())]);
                let outputs = B::run(Op::Unpick { dim: *dim }, vec![spec], inputs);
                outputs.0[0].float().expect("a float output").clone()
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
        }
    }
}

fn zeros<B: ExtraOps>(shape: Shape, like: &FloatTensor<B>) -> FloatTensor<B> {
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
fn triangle<B: ExtraOps>(grad: FloatTensor<B>, upper: bool, shape: Shape) -> FloatTensor<B> {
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
