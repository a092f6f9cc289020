//! One call of a public method: its checks, its inputs, and the hand-over to the backend.

use std::fmt::Display;

use burn::backend::{Dispatch, DispatchTensor};
use burn::tensor::{AsIndex, DType, Device, Int, Tensor, kind::Basic};

use crate::backend::{ExtraOps, Operands, buffer_limit, missing_feature};
use crate::op::{MAX_ROW_LEN, Op, Spec};
use crate::order::Format;

/// Every device has buffers of this size, so smaller calls are spared asking.
const SAFE_BYTES: u64 = 1 << 24;

pub(super) struct Call {
    name: &'static str,
    device: Device,
    inputs: Vec<DispatchTensor>,
}

impl Call {
    /// Starts a call that runs on the device of `tensor`.
    #[track_caller]
    pub fn new<const D: usize, K: Basic>(name: &'static str, tensor: &Tensor<D, K>) -> Self {
        let (device, inputs) = (tensor.device(), Vec::new());
        let call = Self { name, device, inputs };
        if let Some(feature) = missing_feature(call.device.as_dispatch()) {
            call.refuse(format_args!(
                "{:?} is not built into burn-extra-ops: turn on its feature {feature}",
                call.device
            ));
        }
        #[cfg(all(feature = "remote", not(target_family = "wasm")))]
        if let Err(reason) = crate::backend::remote::greet(call.device.as_dispatch()) {
            call.refuse(reason);
        }
        call
    }

    #[track_caller]
    pub fn refuse(&self, reason: impl Display) -> ! {
        panic!("{}: {reason}", self.name)
    }

    #[track_caller]
    pub fn require(&self, holds: bool, reason: std::fmt::Arguments) {
        if !holds {
            self.refuse(reason);
        }
    }

    /// Resolves a dim that may count from the end.
    #[track_caller]
    pub fn dim(&self, dim: impl AsIndex, rank: usize) -> usize {
        dim.try_dim_index(rank).unwrap_or_else(|_| {
            self.refuse(format_args!("dim {dim:?} is out of range for a tensor of rank {rank}"))
        })
    }

    /// The device's int dtype, which must hold `largest`.
    #[track_caller]
    pub fn index_dtype(&self, largest: usize) -> DType {
        let dtype = self.device.settings().int_dtype.into();
        self.require_room(dtype, largest);
        dtype
    }

    #[track_caller]
    pub fn require_room(&self, dtype: DType, largest: usize) {
        self.require(
            largest as u64 <= Format::of(dtype).max_integer(),
            format_args!(
                "the int dtype {dtype:?} cannot hold {largest}, the largest possible index or count"
            ),
        );
    }

    #[track_caller]
    pub fn require_plain<const D: usize, K: Basic>(&self, tensor: &Tensor<D, K>) {
        self.require(
            !matches!(tensor.dtype(), DType::QFloat(_)),
            format_args!("quantized tensors are not supported: dequantize first"),
        );
    }

    #[track_caller]
    pub fn require_same_device<const D: usize, K: Basic>(&self, tensor: &Tensor<D, K>) {
        let device = tensor.device();
        self.require(
            device == self.device,
            format_args!("tensors are on different devices, {:?} and {device:?}", self.device),
        );
    }

    /// As [`Self::dim`], for a dim whose rows the kernels are to address.
    #[track_caller]
    pub fn row_dim(&self, dim: impl AsIndex, dims: &[usize]) -> usize {
        let dim = self.dim(dim, dims.len());
        self.require(
            dims[dim] <= MAX_ROW_LEN,
            format_args!("dim {dim} of shape {dims:?} is longer than {MAX_ROW_LEN}"),
        );
        dim
    }

    #[track_caller]
    pub fn input<const D: usize, K: Basic>(&mut self, tensor: Tensor<D, K>) {
        self.require_plain(&tensor);
        if !self.inputs.is_empty() {
            self.require_same_device(&tensor);
        }
        self.inputs.push(tensor.into_dispatch());
    }

    #[track_caller]
    pub fn require_buffer(&self, Spec { shape, dtype }: &Spec) {
        let bytes =
            shape.iter().fold(dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        if bytes > SAFE_BYTES
            && let Some(limit) = buffer_limit(self.device.as_dispatch())
        {
            self.require(
                bytes <= limit,
                format_args!(
                    "an output of {bytes} bytes exceeds the device's buffer limit of {limit}"
                ),
            );
        }
    }

    #[track_caller]
    pub fn run(self, op: Op, outputs: Vec<Spec>) -> Outputs {
        for spec in &outputs {
            self.require_buffer(spec);
        }
        Outputs(Dispatch::run(op, outputs, Operands::new(self.inputs)).into_vec().into_iter())
    }
}

/// The results of a call, in the order of their specs.
pub(super) struct Outputs(std::vec::IntoIter<DispatchTensor>);

impl Outputs {
    pub fn take<const D: usize, K: Basic>(&mut self) -> Tensor<D, K> {
        Tensor::from_dispatch(self.take_any())
    }

    pub fn take_any(&mut self) -> DispatchTensor {
        self.0.next().expect("an output for each spec")
    }
}

/// Counts of 32 bits or more in `dtype`, which can hold them.
pub(super) fn cast_counts(counts: Tensor<1, Int>, dtype: DType) -> Tensor<1, Int> {
    // Burn's remote server cannot cast between ints, and an f32 holds 16 bits of one exactly.
    #[cfg(feature = "remote")]
    if counts.dtype() != dtype
        && crate::backend::remote::as_remote(counts.device().as_dispatch()).is_some()
    {
        use burn::tensor::{FloatDType, IntDType};
        let cast = |part: Tensor<1, Int>| part.cast(FloatDType::F32).cast(IntDType::from(dtype));
        return match dtype.size() {
            ..4 => cast(counts),
            _ => cast(counts.clone() / 65536) * 65536 + cast(counts % 65536),
        };
    }
    counts.cast(dtype)
}
