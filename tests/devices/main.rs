//! Work that spans devices: remote servers, each in a process of its own, and shards.

#[path = "../../examples/common/devices.rs"]
mod devices;

mod ops;
mod refusals;
mod server;
mod shards;

use std::process::ExitCode;
use std::sync::LazyLock;

use burn::tensor::{DType, Device, TensorData};
use libtest_mimic::{Arguments, Completion, Trial};

static GPU: LazyLock<anyhow::Result<Device>> = LazyLock::new(|| devices::open("wgpu"));

fn main() -> ExitCode {
    server::serve_if_asked();
    let tests: [(_, fn()); _] = [
        ("remote::every_op", ops::every_op),
        ("remote::gradients", ops::gradients),
        ("remote::sizes_follow_the_data", ops::sizes_follow_the_data),
        ("remote::other_int_dtypes", ops::other_int_dtypes),
        ("remote::faults_in_the_data", ops::faults_in_the_data),
        ("remote::unregistered_ops", refusals::unregistered_ops),
        ("remote::malformed_requests", refusals::malformed_requests),
        ("remote::a_server_that_is_gone", refusals::a_server_that_is_gone),
        ("shards::on_servers", shards::on_servers),
        ("shards::the_docs_show_the_recipe", shards::the_docs_show_the_recipe),
    ];
    let gpu_tests: [(_, fn(&Device)); _] =
        [("remote::on_a_gpu", ops::on_a_gpu), ("shards::on_a_gpu", shards::on_a_gpu)];

    let trials = tests.map(|(name, run)| {
        Trial::test(name, move || {
            run();
            Ok(())
        })
    });
    let gpu_trials = gpu_tests.map(|(name, run)| {
        Trial::ignorable_test(name, move || match &*GPU {
            Ok(gpu) => {
                run(gpu);
                Ok(Completion::Completed)
            }
            Err(reason) if std::env::var_os("CI").is_some() => Err(reason.into()),
            Err(reason) => Ok(Completion::ignored_with(reason)),
        })
    });
    let trials = trials.into_iter().chain(gpu_trials).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The shape, the dtype and the bits.
fn exactly(data: TensorData) -> (Vec<usize>, DType, Vec<u8>) {
    (data.shape().to_vec(), data.dtype(), data.as_bytes().to_vec())
}
