//! Memory for outputs and scratch.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;

use bytemuck::Zeroable;

use super::parallel::{fill_blocks, fill_rows};

pub(super) const LINE_BYTES: usize = 64;
pub(super) const HUGE_PAGE_BYTES: usize = 2 << 20;
/// From this size on, allocators map new pages, which are zero without being written.
const FRESH_BYTES: usize = 32 << 20;
/// Below this size, one thread clears a buffer before others would have woken.
const SHARED_BYTES: usize = 1 << 20;

/// How many elements ahead a loop that is too busy for the processor to run ahead fetches its input.
pub(super) const RUN_AHEAD: usize = 2048;

/// A new buffer of zeros.
pub(super) fn zeroed<T: Zeroable + Send>(len: usize) -> Vec<T> {
    if (SHARED_BYTES..FRESH_BYTES).contains(&len.saturating_mul(size_of::<T>())) {
        return filled(len, 1, 1, |_, _| {});
    }
    zeroed_here(len)
}

/// [`zeroed`] for a buffer that stays with this thread, and so should be in no other's cache.
pub(super) fn zeroed_here<T: Zeroable>(len: usize) -> Vec<T> {
    let mut buffer = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&mut buffer);
    buffer
}

/// [`fill_rows`] on a new buffer of zeros. Reused memory is cleared a block at a time, by the thread
/// that fills it next.
pub(super) fn filled<T: Zeroable + Send>(
    len: usize,
    row_len: usize,
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    if len.saturating_mul(size_of::<T>()) >= FRESH_BYTES {
        let mut buffer = zeroed(len);
        fill_rows(&mut buffer, row_len, cost, fill);
        return buffer;
    }
    let mut buffer = Vec::with_capacity(len);
    let spare = &mut buffer.spare_capacity_mut()[..len];
    prefer_huge_pages(spare);
    fill_blocks(spare, row_len, cost, &|first, block| fill(first, cleared(block)));
    // SAFETY: The blocks cover the first `len` elements, and each has been cleared.
    unsafe { buffer.set_len(len) };
    buffer
}

fn cleared<T: Zeroable>(block: &mut [MaybeUninit<T>]) -> &mut [T] {
    // SAFETY: The write covers exactly `block`, and zeros are a valid `T`.
    unsafe {
        block.as_mut_ptr().write_bytes(0, block.len());
        block.assume_init_mut()
    }
}

/// Lets all threads write anywhere in `words`.
pub(super) fn atomic(words: &mut [u32]) -> &[AtomicU32] {
    const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
    // SAFETY: The two types have one layout, and the borrow excludes any other access.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }
}

/// Starts to fetch `elements[at]` into the first-level cache. Any `at` is harmless.
#[inline(always)]
pub(super) fn prefetch<T>(elements: &[T], at: usize) {
    hint::<true>(elements.as_ptr().wrapping_add(at).cast());
}

/// Starts to fetch `len` elements from `first` on into the second-level cache, which can wait for
/// more lines at once. Any range is harmless.
#[inline(always)]
pub(super) fn prefetch_run<T>(elements: &[T], first: usize, len: usize) {
    let start = elements.as_ptr().wrapping_add(first).cast::<i8>();
    for line in 0..(len * size_of::<T>()).div_ceil(LINE_BYTES) {
        hint::<false>(start.wrapping_add(line * LINE_BYTES));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hint<const NEAR: bool>(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
    // SAFETY: Every x86-64 has SSE, and a prefetch accesses nothing and cannot fault.
    unsafe {
        if NEAR {
            _mm_prefetch::<_MM_HINT_T0>(address)
        } else {
            _mm_prefetch::<_MM_HINT_T1>(address)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn hint<const NEAR: bool>(_: *const i8) {}

/// The first write to each small page is a fault, and those can cost more than the op itself.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(buffer: &mut [T]) {
    let start = buffer.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE_BYTES);
    let len = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if len > 0 {
        // SAFETY: The range lies within `buffer`, and this advice changes none of its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}
