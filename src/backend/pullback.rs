//! The arithmetic of gradients. It is made of Burn's ops, which a GPU fuses. Flex would run those
//! one by one on a single thread, so it has its own.

use burn::backend::TensorMetadata;
use burn::backend::tensor::FloatTensor;
use burn::tensor::{DType, Shape};

use super::ExtraOps;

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

    /// `grad * weights`, both of which are broadcast to `shape`.
    fn product([grad, weights]: [FloatTensor<Self>; 2], _shape: Shape) -> FloatTensor<Self> {
        Self::float_mul(grad, weights)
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

        fn product(factors: [FlexTensor; 2], shape: Shape) -> FlexTensor {
            let factors = factors.map(|factor| Self::float_expand(factor, shape.clone()));
            let bytes = pullback::product(factors.each_ref().map(input));
            FlexTensor::new(bytes, Layout::contiguous(shape), factors[0].dtype())
        }
    }
}

pub(super) fn at_least_single<B: Pullback>(x: FloatTensor<B>) -> FloatTensor<B> {
    if x.dtype().size() < 4 { B::widened(x) } else { x }
}

/// Calls `compute(grad)` in at least f32, as a count can overflow a half, and rounds back.
pub(super) fn in_single<B: Pullback>(
    grad: FloatTensor<B>,
    compute: impl FnOnce(FloatTensor<B>) -> FloatTensor<B>,
) -> FloatTensor<B> {
    let dtype = grad.dtype();
    let result = compute(at_least_single::<B>(grad));
    if result.dtype() == dtype { result } else { B::float_cast(result, dtype.into()) }
}
