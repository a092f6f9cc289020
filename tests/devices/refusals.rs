//! What a client and a server say when the other is not as they expect.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::backend::ir::{CustomOpIr, ScalarIr, TensorIr};
use burn::backend::{DispatchDevice, Remote};
use burn::prelude::*;
use burn::remote::CustomOpClient;
use burn::tensor::DType;
use burn_extra_ops::prelude::*;
use serde_json::{Value, json};

use crate::server::Server;

fn sorted(device: &Device) -> Vec<f32> {
    let x = Tensor::<1>::from_floats([2.0, 1.0], device);
    x.sort_stable(0, Order::Ascending).try_into_vec_as().unwrap()
}

pub fn unregistered_ops() {
    let server = Server::start("bare");
    let device = server.device(0);
    assert_eq!(Tensor::<1>::ones([3], &device).sum().into_scalar::<f32>(), 3.0);
    for device in [device.clone(), device.autodiff()] {
        let panic = catch_unwind(AssertUnwindSafe(|| sorted(&device))).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        assert!(message.starts_with("sort_stable: the remote server"), "{message}");
        assert!(message.contains("burn_extra_ops::register_ops"), "{message}");
    }
}

pub fn a_server_that_is_gone() {
    let mut server = Server::start("flex");
    let device = server.device(0);
    assert_eq!(sorted(&device), [1.0, 2.0]);
    server.stop();
    let counts = Tensor::<1, Int>::from_ints([1], &device).bincount(2);
    assert!(matches!(counts, Err(Error::Device(_))), "{counts:?}");
}

/// Asks for `outputs` f32s from each of `inputs` vectors of 4 f32s.
fn request(device: &Device, scalars: Vec<ScalarIr>, inputs: usize, outputs: usize) {
    let DispatchDevice::Remote(remote) = device.as_dispatch() else { panic!("{device:?}") };
    let client = CustomOpClient::new(remote);
    let input =
        |_| Tensor::<1>::ones([4], device).try_into_primitive::<Remote>().unwrap().into_ir();
    client.register(CustomOpIr {
        id: concat!("burn-extra-ops ", env!("CARGO_PKG_VERSION")).into(),
        inputs: (0..inputs).map(input).collect(),
        outputs: vec![TensorIr::uninit(client.create_empty_handle(), [outputs].into(), DType::F32)],
        scalars,
    });
}

fn words(op: Value) -> Vec<ScalarIr> {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    rmp_serde::to_vec(&op).unwrap().chunks(8).map(word).map(ScalarIr::UInt).collect()
}

pub fn malformed_requests() {
    let top = |dim: usize, k: usize| {
        let rule = json!({"First": {"k": k, "order": "Ascending", "by_index": false}});
        words(json!({"Pick": {"dim": dim, "rule": rule, "keep": "Values"}}))
    };
    let reduce = |constant: usize, slot: usize| {
        let passing = |arguments: usize| json!([arguments, [], [0], vec![true; arguments]]);
        let start = json!([0, [{"Constant": constant}], [slot], []]);
        let code = json!([start, passing(4), passing(2), passing(2), ["Real"]]);
        words(json!({"Reduce": {"dim": 0, "reduction": {"Custom": [code, [{"Real": 1.0}]]}}}))
    };
    let spread = |dim: usize| words(json!({"Spread": {"dim": dim, "spread": "ToNumbers"}}));
    let valid = [(top(0, 2), 2), (reduce(0, 0), 1), (words(json!("Truncate")), 3)];
    let malformed = [
        (Vec::new(), 1, 2, "unknown op"),
        (vec![ScalarIr::Float(1.5)], 1, 2, "Float(1.5) is not a word of an op"),
        (top(0, 2)[..1].to_vec(), 1, 2, "unknown op"),
        (words(json!("Fourier")), 1, 2, "unknown variant `Fourier`"),
        (top(0, 2), 0, 2, "cannot turn [] into"),
        (top(0, 2), 2, 2, "k: 2"),
        (top(0, 2), 1, 1, "k: 2"),
        (top(0, 5), 1, 5, "k: 5"),
        (top(1, 2), 1, 2, "dim: 1"),
        (reduce(1, 0), 1, 1, "steps: [Constant(1)]"),
        (reduce(0, 7), 1, 1, "results: [7]"),
        (words(json!("Truncate")), 1, 5, "Truncate cannot turn"),
        (words(json!("Permutation")), 1, 4, "Permutation cannot turn"),
        (words(json!({"Count": "Bincount"})), 1, 4, "Count(Bincount) cannot turn"),
        (spread(0), 1, 4, "dim: 0, spread: ToNumbers } cannot turn"),
        (spread(0), 2, 4, "dim: 0, spread: ToNumbers } cannot turn"),
        (spread(1), 2, 4, "dim: 1, spread: ToNumbers } cannot turn"),
        (words(json!({"Triangles": {"lower": true, "upper": true}})), 2, 4, "true } cannot turn"),
    ];

    let mut server = Server::start("flex");
    let bystander = server.device(0);
    for (session, (scalars, inputs, outputs, reason)) in (1..).zip(malformed.clone()) {
        let device = server.device(session);
        request(&device, scalars, inputs, outputs);
        assert!(device.sync().is_err(), "the session outlived {reason:?}");
    }
    for (scalars, outputs) in valid {
        request(&bystander, scalars, 1, outputs);
        bystander.sync().unwrap();
    }
    assert_eq!(sorted(&bystander), [1.0, 2.0]);

    let log = server.stop();
    let refusals: Vec<_> =
        log.lines().filter(|line| line.contains("a malformed request")).collect();
    assert_eq!(refusals.len(), malformed.len(), "{log}");
    for (line, (.., reason)) in refusals.into_iter().zip(malformed) {
        assert!(line.contains(reason), "{line:?} lacks {reason:?}");
    }
}
