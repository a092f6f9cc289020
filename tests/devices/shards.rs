//! The recipe of the docs gives the bits of one top-k on one device.

use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::server::Server;
use crate::{devices, exactly};

include!("sharded_topk.rs");

pub fn the_docs_show_the_recipe() {
    assert!(include_str!("../../docs/devices.md").contains(include_str!("sharded_topk.rs")));
}

fn compare(places: &[Device], home: &Device, ks: &[usize]) {
    // So few values tie across all shards.
    let values = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1.0, 2.0];
    let mut rng = StdRng::seed_from_u64(1);
    let data = (0..5 * 60).map(|_| *values.choose(&mut rng).unwrap());
    let whole = Tensor::<2>::from_data(TensorData::new(data.collect(), [5, 60]), &Device::flex());

    for (&k, order) in ks.iter().flat_map(|k| [(k, Order::Ascending), (k, Order::Descending)]) {
        let shards = [0..20, 20..20, 20..23, 23..40, 40..60].into_iter().zip(places.iter().cycle());
        let shards = shards.map(|(columns, place)| {
            Tensor::from_data(whole.clone().slice(s![.., columns]).into_data(), place)
        });
        let (values, indices) = sharded_topk(shards.collect(), k, order, home);
        let expected = whole.clone().topk_stable_with_indices(k, 1, order);
        assert_eq!(values.device(), *home);
        assert_eq!(exactly(values.into_data()), exactly(expected.0.into_data()), "{k} {order:?}");
        assert_eq!(exactly(indices.into_data()), exactly(expected.1.into_data()), "{k} {order:?}");
    }
}

pub fn on_servers() {
    let (near, far) = (Server::start("flex"), Server::start("flex"));
    let ndarray = devices::open("ndarray").unwrap();
    let places = [near.device(0), near.device(1), far.device(0), ndarray];
    compare(&places, &Device::flex(), &[1, 7, 30, 60]);
    compare(&places[..3], &near.device(0), &[1, 7, 30, 60]);
}

pub fn on_a_gpu(gpu: &Device) {
    compare(&[gpu.clone(), Device::flex()], &Device::flex(), &[7]);
}
