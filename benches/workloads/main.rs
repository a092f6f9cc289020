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

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, Device, IntDType, TensorData};
use burn_extra_ops::testing::force_tuning;
use clap::Parser;
use serde::Serialize;

use ops::{Bench, Check};
use table::Workload;
use timing::Timer;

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
    /// Time each row on these data patterns instead of its own
    #[arg(long, value_delimiter = ',')]
    data: Vec<String>,
    /// Also time stock Burn, where it has the op
    #[arg(long)]
    stock: bool,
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

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let timer = Timer::new(arguments.device.as_deref() == Some("wgpu"))?;
    let (backend, mut device) = devices::choose(arguments.device.as_deref())?;
    if arguments.i64 {
        device.configure(IntDType::I64)?;
    }
    let wanted = |filter: &[String], value: &String| filter.is_empty() || filter.contains(value);
    let mut output = csv::Writer::from_writer(std::io::stdout());
    let mut workloads = table::read(arguments.table.as_deref())?;
    workloads.retain(|row| wanted(&arguments.op, &row.op) && wanted(&arguments.shape, &row.shape));
    for workload in workloads.into_iter().skip(arguments.skip).step_by(arguments.step) {
        let own = [workload.data.clone()];
        for data in if arguments.data.is_empty() { &own[..] } else { &arguments.data } {
            let workload = Workload { data: data.clone(), ..workload.clone() };
            let mut report =
                |variant: &str, timing: timing::Timing, [read, written]: [usize; 2]| {
                    let Workload { op, shape, dim, k, dtype, data, .. } = &workload;
                    let (us, first_call_ms) =
                        (format!("{:.1}", timing.each * 1e6), format!("{:.0}", timing.first * 1e3));
                    output.serialize(Line {
                        op,
                        shape,
                        dim: *dim,
                        k: *k,
                        dtype,
                        data,
                        device: backend,
                        variant,
                        us,
                        first_call_ms,
                        bytes: read + written,
                        scratch_bytes: timing.allocated.saturating_sub(written),
                    })?;
                    Ok(output.flush()?)
                };
            run(&arguments, &workload, &device, &timer, &mut report)
                .with_context(|| format!("{workload:?}"))?;
        }
    }
    Ok(())
}

/// Takes a variant's name, its timing, and the bytes of its inputs and of its outputs.
type Report<'a> = dyn FnMut(&str, timing::Timing, [usize; 2]) -> Result<()> + 'a;

fn run(
    arguments: &Arguments,
    workload: &Workload,
    device: &Device,
    timer: &Timer,
    report: &mut Report,
) -> Result<()> {
    let dtype = workload.dtype(device)?;
    let Some(Bench { inputs, variants }) =
        device.supports_dtype(dtype).then(|| ops::bench(workload, dtype)).flatten()
    else {
        let Workload { op, shape, dtype, .. } = workload;
        eprintln!("skipped {op} {shape} {dtype}: not available on this device");
        return Ok(());
    };
    let bytes = |all: &[TensorData]| all.iter().map(|data| data.as_bytes().len()).sum();
    let rotation = timing::rotation(&inputs, device, arguments.once);
    for variant in variants.iter().filter(|variant| arguments.stock || variant.name != "stock") {
        if arguments.once {
            force_tuning(
                arguments
                    .tuning
                    .first()
                    .map(|changes| serde_json::from_str(changes))
                    .transpose()?,
            );
            (variant.call)(workload, &rotation[0]).iter().for_each(|output| drop(output.data()));
            continue;
        }
        let want = (variant.check != Check::Unchecked)
            .then(|| expected(workload, variant, &inputs, device));
        let tunings = arguments.tuning.iter().filter(|_| variant.name == "ours");
        for tuning in [None].into_iter().chain(tunings.map(Some)) {
            force_tuning(tuning.map(|changes| serde_json::from_str(changes)).transpose()?);
            let (timing, outputs) =
                timer.time(device, &rotation, |inputs| (variant.call)(workload, inputs))?;
            let outputs: Vec<_> = outputs.into_iter().map(|output| output.data()).collect();
            for (got, want) in outputs.iter().zip(want.iter().flatten()) {
                ensure!(
                    agrees(got, want, variant.check),
                    "the result of {} is wrong",
                    variant.name
                );
            }
            report(
                tuning.map_or(variant.name, String::as_str),
                timing,
                [bytes(&inputs), bytes(&outputs)],
            )?;
        }
    }
    Ok(())
}

fn agrees(got: &TensorData, want: &TensorData, check: Check) -> bool {
    let Check::Close(share) = check else {
        return match got.dtype() == want.dtype() {
            true => got.as_bytes() == want.as_bytes(),
            false => got.as_bytes() == want.clone().convert_dtype(got.dtype()).as_bytes(),
        };
    };
    let largest = want.iter::<f64>().map(f64::abs).fold(0.0, f64::max);
    let mut pairs = got.iter::<f64>().zip(want.iter::<f64>());
    got.shape() == want.shape() && pairs.all(|(got, want)| (got - want).abs() <= share * largest)
}

/// The result on Flex, or for Flex itself that of the reference, which has no bf16.
fn expected(
    workload: &Workload,
    variant: &ops::Variant,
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
        ops::Any::upload(data.clone().convert_dtype(dtype), &oracle)
    };
    let inputs: Vec<_> = inputs.iter().map(upload).collect();
    (variant.call)(workload, &inputs).iter().map(ops::Any::data).collect()
}
