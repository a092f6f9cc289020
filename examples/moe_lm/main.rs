//! Trains a mixture-of-experts character model, then samples from it without leaving the device.

#[path = "../common/mod.rs"]
mod common;

mod corpus;
mod model;
mod ops;
#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use clap::Parser;
use rand::{SeedableRng, rngs::StdRng};

use common::{devices, progress, read_text};
use corpus::{Corpus, SPAN};
use model::{Model, WINDOW};
use ops::Ops;

const LEARNING_RATE: f64 = 5e-3;
/// The weight of the router's imbalance in the loss.
const BALANCE: f64 = 0.01;

/// Trains a mixture-of-experts character model on a text, then generates from it.
#[derive(Parser)]
struct Arguments {
    /// A text file [default: this crate's Apache licence, built in]
    text: Option<PathBuf>,
    /// The backend [default: the best one that is present]
    #[arg(long, value_parser = devices::BACKENDS.to_vec())]
    device: Option<String>,
    /// Route and sample with stock Burn's ops
    #[arg(long)]
    stock: bool,
    /// Training steps
    #[arg(long, default_value = "300")]
    steps: NonZero<usize>,
    /// Excerpts of 64 tokens in a step
    #[arg(long, default_value = "16")]
    batch: NonZero<usize>,
    /// Features of a token, a multiple of 8
    #[arg(long, default_value = "128")]
    width: NonZero<usize>,
    /// Experts, of which a token uses 2
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(2..))]
    experts: u16,
    /// Texts to generate side by side, of which the first is printed
    #[arg(long, default_value = "16")]
    samples: NonZero<usize>,
    /// Characters to generate in each
    #[arg(long, default_value = "300")]
    length: NonZero<usize>,
    /// Sample among this many of the likeliest characters
    #[arg(long, default_value = "8")]
    top_k: NonZero<usize>,
    /// Of those, keep the fewest that hold this share of the probability
    #[arg(long, default_value_t = 0.9)]
    top_p: f64,
    /// Seeds the weights, the batches and the sampling
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Arguments {
    fn ops(&self) -> Ops {
        if self.stock { Ops::Stock } else { Ops::Extra }
    }
}

fn main() -> Result<()> {
    let args = Arguments::parse();
    ensure!(args.top_p > 0.0 && args.top_p <= 1.0, "--top-p must be above 0 and at most 1");
    ensure!(args.width.get() % WINDOW == 0, "--width must be a multiple of {WINDOW}");
    let corpus = match &args.text {
        Some(path) => Corpus::new(&read_text(path)?)
            .with_context(|| format!("cannot train on {}", path.display()))?,
        None => Corpus::new(&built_in_text())?,
    };
    let (backend, device) = devices::choose(args.device.as_deref())?;
    let (len, kinds) = (corpus.ids.len(), corpus.alphabet.len());
    let source = if args.stock { "stock Burn" } else { "burn-extra-ops" };
    println!("{len} characters of {kinds} kinds, on {backend}, with {source}");

    let (model, mut steps) = train(&args, &corpus, &device)?;
    // The median leaves out the first steps, which compile and tune kernels.
    steps.sort_by_key(|step| step.time);
    let (time, tokens) = (steps[steps.len() / 2].time, args.batch.get() * SPAN);
    let rate = tokens as f64 / time.as_secs_f64();
    println!("training: {time:.2?} a step (median), {rate:.0} tokens a second");

    let prompts = Tensor::<1, Int>::from_data(&corpus.ids[..WINDOW], &device);
    let prompts = prompts.unsqueeze::<2>().repeat_dim(0, args.samples.get());
    let started = Instant::now();
    generate(&args, &model, prompts.clone(), 2 * WINDOW)?;
    println!("warm-up of the sampler: {:.2?}", started.elapsed());
    let started = Instant::now();
    let texts = generate(&args, &model, prompts, args.length.get())?;
    let rate = (args.samples.get() * args.length.get()) as f64 / started.elapsed().as_secs_f64();
    println!("generation: {rate:.0} tokens a second\n");
    println!("{}", corpus.decode(&texts[..WINDOW + args.length.get()]));
    Ok(())
}

fn built_in_text() -> String {
    Vec::from_iter(include_str!("../../LICENSE-APACHE").split_whitespace()).join(" ")
}

struct Step {
    loss: f32,
    time: Duration,
}

fn train(args: &Arguments, corpus: &Corpus, device: &Device) -> Result<(Model, Vec<Step>)> {
    device.seed(args.seed);
    let (device, mut rng) = (device.clone().autodiff(), StdRng::seed_from_u64(args.seed));
    let mut model =
        Model::new(corpus.alphabet.len(), args.width.get(), args.experts.into(), &device);
    let mut optimizer = AdamConfig::new().init();
    let cross_entropy = CrossEntropyLossConfig::new().init(&device);

    let (mut steps, bar) = (Vec::new(), progress(args.steps.get(), "steps"));
    for number in bar.wrap_iter(1..=args.steps.get()) {
        let started = Instant::now();
        let excerpts = corpus.excerpts(args.batch.get(), WINDOW + SPAN, &mut rng);
        let excerpts = Tensor::<2, Int>::from_data(excerpts, &device);
        let (logits, imbalance) = model.forward(excerpts.clone().slice(s![.., ..-1]), args.ops());
        let loss = cross_entropy.forward(logits, excerpts.slice(s![.., WINDOW..]).flatten(0, 1));
        let gradients = (loss.clone() + imbalance * BALANCE).backward();
        let gradients = GradientsParams::from_grads(gradients, &model);
        model = optimizer.step(LEARNING_RATE, model, gradients);

        let step = Step { loss: loss.try_into_scalar()?, time: started.elapsed() };
        if number == 1 || number % args.steps.get().div_ceil(10) == 0 {
            bar.suspend(|| println!("step {number:>5}: loss {:.3}", step.loss));
        }
        steps.push(step);
    }
    bar.finish_and_clear();
    Ok((model.valid(), steps))
}

/// Each prompt followed by `length` characters. Only the finished texts are read back.
fn generate(
    args: &Arguments,
    model: &Model,
    mut texts: Tensor<2, Int>,
    length: usize,
) -> Result<Vec<i64>> {
    let bar = progress(length, "characters");
    for start in bar.wrap_iter(0..length) {
        let (logits, _) = model.forward(texts.clone().narrow(1, start, WINDOW), args.ops());
        texts = Tensor::cat(vec![texts, sample(args, logits)], 1);
    }
    let texts = texts.try_into_vec_as()?;
    bar.finish_and_clear();
    Ok(texts)
}

/// One character for each row of `logits`.
fn sample(args: &Arguments, logits: Tensor<2>) -> Tensor<2, Int> {
    let k = args.top_k.get().min(logits.dims()[1]);
    let (best, chars) = args.ops().topk(logits, k);
    let kept = args.ops().top_p_mask(best.clone(), args.top_p);
    // With Gumbel noise added, the largest logit is a draw from their softmax.
    let noise = best.random_like(Distribution::Uniform(1e-9, 1.0)).log().neg().log().neg();
    chars.gather(1, (best + noise).mask_fill(kept.bool_not(), f32::NEG_INFINITY).argmax(1))
}
