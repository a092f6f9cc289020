//! The one order that every op and every backend shares.

use burn::tensor::DType;
use serde::{Deserialize, Serialize};

/// The direction of a sort or a top-k.
///
/// In both directions all NaNs are equal and greater than +inf, -0.0 equals +0.0, and among equal
/// elements the lowest index comes first.
///
/// PyTorch: the `descending` and `largest` arguments.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let x = Tensor::<1>::from_floats([1.0, f32::NAN, 1.0], &Device::flex());
/// assert_eq!(x.clone().argsort_stable(0, Order::Ascending).into_data(), [0, 2, 1].into());
/// assert_eq!(x.argsort_stable(0, Order::Descending).into_data(), [1, 0, 2].into());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    /// Smallest first.
    Ascending,
    /// Largest first.
    Descending,
}

/// How the stored bits of an element are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Float { infinity: u64 },
    Signed,
    Unsigned,
    Bool,
}

/// The map from an element's bits to an unsigned key that compares as the element does.
///
/// Keys are integers because GPUs may flush subnormals when they compare floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    pub bits: u32,
    pub class: Class,
}

impl Format {
    pub fn of(dtype: DType) -> Self {
        let float = |infinity| Class::Float { infinity };
        let class = match dtype {
            DType::F64 => float(f64::INFINITY.to_bits()),
            DType::F32 | DType::Flex32 => float(f32::INFINITY.to_bits().into()),
            DType::F16 => float(half::f16::INFINITY.to_bits().into()),
            DType::BF16 => float(half::bf16::INFINITY.to_bits().into()),
            DType::I64 | DType::I32 | DType::I16 | DType::I8 => Class::Signed,
            DType::U64 | DType::U32 | DType::U16 | DType::U8 => Class::Unsigned,
            DType::Bool(_) => Class::Bool,
            DType::QFloat(_) => unreachable!("quantized tensors are refused at the call"),
        };
        let bits = dtype.size() as u32 * 8;
        Self { bits, class }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Signed | Class::Unsigned)
    }

    /// The top stored bit, which is also the key of zero in signed and float formats.
    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The ascending key that all NaNs share, for a format that has them.
    pub fn nan_key(self) -> Option<u64> {
        match self.class {
            Class::Float { infinity } => Some(self.sign() + infinity + 1),
            _ => None,
        }
    }

    /// The bits of +inf, or 0 for a format without it.
    pub fn infinity(self) -> u64 {
        match self.class {
            Class::Float { infinity } => infinity,
            _ => 0,
        }
    }

    /// The bits of 1.0: the exponent field holds its bias, which is all but its top bit.
    pub fn float_one(self) -> u64 {
        self.infinity() & (self.infinity() >> 1)
    }

    /// The largest value of an integer format.
    pub fn max_integer(self) -> u64 {
        match self.class {
            Class::Signed => self.sign() - 1,
            _ => u64::MAX >> (64 - self.bits),
        }
    }
}
