//! What the training examples share.

pub mod devices;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{} is not text in UTF-8: save it in that encoding",
        path.display()
    );
    Ok(text.into_owned())
}

/// A bar that shows at once, as a GPU's first step spends a while compiling kernels.
pub fn progress(len: usize, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {prefix}, {eta} left");
    let bar = ProgressBar::new(len as u64).with_style(style.expect("a valid template"));
    bar.set_prefix(unit);
    bar
}

/// The device of a test: Flex, or the backend that `EXAMPLE_DEVICE` names.
#[cfg(test)]
pub fn test_device() -> burn::tensor::Device {
    devices::open(&std::env::var("EXAMPLE_DEVICE").unwrap_or("flex".into())).unwrap()
}
