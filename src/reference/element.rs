//! An element of any dtype: its stored bits, and the number that they stand for.

use std::cmp::Ordering;

use burn::tensor::{DType, TensorData};
use half::{bf16, f16};

use super::Array;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Float(f64),
    Int(i128),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    bits: u64,
    pub number: Number,
}

impl Element {
    /// Zero has the same bits in every dtype.
    pub const ZERO: Self = Self::integer(0);

    /// Wraps when it is stored in a narrower dtype.
    pub const fn integer(value: i128) -> Self {
        Self { bits: value as u64, number: Number::Int(value) }
    }

    pub fn index(index: usize) -> Self {
        Self::integer(index as i128)
    }

    /// `value` rounded to a float dtype.
    pub fn float(value: f64, dtype: DType) -> Self {
        let bits = match dtype {
            DType::F64 => value.to_bits(),
            DType::F16 => f16::from_f32(value as f32).to_bits().into(),
            DType::BF16 => bf16::from_f32(value as f32).to_bits().into(),
            _ => (value as f32).to_bits().into(),
        };
        Self::from_bits(bits, dtype)
    }

    fn from_bits(bits: u64, dtype: DType) -> Self {
        let number = match dtype {
            DType::F64 => Number::Float(f64::from_bits(bits)),
            DType::F32 | DType::Flex32 => Number::Float(f32::from_bits(bits as u32).into()),
            DType::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            DType::BF16 => Number::Float(bf16::from_bits(bits as u16).into()),
            DType::I64 => Number::Int((bits as i64).into()),
            DType::I32 => Number::Int((bits as i32).into()),
            DType::I16 => Number::Int((bits as i16).into()),
            DType::I8 => Number::Int((bits as i8).into()),
            DType::Bool(_) => Number::Int((bits != 0).into()),
            _ => Number::Int(bits.into()),
        };
        Self { bits, number }
    }

    pub fn as_float(self) -> f64 {
        match self.number {
            Number::Float(value) => value,
            Number::Int(value) => value as f64,
        }
    }

    pub fn as_integer(self) -> i128 {
        match self.number {
            Number::Float(value) => value as i128,
            Number::Int(value) => value,
        }
    }

    pub fn is_nan(self) -> bool {
        self.as_float().is_nan()
    }

    /// The one order: NaNs are equal and last, and the two zeros are equal.
    pub fn compare(self, other: Self) -> Ordering {
        match (self.number, other.number) {
            (Number::Float(a), Number::Float(b)) => {
                a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            _ => self.as_integer().cmp(&other.as_integer()),
        }
    }
}

pub(super) fn decode(data: &TensorData) -> Array {
    let dtype = data.dtype();
    let elements = data.as_bytes().chunks_exact(dtype.size()).map(|stored| {
        let mut bytes = [0; 8];
        bytes[..stored.len()].copy_from_slice(stored);
        Element::from_bits(u64::from_le_bytes(bytes), dtype)
    });
    Array::from_shape_vec(data.shape().as_slice(), elements.collect())
        .expect("data fills its shape")
}

pub(super) fn encode(array: &Array, dtype: DType) -> TensorData {
    let bytes =
        array.iter().flat_map(|element| element.bits.to_le_bytes().into_iter().take(dtype.size()));
    TensorData::from_bytes_vec(bytes.collect(), array.shape().to_vec(), dtype)
}
