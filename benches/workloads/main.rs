//! Times the workloads of a table through the public API, and prints one CSV line for each timing.
//!
//! `docs/benchmarks.md` has the method. `benches/compare.py` sets PyTorch's times beside these.

#[path = "../../examples/common/devices.rs"]
mod devices;
#[path = "../../tests/support/patterns.rs"]
mod patterns;

mod ops;
mod table;
mod timing;

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, Device, IntDType, TensorData};
use burn_extra_ops::testing::{allocated_bytes, force_tuning, stream};
use clap::Parser;
use serde::Serialize;

use ops::{Any, Bench, Check, Variant};
use table::Workload;
use timing::{Pace, Turns};

#[derive(Parser)]
struct Arguments {
    /// The backend [default: the best one built in]
    #[arg(long)]
    device: Option<String>,
    /// Only these ops
    #[arg(long, value_delimiter = ',')]
    op: Vec<String>,
    /// Only these shapes
    #[arg(long, value_delimiter = ',')]
    shape: Vec<String>,
    /// Only these forms of each op, such as `ours` or `stock`
    #[arg(long, value_delimiter = ',')]
    variant: Vec<String>,
    /// Time each row on these data patterns instead of its own
    #[arg(long, value_delimiter = ',')]
    data: Vec<String>,
    /// Also time stock Burn, where it has the op
    #[arg(long)]
    stock: bool,
    /// Also time a plain copy or sum of the same bytes on the CPU
    #[arg(long)]
    copy: bool,
    /// Check no result, which spares Flex the slow reference
    #[arg(long)]
    unchecked: bool,
    /// Time batches a quarter as long, for tables of many rows
    #[arg(long)]
    quick: bool,
    /// Use 64-bit indices, as PyTorch does
    #[arg(long)]
    i64: bool,
    /// Also time the GPU plans with these changes, as in '{"bucket_fill": 60}'
    #[arg(long)]
    tuning: Vec<String>,
    /// Call each op once and time nothing, for a profiler
    #[arg(long)]
    once: bool,
    /// The table of workloads [default: benches/workloads.csv]
    #[arg(long)]
    table: Option<PathBuf>,
    /// Take one row in this many, for processes that share a table
    #[arg(long, default_value_t = 1)]
    step: usize,
    /// Start at this row, counted from 0
    #[arg(long, default_value_t = 0)]
    skip: usize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    op: &'a str,
    shape: &'a str,
    dim: Option<usize>,
    k: Option<usize>,
    dtype: &'a str,
    data: &'a str,
    device: &'a str,
    variant: &'a str,
    us: String,
    first_call_ms: String,
    /// The bytes of the inputs and the outputs.
    bytes: usize,
    scratch_bytes: usize,
}

/// Inputs stay on the host until their rows are timed, up to about this many bytes.
const PREPARED_BYTES: usize = 3 << 30;

/// A call of stock Burn on the CPU that takes this long is made only once.
const LONG_SECONDS: f64 = 0.2;

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (backend, mut device) = devices::choose(arguments.device.as_deref())?;
    if arguments.i64 {
        device.configure(IntDType::I64)?;
    }
    if arguments.once {
        let call = |workload| prepare(&arguments, &workload, &device).map(drop);
        return workloads(&arguments)?.into_iter().try_for_each(call);
    }
    let (turns, pace) = (Turns::join()?, Pace::new(backend, arguments.quick));
    let mut output = csv::Writer::from_writer(std::io::stdout());
    let mut workloads = workloads(&arguments)?.into_iter().peekable();
    while workloads.peek().is_some() {
        turns.rejoin()?;
        let (mut runs, mut held) = (Vec::new(), 0);
        while let Some(workload) = workloads.next_if(|_| held < PREPARED_BYTES) {
            let prepared =
                prepare(&arguments, &workload, &device).with_context(|| format!("{workload:?}"))?;
            held += prepared.first().map_or(0, |run| run.read);
            runs.extend(prepared);
        }
        turns.alone(|| {
            for run in runs {
                // Other rows' tensors would slow this one, as each allocation on a GPU passes over all
                // buffers of its size.
                let rotation = timing::rotation(&run.inputs, &device);
                let each = run.seconds(&device, pace, &rotation)?;
                output.serialize(run.line(backend, each))?;
                if arguments.copy && run.variant.name == "ours" {
                    let line = run.line(backend, run.copy_seconds(&device, pace, &rotation)?);
                    output.serialize(Line { variant: "copy", ..line })?;
                }
                output.flush()?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn wanted(filter: &[String], value: &str) -> bool {
    filter.is_empty() || filter.iter().any(|name| name == value)
}

fn workloads(arguments: &Arguments) -> Result<Vec<Workload>> {
    let mut rows = table::read(arguments.table.as_deref())?;
    rows.retain(|row| wanted(&arguments.op, &row.op) && wanted(&arguments.shape, &row.shape));
    let with_data = rows.into_iter().skip(arguments.skip).step_by(arguments.step).flat_map(|row| {
        let patterns =
            if arguments.data.is_empty() { vec![row.data.clone()] } else { arguments.data.clone() };
        patterns.into_iter().map(move |data| Workload { data, ..row.clone() })
    });
    Ok(with_data.collect())
}

/// A variant of a workload whose first call has been checked.
struct Run {
    workload: Workload,
    variant: Variant,
    tuning: Option<String>,
    inputs: Rc<[TensorData]>,
    first_seconds: f64,
    /// The bytes of the inputs and of the outputs, and the most that a call holds on a GPU.
    read: usize,
    written: usize,
    held: usize,
}

impl Run {
    fn call(&self) -> Result<impl Fn(&[Any]) -> Vec<Any>> {
        force_tuning(self.tuning.as_deref().map(serde_json::from_str).transpose()?);
        Ok(|inputs: &[Any]| self.variant.run(&self.workload, inputs))
    }

    fn seconds(&self, device: &Device, pace: Pace, rotation: &[Vec<Any>]) -> Result<f64> {
        if self.variant.name == "stock" && *device == Device::flex() {
            let once = timing::batch(device, rotation, &self.call()?, 1)?.0;
            if once > LONG_SECONDS {
                return Ok(once);
            }
        }
        timing::median(device, pace, rotation, &self.call()?)
    }

    fn copy_seconds(&self, device: &Device, pace: Pace, rotation: &[Vec<Any>]) -> Result<f64> {
        // With beta zero, the input matrix is not read.
        let read = if self.workload.op == "addr_beta0" { 0 } else { self.read / 4 };
        let (inputs, turn) = (vec![vec![1; read]; rotation.len()], Cell::new(0));
        timing::median(device, pace, rotation, &|_| {
            let input = &inputs[turn.replace(turn.get() + 1) % inputs.len()];
            std::hint::black_box(stream(input, self.written / 4));
            Vec::new()
        })
    }

    fn line<'a>(&'a self, device: &'a str, seconds: f64) -> Line<'a> {
        let Workload { op, shape, dim, k, dtype, data } = &self.workload;
        Line {
            op,
            shape,
            dim: *dim,
            k: *k,
            dtype,
            data,
            device,
            variant: self.tuning.as_deref().unwrap_or(self.variant.name),
            us: format!("{:.2}", seconds * 1e6),
            first_call_ms: format!("{:.0}", self.first_seconds * 1e3),
            bytes: self.read + self.written,
            scratch_bytes: self.held.saturating_sub(self.written),
        }
    }
}

fn prepare(arguments: &Arguments, workload: &Workload, device: &Device) -> Result<Vec<Run>> {
    let dtype = workload.dtype(device)?;
    let Some(Bench { inputs, variants }) =
        device.supports_dtype(dtype).then(|| ops::bench(workload, dtype)).flatten()
    else {
        let Workload { op, shape, dtype, .. } = workload;
        eprintln!("skipped {op} {shape} {dtype}: not available on this device");
        return Ok(Vec::new());
    };
    let bytes = |all: &[TensorData]| all.iter().map(|data| data.as_bytes().len()).sum();
    let (uploaded, inputs) = ([timing::upload(&inputs, device)], Rc::<[_]>::from(inputs));
    let mut runs = Vec::new();
    // On a GPU, stock top-k compiles a kernel for each k, which takes minutes for a large one.
    let stalls = workload.op == "topk" && workload.k() > 16 && *device != Device::flex();
    let has_stock = arguments.stock && !stalls;
    let is_timed = |&Variant { name, .. }: &Variant| {
        wanted(&arguments.variant, name) && (has_stock || name != "stock")
    };
    for variant in variants.into_iter().filter(is_timed) {
        let is_checked =
            variant.check != Check::Unchecked && !arguments.once && !arguments.unchecked;
        let want = is_checked.then(|| expected(workload, &variant, &inputs, device));
        let tunings = arguments.tuning.iter().filter(|_| variant.name == "ours").cloned().map(Some);
        // A profile is of the first tuning alone.
        let skipped = usize::from(arguments.once && tunings.clone().next().is_some());
        for tuning in [None].into_iter().chain(tunings).skip(skipped) {
            let (workload, inputs, read) = (workload.clone(), inputs.clone(), bytes(&inputs));
            let run = Run {
                workload,
                variant,
                tuning,
                inputs,
                first_seconds: 0.0,
                read,
                written: 0,
                held: 0,
            };
            // It has nothing to compile and nothing to check.
            if variant.name == "stock" && *device == Device::flex() {
                runs.push(run);
                continue;
            }
            let before = allocated_bytes();
            let (first_seconds, outputs) = timing::batch(device, &uploaded, &run.call()?, 1)?;
            let held = allocated_bytes() - before;
            let outputs: Vec<_> = outputs.iter().map(Any::data).collect();
            if arguments.once {
                break;
            }
            for (got, want) in outputs.iter().zip(want.iter().flatten()) {
                ensure!(
                    agrees(got, want, variant.check),
                    "the result of {} is wrong",
                    variant.name
                );
            }
            runs.push(Run { first_seconds, written: bytes(&outputs), held, ..run });
        }
    }
    Ok(runs)
}

fn agrees(got: &TensorData, want: &TensorData, check: Check) -> bool {
    let Check::Close(share) = check else {
        return match got.dtype() == want.dtype() {
            true => got.as_bytes() == want.as_bytes(),
            false => got.as_bytes() == want.clone().convert_dtype(got.dtype()).as_bytes(),
        };
    };
    let largest = want.iter::<f64>().map(f64::abs).filter(|x| x.is_finite()).fold(0.0, f64::max);
    let mut pairs = got.iter::<f64>().zip(want.iter::<f64>());
    let is_close = |(got, want): (f64, f64)| {
        (got - want).abs() <= share * largest || got == want || (got.is_nan() && want.is_nan())
    };
    got.shape() == want.shape() && pairs.all(is_close)
}

/// The result on Flex, or for Flex itself that of the reference, which has no bf16.
fn expected(
    workload: &Workload,
    variant: &Variant,
    inputs: &[TensorData],
    device: &Device,
) -> Vec<TensorData> {
    let oracle = devices::open(if *device == Device::flex() { "ndarray" } else { "flex" })
        .expect("built in");
    let upload = |data: &TensorData| {
        let dtype = match data.dtype() {
            DType::Bool(_) => oracle.settings().bool_dtype.into(),
            DType::BF16 | DType::F16 if !oracle.supports_dtype(data.dtype()) => DType::F32,
            dtype => dtype,
        };
        Any::upload(data.clone().convert_dtype(dtype), &oracle)
    };
    let inputs: Vec<_> = inputs.iter().map(upload).collect();
    variant.run(workload, &inputs).iter().map(Any::data).collect()
}
