//! One suite, run on every device that is built in, bit-exact against the reference.
//!
//! Tests are named `device::module::test`. Set `SUITE_INT=i64` to run them with 64-bit indices.

#[path = "../../examples/common/devices.rs"]
mod devices;
#[path = "../support/patterns.rs"]
mod patterns;

mod addr;
mod capture;
mod compact;
mod fixtures;
mod gradients;
mod harness;
mod lu;
mod pick;
mod pitfalls;
mod properties;
mod quantile;
mod refusals;
mod strategies;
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
        ("quantile", quantile::tests),
        ("top_p", top_p::tests),
        ("capture", capture::tests),
        ("addr", addr::tests),
        ("lu", lu::tests),
        ("compact", compact::tests),
        ("gradients", gradients::tests),
        ("properties", properties::tests),
    ];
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
    // A forced tuning holds for the whole process.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit_code()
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
