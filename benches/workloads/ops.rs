//! The inputs of each op of the table, and the calls that are timed.

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::Order::{Ascending, Descending};
use burn_extra_ops::prelude::*;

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

pub fn inputs(workload: &Workload, dtype: DType) -> Vec<TensorData> {
    let dims @ [batch, rows, columns] = workload.dims();
    let data = |shape: &[usize], dim, seed| generate(&workload.data, dtype, shape, dim, seed);
    let below = |bound: usize, len| {
        generate(&format!("ids:{bound}"), DType::I64, &[len], 0, 3).try_into_vec::<i64>().unwrap()
    };
    let pivots = |batch, count, rows| {
        TensorData::new(
            below(rows, batch * count).into_iter().map(|pivot| pivot as i32 + 1).collect(),
            [batch, count],
        )
    };
    match workload.op.as_str() {
        "addr" | "addr_beta0" => {
            vec![data(&[rows, columns], 1, 0), data(&[rows], 0, 1), data(&[columns], 0, 2)]
        }
        "lu_unpack" => vec![data(&dims, 2, 0), pivots(batch, rows.min(columns), rows)],
        "unique_compact" => {
            let (seeds, size) = (data(&[workload.k()], 0, 1), dtype.size());
            let drawn = below(workload.k(), columns).into_iter();
            let dst = drawn
                .flat_map(|at| &seeds.as_bytes()[at as usize * size..][..size])
                .copied()
                .collect();
            vec![data(&[columns], 0, 0), TensorData::from_bytes_vec(dst, [columns], dtype), seeds]
        }
        _ => vec![data(&dims, workload.axis(), 0)],
    }
}

type Call = fn(&Workload, &[Any]) -> Vec<Any>;

pub struct Variant {
    pub name: &'static str,
    pub call: Call,
    /// Whether the result must equal another backend's. Stock Burn breaks ties in its own ways.
    pub checked: bool,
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

/// What to time for a workload. Empty for an op that the crate lacks.
pub fn variants(workload: &Workload, stock: bool) -> Vec<Variant> {
    let ours: &[(&str, Call)] = match workload.op.as_str() {
        "sort" => &[("ours", along!(|w, x, dim| pair(x.sort_stable_with_indices(dim, Ascending))))],
        "sort_values" => &[("ours", along!(|w, x, dim| vec![any(x.sort_stable(dim, Ascending))]))],
        "argsort" => &[("ours", along!(|w, x, dim| vec![any(x.argsort_stable(dim, Ascending))]))],
        "topk" => &[(
            "ours",
            along!(|w, x, dim| pair(x.topk_stable_with_indices(w.k(), dim, Descending))),
        )],
        "max_with_index" => {
            &[("ours", along!(|w, x, dim| pair(x.topk_stable_with_indices(1, dim, Descending))))]
        }
        "mode" => &[("ours", along!(|w, x, dim| pair(x.mode_with_indices(dim))))],
        "median" => &[("ours", along!(|w, x, dim| pair(x.median_stable_with_indices(dim))))],
        "kthvalue" => &[("ours", along!(|w, x, dim| pair(x.kthvalue_with_indices(w.k(), dim))))],
        "top_p" => &[("ours", |w, inputs| {
            vec![any(inputs[0].get::<3, Float>().top_p_mask(0.9, w.axis()))]
        })],
        "quantile" => &[("ours", |w, inputs| {
            vec![any(inputs[0].get::<3, Float>().quantile(
                &[0.25, 0.75],
                w.axis(),
                Interpolation::Linear,
            ))]
        })],
        "sort_backward" => {
            &[("ours", |w, inputs| backward(inputs, |x| x.sort_stable(w.axis(), Ascending)))]
        }
        "topk_backward" => &[("ours", |w, inputs| {
            backward(inputs, |x| x.topk_stable(w.k(), w.axis(), Descending))
        })],
        "addr" => &[("ours", |_, inputs| addr(inputs, 0.9))],
        "addr_beta0" => &[("ours", |_, inputs| addr(inputs, 0.0))],
        "lu_unpack" => &[
            ("ours", |_, inputs| factors(unpack(inputs).into_padded().value)),
            ("checked", |_, inputs| factors(unpack(inputs).wait().unwrap())),
        ],
        "unique_compact" => &[
            ("ours", |_, inputs| compact(inputs, IdOrder::FirstSeen)),
            ("ascending", |_, inputs| compact(inputs, IdOrder::Ascending)),
        ],
        _ => &[],
    };
    let ours = ours.iter().map(|&(name, call)| Variant { name, call, checked: true });
    let theirs = stock_call(workload).filter(|_| stock).map(|call| Variant {
        name: "stock",
        call,
        checked: false,
    });
    ours.chain(theirs).collect()
}

fn stock_call(workload: &Workload) -> Option<Call> {
    // Stock top-k compiles a kernel for each k, which takes minutes beyond this.
    const LARGEST_K: usize = 16;
    let float = ["f32", "bf16", "f16", "f64"].contains(&workload.dtype.as_str());
    Some(match workload.op.as_str() {
        "sort" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().sort_with_indices(w.axis()))
        }
        "sort" => |w, inputs| pair(inputs[0].get::<3, Int>().sort_with_indices(w.axis())),
        "topk" if float && workload.k() <= LARGEST_K => {
            |w, inputs| pair(inputs[0].get::<3, Float>().topk_with_indices(w.k(), w.axis()))
        }
        "top_p" => |w, inputs| vec![any(top_p_by_sorting(inputs[0].get(), 0.9, w.axis()))],
        "max_with_index" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().max_dim_with_indices(w.axis()))
        }
        "median" if float => {
            |w, inputs| pair(inputs[0].get::<3, Float>().median_with_indices(w.axis()))
        }
        "addr" if float => {
            |_, inputs| vec![any(inputs[0].get::<2, Float>() * 0.9 + stock_outer(inputs))]
        }
        "addr_beta0" if float => |_, inputs| vec![any(stock_outer(inputs))],
        _ => return None,
    })
}

/// With our sort, as stock Burn's runs on the host.
fn top_p_by_sorting(logits: Tensor<3>, p: f64, dim: usize) -> Tensor<3> {
    let (sorted, order) = logits.sort_stable_with_indices(dim, Descending);
    let mass = burn::tensor::activation::softmax(sorted, dim);
    let kept = (mass.clone().cumsum(dim) - mass).lower_elem(p).float();
    kept.zeros_like().scatter(dim, order, kept, burn::tensor::IndexingUpdateOp::Add)
}

fn stock_outer(inputs: &[Any]) -> Tensor<2> {
    (inputs[1].get::<1, Float>() * 0.1).unsqueeze_dim::<2>(1)
        * inputs[2].get::<1, Float>().unsqueeze_dim(0)
}

/// The forward and the backward pass, from a gradient of ones.
fn backward(inputs: &[Any], op: impl Fn(Tensor<3>) -> Tensor<3>) -> Vec<Any> {
    let x = Tensor::<3>::from_inner(inputs[0].get()).require_grad();
    vec![any(x.grad(&op(x.clone()).backward()).expect("a gradient"))]
}

fn addr(inputs: &[Any], beta: f64) -> Vec<Any> {
    vec![any(inputs[0].get::<2, Float>().addr(inputs[1].get(), inputs[2].get(), beta, 0.1))]
}

type Factors = (Tensor<3>, Tensor<3>, Tensor<3>);

fn unpack(inputs: &[Any]) -> Deferred<Factors> {
    inputs[0].get::<3, Float>().lu_unpack_deferred(inputs[1].get::<2, Int>())
}

fn factors((p, l, u): Factors) -> Vec<Any> {
    vec![any(p), any(l), any(u)]
}

fn compact(inputs: &[Any], order: IdOrder) -> Vec<Any> {
    let out = unique_compact(inputs[0].get(), inputs[1].get(), inputs[2].get(), order).unwrap();
    vec![any(out.unique), any(out.src), any(out.dst)]
}
