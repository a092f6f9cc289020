//! The shared front of the ops that return chosen elements of each row.

use burn::tensor::{AsIndex, Int, Tensor, kind::Basic};

use super::call::{Call, Outputs};
use crate::op::{Keep, Op, Rule, Spec};

pub(super) struct Pick<const D: usize, K: Basic> {
    call: Call,
    tensor: Tensor<D, K>,
    dim: usize,
    rule: Rule,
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
        let call = Call::new(name, &tensor);
        let dims = tensor.dims();
        let dim = call.row_dim(dim, &dims);
        match rule(dims[dim]) {
            Ok(rule) => Self { call, tensor, dim, rule },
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
        let Self { mut call, tensor, dim, rule } = self;
        let specs = [tensor.dtype(), payload.dtype()].map(|dtype| Spec::new(tensor.dims(), dtype));
        call.input(tensor);
        call.input(payload);
        let mut outputs = call.run(Op::Pick { dim, rule, keep: Keep::Payload }, specs.into());
        (outputs.take(), outputs.take())
    }

    #[track_caller]
    fn run(self, keep: Keep) -> Outputs {
        let Self { mut call, tensor, dim, rule } = self;
        let mut dims = tensor.dims();
        let len = std::mem::replace(&mut dims[dim], rule.count());
        let mut specs = Vec::with_capacity(2);
        if keep.values() {
            specs.push(Spec::new(dims, tensor.dtype()));
        }
        if keep.indices() {
            specs.push(Spec::new(dims, call.index_dtype(len.saturating_sub(1))));
        }
        call.input(tensor);
        call.run(Op::Pick { dim, rule, keep }, specs)
    }
}

/// The last index of a row that has to yield a value.
pub(super) fn last_index(len: usize) -> Result<usize, String> {
    len.checked_sub(1).ok_or_else(|| "a dim of length 0 has no value to return".into())
}
