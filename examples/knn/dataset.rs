//! Labelled images: the built-in digits, or a folder in MNIST's IDX format.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::prelude::*;
use flate2::read::GzDecoder;

pub struct Images {
    /// A row of bytes for each image.
    pixels: Vec<u8>,
    pub labels: Vec<u8>,
}

impl Images {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    fn width(&self) -> usize {
        self.pixels.len() / self.len()
    }

    pub fn to_tensors(&self, device: &Device) -> (Tensor<2>, Tensor<1, Int>) {
        let pixels = TensorData::new(self.pixels.clone(), [self.len(), self.width()]);
        (Tensor::from_data(pixels, device), Tensor::from_data(&self.labels[..], device))
    }
}

/// The first 1,000 digits to train on, and the other 797 to test.
pub fn digits() -> Result<(Images, Images)> {
    let file = GzDecoder::new(&include_bytes!("data/digits.csv.gz")[..]);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(file);
    let rows: Vec<Vec<u8>> = reader.deserialize().collect::<Result<_, _>>()?;
    let images = |rows: &[Vec<u8>]| Images {
        pixels: rows.iter().flat_map(|row| &row[..64]).copied().collect(),
        labels: rows.iter().map(|row| row[64]).collect(),
    };
    Ok((images(&rows[..1000]), images(&rows[1000..])))
}

/// The training set and the test set.
pub fn read_mnist(folder: &Path) -> Result<(Images, Images)> {
    let images = |set: &str| {
        let (count, pixels) = read_idx(folder, &format!("{set}-images"), 3)?;
        let (label_count, labels) = read_idx(folder, &format!("{set}-labels"), 1)?;
        ensure!(
            count == label_count,
            "the {set} files have {count} images but {label_count} labels"
        );
        Ok(Images { pixels, labels })
    };
    let (train, test) = (images("train")?, images("t10k")?);
    let (train_width, test_width) = (train.width(), test.width());
    ensure!(
        train_width == test_width,
        "training images have {train_width} pixels, and test images {test_width}"
    );
    Ok((train, test))
}

/// The length of the first dim of an IDX file of bytes, and its bytes.
fn read_idx(folder: &Path, stem: &str, rank: u8) -> Result<(usize, Vec<u8>)> {
    // Unpacking the original archives leaves a dot in place of the dash.
    let names = [("-", ""), ("-", ".gz"), (".", ""), (".", ".gz")]
        .map(|(mark, end)| format!("{stem}{mark}idx{rank}-ubyte{end}"));
    let Some(path) = names.iter().map(|name| folder.join(name)).find(|path| path.is_file()) else {
        bail!("{} has neither {} nor {}", folder.display(), names[0], names[1]);
    };
    let parse = || {
        let mut bytes = std::fs::read(&path)?;
        if path.extension().is_some_and(|extension| extension == "gz") {
            let packed = std::mem::take(&mut bytes);
            GzDecoder::new(&packed[..]).read_to_end(&mut bytes)?;
        }
        let header = 4 + 4 * usize::from(rank);
        ensure!(
            bytes.len() >= header && bytes[..4] == [0, 0, 8, rank],
            "not an IDX file of bytes with {rank} dims"
        );
        let dims: Vec<_> =
            bytes[4..header].as_chunks().0.iter().map(|&len| u32::from_be_bytes(len)).collect();
        let (stated, found) =
            (dims.iter().map(|&len| u128::from(len)).product::<u128>(), bytes.len() - header);
        ensure!(
            stated == found as u128,
            "its shape {dims:?} needs {stated} bytes, and it has {found}"
        );
        ensure!(found > 0, "it is empty");
        Ok((dims[0] as usize, bytes.split_off(header)))
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}
