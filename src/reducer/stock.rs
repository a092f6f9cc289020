//! The crate's own reducers.

use std::cell::RefCell;
use std::collections::HashMap;

use super::program::{Program, Step};
use super::tape::apply;
use super::{Chosen, Entry, Key, Real, Reducer, Uint};
use crate::order::Order;

/// A reducer of this module, and the outputs that are wanted of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "cube"), allow(dead_code))]
pub(crate) enum Stock {
    Extreme {
        order: Order,
        values: bool,
        indices: bool,
    },
    Extremes {
        indices: bool,
    },
    /// The same, where [`has_narrow_pairs`].
    NarrowExtremes {
        indices: bool,
    },
    Moments {
        correction: usize,
    },
    Numbers(Numbers),
    /// With the bits of the scale.
    ScaledSum(u64),
}

impl Stock {
    /// Recording takes as long as a launch, so a thread keeps its latest programs.
    pub fn program(self) -> Program {
        const MOST_KEPT: usize = 64;
        thread_local!(static KEPT: RefCell<HashMap<Stock, Program>> = RefCell::default());
        KEPT.with_borrow_mut(|kept| {
            if kept.len() > MOST_KEPT {
                kept.clear();
            }
            kept.entry(self).or_insert_with(|| self.record()).clone()
        })
    }

    fn record(self) -> Program {
        match self {
            Self::Extreme { order, values, indices } => {
                Program::with_outputs(&Extreme(order), |output| [values, indices][output])
            }
            Self::Extremes { indices } => {
                Program::with_outputs(&Extremes, |output| indices || output < 2)
            }
            Self::NarrowExtremes { indices } => {
                Program::with_outputs(&NarrowExtremes, |output| indices || output < 2)
            }
            Self::Moments { correction } => Program::of(&Moments { correction }),
            Self::Numbers(statistic) => Program::of(&statistic),
            Self::ScaledSum(bits) => Program::of(&ScaledSum(f64::from_bits(bits))),
        }
    }
}

/// The first element of the stable sort in an order.
struct Extreme(Order);

impl Extreme {
    fn precedes(&self, a: Key, b: Key) -> super::Flag {
        match self.0 {
            Order::Ascending => a.lower(b),
            Order::Descending => a.greater(b),
        }
    }
}

impl Reducer for Extreme {
    type Accumulator = (Key, Uint);
    type Output = (Chosen, Uint);

    /// If no element beats this key, all are equal, and index 0 is right.
    fn start(&self) -> (Key, Uint) {
        (if self.0 == Order::Ascending { Key::HIGHEST } else { Key::LOWEST }, 0.into())
    }

    fn fold(&self, best: (Key, Uint), entry: Entry) -> (Key, Uint) {
        self.precedes(entry.key, best.0).select((entry.key, entry.index), best)
    }

    fn combine(&self, a: (Key, Uint), b: (Key, Uint)) -> (Key, Uint) {
        (self.precedes(b.0, a.0) | (b.0.equal(a.0) & b.1.lower(a.1))).select(b, a)
    }

    fn project(&self, (_, index): (Key, Uint), _: Uint) -> (Chosen, Uint) {
        (Chosen::at(index), index)
    }
}

/// The smallest and the largest element, then their indices. A NaN is both.
struct Extremes;

const SMALLEST: Extreme = Extreme(Order::Ascending);
const LARGEST: Extreme = Extreme(Order::Descending);

impl Reducer for Extremes {
    type Accumulator = ((Key, Uint), (Key, Uint));
    type Output = (Chosen, Chosen, Uint, Uint);

    fn start(&self) -> Self::Accumulator {
        (SMALLEST.start(), LARGEST.start())
    }

    fn fold(&self, (low, high): Self::Accumulator, entry: Entry) -> Self::Accumulator {
        (SMALLEST.fold(low, entry), LARGEST.fold(high, entry))
    }

    fn combine(&self, a: Self::Accumulator, b: Self::Accumulator) -> Self::Accumulator {
        (SMALLEST.combine(a.0, b.0), LARGEST.combine(a.1, b.1))
    }

    fn project(&self, ((_, low), (largest, high)): Self::Accumulator, _: Uint) -> Self::Output {
        let low = largest.is_nan().select(high, low);
        (Chosen::at(low), Chosen::at(high), low, high)
    }
}

/// The number of values of half a word.
const HALF: u32 = 1 << 16;

/// Whether a key of `format` and an index into a row of `len` each fit half a word.
#[cfg(feature = "cube")]
pub(crate) fn has_narrow_pairs(format: crate::order::Format, len: usize) -> bool {
    format.bits <= HALF.ilog2() && len <= HALF as usize
}

/// [`Extremes`] with each key above its index in one word, so that an element takes one minimum and
/// one maximum. A GPU reads such elements faster than it can compare and select pairs.
struct NarrowExtremes;

impl NarrowExtremes {
    /// The largest element's index counts down, so that the first of equals wins there too.
    fn mirrored(index: Uint) -> Uint {
        Uint::from(HALF - 1) - index
    }
}

impl Reducer for NarrowExtremes {
    type Accumulator = (Uint, Uint);
    type Output = <Extremes as Reducer>::Output;

    fn start(&self) -> (Uint, Uint) {
        (u32::MAX.into(), 0.into())
    }

    fn fold(&self, so_far: (Uint, Uint), entry: Entry) -> (Uint, Uint) {
        let word = |index| Uint(entry.key.0) * HALF + index;
        self.combine(so_far, (word(entry.index), word(Self::mirrored(entry.index))))
    }

    fn combine(&self, a: (Uint, Uint), b: (Uint, Uint)) -> (Uint, Uint) {
        (a.0.min(b.0), a.1.max(b.1))
    }

    fn project(&self, (low, high): (Uint, Uint), len: Uint) -> Self::Output {
        let [low, (largest, index)] = [low, high].map(|word| {
            let key = apply([word.0], |[word]| Step::HighHalf(word));
            (Key(key), word - Uint(key) * HALF)
        });
        Extremes.project((low, (largest, Self::mirrored(index))), len)
    }
}

/// The variance and the mean, by Welford's update and Chan's merge.
struct Moments {
    correction: usize,
}

impl Reducer for Moments {
    /// The count, the mean, and the sum of squared distances from it.
    type Accumulator = (Uint, Real, Real);
    type Output = (Real, Real);

    fn start(&self) -> Self::Accumulator {
        (0.into(), 0.0.into(), 0.0.into())
    }

    fn fold(&self, (count, mean, squares): Self::Accumulator, entry: Entry) -> Self::Accumulator {
        let (count, distance) = (count + 1, entry.value - mean);
        // The reciprocal does not wait for the data, so its latency is hidden.
        let step = distance * (Real::from(1.0) / count.real());
        // The new mean may round to the value itself, so the distance from it would be lost.
        (count, mean + step, squares + distance * (distance - step))
    }

    fn combine(&self, a: Self::Accumulator, b: Self::Accumulator) -> Self::Accumulator {
        let (count, distance) = (a.0 + b.0, b.1 - a.1);
        let shift = distance * (b.0.real() / count.real());
        let merged = (count, a.1 + shift, a.2 + b.2 + shift * distance * a.0.real());
        a.0.equal(0).select(b, merged)
    }

    fn project(&self, (_, mean, squares): Self::Accumulator, len: Uint) -> (Real, Real) {
        let correction = u32::try_from(self.correction).unwrap_or(u32::MAX);
        let variance = squares / (len - len.min(correction)).real();
        // Whether an infinity leaves the mean infinite or NaN would depend on its place.
        (variance, (squares.is_nan() | len.equal(0)).select(f64::NAN.into(), mean))
    }
}

/// A statistic of the elements that are not NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Numbers {
    Sum,
    Mean,
    #[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
    Count,
}

impl Reducer for Numbers {
    type Accumulator = (Real, Uint);
    type Output = Real;

    fn start(&self) -> (Real, Uint) {
        (0.0.into(), 0.into())
    }

    fn fold(&self, so_far: (Real, Uint), entry: Entry) -> (Real, Uint) {
        entry.value.is_nan().select(so_far, self.combine(so_far, (entry.value, 1.into())))
    }

    fn combine(&self, a: (Real, Uint), b: (Real, Uint)) -> (Real, Uint) {
        (a.0 + b.0, a.1 + b.1)
    }

    fn project(&self, (sum, count): (Real, Uint), _: Uint) -> Real {
        match self {
            Self::Sum => sum,
            Self::Mean => sum / count.real(),
            Self::Count => count.real(),
        }
    }
}

struct ScaledSum(f64);

impl Reducer for ScaledSum {
    type Accumulator = Real;
    type Output = Real;

    fn start(&self) -> Real {
        0.0.into()
    }

    fn fold(&self, sum: Real, entry: Entry) -> Real {
        sum + entry.value
    }

    fn combine(&self, a: Real, b: Real) -> Real {
        a + b
    }

    fn project(&self, sum: Real, _: Uint) -> Real {
        sum * self.0
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::{DType, Device, Int, Tensor};

    use super::NarrowExtremes;
    use crate::prelude::ReduceOps;

    /// Only GPUs choose this reducer, but every machine that runs programs has its step.
    #[test]
    #[allow(deprecated)] // NdArray
    fn narrow_extremes_on_the_host() {
        for device in [Device::flex(), Device::ndarray()] {
            let row = [3, i16::MAX, -7, i16::MIN, i16::MAX, i16::MIN];
            let x = Tensor::<1, Int>::from_data(row, (&device, DType::I16));
            let (min, max, argmin, argmax) = x.reduce_with(0, &NarrowExtremes);
            let got = [min, max, argmin, argmax].map(Tensor::into_scalar::<i64>);
            assert_eq!(got, [-32768, 32767, 3, 1]);
        }
    }
}
