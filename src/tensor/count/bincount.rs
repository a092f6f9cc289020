//! How often each id occurs.

use burn::tensor::{DType, Int, Tensor};

use crate::error::Error;
use crate::op::{Count, Op, Spec};
use crate::tensor::call::{Call, cast_counts};
use crate::tensor::deferred::{Deferred, Fault};

/// Counts of the ids in an Int tensor of any rank, read flattened.
///
/// # Panics
///
/// Both methods panic if the device's int dtype cannot hold the number of ids, or if there are more
/// than 2^31 - 1 ids or bins.
pub trait BincountOps: Sized {
    /// How often each of `0..bins` occurs. PyTorch: `torch.bincount(x.flatten(), minlength=bins)`,
    /// which grows to fit a larger id.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let experts = Tensor::<1, Int>::from_ints([2, 0, 2], &Device::flex());
    /// assert_eq!(experts.bincount(4)?.into_data(), [1, 0, 2, 0].into());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::IdOutsideBins`] for the first id outside `0..bins`.
    #[track_caller]
    fn bincount(self, bins: usize) -> Result<Tensor<1, Int>, Error> {
        self.bincount_deferred(bins).wait()
    }

    /// [`bincount`](Self::bincount) without the wait: see [`Deferred`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let experts = Tensor::<1, Int>::from_ints([1, 1], &Device::flex());
    /// let padded = experts.bincount_deferred(2).into_padded();
    /// assert_eq!(padded.value.into_data(), [0, 2].into());
    /// assert_eq!(padded.faulty.into_data(), [false].into());
    /// ```
    fn bincount_deferred(self, bins: usize) -> Deferred<Tensor<1, Int>>;
}

impl<const D: usize> BincountOps for Tensor<D, Int> {
    #[track_caller]
    fn bincount_deferred(self, bins: usize) -> Deferred<Tensor<1, Int>> {
        let mut call = Call::new("bincount", &self);
        let len = self.shape().num_elements();
        call.require(
            bins <= i32::MAX as usize,
            format_args!("{bins} bins exceed the limit of {}", i32::MAX),
        );
        let (status, dtype) = (call.status_spec(0, len), call.index_dtype(len));
        // No device has narrower atomics.
        let counted = if dtype.size() < 4 { DType::I32 } else { dtype };
        call.input(self.clone());
        let specs = vec![Spec::new([bins], counted), status];
        let mut outputs = call.run(Op::Count(Count::Bincount), specs);
        let counts: Tensor<1, Int> = outputs.take();
        let blame = move |position: usize| Fault {
            element: self.reshape([-1]).slice(position..=position),
            error: Box::new(move |id| Error::IdOutsideBins { id, position, bins }),
        };
        Deferred {
            padded: cast_counts(counts, dtype),
            status: outputs.take(),
            trim: |counts, _| counts,
            blame: Box::new(blame),
        }
    }
}
