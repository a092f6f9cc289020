//! The shared front of the ops that return chosen elements of each row.

use std::marker::PhantomData;

use burn::tensor::{AsIndex, DType, Int, Tensor, kind::Basic};

use super::call::{Call, Outputs};
use crate::op::{Keep, Op, Rule, Spec};

pub(super) struct Pick<const D: usize, K: Basic> {
    call: Call,
    dims: [usize; D],
    dtype: DType,
    dim: usize,
    rule: Rule,
    kind: PhantomData<K>,
}

impl<const D: usize, K: Basic> Pick<D, K> {
    /// `rule` receives the row length, and returns the reason when it has to refuse.
    #[track_caller]
    pub fn new(
        name: &'static str,
        tensor: Tensor<D, K>,
        dim: impl AsIndex,
        rule: impl FnOnce(usize) -> Result<Rule, String>,
    ) -> Self {
        let mut call = Call::new(name, &tensor);
        let (dims, dtype) = (tensor.dims(), tensor.dtype());
        let dim = call.row_dim(dim, &dims);
        call.input(tensor);
        match rule(dims[dim]) {
            Ok(rule) => Self { call, dims, dtype, dim, rule, kind: PhantomData },
            Err(reason) => call.refuse(format_args!("{reason} (dim {dim} of shape {dims:?})")),
        }
    }

    #[track_caller]
    pub fn values(self) -> Tensor<D, K> {
        self.run(Keep::Values).take()
    }

    #[track_caller]
    pub fn indices(self) -> Tensor<D, Int> {
        self.run(Keep::Indices).take()
    }

    #[track_caller]
    pub fn both(self) -> (Tensor<D, K>, Tensor<D, Int>) {
        let mut outputs = self.run(Keep::Both);
        (outputs.take(), outputs.take())
    }

    /// The values of a whole sort, and a `payload` of their shape in the same order.
    #[track_caller]
    pub fn carrying<P: Basic>(self, payload: Tensor<D, P>) -> (Tensor<D, K>, Tensor<D, P>) {
        let dtype = payload.dtype();
        let mut outputs = self.with_input(payload).run_as(Keep::Payload, dtype);
        (outputs.take(), outputs.take())
    }

    #[track_caller]
    pub fn with_input<const D1: usize, K1: Basic>(mut self, input: Tensor<D1, K1>) -> Self {
        self.call.input(input);
        self
    }

    #[track_caller]
    fn run(self, keep: Keep) -> Outputs {
        let largest = self.dims[self.dim].saturating_sub(1);
        let index_dtype = if keep.indices() { self.call.index_dtype(largest) } else { self.dtype };
        self.run_as(keep, index_dtype)
    }

    #[track_caller]
    fn run_as(self, keep: Keep, index_dtype: DType) -> Outputs {
        let Self { call, mut dims, dtype, dim, rule, .. } = self;
        dims[dim] = rule.count();
        let kept = [(keep.values(), dtype), (keep.indices(), index_dtype)].into_iter();
        let specs = kept.filter(|&(kept, _)| kept).map(|(_, dtype)| Spec::new(dims, dtype));
        call.run(Op::Pick { dim, rule, keep }, specs.collect())
    }
}

/// The last index of a row that has to yield a value.
pub(super) fn last_index(len: usize) -> Result<usize, String> {
    len.checked_sub(1).ok_or_else(|| "a dim of length 0 has no value to return".into())
}
