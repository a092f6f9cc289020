use std::collections::BTreeSet;

use rand::RngExt;

use super::*;
use crate::common::test_device;

/// The two files for 120 papers in 3 classes. Every other paper has no word of its class, so that
/// only its links can classify it.
fn planted() -> (String, String) {
    let (mut content, mut cites, mut rng) =
        (String::new(), String::new(), StdRng::seed_from_u64(0));
    let id = |paper: usize| 1000 + 7 * paper;
    for paper in 0..120 {
        let word = if paper % 2 == 0 { paper % 3 } else { 3 };
        let words = [0, 1, 2, 3].map(|other| if other == word { "1" } else { "0" }).join("\t");
        content += &format!("{}\t{words}\ttopic_{}\n", id(paper), paper % 3);
        for _ in 0..3 {
            cites += &format!("{}\t{}\n", id(paper), id(3 * rng.random_range(0..40) + paper % 3));
        }
    }
    (content, cites)
}

#[test]
fn the_loss_falls_and_the_links_are_used() {
    let (content, cites) = planted();
    let data = Dataset::parse(&content, &cites).unwrap();
    let args = Arguments::parse_from("graph_sage . --epochs 40 --batch 15 --hidden 16".split(' '));
    let (epochs, accuracy) = train(&args, &data, &data.split(10).unwrap(), &test_device()).unwrap();
    let (first, last) = (epochs[0].loss, epochs[epochs.len() - 1].loss);
    assert!(last < first * 0.75, "the loss went from {first} to {last}");
    // Words alone would give about 67%.
    assert!(accuracy > 80.0, "{accuracy}% correct");
}

#[test]
fn a_wide_sample_has_each_neighbour_and_no_other_node() {
    let device = test_device();
    let graph = Graph::new(&[[3, 0], [1, 3], [1, 2]], 5, &device).unwrap();
    let sample = graph.sample(Tensor::from_ints([3, 4, 2], &device), 1, 6).unwrap();
    let nodes = sample.nodes.try_into_vec_as::<i64>().unwrap();
    let places = sample.hops[0].clone().try_into_vec_as::<i64>().unwrap();
    let neighbours = |row: &[i64]| row.iter().map(|&place| nodes[place as usize]).collect();
    let found: Vec<BTreeSet<_>> = places.chunks(6).map(neighbours).collect();
    assert_eq!(nodes[..3], [3, 4, 2]);
    assert_eq!(found, [[0, 1, 3].into(), [4].into(), [1, 2].into()]);
}

#[test]
fn line_ends_and_blank_lines_do_not_matter() {
    let data = Dataset::parse("9\t1\t0\tb\r\n\r\n4 0 0.5 a \r\n\r\n", "4\t9\r\n\t\r\n").unwrap();
    let (features, classes) = (vec![1.0, 0.0, 0.0, 0.5], vec!["b".into(), "a".into()]);
    assert_eq!(data, Dataset { features, labels: vec![0, 1], classes, links: vec![[1, 0]] });
}

#[test]
fn a_fault_names_its_line() {
    for (content, cites, message) in [
        ("1 0 a\n2 0 1 a", "1 2", "line 2 of cora.content: it has 2 features"),
        ("1 0 a\n\n2 nan a", "1 2", "line 3 of cora.content: \"nan\" is not a number"),
        ("1 0 a\n1 0 a", "1 1", "line 2 of cora.content: paper \"1\" is listed twice"),
        ("1,0,a", "1 1", "line 1 of cora.content: expected an id and a class"),
        ("1 0 a", "1 1\n1 5", "line 2 of cora.cites: paper \"5\" is not in cora.content"),
        ("1 0 a", "1 1 1", "line 1 of cora.cites: expected two paper ids"),
        ("1 0 a", "\n", "cora.cites is empty"),
        ("1\t0\t1\t\r\n", "1 1", "line 1 of cora.content: the class is empty"),
    ] {
        let error = format!("{:#}", Dataset::parse(content, cites).unwrap_err());
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_split_is_disjoint_and_even() {
    let (content, cites) = planted();
    let data = Dataset::parse(&content, &cites).unwrap();
    let Split { train, validation, test } = data.split(10).unwrap();
    assert_eq!([train, validation, test], [0..30, 30..60, 60..120].map(Vec::from_iter));
    assert!(data.split(41).is_err_and(|error| error.to_string().contains("has 40 papers")));
}
