//! What it costs just to move an op's bytes, for the benchmark.

use super::buffer::overwritten;
use super::parallel::{ranges, share, task_len};
use super::simd::vectorised;

/// Copies `input` to a new buffer of `written` words, and sums what is left of it.
pub fn stream(input: &[u32], written: usize) -> (Vec<u32>, u32) {
    let output = overwritten(written, 1, 1, |first, block: &mut [u32]| {
        match input.get(first..first + block.len()) {
            Some(words) => block.copy_from_slice(words),
            None => block.fill(1),
        }
    });
    let rest = input.get(written..).unwrap_or_default();
    let sums = share(ranges(rest.len(), task_len(rest.len(), 1)), |part| {
        vectorised(
            #[inline(always)]
            || rest[part].iter().fold(0, |sum, &word| word.wrapping_add(sum)),
        )
    });
    (output, sums.into_iter().fold(0, u32::wrapping_add))
}
