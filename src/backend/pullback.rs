//! The steps of gradients that broadcast or mask. They are made of Burn's ops, which a GPU fuses.
//! Flex would run those one by one on a single thread, so it has its own.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{TensorMetadata, get_device_settings};
use burn::tensor::{DType, Shape, Slice, TensorData};

use super::ExtraOps;
use super::operands::{Operand, Operands};
use crate::op::{Op, Spec};

pub(super) trait Pullback: ExtraOps {
    /// Whether Burn may fuse this backend's ops, here or on a server.
    const MAY_FUSE: bool = false;

    /// `x` in a layout that Burn's ops can safely combine with other tensors.
    ///
    /// A transpose can leave a dim of length 1 with a stride of 1. A fused kernel that overwrites such
    /// a tensor gives wrong results. Flattening resets the strides, and copies only if `x` is not dense.
    fn combinable(x: FloatTensor<Self>) -> FloatTensor<Self> {
        let shape = x.shape();
        if !Self::MAY_FUSE || !shape.contains(&1) {
            return x;
        }
        Self::float_reshape(Self::float_reshape(x, [shape.num_elements()].into()), shape)
    }

    fn scaled(grad: FloatTensor<Self>, scale: f64) -> FloatTensor<Self> {
        Self::float_mul_scalar(grad, scale.into())
    }

    /// Halves as f32.
    fn widened(x: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_cast(x, DType::F32.into())
    }

    /// Gives `grad`, which is combinable and reduced along a dim, to each element of `x` but NaNs.
    fn to_numbers(grad: FloatTensor<Self>, x: &FloatTensor<Self>) -> FloatTensor<Self> {
        let bool_dtype = get_device_settings::<Self>(&x.device()).bool_dtype;
        let nans = Self::float_is_nan(Self::combinable(x.clone()), bool_dtype);
        Self::float_mask_fill(Self::float_expand(grad, x.shape()), nans, 0.0.into())
    }

    /// `(x - mean) * grad * scale`, where `grad` and `mean` are reduced along a dim.
    fn by_deviation(
        grad: FloatTensor<Self>,
        [x, mean]: [&FloatTensor<Self>; 2],
        scale: f64,
    ) -> FloatTensor<Self> {
        let [grad, x] = [grad, x.clone()].map(Self::combinable);
        in_single::<Self>(grad, |grad, widen| {
            let deviations = Self::float_sub(widen(&x), widen(mean));
            Self::float_mul(deviations, Self::float_mul_scalar(grad, scale.into()))
        })
    }

    /// `grad * weights`, both of which are broadcast to `shape`.
    fn product([grad, weights]: [FloatTensor<Self>; 2], _shape: Shape) -> FloatTensor<Self> {
        Self::float_mul(grad, weights)
    }

    /// The part of `grad` on and above the diagonal, or else below it, padded with zeros to `shape`.
    fn triangle(grad: FloatTensor<Self>, upper: bool, shape: Shape) -> FloatTensor<Self> {
        let (device, own) = (grad.device(), grad.shape());
        if own.num_elements() == 0 {
            return zeros::<Self>(shape, &grad);
        }
        let positions = |dim: usize| {
            let mut line = vec![1; own.rank()];
            line[dim] = own[dim];
            // Under fusion, `arange` is a cumulative sum that takes quadratic time.
            let positions = TensorData::new((0..own[dim] as i32).collect(), line);
            Self::int_expand(Self::int_from_data(positions, &device), own.clone())
        };
        let (row, column) = (positions(own.rank() - 2), positions(own.rank() - 1));
        let bool_dtype = get_device_settings::<Self>(&device).bool_dtype;
        let outside = match upper {
            true => Self::int_lower(column, row, bool_dtype),
            false => Self::int_lower_equal(row, column, bool_dtype),
        };
        let grad = Self::float_mask_fill(Self::combinable(grad), outside, 0.0.into());
        if own == shape {
            return grad;
        }
        let corner: Vec<Slice> = own.iter().map(|&len| Slice::from(0..len)).collect();
        Self::float_slice_assign(zeros::<Self>(shape, &grad), &corner, grad)
    }
}

#[cfg(feature = "cube")]
impl Pullback for burn_cubecl::CubeBackend {}

#[cfg(any(feature = "cube", feature = "remote"))]
impl<B: burn_fusion::FusionBackend + super::fusion::Queue> Pullback for burn_fusion::Fusion<B> {
    const MAY_FUSE: bool = true;
}

#[cfg(feature = "ndarray")]
impl Pullback for burn::backend::NdArray {}

#[cfg(feature = "remote")]
impl<C: burn_router::RouterChannel> Pullback for burn_router::BackendRouter<C> {
    const MAY_FUSE: bool = true;
}

#[cfg(feature = "flex")]
mod flex {
    use burn::backend::ops::FloatTensorOps;
    use burn::backend::{Flex, TensorMetadata};
    use burn::tensor::{DType, Shape};
    use burn_flex::{FlexTensor, Layout};

    use crate::backend::flex::input;
    use crate::cpu::pullback;

    impl super::Pullback for Flex {
        fn scaled(grad: FlexTensor, scale: f64) -> FlexTensor {
            let bytes = pullback::scaled(input(&grad), scale);
            FlexTensor::new(bytes, Layout::contiguous(grad.shape()), grad.dtype())
        }

        fn widened(x: FlexTensor) -> FlexTensor {
            FlexTensor::new(pullback::widened(input(&x)), Layout::contiguous(x.shape()), DType::F32)
        }

        fn to_numbers(grad: FlexTensor, x: &FlexTensor) -> FlexTensor {
            let grad = Self::float_expand(grad, x.shape());
            let bytes = pullback::to_numbers([&grad, x].map(input));
            FlexTensor::new(bytes, Layout::contiguous(x.shape()), x.dtype())
        }

        fn by_deviation(grad: FlexTensor, [x, mean]: [&FlexTensor; 2], scale: f64) -> FlexTensor {
            let [grad, mean] = [grad, mean.clone()].map(|own| Self::float_expand(own, x.shape()));
            let bytes = pullback::by_deviation([&grad, x, &mean].map(input), scale);
            FlexTensor::new(bytes, Layout::contiguous(x.shape()), x.dtype())
        }

        fn product(factors: [FlexTensor; 2], shape: Shape) -> FlexTensor {
            let factors = factors.map(|factor| Self::float_expand(factor, shape.clone()));
            let bytes = pullback::product(factors.each_ref().map(input));
            FlexTensor::new(bytes, Layout::contiguous(shape), factors[0].dtype())
        }

        fn triangle(grad: FlexTensor, upper: bool, shape: Shape) -> FlexTensor {
            let bytes = pullback::triangle(input(&grad), upper, &shape);
            FlexTensor::new(bytes, Layout::contiguous(shape), grad.dtype())
        }
    }
}

/// Calls `compute(grad, widen)` in at least f32, as a count can overflow a half, and rounds back.
pub(super) fn in_single<B: Pullback>(
    grad: FloatTensor<B>,
    compute: impl FnOnce(FloatTensor<B>, &dyn Fn(&FloatTensor<B>) -> FloatTensor<B>) -> FloatTensor<B>,
) -> FloatTensor<B> {
    let dtype = grad.dtype();
    if dtype.size() >= 4 {
        return compute(grad, &Clone::clone);
    }
    let widen = |x: &FloatTensor<B>| B::widened(x.clone());
    B::float_cast(compute(widen(&grad), &widen), dtype.into())
}

/// Runs an op that has one float output.
pub(super) fn run_one<B: ExtraOps>(op: Op, spec: Spec, inputs: Vec<Operand<B>>) -> FloatTensor<B> {
    B::run(op, vec![spec], Operands(inputs)).0[0].float().expect("a float output").clone()
}

/// Runs an op that sends `grad` to the places `indices` of a tensor of shape `input`.
pub(super) fn to_places<B: ExtraOps>(
    op: Op,
    grad: FloatTensor<B>,
    indices: &IntTensor<B>,
    input: &Shape,
) -> FloatTensor<B> {
    let spec = Spec::new(input.clone(), grad.dtype());
    run_one::<B>(op, spec, vec![Operand::Float(grad), Operand::Int(indices.clone())])
}

pub(super) fn zeros<B: ExtraOps>(shape: Shape, like: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_zeros(shape, &like.device(), like.dtype().into())
}
