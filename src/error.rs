//! Faults in the data. A wrong argument panics at the call instead.

/// A fault that shows only once the data has been read.
///
/// PyTorch raises a `RuntimeError` for some of these, and does not check the others.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let error = Tensor::<1, Int>::from_ints([0, 7], &Device::flex()).bincount(4).unwrap_err();
/// assert_eq!(error, Error::IdOutsideBins { id: 7, position: 1, bins: 4 });
/// assert_eq!(error.to_string(), "id 7 at position 1 is outside the bins 0..4");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pivot is not a row number counted from 1.
    #[error("pivot {pivot} at position {position} of matrix {matrix} is outside 1..={rows}")]
    BadPivot {
        /// The pivot's value.
        pivot: i128,
        /// The matrix, counted from 0 over the flattened batch.
        matrix: usize,
        /// The pivot's index within its matrix.
        position: usize,
        /// The number of rows.
        rows: usize,
    },
    /// A factored matrix has a zero on the diagonal of `U`, so its system has no single solution.
    #[error("matrix {matrix} is singular: U[{position}, {position}] is zero")]
    Singular {
        /// The matrix, counted from 0 over the flattened batch.
        matrix: usize,
        /// The first place on the diagonal that holds a zero.
        position: usize,
    },
    /// An id of `dst` is in neither `unique_dst` nor `src`.
    #[error("id {id} at dst[{position}] of entry {entry} is in neither unique_dst nor src")]
    MissingId {
        /// The id.
        id: i128,
        /// Its index in `dst`.
        position: usize,
        /// The entry of the batch; 0 for a single call.
        entry: usize,
    },
    /// An id is negative, or not below the bound that the caller stated.
    #[error("id {id} at {tensor}[{position}] of entry {entry} is outside 0..{bound}")]
    IdOutOfBounds {
        /// The id.
        id: i128,
        /// The name of the argument that holds it.
        tensor: &'static str,
        /// Its index in that argument.
        position: usize,
        /// The entry of the batch; 0 for a single call.
        entry: usize,
        /// The stated bound.
        bound: u64,
    },
    /// An entry of a block's `indptr` is out of step.
    #[error("indptr[{position}] of block {block} is {offset}, but must rise from 0 to {edges}")]
    BadOffset {
        /// The entry's value.
        offset: i128,
        /// Its index in `indptr`.
        position: usize,
        /// The block of the batch; 0 for a single call.
        block: usize,
        /// The length of the block's `indices`.
        edges: usize,
    },
    /// An id given to `bincount` is negative, or not below the number of bins.
    #[error("id {id} at position {position} is outside the bins 0..{bins}")]
    IdOutsideBins {
        /// The id.
        id: i128,
        /// Its index in the flattened input.
        position: usize,
        /// The number of bins.
        bins: usize,
    },
    /// The device failed to run the op or to hand back its result.
    #[error("the device failed: {0}")]
    Device(String),
}

impl From<burn::tensor::ExecutionError> for Error {
    fn from(error: burn::tensor::ExecutionError) -> Self {
        Self::Device(error.to_string())
    }
}
