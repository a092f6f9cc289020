//! The distinct values of a tensor, and its runs of equal ones.

use burn::tensor::{Int, Tensor, kind::Basic};

use crate::op::{Count, Op, Spec};
use crate::tensor::call::{Call, Outputs};
use crate::tensor::deferred::{Deferred, Trim};

/// Groups of equal elements. Indices count through the flattened input.
///
/// PyTorch: the tuple from `torch.unique`, which has no `first_index`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::prelude::*;
/// let x = Tensor::<1, Int>::from_ints([7, 3, 7], &Device::flex());
/// let Unique { values, inverse, .. } = x.clone().unique_all();
/// assert_eq!(values.select(0, inverse).into_data(), x.into_data());
/// ```
#[derive(Clone, Debug)]
pub struct Unique<const D: usize, K: Basic> {
    /// The first element of each group.
    pub values: Tensor<1, K>,
    /// The index of that element.
    pub first_index: Tensor<1, Int>,
    /// The group of each element, in the input's shape.
    pub inverse: Tensor<D, Int>,
    /// The size of each group.
    pub counts: Tensor<1, Int>,
}

/// The distinct values of Float, Int and Bool tensors of any rank, read flattened.
///
/// -0.0 equals +0.0, and a NaN equals nothing, itself included. The number of values depends on the
/// data, so the plain methods read it back once. The `_deferred` ones leave that to the caller, and
/// their padded outputs have room for every element: see [`Deferred`].
///
/// # Panics
///
/// All methods panic if the tensor is quantized or has more than 2^31 - 1 elements, or if the
/// device's int dtype cannot hold their number. The plain ones also panic if the device fails.
pub trait UniqueOps<const D: usize, K: Basic>: Sized {
    /// The distinct values, ascending. PyTorch: `torch.unique(x)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<2, Int>::from_ints([[7, 3], [7, 1]], &Device::flex());
    /// assert_eq!(x.unique().into_data(), [1, 3, 7].into());
    /// ```
    fn unique(self) -> Tensor<1, K>;

    /// [`unique`](Self::unique) with first indices, the inverse and counts. PyTorch:
    /// `torch.unique(x, return_inverse=True, return_counts=True)`, which has no first indices.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let found = Tensor::<2, Int>::from_ints([[7, 3], [7, 1]], &Device::flex()).unique_all();
    /// assert_eq!(found.first_index.into_data(), [3, 1, 0].into());
    /// assert_eq!(found.inverse.into_data(), [[2, 1], [2, 0]].into());
    /// assert_eq!(found.counts.into_data(), [1, 1, 2].into());
    /// ```
    fn unique_all(self) -> Unique<D, K>;

    /// The runs of equal neighbours, in input order. PyTorch:
    /// `torch.unique_consecutive(x, return_inverse=True, return_counts=True)`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let runs = Tensor::<1, Int>::from_ints([5, 5, 2, 5], &Device::flex()).unique_consecutive();
    /// assert_eq!(runs.values.into_data(), [5, 2, 5].into());
    /// assert_eq!(runs.counts.into_data(), [2, 1, 1].into());
    /// ```
    fn unique_consecutive(self) -> Unique<D, K>;

    /// [`unique`](Self::unique) without the wait.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1, Int>::from_ints([7, 3, 7], &Device::flex());
    /// let padded = x.unique_deferred().into_padded();
    /// assert_eq!(padded.value.into_data(), [3, 7, 0].into());
    /// assert_eq!(padded.lens.into_data(), [2].into());
    /// ```
    fn unique_deferred(self) -> Deferred<Tensor<1, K>>;

    /// [`unique_all`](Self::unique_all) without the wait.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1, Int>::from_ints([7, 3, 7], &Device::flex());
    /// let found = pollster::block_on(x.unique_all_deferred().wait_async())?;
    /// assert_eq!(found.counts.into_data(), [1, 2].into());
    /// # Ok::<(), Error>(())
    /// ```
    fn unique_all_deferred(self) -> Deferred<Unique<D, K>>;

    /// [`unique_consecutive`](Self::unique_consecutive) without the wait.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # use burn_extra_ops::prelude::*;
    /// let x = Tensor::<1, Int>::from_ints([5, 5, 2], &Device::flex());
    /// let padded = x.unique_consecutive_deferred().into_padded();
    /// assert_eq!(padded.value.counts.into_data(), [2, 1, 0].into());
    /// ```
    fn unique_consecutive_deferred(self) -> Deferred<Unique<D, K>>;
}

impl<const D: usize, K: Basic> UniqueOps<D, K> for Tensor<D, K> {
    #[track_caller]
    fn unique(self) -> Tensor<1, K> {
        wait(values(self, false))
    }

    #[track_caller]
    fn unique_all(self) -> Unique<D, K> {
        wait(groups("unique_all", self, false, false))
    }

    #[track_caller]
    fn unique_consecutive(self) -> Unique<D, K> {
        wait(groups("unique_consecutive", self, true, false))
    }

    #[track_caller]
    fn unique_deferred(self) -> Deferred<Tensor<1, K>> {
        values(self, true)
    }

    #[track_caller]
    fn unique_all_deferred(self) -> Deferred<Unique<D, K>> {
        groups("unique_all", self, false, true)
    }

    #[track_caller]
    fn unique_consecutive_deferred(self) -> Deferred<Unique<D, K>> {
        groups("unique_consecutive", self, true, true)
    }
}

#[track_caller]
fn wait<T>(deferred: Deferred<T>) -> T {
    match deferred.wait() {
        Ok(result) => result,
        Err(error) => panic!("unique: {error}"),
    }
}

#[track_caller]
fn values<const D: usize, K: Basic>(x: Tensor<D, K>, padded: bool) -> Deferred<Tensor<1, K>> {
    let (values, status) = if is_tracked(&x) {
        let Deferred { padded, status, .. } = groups("unique", x, false, true);
        (padded.values, status)
    } else {
        let mut outputs = run("unique", x, Count::Unique { consecutive: false, padded }, false);
        (outputs.take(), outputs.take())
    };
    faultless(values, status, |values, lens| match is_tracked(&values) {
        true => values.narrow(0, 0, lens[0]),
        false => Trim::new(&values).cut(values, lens[0]).run().take(),
    })
}

#[track_caller]
fn groups<const D: usize, K: Basic>(
    name: &'static str,
    x: Tensor<D, K>,
    consecutive: bool,
    padded: bool,
) -> Deferred<Unique<D, K>> {
    let tracked = is_tracked(&x).then(|| x.clone());
    let op = Count::Unique { consecutive, padded: padded || tracked.is_some() };
    let mut outputs = run(name, x, op, true);
    let mut found = Unique::<D, K> {
        values: outputs.take(),
        first_index: outputs.take(),
        inverse: outputs.take(),
        counts: outputs.take(),
    };
    if let Some(x) = tracked {
        // Picking the values again lets gradients flow to their first occurrences.
        let picked = x.reshape([-1]).select(0, found.first_index.clone());
        found.values = picked.mask_fill(found.counts.clone().equal_elem(0), 0);
    }
    faultless(found, outputs.take(), |found, lens| {
        let (Unique { values, first_index, inverse, counts }, len) = (found, lens[0]);
        let trim = Trim::new(&counts).cut(first_index, len).cut(counts, len);
        let (tracked, mut cut) = match is_tracked(&values) {
            true => (Some(values.narrow(0, 0, len)), trim.run()),
            false => (None, trim.cut(values, len).run()),
        };
        let (first_index, counts) = (cut.take(), cut.take());
        Unique { values: tracked.unwrap_or_else(|| cut.take()), first_index, inverse, counts }
    })
}

#[track_caller]
fn run<const D: usize, K: Basic>(
    name: &'static str,
    x: Tensor<D, K>,
    op: Count,
    with_indices: bool,
) -> Outputs {
    let mut call = Call::new(name, &x);
    let len = x.shape().num_elements();
    let (status, dtype) = (call.status_spec(1, len), call.index_dtype(len));
    let mut specs = vec![Spec::new([len], x.dtype())];
    if with_indices {
        let list = || Spec::new([len], dtype);
        specs.extend([list(), Spec::new(x.shape(), dtype), list()]);
    }
    specs.push(status);
    call.input(x);
    call.run(Op::Count(op), specs)
}

fn faultless<T>(padded: T, status: Tensor<1, Int>, trim: fn(T, &[usize]) -> T) -> Deferred<T> {
    Deferred { padded, status, trim, blame: Box::new(|_| unreachable!("any element is valid")) }
}

/// Whether there are elements to send a gradient to.
#[cfg(feature = "autodiff")]
fn is_tracked<const D: usize, K: Basic>(x: &Tensor<D, K>) -> bool {
    x.dtype().is_float()
        && x.shape().num_elements() > 0
        && Tensor::<D>::from_dispatch(x.clone().into_dispatch()).is_tracked()
}

#[cfg(not(feature = "autodiff"))]
fn is_tracked<const D: usize, K: Basic>(_: &Tensor<D, K>) -> bool {
    false
}
