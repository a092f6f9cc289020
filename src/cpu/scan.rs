//! Running sums. Long dims are cut into parts of a fixed size, so the order of additions does not
//! depend on the number of threads.

use std::num::Wrapping;
use std::ops::AddAssign;

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};
use rayon::prelude::*;

use super::Input;
use super::parallel::MIN_TASK;
use super::view::Rows;
use super::word::{Word, with_word};
use crate::op::Scan;

/// About the elements in a part.
const PART: usize = 1 << 17;
/// The fewest lines in a part, so that the parts' totals are small beside the data.
const PART_LINES: usize = 32;

pub(super) fn scan(input: Input, dim: usize, how: Scan) -> Bytes {
    match input.dtype {
        DType::F64 => sums(input, dim, how, |x: f64| x, |sum| sum),
        DType::F32 | DType::Flex32 => {
            sums(input, dim, how, |x: f32| f64::from(x), |sum| sum as f32)
        }
        DType::F16 => sums(input, dim, how, f16::to_f64, |sum| f16::from_f32(sum as f32)),
        DType::BF16 => sums(input, dim, how, bf16::to_f64, |sum| bf16::from_f32(sum as f32)),
        dtype => with_word!(dtype, integers(input, dim, how)),
    }
}

fn integers<W: Word>(input: Input, dim: usize, how: Scan) -> Bytes {
    sums(input, dim, how, |x: W| Wrapping(x.widen()), |sum| W::wrap(sum.0))
}

/// Elements are stored as `T` and summed as `A`. A line is all that follows one index of `dim`.
fn sums<T: bytemuck::Pod + Send + Sync, A: Copy + Default + AddAssign + Send + Sync>(
    input: Input,
    dim: usize,
    how: Scan,
    load: impl Fn(T) -> A + Sync,
    store: impl Fn(A) -> T + Sync,
) -> Bytes {
    let source = Rows::<T>::innermost(input).dense();
    let mut output: Vec<T> = bytemuck::zeroed_vec(source.len());
    if source.is_empty() {
        return Bytes::from_elems(output);
    }
    let width: usize = input.shape[dim + 1..].iter().product();
    let (slab, part) = (input.shape[dim] * width, (PART / width).max(PART_LINES) * width);

    let advance = |sum: &mut A, x: T| {
        let before = *sum;
        *sum += load(x);
        store(if how.exclusive { before } else { *sum })
    };
    let run = |source: &[T], output: &mut [T], sums: &mut [A]| {
        if let [mut sum] = *sums {
            let pairs = source.iter().zip(output);
            return in_order(pairs, how, |(&x, output)| *output = advance(&mut sum, x));
        }
        let lines = source.chunks_exact(width).zip(output.chunks_exact_mut(width));
        in_order(lines, how, |(line, output)| {
            for ((&x, output), sum) in line.iter().zip(output).zip(&mut *sums) {
                *output = advance(sum, x);
            }
        });
    };
    let total = |source: &[T]| {
        // Several sums for each column keep a narrow line from being one serial chain.
        let mut sums = vec![A::default(); width * 16usize.div_ceil(width)];
        for lines in source.chunks(sums.len()) {
            sums.iter_mut().zip(lines).for_each(|(sum, &x)| *sum += load(x));
        }
        let rest = sums.split_off(width);
        rest.into_iter().enumerate().for_each(|(at, sum)| sums[at % width] += sum);
        sums
    };

    let slabs = source.par_chunks(slab).zip(output.par_chunks_mut(slab));
    let slabs = slabs.with_min_len(MIN_TASK.div_ceil(slab));
    slabs.for_each_init(Vec::new, |sums, (source, output)| {
        sums.clear();
        sums.resize(width, A::default());
        if slab <= part {
            return run(source, output, sums);
        }
        let mut starts: Vec<Vec<A>> = source.par_chunks(part).map(total).collect();
        in_order(starts.iter_mut(), how, |start| {
            std::mem::swap(start, sums);
            sums.iter_mut().zip(start).for_each(|(sum, before)| *sum += *before);
        });
        let parts = source.par_chunks(part).zip(output.par_chunks_mut(part)).zip(starts);
        parts.for_each(|((source, output), mut sums)| run(source, output, &mut sums));
    });
    Bytes::from_elems(output)
}

#[inline(always)]
fn in_order<I: DoubleEndedIterator>(items: I, how: Scan, visit: impl FnMut(I::Item)) {
    if how.reverse { items.rev().for_each(visit) } else { items.for_each(visit) }
}
