//! The one mechanism for results whose size or validity depends on the data.

use burn::tensor::{Bool, DType, Int, Tensor, Transaction, kind::Basic};

use super::call::{Call, Outputs, cast_counts};
use crate::error::Error;
use crate::op::{NO_FAULT, Op, STATUS_DTYPE, Spec};

/// A result that is queued on the device, and whose size or validity only the device knows.
///
/// Finish it in one of three ways: [`wait`](Self::wait) blocks, [`wait_async`](Self::wait_async)
/// does not, and [`into_padded`](Self::into_padded) reads nothing back.
///
/// PyTorch has no equivalent: such ops always wait.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
/// // Both are queued before the host waits for either.
/// let (a, b) = (ids(&[7, 3, 7]).unique_deferred(), ids(&[1, 1]).bincount_deferred(2));
/// assert_eq!(a.wait()?.into_data(), [3, 7].into());
/// assert_eq!(b.wait()?.into_data(), [0, 2].into());
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a deferred result reports a fault only when it is finished"]
pub struct Deferred<T> {
    pub(super) padded: T,
    pub(super) status: Tensor<1, Int>,
    /// Cuts the padded result to the lengths in the status.
    pub(super) trim: fn(T, &[usize]) -> T,
    /// Finds the input element at a fault's position.
    pub(super) blame: Box<dyn FnOnce(usize) -> Fault + Send>,
}

/// A faulty element, still on the device, and the error that its value completes.
pub(super) struct Fault {
    pub element: Tensor<1, Int>,
    pub error: Box<dyn FnOnce(i128) -> Error + Send>,
}

/// A result at its worst-case size, with what the host would have read left on the device.
///
/// PyTorch pads in this way only in `torch.nonzero_static`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let x = Tensor::<1, Int>::from_ints([7, 3, 7], &Device::flex());
/// let Padded { value, lens, faulty } = x.unique_deferred().into_padded();
/// assert_eq!((value.into_data(), lens.into_data()), ([3, 7, 0].into(), [2].into()));
/// assert_eq!(faulty.into_data(), [false].into());
/// ```
#[derive(Clone, Debug)]
pub struct Padded<T> {
    /// The result. Each part whose size depends on the data is followed by zeros.
    pub value: T,
    /// The true length of each such part. Empty when no size depends on the data.
    pub lens: Tensor<1, Int>,
    /// One element, true when waiting would have given an `Err`. `value` and `lens` then mean
    /// nothing.
    pub faulty: Tensor<1, Bool>,
}

impl<T> Deferred<T> {
    /// Blocks on one small read-back and returns the exact result.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let pivots = Tensor::<1, Int>::from_ints([0], &Device::flex());
    /// assert!(pivots.pivots_to_permutation_deferred(2).wait().is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The first fault in the data, or a failure of the device.
    pub fn wait(self) -> Result<T, Error> {
        burn::tensor::read_sync(self.wait_async())
    }

    /// [`wait`](Self::wait) for callers that cannot block, such as browsers.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// # pollster::block_on(async {
    /// let pivots = Tensor::<1, Int>::from_ints([2], &Device::flex());
    /// let permutation = pivots.pivots_to_permutation_deferred(2).wait_async().await.unwrap();
    /// assert_eq!(permutation.into_data(), [1, 0].into());
    /// # })
    /// ```
    ///
    /// # Errors
    ///
    /// The first fault in the data, or a failure of the device.
    pub async fn wait_async(self) -> Result<T, Error> {
        // A transaction reads at once. `into_data` would ask the device's thread twice, and panic
        // on a failure that shows only the second time.
        let read = Transaction::default().register(self.status).execute_async().await?;
        let status: Vec<i32> = read[0].iter().collect();
        let (&fault, lens) = status.split_last().expect("a status ends with its fault");
        if fault == NO_FAULT {
            let lens: Vec<usize> = lens.iter().map(|&len| len as usize).collect();
            return Ok((self.trim)(self.padded, &lens));
        }
        let Fault { element, error } = (self.blame)(fault as usize);
        let data = element.into_data_async().await?;
        let value = match data.dtype() {
            DType::U64 => data.iter::<u64>().map(i128::from).next(),
            _ => data.iter::<i64>().map(i128::from).next(),
        };
        Err(error(value.expect("one element")))
    }

    /// Reads nothing back, so the device never waits for the host and graph capture works.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let ids = |ids: &[i32]| Tensor::<1, Int>::from_ints(ids, &Device::flex());
    /// let (src, dst, seeds) = (ids(&[8, 8, 5]), ids(&[5]), ids(&[5]));
    /// let padded = unique_compact_deferred(src, dst, seeds, IdOrder::FirstSeen).into_padded();
    /// assert_eq!(padded.value.unique.into_data(), [5, 8, 0, 0].into());
    /// assert_eq!(padded.lens.into_data(), [2].into());
    /// assert_eq!(padded.faulty.into_data(), [false].into());
    /// ```
    pub fn into_padded(self) -> Padded<T> {
        let device = self.status.device();
        let parts = self.status.dims()[0] - 1;
        let (lens, fault) = match parts {
            0 => (Tensor::empty([0], &device), self.status),
            _ => (
                cast_counts(
                    self.status.clone().slice(0..parts),
                    device.settings().int_dtype.into(),
                ),
                self.status.slice(parts..),
            ),
        };
        Padded { value: self.padded, lens, faulty: fault.not_equal_elem(NO_FAULT) }
    }

    /// The `value` of [`into_padded`](Self::into_padded) alone, which saves a launch. Nothing is
    /// read back and no fault is reported, as with PyTorch's `lu_unpack` and `lu_solve` on CUDA.
    /// Faulty data gives a meaningless result, and never an access out of bounds.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let pivots = Tensor::<1, Int>::from_ints([2], &Device::flex());
    /// let permutation = pivots.pivots_to_permutation_deferred(2).into_unchecked();
    /// assert_eq!(permutation.into_data(), [1, 0].into());
    /// ```
    pub fn into_unchecked(self) -> T {
        self.padded
    }
}

impl Call {
    /// The spec of a status with `parts` lengths, for inputs of `elements` elements in all.
    #[track_caller]
    pub(super) fn status_spec(&self, parts: usize, elements: usize) -> Spec {
        self.require(
            elements <= i32::MAX as usize,
            format_args!("{elements} elements exceed the limit of {}", i32::MAX),
        );
        Spec::new([parts + 1], STATUS_DTYPE)
    }
}

/// Cuts padded vectors to their lengths, in one op that launches no kernel.
pub(super) struct Trim {
    call: Call,
    specs: Vec<Spec>,
}

impl Trim {
    /// Starts on the device of `tensor`.
    pub fn new<K: Basic>(tensor: &Tensor<1, K>) -> Self {
        Self { call: Call::new("trim", tensor), specs: Vec::new() }
    }

    pub fn cut<K: Basic>(mut self, padded: Tensor<1, K>, len: usize) -> Self {
        self.specs.push(Spec::new([len], padded.dtype()));
        self.call.input(padded);
        self
    }

    pub fn run(self) -> Outputs {
        self.call.run(Op::Truncate, self.specs)
    }
}
