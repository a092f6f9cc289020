//! A graph in compressed sparse column form, and neighbour sampling, both on the device.

use burn::prelude::*;
use burn::tensor::Distribution;
use burn_extra_ops::prelude::*;

type Ids = Tensor<1, Int>;

/// The edges into node `i` come from `sources[starts[i]..][..degrees[i]]`.
pub struct Graph {
    starts: Ids,
    degrees: Ids,
    sources: Ids,
}

/// What a batch of seeds needs for its layers.
pub struct Sample {
    /// The nodes whose features the first layer reads.
    pub nodes: Ids,
    /// For each layer, `[outputs, fanout]` places among its inputs. The outputs are the first inputs.
    pub hops: Vec<Tensor<2, Int>>,
}

impl Graph {
    /// Each link runs both ways, and each node has a loop, so that none lacks neighbours.
    pub fn new(links: &[[i32; 2]], nodes: usize, device: &Device) -> Result<Self, Error> {
        let edges = links.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
        let (src, dst): (Vec<_>, Vec<_>) = edges.chain((0..nodes as i32).map(|i| (i, i))).unzip();
        let (src, dst) = (Ids::from_data(&src[..], device), Ids::from_data(&dst[..], device));

        let degrees = dst.clone().bincount(nodes)?;
        let starts = degrees.clone().exclusive_prefix_sum(0);
        let (_, sources) = dst.sort_by_key_stable(src, 0, Order::Ascending);
        Ok(Self { starts, degrees, sources })
    }

    /// Walks `layers` hops out from `seeds`. The host reads only the size of each hop.
    pub fn sample(&self, seeds: Ids, layers: usize, fanout: usize) -> Result<Sample, Error> {
        let options = IdOrder::FirstSeen.with_node_count(self.degrees.dims()[0] as u64);
        let (mut nodes, mut hops) = (seeds, Vec::new());
        for _ in 0..layers {
            // Each node has `fanout` edges in a row, so their destinations need no list.
            let (src, dst) = (self.neighbours(&nodes, fanout), Ids::empty([0], &nodes.device()));
            let hop = unique_compact(src, dst, nodes, options.clone())?;
            hops.insert(0, hop.src.reshape([-1, fanout as i64]));
            nodes = hop.unique;
        }
        Ok(Sample { nodes, hops })
    }

    /// One draw from each of `fanout` equal parts of a node's edges, which is steadier than
    /// `fanout` draws from them all.
    fn neighbours(&self, nodes: &Ids, fanout: usize) -> Ids {
        let of_nodes = |all: &Ids| all.clone().select(0, nodes.clone()).unsqueeze_dim::<2>(1);
        let (starts, degrees) = (of_nodes(&self.starts), of_nodes(&self.degrees));
        let device = nodes.device();
        let parts = Ids::arange(0..fanout as i64, &device).float().unsqueeze::<2>();
        let draws = Tensor::<2>::random([nodes.dims()[0], fanout], Distribution::Default, &device);
        let offsets = ((parts + draws) / fanout as f64 * degrees.clone().float()).int();
        // Rounding can reach the degree itself.
        let edges = starts + offsets.min_pair(degrees - 1);
        self.sources.clone().select(0, edges.flatten(0, 1))
    }
}
