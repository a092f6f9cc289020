//! Trains GraphSAGE on mini-batches that are sampled and compacted on the device.

#[path = "../common/mod.rs"]
mod common;

mod dataset;
mod graph;
mod model;
#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams, decay::WeightDecayConfig};
use burn::prelude::*;
use clap::Parser;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use common::{devices, progress};
use dataset::{Dataset, Split};
use graph::Graph;
use model::{LAYERS, Model};

const LEARNING_RATE: f64 = 0.01;
const WEIGHT_DECAY: f32 = 5e-4;

/// Classifies the papers of a citation graph with GraphSAGE.
#[derive(Parser)]
struct Arguments {
    /// A folder with cora.content and cora.cites, as in the LINQS download of Cora
    folder: PathBuf,
    /// The backend [default: the best one that is present]
    #[arg(long, value_parser = devices::BACKENDS.to_vec())]
    device: Option<String>,
    /// Papers of each class to train on
    #[arg(long, default_value = "20")]
    labels: NonZero<usize>,
    /// Passes over them
    #[arg(long, default_value = "100")]
    epochs: NonZero<usize>,
    /// Papers in a step
    #[arg(long, default_value = "70")]
    batch: NonZero<usize>,
    /// Neighbours to sample for each node of each hop
    #[arg(long, default_value = "10")]
    fanout: NonZero<usize>,
    /// Features of the hidden layer
    #[arg(long, default_value = "64")]
    hidden: NonZero<usize>,
    /// Seeds the weights, the batches and the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() -> Result<()> {
    let args = Arguments::parse();
    let data = Dataset::read(&args.folder)?;
    let split = data.split(args.labels.get())?;
    let (backend, device) = devices::choose(args.device.as_deref())?;
    let (papers, links, classes) = (data.labels.len(), data.links.len(), data.classes.len());
    println!("{papers} papers, {links} links and {classes} classes, on {backend}");

    let (mut epochs, accuracy) = train(&args, &data, &split, &device)?;
    // The median leaves out the first epochs, which compile and tune kernels.
    epochs.sort_by_key(|epoch| epoch.time);
    let time = epochs[epochs.len() / 2].time;
    println!("{time:.2?} an epoch (median) on {} papers", split.train.len());
    println!("test accuracy: {accuracy:.1}% of {} papers", split.test.len());
    Ok(())
}

/// The dataset on the device.
struct Papers {
    graph: Graph,
    features: Tensor<2>,
    labels: Tensor<1, Int>,
    fanout: usize,
}

impl Papers {
    fn new(data: &Dataset, fanout: usize, device: &Device) -> Result<Self> {
        let shape = [data.labels.len(), data.width().context("there are no papers")?];
        let words = Tensor::from_data(TensorData::new(data.features.clone(), shape), device);
        Ok(Self {
            graph: Graph::new(&data.links, shape[0], device)?,
            features: words.clone() / words.abs().sum_dim(1).clamp_min(1e-12),
            labels: Tensor::from_data(&data.labels[..], device),
            fanout,
        })
    }

    /// The logits and the labels of `seeds`.
    fn predict(&self, model: &Model, seeds: &[i32]) -> Result<(Tensor<2>, Tensor<1, Int>)> {
        let seeds = Tensor::<1, Int>::from_data(seeds, &self.labels.device());
        let sample = self.graph.sample(seeds.clone(), LAYERS, self.fanout)?;
        let logits = model.forward(self.features.clone().select(0, sample.nodes), sample.hops);
        Ok((logits, self.labels.clone().select(0, seeds)))
    }

    fn percent_correct(&self, model: &Model, seeds: &[i32]) -> Result<f32> {
        let (logits, labels) = self.predict(model, seeds)?;
        let correct = logits.argmax(1).squeeze_dim(1).equal(labels);
        Ok(100.0 * correct.float().mean().try_into_scalar::<f32>()?)
    }
}

struct Epoch {
    loss: f32,
    time: Duration,
}

/// Each epoch, and the test accuracy of the one that validated best.
fn train(
    args: &Arguments,
    data: &Dataset,
    split: &Split,
    device: &Device,
) -> Result<(Vec<Epoch>, f32)> {
    device.seed(args.seed);
    let (device, mut rng) = (device.clone().autodiff(), StdRng::seed_from_u64(args.seed));
    let papers = Papers::new(data, args.fanout.get(), &device)?;
    let [_, features] = papers.features.dims();
    let mut model = Model::new(features, args.hidden.get(), data.classes.len(), &device);
    let decay = WeightDecayConfig::new(WEIGHT_DECAY);
    let mut optimizer = AdamConfig::new().with_weight_decay(Some(decay)).init();
    let cross_entropy = CrossEntropyLossConfig::new().init(&device);

    let (mut order, mut best) = (split.train.clone(), (0.0, model.valid()));
    let (mut epochs, bar) = (Vec::new(), progress(args.epochs.get(), "epochs"));
    for number in bar.wrap_iter(1..=args.epochs.get()) {
        let (started, mut total) = (Instant::now(), 0.0);
        order.shuffle(&mut rng);
        for seeds in order.chunks(args.batch.get()) {
            let (logits, labels) = papers.predict(&model, seeds)?;
            let loss = cross_entropy.forward(logits, labels);
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            model = optimizer.step(LEARNING_RATE, model, gradients);
            total += loss.try_into_scalar::<f32>()? * seeds.len() as f32;
        }
        let epoch = Epoch { loss: total / order.len() as f32, time: started.elapsed() };

        let accuracy = papers.percent_correct(&model.valid(), &split.validation)?;
        if accuracy >= best.0 {
            best = (accuracy, model.valid());
        }
        if number == 1 || number % args.epochs.get().div_ceil(10) == 0 {
            let loss = epoch.loss;
            bar.suspend(|| {
                println!("epoch {number:>4}: loss {loss:.3}, validation {accuracy:.1}%")
            });
        }
        epochs.push(epoch);
    }
    bar.finish_and_clear();
    Ok((epochs, papers.percent_correct(&best.1, &split.test)?))
}
