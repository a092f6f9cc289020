//! Hooks for this crate's own tests and benchmarks. Not a stable interface.

#[cfg(feature = "flex")]
pub use crate::cpu::simd::{force_simd_level, simd_levels};
#[cfg(feature = "flex")]
pub use crate::cpu::stream::stream;
#[cfg(feature = "cube")]
pub use crate::gpu::tuning::{CountTuning, NumericTuning, Tuning};
pub use crate::op::{Nans, Nth, Rule};

/// Makes every GPU plan of the process use `tuning`, or the defaults again.
#[cfg(feature = "cube")]
pub fn force_tuning(tuning: Option<Tuning>) {
    *crate::gpu::tuning::FORCED.write().expect("no writer panics") = tuning;
}

/// The bytes that GPU ops have allocated so far, outputs included.
#[cfg(feature = "cube")]
pub fn allocated_bytes() -> usize {
    crate::gpu::ALLOCATED.load(std::sync::atomic::Ordering::Relaxed)
}

/// The size in bytes of the largest buffer that a GPU can hold.
pub fn buffer_limit(device: &burn::tensor::Device) -> Option<u64> {
    crate::backend::buffer_limit(device.as_dispatch())
}

pub mod reference;
