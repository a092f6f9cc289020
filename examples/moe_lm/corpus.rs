//! A text as numbered characters.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use burn::prelude::*;
use rand::{Rng, RngExt};

use crate::model::WINDOW;

/// The predictions that one excerpt of the text trains.
pub const SPAN: usize = 64;

pub struct Corpus {
    pub alphabet: Vec<char>,
    pub ids: Vec<i32>,
}

impl Corpus {
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim().replace("\r\n", "\n");
        let alphabet = Vec::from_iter(BTreeSet::from_iter(text.chars()));
        let number = |c| alphabet.partition_point(|&other| other < c) as i32;
        let ids: Vec<_> = text.chars().map(number).collect();
        let (len, least) = (ids.len(), WINDOW + SPAN);
        ensure!(len >= least, "the text has {len} characters, and training needs {least}");
        Ok(Self { alphabet, ids })
    }

    /// `count` excerpts of `len` characters, from random places.
    pub fn excerpts(&self, count: usize, len: usize, rng: &mut impl Rng) -> TensorData {
        let starts = (0..count).map(|_| rng.random_range(0..=self.ids.len() - len));
        let ids = starts.flat_map(|start| &self.ids[start..start + len]);
        TensorData::new(ids.copied().collect(), [count, len])
    }

    pub fn decode(&self, ids: &[i64]) -> String {
        ids.iter().map(|&id| self.alphabet[id as usize]).collect()
    }
}
