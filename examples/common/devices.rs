//! Opens the devices that this build has. Shared by the examples, the tests and the benchmark.

use anyhow::{Context, Result, anyhow};
use burn::tensor::Device;

/// The backends built in, best first.
pub const BACKENDS: &[&str] = &[
    #[cfg(feature = "cuda")]
    "cuda",
    #[cfg(feature = "rocm")]
    "rocm",
    #[cfg(feature = "wgpu")]
    "wgpu",
    #[cfg(feature = "flex")]
    "flex",
    #[cfg(feature = "ndarray")]
    "ndarray",
];

/// The first device of a backend, or why there is none.
#[allow(deprecated)] // NdArray
pub fn open(backend: &str) -> Result<Device> {
    let device = match backend {
        #[cfg(feature = "cuda")]
        "cuda" => first(burn::tensor::DeviceType::Cuda),
        #[cfg(feature = "rocm")]
        "rocm" => first(burn::tensor::DeviceType::Rocm),
        #[cfg(feature = "wgpu")]
        "wgpu" => Device::wgpu_options().init().map_err(Into::into),
        #[cfg(feature = "flex")]
        "flex" => Ok(Device::flex()),
        #[cfg(feature = "ndarray")]
        "ndarray" => Ok(Device::ndarray()),
        _ => Err(anyhow!("this build has only {}", BACKENDS.join(", "))),
    };
    device.with_context(|| format!("no {backend} device"))
}

#[cfg_attr(not(any(feature = "cuda", feature = "rocm")), allow(dead_code))]
fn first(kind: burn::tensor::DeviceType) -> Result<Device> {
    Device::enumerate(kind).into_vec().into_iter().next().context("no driver or no card")
}

/// The named backend's device, or else the best one that is present. A GPU that is emulated in
/// software is not picked, as the CPU path is far faster.
#[allow(dead_code)] // The tests open every device.
pub fn choose(backend: Option<&str>) -> Result<(&'static str, Device)> {
    if let Some(backend) = backend {
        let device = open(backend)?;
        return Ok((BACKENDS.iter().find(|&&name| name == backend).expect("it opened"), device));
    }
    let mut present = BACKENDS.iter().filter_map(|&backend| Some((backend, open(backend).ok()?)));
    let is_emulated = |device: &Device| {
        let name = device.identity().map(|identity| identity.name).unwrap_or_default();
        ["llvmpipe", "SwiftShader", "Basic Render"].iter().any(|emulator| name.contains(emulator))
    };
    present.find(|(_, device)| !is_emulated(device)).context("no device is present")
}
