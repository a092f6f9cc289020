//! GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, 2017).

use burn::nn::{Dropout, DropoutConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;

pub const LAYERS: usize = 2;

#[derive(Module, Debug)]
pub struct Model {
    /// Each has two halves of outputs: what a node keeps, and what it sends to its neighbours.
    layers: [Linear; LAYERS],
    dropout: Dropout,
}

impl Model {
    pub fn new(features: usize, hidden: usize, classes: usize, device: &Device) -> Self {
        let layer = |inputs, outputs| LinearConfig::new(inputs, 2 * outputs).init(device);
        Self {
            layers: [layer(features, hidden), layer(hidden, classes)],
            dropout: DropoutConfig::new(0.5).init(),
        }
    }

    /// From the features of a sample's nodes to the logits of its seeds.
    pub fn forward(&self, mut x: Tensor<2>, hops: Vec<Tensor<2, Int>>) -> Tensor<2> {
        for (number, (layer, neighbours)) in self.layers.iter().zip(hops).enumerate() {
            let input = if number == 0 { x } else { relu(x) };
            let both = layer.forward(self.dropout.forward(input));
            let ([outputs, fanout], width) = (neighbours.dims(), both.dims()[1] / 2);
            let kept = both.clone().slice(s![..outputs, ..width]);
            let sent = both.slice(s![.., width..]).select(0, neighbours.flatten(0, 1));
            x = kept + sent.reshape([outputs, fanout, width]).mean_dim(1).squeeze_dim(1);
        }
        x
    }
}
