//! Warm calls, back to back on rotating inputs, with one sync at the end of each batch.

use std::fs::File;
use std::time::Instant;

use anyhow::Result;
use burn::tensor::{Device, TensorData};

use crate::ops::Any;

/// More than any cache, so that inputs come from memory. Small inputs stop at `MOST_COPIES`.
const ROTATED_BYTES: usize = 150 << 20;
const MOST_COPIES: usize = 8;
/// A sync costs a few hundred microseconds, which a shorter batch would show.
const BATCH_SECONDS: f64 = 0.02;
const WARM_UP_SECONDS: f64 = 0.01;
/// Under Vulkan, the driver slows an idle GPU's clock and takes a while to raise it again.
const VULKAN_WARM_UP_SECONDS: f64 = 0.1;
const BATCHES: usize = 5;
const MOST_CALLS: usize = 400;
/// Calls this slow are not batched.
const SLOW_SECONDS: f64 = 0.02;

/// The seconds of the warm-up and of each batch.
#[derive(Clone, Copy)]
pub struct Pace {
    warm_up: f64,
    batch: f64,
}

impl Pace {
    pub fn new(backend: &str, quick: bool) -> Self {
        let share = if quick { 0.25 } else { 1.0 };
        let warm_up =
            if backend == "wgpu" { VULKAN_WARM_UP_SECONDS } else { WARM_UP_SECONDS * share };
        Self { warm_up, batch: BATCH_SECONDS * share }
    }
}

pub fn upload(inputs: &[TensorData], device: &Device) -> Vec<Any> {
    inputs.iter().map(|data| Any::upload(data.clone(), device)).collect()
}

pub fn rotation(inputs: &[TensorData], device: &Device) -> Vec<Vec<Any>> {
    let bytes: usize = inputs.iter().map(|data| data.as_bytes().len()).sum();
    (0..ROTATED_BYTES.div_ceil(bytes).min(MOST_COPIES)).map(|_| upload(inputs, device)).collect()
}

/// Lets benchmarks that run at once prepare and compile side by side, and time while all others
/// stand still.
pub struct Turns {
    turn: File,
    /// Shared by all that have yet to finish.
    running: File,
}

impl Turns {
    pub fn join() -> Result<Self> {
        let shared = |name| -> Result<File> {
            let path = std::env::temp_dir().join(format!("burn-extra-ops-{name}.lock"));
            let file = File::create(path)?;
            file.lock_shared()?;
            Ok(file)
        };
        Ok(Self { running: shared("running")?, turn: shared("benchmark")? })
    }

    pub fn alone(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.turn.unlock()?;
        self.turn.lock()?;
        work()?;
        Ok(self.turn.unlock()?)
    }

    pub fn rejoin(&self) -> Result<()> {
        Ok(self.turn.lock_shared()?)
    }
}

/// Waits for the others, as a process that ends stalls the GPU while the driver frees its memory.
impl Drop for Turns {
    fn drop(&mut self) {
        let left = self.turn.unlock().and_then(|()| self.running.unlock());
        if let Err(error) = left.and_then(|()| self.running.lock()) {
            eprintln!("could not wait for the other benchmarks: {error}");
        }
    }
}

pub type Call<'a> = dyn Fn(&[Any]) -> Vec<Any> + 'a;

/// The seconds for each of `calls` calls, and the last one's outputs.
pub fn batch(
    device: &Device,
    rotation: &[Vec<Any>],
    call: &Call,
    calls: usize,
) -> Result<(f64, Vec<Any>)> {
    let mut outputs = Vec::new();
    device.sync()?;
    let start = Instant::now();
    for inputs in rotation.iter().cycle().take(calls) {
        outputs = call(inputs);
    }
    device.sync()?;
    Ok((start.elapsed().as_secs_f64() / calls as f64, outputs))
}

/// The median seconds of a warm call.
pub fn median(device: &Device, pace: Pace, rotation: &[Vec<Any>], call: &Call) -> Result<f64> {
    let batch = |calls| Ok(batch(device, rotation, call, calls)?.0);
    // One slow call may only have waited for memory.
    let once = f64::min(batch(1)?, batch(1)?);
    if once > SLOW_SECONDS {
        return Ok(once);
    }
    // Doubling, as a first batch that waits for memory says little about the next.
    let (start, mut calls, mut each) = (Instant::now(), 2, once);
    while start.elapsed().as_secs_f64() < pace.warm_up || (calls < 8 && each < pace.batch / 4.0) {
        each = each.min(batch(calls)?);
        calls = (2 * calls).min(MOST_CALLS);
    }
    let calls = ((pace.batch / each) as usize).clamp(rotation.len().min(4), MOST_CALLS);
    let mut times = (0..BATCHES).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[BATCHES / 2])
}
