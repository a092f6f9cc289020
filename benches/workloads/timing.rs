//! Warm calls, back to back on rotating inputs, with one sync at the end of each batch.

use std::fs::File;
use std::time::Instant;

use anyhow::Result;
use burn::tensor::{Device, TensorData};
use burn_extra_ops::testing::allocated_bytes;

use crate::ops::Any;

/// More than any cache, so that inputs come from memory. Small inputs stop at `MOST_COPIES`.
const ROTATED_BYTES: usize = 150 << 20;
const MOST_COPIES: usize = 8;
const BATCH_SECONDS: f64 = 0.005;
const WARM_UP_SECONDS: f64 = 0.02;
/// Under Vulkan, the driver slows an idle GPU's clock and takes a while to raise it again.
const VULKAN_WARM_UP_SECONDS: f64 = 0.3;
const BATCHES: usize = 7;
/// A call this slow is timed once.
const SLOW_SECONDS: f64 = 0.5;

pub struct Timing {
    /// Seconds for the first call, and for each warm one.
    pub first: f64,
    pub each: f64,
    /// Bytes that a call allocates on a GPU, outputs included.
    pub allocated: usize,
}

pub fn rotation(inputs: &[TensorData], device: &Device, single: bool) -> Vec<Vec<Any>> {
    let bytes: usize = inputs.iter().map(|data| data.as_bytes().len()).sum();
    let copies = if single { 1 } else { ROTATED_BYTES.div_ceil(bytes).min(MOST_COPIES) };
    (0..copies)
        .map(|_| inputs.iter().map(|data| Any::upload(data.clone(), device)).collect())
        .collect()
}

/// Benchmarks that run at once prepare and compile side by side, and time one at a time.
pub struct Timer {
    turns: File,
    warm_up: f64,
}

impl Timer {
    pub fn new(vulkan: bool) -> Result<Self> {
        let turns = File::create(std::env::temp_dir().join("burn-extra-ops-benchmark.lock"))?;
        Ok(Self { turns, warm_up: if vulkan { VULKAN_WARM_UP_SECONDS } else { WARM_UP_SECONDS } })
    }

    /// The median time of a call, and the last call's outputs.
    pub fn time(
        &self,
        device: &Device,
        rotation: &[Vec<Any>],
        call: impl Fn(&[Any]) -> Vec<Any>,
    ) -> Result<(Timing, Vec<Any>)> {
        let mut outputs = Vec::new();
        let mut batch = |calls: usize| {
            device.sync()?;
            let start = Instant::now();
            for inputs in rotation.iter().cycle().take(calls) {
                outputs = call(inputs);
            }
            device.sync()?;
            anyhow::Ok(start.elapsed().as_secs_f64() / calls as f64)
        };
        let before = allocated_bytes();
        let first = batch(1)?;
        let allocated = allocated_bytes() - before;
        self.turns.lock()?;
        let mut times = vec![batch(1)?];
        if times[0] < SLOW_SECONDS {
            let warm_up = (self.warm_up / batch(3)?) as usize;
            let calls = ((BATCH_SECONDS / batch(warm_up.max(1))?) as usize)
                .clamp(rotation.len().min(4), 400);
            times = (0..BATCHES).map(|_| batch(calls)).collect::<Result<_>>()?;
            times.sort_by(f64::total_cmp);
        }
        self.turns.unlock()?;
        Ok((Timing { first, each: times[times.len() / 2], allocated }, outputs))
    }
}
