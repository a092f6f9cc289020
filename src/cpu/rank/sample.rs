//! Samples of a row, and what they say of its keys.

use crate::cpu::word::Key;

/// The stretches that a sample of keys lies in, laid end to end. Keys between two stretches share
/// a code, but outliers, masks and clusters waste no bits.
#[derive(Clone, Copy)]
pub struct Stretches<K>([[K; 2]; STRETCHES]);

/// Enough for negative numbers, zeros, positive numbers, and a mask or NaNs.
const STRETCHES: usize = 4;

impl<K: Key> Stretches<K> {
    /// From a sorted sample.
    pub fn of(sample: &[K]) -> Self {
        let gap = |after: usize| sample[after + 1].minus(sample[after]);
        let mut widest: [(K, usize); _] = [(K::ZERO, 0); STRETCHES - 1];
        for after in 0..sample.len() - 1 {
            let mut entry = (gap(after), after);
            for held in &mut widest {
                [entry, *held] = [entry.min(*held), entry.max(*held)];
            }
        }
        let (first, last) = (sample[0], sample[sample.len() - 1]);
        let open = widest.iter().fold(last.minus(first), |open, &(gap, _)| open.minus(gap));
        // Most keys that the sample missed lie close to it.
        let margin = K::wrap(open.widen() / 4 + 1);
        let below = |key: K| key.max(margin).minus(margin);
        let above = |key: K| key.min(K::MAX.minus(margin)).plus(margin);

        widest.sort_unstable_by_key(|&(_, after)| after);
        let mut stretches = [[below(first), above(last)]; STRETCHES];
        for (number, &(_, after)) in widest.iter().enumerate() {
            let end = above(sample[after]);
            stretches[number][1] = end;
            stretches[number + 1][0] = below(sample[after + 1]).max(end);
        }
        Self(stretches)
    }

    #[inline(always)]
    pub fn code(&self, key: K) -> K {
        let mut code = K::ZERO;
        for [start, end] in self.0 {
            code = code.plus(key.max(start).min(end).minus(start));
        }
        code
    }

    pub fn bits(&self) -> u32 {
        u64::BITS - self.code(K::MAX).widen().leading_zeros()
    }
}

/// Enough to show where most of a row's keys lie.
const SAMPLE_BITS: u32 = 5;

pub fn sorted_sample<T: Copy, K: Key>(row: &[T], key: impl Fn(T) -> K) -> [K; 1 << SAMPLE_BITS] {
    let mut sample =
        std::array::from_fn(|at| key(row[sample_position(at, SAMPLE_BITS, row.len())]));
    sample.sort_unstable();
    sample
}

/// Spread-out positions of `2^count_bits` samples from `len` elements, in order.
#[inline(always)]
pub fn sample_position(number: usize, count_bits: u32, len: usize) -> usize {
    let stratum = len >> count_bits;
    // Multiples of the golden ratio fall in step with no period of the data.
    let offset = (u64::from((number as u32).wrapping_mul(0x9e37_79b9)) * stratum as u64) >> 32;
    (((number as u64 * len as u64) >> count_bits) + offset) as usize
}
