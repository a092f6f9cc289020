//! The rank-1 update.

use burn::tensor::kind::{Basic, Numeric};
use burn::tensor::{Bool, ElementConversion, Shape, Tensor};

use super::call::Call;
use crate::op::{Factor, Op, Spec};

/// The rank-1 update of Float and Int matrices.
pub trait AddrOps<K: Numeric> {
    /// `beta * self + alpha * outer(u, v)`, with `self` broadcast to `[len(u), len(v)]`. PyTorch:
    /// `torch.addr(m, u, v, beta=beta, alpha=alpha)`.
    ///
    /// When `beta` is 0, `self` is never read, so its NaNs and infs do not reach the result.
    /// Integers wrap. f16 and bf16 compute in f32 and round once.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let m = Tensor::<2>::ones([2, 2], &device);
    /// let u = Tensor::<1>::from_floats([1.0, 2.0], &device);
    /// let v = Tensor::<1>::from_floats([3.0, 4.0], &device);
    /// assert_eq!(m.addr(u, v, 10, 1).into_data(), [[13.0f32, 14.0], [16.0, 18.0]].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `self` does not broadcast (also when `beta` is 0), the dtypes or devices differ, a tensor
    /// is quantized, or an Int tensor is given a scalar that is not a 64-bit integer.
    fn addr(
        self,
        u: Tensor<1, K>,
        v: Tensor<1, K>,
        beta: impl ElementConversion + Copy,
        alpha: impl ElementConversion + Copy,
    ) -> Tensor<2, K>;
}

impl<const D: usize, K: Numeric> AddrOps<K> for Tensor<D, K> {
    #[track_caller]
    fn addr(
        self,
        u: Tensor<1, K>,
        v: Tensor<1, K>,
        beta: impl ElementConversion + Copy,
        alpha: impl ElementConversion + Copy,
    ) -> Tensor<2, K> {
        let call = Call::new("addr", &self);
        let (beta, alpha) = match self.dtype().is_int() || self.dtype().is_uint() {
            true => (integer(&call, "beta", beta), integer(&call, "alpha", alpha)),
            false => (Factor::Float(beta.elem()), Factor::Float(alpha.elem())),
        };
        addr(call, self, u, v, beta, alpha)
    }
}

/// The rank-1 update of Bool matrices.
pub trait AddrBoolOps {
    /// `(beta && self) || (alpha && u && v)`, with `self` broadcast to `[len(u), len(v)]`. PyTorch:
    /// `torch.addr(m, u, v, beta=beta, alpha=alpha)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let device = Device::flex();
    /// let m = Tensor::<2, Bool>::from_data([[false, false]], &device);
    /// let u = Tensor::<1, Bool>::from_data([true], &device);
    /// let v = Tensor::<1, Bool>::from_data([false, true], &device);
    /// assert_eq!(m.addr(u, v, true, true).into_data(), [[false, true]].into());
    /// ```
    ///
    /// # Panics
    ///
    /// If `self` does not broadcast, or the dtypes or devices differ.
    fn addr(
        self,
        u: Tensor<1, Bool>,
        v: Tensor<1, Bool>,
        beta: bool,
        alpha: bool,
    ) -> Tensor<2, Bool>;
}

impl<const D: usize> AddrBoolOps for Tensor<D, Bool> {
    #[track_caller]
    fn addr(
        self,
        u: Tensor<1, Bool>,
        v: Tensor<1, Bool>,
        beta: bool,
        alpha: bool,
    ) -> Tensor<2, Bool> {
        let (beta, alpha) = (Factor::Int(beta.into()), Factor::Int(alpha.into()));
        addr(Call::new("addr", &self), self, u, v, beta, alpha)
    }
}

#[track_caller]
fn integer(call: &Call, name: &str, scalar: impl ElementConversion + Copy) -> Factor {
    let value: f64 = scalar.elem();
    call.require(
        value.fract() == 0.0 && (i64::MIN as f64..=u64::MAX as f64).contains(&value),
        format_args!("{name} = {value} must be a 64-bit integer for an Int tensor"),
    );
    // An f64 drops the low bits of a large integer, so it only decides the sign.
    Factor::Int(if value < 0.0 { scalar.elem::<i64>() as u64 } else { scalar.elem() })
}

#[track_caller]
fn addr<const D: usize, K: Basic>(
    mut call: Call,
    m: Tensor<D, K>,
    u: Tensor<1, K>,
    v: Tensor<1, K>,
    beta: Factor,
    alpha: Factor,
) -> Tensor<2, K> {
    let (dims, dtype) = (m.dims(), m.dtype());
    let target = [u.dims()[0], v.dims()[0]];
    let mut from_end = dims.iter().rev().zip(target.iter().rev());
    call.require(
        D <= 2 && from_end.all(|(&have, &want)| have == want || have == 1),
        format_args!("shape {dims:?} does not broadcast to {target:?}"),
    );
    if dims[..] == target {
        call.input(m);
    } else {
        // Burn refuses a 0 in an array of dims, and takes it in a shape.
        call.input(m.expand::<2, _>(Shape::new(target)));
    }
    for vector in [u, v] {
        let other = vector.dtype();
        call.input(vector);
        call.require(other == dtype, format_args!("dtypes {dtype:?} and {other:?} differ"));
    }
    call.run(Op::Addr { beta, alpha }, vec![Spec::new(target, dtype)]).take()
}
