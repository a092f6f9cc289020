//! Classifies images by a vote of their nearest neighbours: a matmul, a top-k and a mode.

#[path = "../common/devices.rs"]
mod devices;

mod dataset;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use burn::prelude::*;
use burn_extra_ops::prelude::*;
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use dataset::Images;

/// Test images in one matmul. Their distances to 60,000 others fit WebGPU's default 128 MiB
/// buffers.
const BATCH: usize = 500;

/// Classifies images by a vote of their nearest neighbours, with this crate and with stock Burn.
#[derive(Parser)]
struct Arguments {
    /// A folder of MNIST-format files, gzipped or not [default: the UCI digits, built in]
    folder: Option<PathBuf>,
    /// The backend [default: the best one that is present]
    #[arg(long, value_parser = devices::BACKENDS.to_vec())]
    device: Option<String>,
    /// The neighbours that vote
    #[arg(short, default_value_t = 5)]
    k: usize,
}

/// From distances `[test, train]` and labels `[train]` to the predictions `[test, 1]`.
type Vote<'a> = &'a dyn Fn(Tensor<2>, Tensor<1, Int>) -> Tensor<2, Int>;

fn main() -> Result<()> {
    let Arguments { folder, device, k } = Arguments::parse();
    let (train, test) = match folder {
        Some(folder) => dataset::read_mnist(&folder)?,
        None => dataset::digits()?,
    };
    ensure!((1..=train.len()).contains(&k), "-k must be from 1 to {}", train.len());
    let (backend, device) = devices::choose(device.as_deref())?;
    println!(
        "{} training and {} test images, {k} neighbours, on {backend}",
        train.len(),
        test.len()
    );

    let ours: Vote = &|distances, labels| {
        let (_, nearest) = distances.topk_stable_with_indices(k, 1, Order::Ascending);
        labels_of(nearest, labels).mode(1)
    };
    let classes = usize::from(*train.labels.iter().max().expect("there are k images")) + 1;
    let stock: Vote = &|distances, labels| {
        let (_, nearest) = distances.neg().topk_with_indices(k, 1);
        labels_of(nearest, labels).one_hot::<3>(classes).sum_dim(1).argmax(2).squeeze_dim(2)
    };
    for (name, vote) in [("burn-extra-ops", ours), ("stock Burn", stock)] {
        let (correct, time) = classify(name, &train, &test, &device, vote)?;
        let percent = 100.0 * correct as f64 / test.len() as f64;
        println!("{name:>14}: {correct} of {} correct ({percent:.2}%) in {time:.2?}", test.len());
    }
    Ok(())
}

fn labels_of(nearest: Tensor<2, Int>, labels: Tensor<1, Int>) -> Tensor<2, Int> {
    let shape = nearest.shape();
    labels.select(0, nearest.reshape([-1])).reshape(shape)
}

/// The number of right predictions, and the time once the kernels are compiled.
fn classify(
    name: &str,
    train: &Images,
    test: &Images,
    device: &Device,
    vote: Vote,
) -> Result<(usize, Duration)> {
    let (known, labels) = train.to_tensors(device);
    let (queries, _) = test.to_tensors(device);
    // A query's own norm adds the same to all its distances, so it is left out.
    let norms = known.clone().square().sum_dim(1).transpose();
    let predict = |start: usize| {
        let batch = queries.clone().slice(start..test.len().min(start + BATCH));
        let distances = norms.clone() - batch.matmul(known.clone().transpose()) * 2.0;
        vote(distances, labels.clone()).try_into_vec_as::<i64>()
    };

    let style =
        ProgressStyle::with_template("{msg:>14}: {wide_bar} {pos}/{len} images, {eta} left")?;
    let progress =
        ProgressBar::new(test.len() as u64).with_style(style).with_message(name.to_owned());
    progress.tick();
    predict(0)?;
    predict((test.len() - 1) / BATCH * BATCH)?;

    let (mut predictions, started) = (Vec::new(), Instant::now());
    for start in (0..test.len()).step_by(BATCH) {
        predictions.extend(predict(start)?);
        progress.set_position(predictions.len() as u64);
    }
    let time = started.elapsed();
    progress.finish_and_clear();
    let correct =
        predictions.iter().zip(&test.labels).filter(|&(&guess, &label)| guess == i64::from(label));
    Ok((correct.count(), time))
}
