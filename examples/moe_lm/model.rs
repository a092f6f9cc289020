//! A character model that reads a fixed window, with one mixture-of-experts layer.

use burn::module::Param;
use burn::nn::{Embedding, EmbeddingConfig, Initializer, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::IndexingUpdateOp;
use burn::tensor::activation::{relu, softmax};

use crate::ops::Ops;

/// The characters that a prediction sees.
pub const WINDOW: usize = 8;
/// The experts that each token goes to.
const ACTIVE: usize = 2;
/// In training, an expert takes this many times its even share of the tokens and drops the rest.
const CAPACITY: f64 = 1.5;

#[derive(Module, Debug)]
pub struct Model {
    embedding: Embedding,
    mix: Linear,
    experts: Experts,
    head: Linear,
}

impl Model {
    /// `width` is a multiple of `WINDOW`.
    pub fn new(alphabet: usize, width: usize, experts: usize, device: &Device) -> Self {
        Self {
            embedding: EmbeddingConfig::new(alphabet, width / WINDOW).init(device),
            mix: LinearConfig::new(width, width).init(device),
            experts: Experts::new(width, experts, device),
            head: LinearConfig::new(width, alphabet).init(device),
        }
    }

    /// The logits of the character after each window of each row, and the router's imbalance.
    pub fn forward(&self, chars: Tensor<2, Int>, ops: Ops) -> (Tensor<2>, Tensor<1>) {
        let windows = chars.dims()[1] + 1 - WINDOW;
        let embedded = self.embedding.forward(chars);
        let shifted = (0..WINDOW).map(|start| embedded.clone().narrow(1, start, windows));
        let x = relu(self.mix.forward(Tensor::cat(shifted.collect(), 2).flatten::<2>(0, 1)));
        let (update, imbalance) = self.experts.forward(x.clone(), ops);
        (self.head.forward(x + update), imbalance)
    }
}

#[derive(Module, Debug)]
pub struct Experts {
    pub router: Linear,
    /// `[experts, width, 2 * width]`
    pub up: Param<Tensor<3>>,
    /// `[experts, 2 * width, width]`
    pub down: Param<Tensor<3>>,
}

impl Experts {
    pub fn new(width: usize, experts: usize, device: &Device) -> Self {
        let weights = |inputs: usize, outputs| {
            Initializer::Normal { mean: 0.0, std: (inputs as f64).powf(-0.5) }
                .init([experts, inputs, outputs], device)
        };
        Self {
            router: LinearConfig::new(width, experts).init(device),
            up: weights(width, 2 * width),
            down: weights(2 * width, width),
        }
    }

    /// Every shape is known in advance, so the host never waits for the routing.
    pub fn forward(&self, x: Tensor<2>, ops: Ops) -> (Tensor<2>, Tensor<1>) {
        let ([tokens, width], [experts, ..], device) = (x.dims(), self.up.dims(), x.device());
        let choices = tokens * ACTIVE;
        let seats = match device.is_autodiff() {
            true => (CAPACITY * choices as f64 / experts as f64).ceil() as usize,
            false => tokens,
        };

        // The router learns through the gradient of the top-k's values.
        let scores = self.router.forward(x.clone());
        let (best, chosen) = ops.topk(scores.clone(), ACTIVE);
        let (gates, chosen) = (softmax(best, 1).reshape([choices, 1]), chosen.reshape([choices]));

        // A choice's place in the sort by expert, less the start of that expert, is its seat.
        let counts = ops.bincount(chosen.clone(), experts);
        let starts = ops.exclusive_prefix_sum(counts.clone());
        let places = ops.argsort(ops.argsort(chosen.clone()));
        let seat = (places - starts.select(0, chosen.clone())).unsqueeze_dim::<2>(1);

        // Dropped choices share one spare seat, whose result counts for nothing.
        let gates = gates.mask_fill(seat.clone().greater_equal_elem(seats as i64), 0.0);
        let seat = Tensor::cat(vec![chosen.unsqueeze_dim(1), seat.clamp_max(seats as i64)], 1);
        let copies = x.unsqueeze_dim::<3>(1).expand([tokens, ACTIVE, width]).flatten::<2>(0, 1);
        let seated = Tensor::<3>::zeros([experts, seats + 1, width], &device);
        let seated = seated.scatter_nd(seat.clone(), copies, IndexingUpdateOp::Add);
        let results = relu(seated.matmul(self.up.val())).matmul(self.down.val());
        let weighted = results.gather_nd::<2, 2>(seat) * gates;
        let update = weighted.reshape([tokens, ACTIVE, width]).sum_dim(1).squeeze_dim(1);

        // 1 when the load is even, and more when the router favours the busy experts.
        let load = counts.float() * (experts as f64 / choices as f64);
        (update, (softmax(scores, 1).mean_dim(0).squeeze_dim(0) * load).sum())
    }
}
