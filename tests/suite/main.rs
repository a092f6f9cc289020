//! One suite, run on every device that is built in, bit-exact against the reference.
//!
//! Tests are named `device::module::test`. Set `SUITE_INT=i64` to run them with 64-bit indices,
//! `SUITE_LIMITS=webgpu` to hold every GPU to WebGPU's default limits, and `SUITE_SHARD=2/3` to run
//! the second of three shares.

#[path = "../../examples/common/devices.rs"]
mod devices;
#[path = "../support/patterns.rs"]
mod patterns;

mod addr;
mod capture;
mod count;
mod cpu;
mod fixtures;
mod gradients;
mod harness;
mod lu;
mod numeric;
mod pick;
mod pitfalls;
mod properties;
mod quantile;
mod refusals;
mod soak;
mod strategies;
mod stress;
mod top_p;

use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use burn::tensor::{Device, IntDType};
use libtest_mimic::{Arguments, Completion, Trial};

use harness::{Test, Tests};

fn main() -> ExitCode {
    let modules = [
        ("pitfalls", pitfalls::tests as fn() -> Tests),
        ("fixtures", fixtures::tests),
        ("refusals", refusals::tests),
        ("pick", pick::tests),
        ("strategies", strategies::tests),
        ("cpu", cpu::tests),
        ("quantile", quantile::tests),
        ("top_p", top_p::tests),
        ("capture", capture::tests),
        ("addr", addr::tests),
        ("lu", lu::tests),
        ("reduce", numeric::reduce::tests),
        ("reducer", numeric::reducer::tests),
        ("scan", numeric::scan::tests),
        ("search", numeric::search::tests),
        ("solve", numeric::solve::tests),
        ("numeric", numeric::tests),
        ("count", count::tests),
        ("gradients", gradients::tests),
        ("properties", properties::tests),
        ("soak", soak::tests),
        ("stress", stress::tests),
    ];
    harness::tune(Default::default());
    let mut trials = Vec::new();
    for &backend in devices::BACKENDS {
        let device = Arc::new(LazyLock::new(move || open(backend)));
        let is_gpu = !["flex", "ndarray"].contains(&backend);
        for (module, tests) in modules {
            for Test { name, run, .. } in
                tests().into_iter().filter(|test| is_gpu || !test.gpu_only)
            {
                let device = device.clone();
                trials.push(Trial::ignorable_test(
                    format!("{backend}::{module}::{name}"),
                    move || match &**device {
                        Ok(device) => Ok(run(device)),
                        Err(reason) if std::env::var_os("CI").is_some() => Err(reason.into()),
                        Err(reason) => Ok(Completion::ignored_with(reason)),
                    },
                ));
            }
        }
    }
    if let Ok(shard) = std::env::var("SUITE_SHARD") {
        trials = share(trials, &shard).expect("SUITE_SHARD is a share such as 2/3");
    }
    // A forced tuning holds for the whole process.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn share(trials: Vec<Trial>, shard: &str) -> Option<Vec<Trial>> {
    /// Neighbouring tests use the same kernels, which one process compiles once.
    const TOGETHER: usize = 4;
    let (number, count) = shard.split_once('/')?;
    let (number, count): (usize, usize) = (number.parse().ok()?, count.parse().ok()?);
    let own = trials.into_iter().enumerate().filter(|(at, _)| at / TOGETHER % count + 1 == number);
    (1..=count).contains(&number).then(|| own.map(|(_, trial)| trial).collect())
}

fn open(backend: &str) -> Result<Device, String> {
    let mut device = devices::open(backend).map_err(|error| format!("{error:#}"))?;
    match std::env::var("SUITE_INT").as_deref() {
        Ok("i64") => device.configure(IntDType::I64).map_err(|error| error.to_string())?,
        Ok(other) => panic!("SUITE_INT={other}: only i64 is known"),
        Err(_) => {}
    }
    Ok(device)
}
