//! Memory for outputs and scratch.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use burn::tensor::{Bytes, DType};
use bytemuck::{Pod, Zeroable};

use super::parallel::fill_blocks;
use super::word::Word;

pub(super) const LINE_BYTES: usize = 64;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// From this size on, allocators mostly map new pages.
const FRESH_BYTES: usize = 32 << 20;
/// Below this size, one thread clears a buffer before others would have woken.
const SHARED_BYTES: usize = 1 << 19;

/// How many elements ahead a loop that is too busy for the processor to run ahead fetches its input.
pub(super) const RUN_AHEAD: usize = 2048;

/// A new buffer of zeros. The allocator would clear memory that it reuses on one thread, and in a
/// scatter all threads would wait for each new page.
pub(super) fn zeroed<T: Zeroable + Send>(len: usize) -> Vec<T> {
    match len.saturating_mul(size_of::<T>()) < SHARED_BYTES {
        true => zeroed_here(len),
        false => clear_and_fill(Vec::with_capacity(len), len, 1, 1, &|_, _| {}),
    }
}

/// [`zeroed`] for a buffer that stays with this thread, and so should be in no other's cache.
pub(super) fn zeroed_here<T: Zeroable>(len: usize) -> Vec<T> {
    let mut buffer = bytemuck::zeroed_vec(len);
    prefer_huge_pages(&mut buffer);
    buffer
}

/// [`fill_blocks`] on a new buffer of zeros.
pub(super) fn filled<T: Zeroable + Send>(
    len: usize,
    row_len: usize,
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut buffer = Vec::with_capacity(len);
    if len * size_of::<T>() < FRESH_BYTES || is_reused(buffer.spare_capacity_mut()) {
        return clear_and_fill(buffer, len, row_len, cost, &fill);
    }
    // New pages are zero without being written, which saves up to a fifth of a streaming op.
    drop(buffer);
    let mut buffer = zeroed_here(len);
    fill_blocks(&mut buffer, row_len, cost, &fill);
    buffer
}

/// [`fill_blocks`] on a new buffer, for a `fill` that writes every element before it reads it.
pub(super) fn overwritten<T: Pod + Send>(
    len: usize,
    row_len: usize,
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut buffer = uncleared(len);
    fill_blocks(&mut buffer, row_len, cost, &fill);
    buffer
}

/// A new buffer of any numbers. Clearing it would take up to half of a streaming op's time.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) fn uncleared<T: Pod + Send>(len: usize) -> Vec<T> {
    let mut buffer = Vec::<T>::with_capacity(len);
    let spare = &mut buffer.spare_capacity_mut()[..len];
    prefer_huge_pages(spare);
    // SAFETY: The write covers exactly `spare`. To the compiler, the empty assembly writes unknown
    // bytes to all of it, and any bytes are a valid `T`.
    unsafe {
        if cfg!(debug_assertions) {
            // An element that is left out then fails the tests.
            spare.as_mut_ptr().write_bytes(0x5a, len);
        }
        std::arch::asm!("/* {} */", in(reg) spare.as_mut_ptr(), options(nostack, preserves_flags));
        buffer.set_len(len);
    }
    buffer
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn uncleared<T: Pod + Send>(len: usize) -> Vec<T> {
    zeroed(len)
}

/// Each block of an empty `buffer` is cleared by the thread that fills it next.
fn clear_and_fill<T: Zeroable + Send>(
    mut buffer: Vec<T>,
    len: usize,
    row_len: usize,
    cost: usize,
    fill: &(dyn Fn(usize, &mut [T]) + Sync),
) -> Vec<T> {
    let spare = &mut buffer.spare_capacity_mut()[..len];
    prefer_huge_pages(spare);
    fill_blocks(spare, row_len, cost, &|first, block| fill(first, cleared(block)));
    // SAFETY: The blocks cover the first `len` elements, and each has been cleared.
    unsafe { buffer.set_len(len) };
    buffer
}

/// Stores indices in an int dtype that has room for them.
pub(super) fn index_bytes(indices: Vec<u32>, dtype: DType) -> Bytes {
    word_bytes(indices, dtype)
}

/// Stores whole numbers in a dtype that has room for them.
pub(super) fn word_bytes<T: Word>(numbers: Vec<T>, dtype: DType) -> Bytes {
    fn convert<T: Word, W: Word>(numbers: &[T]) -> Bytes {
        Bytes::from_elems(overwritten(numbers.len(), 1, 1, |first, words: &mut [W]| {
            for (word, number) in words.iter_mut().zip(&numbers[first..]) {
                *word = W::wrap(number.widen());
            }
        }))
    }
    match dtype.size() {
        size if size == size_of::<T>() => Bytes::from_elems(numbers),
        1 => convert::<T, u8>(&numbers),
        2 => convert::<T, u16>(&numbers),
        4 => convert::<T, u32>(&numbers),
        _ => convert::<T, u64>(&numbers),
    }
}

/// The first `len` places of scratch, whatever they hold.
pub(super) fn room<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        *buffer = zeroed_here(len.max(2 * buffer.len()));
    }
    &mut buffer[..len]
}

/// [`room`] that starts at a cache line, so that no vector straddles two.
pub(super) fn aligned<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    let elements = room(buffer, len + LINE_BYTES / size_of::<T>());
    let skipped = elements.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<T>();
    &mut elements[skipped..][..len]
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

/// Words of any size that all threads can write to.
pub(super) struct Scattered<'a, W>(*mut [W], PhantomData<&'a mut [W]>);

// SAFETY: The only access is by atomic stores.
unsafe impl<W: Word> Sync for Scattered<'_, W> {}

impl<'a, W: Word> Scattered<'a, W> {
    pub fn new(words: &'a mut [W]) -> Self {
        assert!(words.is_empty() || words.as_ptr().addr().is_multiple_of(size_of::<W>()));
        Self(words, PhantomData)
    }

    #[inline(always)]
    pub fn set(&self, at: usize, word: W) {
        assert!(at < self.0.len(), "an index lies outside its row");
        let (place, word) = (self.0.cast::<W>().wrapping_add(at), word.widen());
        // SAFETY: The place is within the borrowed words and aligned to its size, and nothing but
        // these stores of that size touches it during the borrow.
        unsafe {
            match size_of::<W>() {
                1 => AtomicU8::from_ptr(place.cast()).store(word as u8, Relaxed),
                2 => AtomicU16::from_ptr(place.cast()).store(word as u16, Relaxed),
                4 => AtomicU32::from_ptr(place.cast()).store(word as u32, Relaxed),
                _ => AtomicU64::from_ptr(place.cast()).store(word, Relaxed),
            }
        }
    }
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
    hint_run::<T, false>(elements, first, len);
}

/// [`prefetch`] for `len` elements.
#[inline(always)]
pub(super) fn prefetch_near<T>(elements: &[T], first: usize, len: usize) {
    hint_run::<T, true>(elements, first, len);
}

#[inline(always)]
fn hint_run<T, const NEAR: bool>(elements: &[T], first: usize, len: usize) {
    let start = elements.as_ptr().wrapping_add(first).cast::<i8>();
    for line in 0..(len * size_of::<T>()).div_ceil(LINE_BYTES) {
        hint::<NEAR>(start.wrapping_add(line * LINE_BYTES));
    }
}

/// Starts to fetch what a pass will read a little after `batch`.
#[inline(always)]
pub(super) fn fetch_ahead<T>(batch: &[T]) {
    prefetch_run(batch, RUN_AHEAD, batch.len());
}

/// A part of a row in pieces, each of which starts to fetch a later one.
#[inline(always)]
pub(super) fn batches<T>(part: &[T]) -> impl Iterator<Item = &[T]> {
    part.chunks(RUN_AHEAD / 2).inspect(|batch| fetch_ahead(batch))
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

/// Whether a large buffer's pages are in memory already, judging by one of them.
#[cfg(target_os = "linux")]
fn is_reused<T>(buffer: &mut [T]) -> bool {
    let inner = buffer.as_mut_ptr().cast::<u8>().wrapping_add(HUGE_PAGE_BYTES);
    let (page, mut state) = (inner.wrapping_add(inner.align_offset(HUGE_PAGE_BYTES)), 0);
    // SAFETY: The call touches no memory but `state`, which has room for the one page asked about.
    unsafe { libc::mincore(page.cast(), 1, &mut state) };
    state & 1 != 0
}

#[cfg(not(target_os = "linux"))]
fn is_reused<T>(_: &mut [T]) -> bool {
    false
}
