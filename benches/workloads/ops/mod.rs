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
    pub call: Call,
    pub check: Check,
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

fn variant(name: &'static str, call: Call) -> Variant {
    Variant { name, call, check: Check::Exact }
}

fn ours(call: Call) -> Variant {
    variant("ours", call)
}

fn stock(call: Call) -> Variant {
    Variant { name: "stock", call, check: Check::Unchecked }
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

/// The forward and the backward pass, from a gradient of ones.
fn backward(inputs: &[Any], op: impl Fn(Tensor<3>) -> Tensor<3>) -> Vec<Any> {
    let x = Tensor::<3>::from_inner(inputs[0].get()).require_grad();
    vec![any(x.grad(&op(x.clone()).backward()).expect("a gradient"))]
}
