//! Reducers defined outside the crate.

use std::cell::Cell;

use burn_extra_ops::reducer::*;
use burn_extra_ops::testing::reference;

use super::*;

pub fn tests() -> Tests {
    let mut tests = tests![known_results, keys_of_ints, refusals];
    tests.extend(per_dtype("every_operation", &FLOATS, every_operation));
    tests.push(at_every_level("every_operation", |device| every_operation(device, DType::F16)));
    tests
}

/// Uses every operation, and has an output of each kind.
struct Medley {
    threshold: f64,
}

impl Reducer for Medley {
    type Accumulator = (Real, (Real, Uint), Uint, (Flag, Key));
    type Output = (Real, (Chosen, Uint), Real);

    fn start(&self) -> Self::Accumulator {
        (0.0.into(), ((-1.0).into(), 0.into()), 0.into(), (true.into(), Key::LOWEST))
    }

    fn fold(&self, so_far: Self::Accumulator, entry: Entry) -> Self::Accumulator {
        let (x, index) = (entry.value, entry.index);
        let term = (-x.abs()).exp() + (x * x + 1.0).ln() + x.max(0.0).sqrt() - x.min(0.5) / 4.0;
        let counted = x.greater_equal(self.threshold) | (x.lower_equal(-2.0) & !index.equal(3));
        let weight = counted.select((index * 3 - 1).min(40).max(2), 0.into());
        self.combine(so_far, (term, (x.abs(), index), weight, (!x.is_nan(), entry.key)))
    }

    fn combine(&self, a: Self::Accumulator, b: Self::Accumulator) -> Self::Accumulator {
        let wins = b.1.0.greater(a.1.0) | (b.1.0.equal(a.1.0) & b.1.1.lower(a.1.1));
        (a.0 + b.0, wins.select(b.1, a.1), a.2 + b.2, (a.3.0 & b.3.0, a.3.1.max(b.3.1)))
    }

    fn project(&self, total: Self::Accumulator, len: Uint) -> Self::Output {
        let (sum, (size, index), weight, (numbers, largest)) = total;
        let size = (numbers & !largest.is_nan()).select(size, 0.0.into());
        (sum / len.real(), (Chosen::at(index), weight), size)
    }
}

pub fn check_medley(x: Tensor<3>, dim: usize, threshold: f64) {
    let (dtype, medley) = (x.dtype(), Medley { threshold });
    let want = reference::reduce_with(&x.to_data(), dim, &medley, index_dtype(&x.device()));
    let (mean, (chosen, weight), size) = x.reduce_with(dim, &medley);
    assert_close(&mean.into_data(), &want[0], tolerance(dtype).max(1e-6), "the mean");
    let exact = [chosen.into_data(), weight.into_data(), size.into_data()];
    exact.iter().zip(&want[1..]).for_each(|(got, want)| assert_same(got, want, "an exact output"));
}

fn every_operation(device: &Device, dtype: DType) {
    let cases = [([1, 9, 101], 2), ([1, 3000, 4], 1)];
    for &(shape, dim) in &cases[..if dtype == DType::F32 { 2 } else { 1 }] {
        for threshold in [0.25, 1.5] {
            check_medley(
                sample(device, (dtype, "normal"), shape, dim, View::Dense),
                dim,
                threshold,
            );
        }
    }
}

fn known_results(device: &Device) {
    let x = floats::<1>([0.0, -3.0, 1.0], device);
    let (mean, (chosen, weight), size) = x.reduce_with(0, &Medley { threshold: 0.5 });
    let terms = 1.0 + ((-3f32).exp() + 10f32.ln() + 0.75) + ((-1f32).exp() + 2f32.ln() + 0.875);
    assert_close(&mean.into_data(), &[terms / 3.0].into(), 1e-5, "the mean");
    assert_eq!(
        (to_floats(chosen), to_ints(weight), to_floats(size)),
        (vec![-3.0], vec![7], vec![3.0])
    );
}

/// The element `self.0` places after the last of the smallest.
struct AfterSmallest(u32);

impl Reducer for AfterSmallest {
    type Accumulator = (Key, Uint);
    type Output = Chosen;

    fn start(&self) -> (Key, Uint) {
        (Key::HIGHEST, 0.into())
    }

    fn fold(&self, best: (Key, Uint), entry: Entry) -> (Key, Uint) {
        entry.key.lower_equal(best.0).select((entry.key, entry.index), best)
    }

    fn combine(&self, a: (Key, Uint), b: (Key, Uint)) -> (Key, Uint) {
        let index = a.0.equal(b.0).select(a.1.max(b.1), a.0.lower(b.0).select(a.1, b.1));
        (a.0.min(b.0), index)
    }

    fn project(&self, (_, index): (Key, Uint), _: Uint) -> Chosen {
        Chosen::at(index + self.0)
    }
}

fn keys_of_ints(device: &Device) {
    let after = |distance| {
        to_ints(ints(&[-4, 9, -4, 7, 8], device).reduce_with(0, &AfterSmallest(distance)))
    };
    assert_eq!([0, 1, 1 << 30].map(after), [[-4], [7], [8]]);
}

/// Keeps an element from `fold` for `project`, and has the outputs `O`.
struct Hoarder<O>(Cell<Option<Real>>, fn(Real, Real) -> O);

impl<O: Outputs> Reducer for Hoarder<O> {
    type Accumulator = Real;
    type Output = O;

    fn start(&self) -> Real {
        0.0.into()
    }

    fn fold(&self, sum: Real, entry: Entry) -> Real {
        self.0.set(Some(entry.value));
        sum + entry.value
    }

    fn combine(&self, a: Real, b: Real) -> Real {
        a + b
    }

    fn project(&self, sum: Real, _: Uint) -> O {
        self.1(sum, self.0.get().unwrap())
    }
}

fn refusals(device: &Device) {
    let (x, sum) = (|| floats::<1>([1.0, 2.0], device), Hoarder(Cell::new(None), |sum, _| sum));
    assert_refused(&["reduce_with", "kept from another call"], || {
        x().reduce_with(0, &Hoarder(Cell::new(None), |_, kept| kept))
    });
    assert_refused(&["reduce_with", "5 outputs"], || {
        x().reduce_with(0, &Hoarder(Cell::new(None), |sum, _| (sum, (sum, sum, sum, sum))))
    });
    assert_refused(&["only in a reducer's methods"], || Real::from(1.0) + 1.0);
    assert_refused(&["reduce_with", "Float tensor"], || ints(&[1], device).reduce_with(0, &sum));
    assert_refused(&["reduce_with", "length 0"], || {
        ints(&[], device).reduce_with(0, &AfterSmallest(0))
    });
    let tracked = floats::<1>([1.0, 2.0], &device.clone().autodiff()).require_grad();
    assert_refused(&["reduce_with", "detach"], || tracked.clone().reduce_with(0, &sum));
    assert_eq!(to_floats(tracked.set_require_grad(false).reduce_with(0, &sum)), [3.0]);
}
