//! The table of workloads.

use std::path::Path;

use anyhow::{Context, Result, bail};
use burn::tensor::{DType, Device};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Workload {
    pub op: String,
    pub shape: String,
    pub dim: Option<usize>,
    pub k: Option<usize>,
    pub dtype: String,
    pub data: String,
}

pub fn read(path: Option<&Path>) -> Result<Vec<Workload>> {
    let text = match path {
        Some(path) => std::fs::read_to_string(path).with_context(|| path.display().to_string())?,
        None => include_str!("../workloads.csv").into(),
    };
    Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

impl Workload {
    /// The shape, with leading 1s up to rank 3.
    pub fn dims(&self) -> [usize; 3] {
        let mut lens =
            self.shape.rsplit('x').map(|len| len.parse().expect("a shape such as 64x1000"));
        let [c, b, a] = [(); 3].map(|()| lens.next().unwrap_or(1));
        [a, b, c]
    }

    /// The dim within [`Self::dims`].
    pub fn axis(&self) -> usize {
        self.dim.map_or(2, |dim| dim + 3 - self.shape.split('x').count())
    }

    pub fn k(&self) -> usize {
        self.k.expect("this op needs a k")
    }

    pub fn dtype(&self, device: &Device) -> Result<DType> {
        use DType::*;
        let known = [F64, F32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8];
        match known.into_iter().find(|dtype| dtype.name() == self.dtype) {
            Some(dtype) => Ok(dtype),
            None if self.dtype == "bool" => Ok(device.settings().bool_dtype.into()),
            None => bail!("no dtype is called {}", self.dtype),
        }
    }
}
