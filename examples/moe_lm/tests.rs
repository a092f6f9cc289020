use burn::tensor::Tolerance;
use burn::tensor::activation::{relu, softmax};

use super::*;
use crate::common::test_device;
use crate::model::Experts;

fn arguments(line: &str) -> Arguments {
    Arguments::parse_from(["moe_lm"].into_iter().chain(line.split_whitespace()))
}

#[test]
fn the_loss_falls_and_the_model_continues_the_text() {
    let (text, device) = ("pack my box with five dozen jugs. ".repeat(8), test_device());
    let corpus = Corpus::new(&text).unwrap();
    for flag in ["", "--stock"] {
        let args = arguments(&format!("--steps 80 --batch 1 --width 32 --top-p 0.1 {flag}"));
        let (model, steps) = train(&args, &corpus, &device).unwrap();
        let (first, last) = (steps[0].loss, steps[steps.len() - 1].loss);
        assert!(last < first / 4.0, "the loss went from {first} to {last}");

        let prompt = Tensor::<1, Int>::from_data(&corpus.ids[..WINDOW], &device).unsqueeze();
        let generated = generate(&args, &model, prompt, 12).unwrap();
        assert_eq!(corpus.decode(&generated), text[..WINDOW + 12]);
    }
}

#[test]
fn routing_gives_what_running_every_expert_does() {
    let device = test_device();
    let layer = Experts::new(8, 4, &device);
    let x = Tensor::<2>::random([20, 8], Distribution::Normal(0.0, 1.0), &device);
    let scores = layer.router.forward(x.clone());
    let cutoff = scores.clone().topk(2, 1).min_dim(1);
    let gates = softmax(scores.clone().mask_fill(scores.lower(cutoff), f32::NEG_INFINITY), 1);
    let all = relu(x.clone().unsqueeze::<3>().matmul(layer.up.val())).matmul(layer.down.val());
    let dense = (all * gates.transpose().unsqueeze_dim(2)).sum_dim(0).squeeze_dim::<2>(0);
    for ops in [Ops::Extra, Ops::Stock] {
        let (routed, _) = layer.forward(x.clone(), ops);
        routed.into_data().assert_approx_eq::<f32>(&dense.to_data(), Tolerance::absolute(1e-2));
    }
}

#[test]
fn sampling_follows_the_kept_probabilities() {
    // The top 3 hold 0.9, and 0.8 of that takes the first two.
    let logits = Tensor::<2>::from_floats([[0.1, 0.5, 0.1, 0.3]], &test_device()).log();
    for flag in ["", "--stock"] {
        let args = arguments(&format!("--top-k 3 --top-p 0.8 {flag}"));
        let drawn = sample(&args, logits.clone().repeat_dim(0, 2000));
        let drawn = drawn.try_into_vec_as::<i64>().unwrap();
        let count = |id| drawn.iter().filter(|&&other| other == id).count();
        assert_eq!(count(1) + count(3), 2000);
        assert!(count(1).abs_diff(1250) < 130, "{} of 2000 draws", count(1));
    }
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let path = std::env::temp_dir().join(format!("moe_lm-{}.txt", std::process::id()));
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        let text = read_text(&path);
        std::fs::remove_file(&path).unwrap();
        Corpus::new(&text?).map(|corpus| (corpus.alphabet, corpus.ids))
    };
    let plain = "ça va\n".repeat(20);
    let windows = format!("\u{feff}{}\r\n\r\n", plain.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = read(plain.as_bytes()).unwrap();
    assert_eq!(expected.0, ['\n', ' ', 'a', 'v', 'ç']);
    assert_eq!(read(windows.as_bytes()).unwrap(), expected);
    assert_eq!(read(&wide).unwrap(), expected);

    assert!(read(b"\xe7a va").unwrap_err().to_string().contains("is not text in UTF-8"));
    assert!(read(b"short").unwrap_err().to_string().contains("has 5 characters"));
    assert!(read_text(&path).unwrap_err().to_string().starts_with("cannot read"));
}
