//! The inputs of each op of the table, and the calls that are timed.

mod count;
mod numeric;
mod pick;

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;

use crate::patterns::generate;
use crate::table::Workload;

/// A tensor of any kind, and of rank 1 to 3.
#[derive(Clone)]
pub struct Any(DispatchTensor);

/// Evaluates `body` with `K` as the tensor kind of `dtype`.
macro_rules! with_kind {
    ($dtype:expr, $K:ident => $body:expr) => {
        match $dtype {
            dtype if dtype.is_float() => {
                type $K = Float;
                $body
            }
            dtype if dtype.is_bool() => {
                type $K = Bool;
                $body
            }
            _ => {
                type $K = Int;
                $body
            }
        }
    };
}
use with_kind;

impl Any {
    pub fn upload(data: TensorData, device: &Device) -> Self {
        let options = (device, data.dtype());
        with_kind!(data.dtype(), K => match data.rank() {
            1 => any(Tensor::<1, K>::from_data(data, options)),
            2 => any(Tensor::<2, K>::from_data(data, options)),
            _ => any(Tensor::<3, K>::from_data(data, options)),
        })
    }

    pub fn data(&self) -> TensorData {
        with_kind!(self.0.dtype(), K => self.get::<1, K>().into_data())
    }

    fn get<const D: usize, K: Basic>(&self) -> Tensor<D, K> {
        Tensor::from_dispatch(self.0.clone())
    }
}

fn any<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> Any {
    Any(tensor.into_dispatch())
}

fn pair<K: Basic>((values, indices): (Tensor<3, K>, Tensor<3, Int>)) -> Vec<Any> {
    vec![any(values), any(indices)]
}

/// What to time for a workload, or `None` for an op that the crate lacks.
pub fn bench(workload: &Workload, dtype: DType) -> Option<Bench> {
    if let Some(op) = workload.op.strip_suffix("_backward") {
        let Bench { inputs, variants } =
            bench(&Workload { op: op.into(), ..workload.clone() }, dtype)?;
        // These gradients are sums.
        let check =
            if ["addr", "quantile"].contains(&op) { close(dtype) } else { variants[0].check };
        // P is a constant.
        let backward_from = Some(if op == "lu_unpack" { 2 } else { 0 });
        return Some(Bench {
            inputs,
            variants: vec![Variant { check, backward_from, ..variants[0] }],
        });
    }
    [pick::bench, count::bench, numeric::bench].iter().find_map(|bench| bench(workload, dtype))
}

pub struct Bench {
    pub inputs: Vec<TensorData>,
    pub variants: Vec<Variant>,
}

type Call = fn(&Workload, &[Any]) -> Vec<Any>;

#[derive(Clone, Copy)]
pub struct Variant {
    pub name: &'static str,
    call: Call,
    pub check: Check,
    /// The output that a backward pass starts from, with a gradient of ones.
    backward_from: Option<usize>,
}

impl Variant {
    /// The op's outputs, or after a backward pass the gradients of its float inputs.
    pub fn run(&self, workload: &Workload, inputs: &[Any]) -> Vec<Any> {
        let Some(root) = self.backward_from else { return (self.call)(workload, inputs) };
        let is_float = |x: &&Any| x.0.dtype().is_float();
        let track = |x: &Any| match is_float(&x) {
            true => any(Tensor::<1>::from_inner(x.get()).require_grad()),
            false => any(Tensor::<1, Int>::from_inner(x.get())),
        };
        let inputs: Vec<_> = inputs.iter().map(track).collect();
        let gradients = (self.call)(workload, &inputs)[root].get::<1, Float>().backward();
        let gradient = |x: &Any| any(x.get::<1, Float>().grad(&gradients).expect("a gradient"));
        inputs.iter().filter(is_float).map(gradient).collect()
    }
}

/// How a result must agree with another backend's.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Exact,
    /// To within this share of its largest magnitude, for sums that round differently.
    Close(f64),
    /// Stock Burn breaks ties in its own ways.
    Unchecked,
}

/// For sums that round differently on each backend.
fn close(dtype: DType) -> Check {
    Check::Close(if dtype.size() < 4 { 1e-2 } else { 1e-4 })
}

fn variant(name: &'static str, call: Call) -> Variant {
    Variant { name, call, check: Check::Exact, backward_from: None }
}

fn ours(call: Call) -> Variant {
    variant("ours", call)
}

fn stock(call: Call) -> Variant {
    Variant { check: Check::Unchecked, ..variant("stock", call) }
}

/// The variants of an op whose one input is the workload's data.
fn on_data(workload: &Workload, dtype: DType, variants: Vec<Variant>) -> Bench {
    let inputs = vec![generate(&workload.data, dtype, &workload.dims(), workload.axis(), 0)];
    Bench { inputs, variants }
}

/// Uniform whole numbers below `bound`.
fn below(bound: usize, len: usize) -> Vec<i64> {
    generate(&format!("ids:{bound}"), DType::I64, &[len], 0, 3).try_into_vec().unwrap()
}

/// A [`Call`] on a workload's one input `x`, of any kind, along `dim`.
macro_rules! along {
    (|$workload:ident, $x:ident, $dim:ident| $body:expr) => {
        |$workload, inputs| with_kind!(inputs[0].0.dtype(), K => {
            let ($x, $dim) = (inputs[0].get::<3, K>(), $workload.axis());
            $body
        })
    };
}
use along;
