//! Moments and the sums that skip NaNs. Each is one or two running sums in f64.

use burn::tensor::Bytes;
use fearless_simd::{Simd, dispatch};

use super::walk::{Kernel, TOGETHER, Tile, walk};
use crate::cpu::Input;
use crate::cpu::buffer::{fetch_ahead, zeroed};
use crate::cpu::number::{Float, Real, pairwise, wides};
use crate::cpu::parallel::Outputs;
use crate::cpu::simd::{level, vectorised};
use crate::cpu::staged::{STAGE, Stage};
use crate::cpu::view::Rows;
use crate::reducer::stock::Numbers;

/// The sums that advance together along a row, at every level of vectors.
const LANES: usize = 16;

pub(super) fn moments<T: Float>(x: Input, dim: usize, correction: usize) -> Vec<Bytes> {
    let divisor = x.shape[dim].saturating_sub(correction) as f64;
    let statistics = rounded::<T, _, 2>(x, dim, &Spread, move |[_, mean, squares]| {
        // Whether an infinity leaves the mean infinite or NaN would depend on its place.
        [squares / divisor, if squares.is_nan() { f64::NAN } else { mean }]
    });
    statistics.map(Bytes::from_elems).into()
}

pub(super) fn numbers<T: Float>(x: Input, dim: usize, wanted: Numbers) -> Vec<Bytes> {
    let [statistic] = match wanted {
        Numbers::Sum => rounded::<T, _, 1>(x, dim, &Known::<false>, |[_, sum, _]| [sum]),
        _ => rounded::<T, _, 1>(x, dim, &Known::<true>, move |[count, sum, _]| {
            [if wanted == Numbers::Mean { sum / count } else { count }]
        }),
    };
    vec![Bytes::from_elems(statistic)]
}

/// The `statistics` of each row's total.
fn rounded<T: Float, S: Sums, const N: usize>(
    x: Input,
    dim: usize,
    sums: &S,
    statistics: impl Fn(Total) -> [f64; N] + Copy + Sync,
) -> [Vec<T>; N] {
    let rows = Rows::<T>::new(x, dim);
    let mut lists = [(); N].map(|()| zeroed(rows.count));
    walk(&rows, sums, lists.each_mut().map(Vec::as_mut_slice), |_, mut totals, outputs| {
        let [a, b, c] = totals.fields();
        vectorised(
            #[inline(always)]
            move || {
                for (number, outputs) in outputs.into_iter().enumerate() {
                    for (output, ((&a, &b), &c)) in
                        outputs.iter_mut().zip(a.iter().zip(&*b).zip(&*c))
                    {
                        *output = T::round(statistics([a, b, c])[number]);
                    }
                }
            },
        );
    });
    lists
}

/// A count, and up to two statistics.
type Total = [f64; 3];

/// Each field of a total for all rows in turn.
pub(super) struct Totals(Vec<f64>);

impl Totals {
    fn new(rows: usize) -> Self {
        Self(vec![0.0; 3 * rows])
    }

    #[inline(always)]
    fn fields(&mut self) -> [&mut [f64]; 3] {
        let (rows, mut rest) = (self.0.len() / 3, &mut self.0[..]);
        [(); 3].map(|()| rest.take(rows))
    }
}

trait Sums: Sync {
    /// Whether elements are measured from a centre near their mean.
    const CENTRED: bool;
    /// Whether the second sum is wanted.
    const PAIRED: bool = true;

    fn terms<F: Real>(x: F, centre: f64) -> [f64; 2];
    fn total(sums: [f64; 2], centre: f64, count: f64) -> Total;
    fn merge(a: Total, b: Total) -> Total;
}

/// The mean, and the sum of squared distances from it.
struct Spread;

impl Sums for Spread {
    const CENTRED: bool = true;

    #[inline(always)]
    fn terms<F: Real>(x: F, centre: f64) -> [f64; 2] {
        let x: f64 = x.into();
        [x - centre, (x - centre) * (x - centre)]
    }

    #[inline(always)]
    fn total([sum, squares]: [f64; 2], centre: f64, count: f64) -> Total {
        let shift = sum / count;
        let overflowed = squares.is_infinite() && sum.is_finite();
        let squares = if overflowed { squares } else { squares - sum * shift };
        [count, centre + shift, if squares < 0.0 { 0.0 } else { squares }]
    }

    /// Chan's merge.
    fn merge(a: Total, b: Total) -> Total {
        let (count, distance) = (a[0] + b[0], b[1] - a[1]);
        let shift = distance * (b[0] / count);
        [count, a[1] + shift, a[2] + b[2] + shift * distance * a[0]]
    }
}

/// The sum of the elements that are not NaN, and their number if they are `COUNTED`.
struct Known<const COUNTED: bool>;

impl<const COUNTED: bool> Sums for Known<COUNTED> {
    const CENTRED: bool = false;
    const PAIRED: bool = COUNTED;

    #[inline(always)]
    fn terms<F: Real>(x: F, _: f64) -> [f64; 2] {
        let is_nan = x.partial_cmp(&x).is_none();
        [if is_nan { F::default() } else { x }.into(), if is_nan { 0.0 } else { 1.0 }]
    }

    #[inline(always)]
    fn total([sum, count]: [f64; 2], _: f64, _: f64) -> Total {
        [count, sum, 0.0]
    }

    fn merge(a: Total, b: Total) -> Total {
        [a[0] + b[0], a[1] + b[1], 0.0]
    }
}

/// The first centre is the first element. That cancels at most 15 bits, which f64 has to spare for
/// narrower floats. An f64 leaf is read again from the cache, around the mean of the first pass.
fn passes<T, S: Sums>() -> usize {
    if S::CENTRED && size_of::<T>() == 8 { 2 } else { 1 }
}

impl<T: Float, S: Sums> Kernel<T> for S {
    type Totals = Totals;

    fn along(&self, rows: Tile<T>, _: usize) -> Totals {
        let mut totals = Totals::new(rows.count);
        let [a, b, c] = totals.fields();
        dispatch!(level(), simd => for number in 0..rows.count {
            let row = rows.get(number);
            let mut total = [0.0, row.first().map_or(0.0, |x| x.term()), 0.0];
            for _ in 0..passes::<T, S>() {
                total = S::total(row_sums::<T, S>(simd, row, total[1]), total[1], row.len() as f64);
            }
            [a[number], b[number], c[number]] = total;
        });
        totals
    }

    /// The outer fields hold the two sums until they become the total.
    fn across(&self, lines: Tile<T>, _: usize) -> Totals {
        let mut totals = Totals::new(lines.len);
        let [a, centres, b] = totals.fields();
        dispatch!(level(), simd => {
            if S::CENTRED && lines.count > 0 {
                centres.iter_mut().zip(lines.get(0)).for_each(|(centre, x)| *centre = x.term());
            }
            let mut stages = [STAGE; TOGETHER - 1];
            for pass in 0..passes::<T, S>() {
                if pass > 0 {
                    a.fill(0.0);
                    b.fill(0.0);
                }
                let whole = lines.count - lines.count % TOGETHER;
                for first in (0..whole).step_by(TOGETHER) {
                    add_four::<T, S>(simd, (lines, first), &mut stages, centres, a, b);
                }
                for line in whole..lines.count {
                    let line = lines.get(line);
                    add_lines::<T, S, 1>(|at| [line[at]], lines.len, centres, a, b);
                }
                for ((a, centre), b) in a.iter_mut().zip(&mut *centres).zip(&mut *b) {
                    [*a, *centre, *b] = S::total([*a, *b], *centre, lines.count as f64);
                }
            }
        });
        totals
    }

    fn combine(&self, totals: &mut Totals, mut later: Totals) {
        let ([a, b, c], [x, y, z]) = (totals.fields(), later.fields());
        for at in 0..a.len() {
            [a[at], b[at], c[at]] = S::merge([a[at], b[at], c[at]], [x[at], y[at], z[at]]);
        }
    }
}

#[inline(always)]
fn row_sums<T: Float, S: Sums>(simd: impl Simd, row: &[T], centre: f64) -> [f64; 2] {
    let (mut a, mut b, (chunks, rest)) = ([0.0; LANES], [0.0; LANES], row.as_chunks::<LANES>());
    for chunk in chunks {
        fetch_ahead(chunk);
        let chunk = wides(simd, chunk);
        for lane in 0..LANES {
            let terms = S::terms(chunk[lane], centre);
            (a[lane], b[lane]) = (a[lane] + terms[0], b[lane] + terms[1]);
        }
    }
    // The hint keeps the compiler from shaping the loop's vectors after these additions.
    let sum = |lanes| {
        let lanes: [f64; LANES] = std::hint::black_box(lanes);
        pairwise(std::array::from_fn(|at| lanes[at] + lanes[at + 8]))
    };
    let mut sums = [sum(a), if S::PAIRED { sum(b) } else { 0.0 }];
    for x in rest {
        let terms = S::terms(x.wide(), centre);
        sums = [sums[0] + terms[0], sums[1] + terms[1]];
    }
    sums
}

#[inline(always)]
fn add_four<T: Float, S: Sums>(
    simd: impl Simd,
    (lines, first): (Tile<T>, usize),
    [x_stage, y_stage, z_stage]: &mut [Stage; TOGETHER - 1],
    centres: &[f64],
    a: &mut [f64],
    b: &mut [f64],
) {
    T::read(
        simd,
        lines.get(first),
        #[inline(always)]
        |at, w| {
            let x = T::seen(simd, &lines.get(first + 1)[at..][..w.len()], x_stage);
            let y = T::seen(simd, &lines.get(first + 2)[at..][..w.len()], y_stage);
            let z = T::seen(simd, &lines.get(first + 3)[at..][..w.len()], z_stage);
            let column = |at: usize| [w[at], x[at], y[at], z[at]];
            add_lines::<T::Seen, S, TOGETHER>(
                column,
                w.len(),
                &centres[at..],
                &mut a[at..],
                &mut b[at..],
            );
        },
    );
}

#[inline(always)]
fn add_lines<T: Float, S: Sums, const N: usize>(
    column: impl Fn(usize) -> [T; N],
    len: usize,
    centres: &[f64],
    a: &mut [f64],
    b: &mut [f64],
) {
    let (centres, a, b) = (&centres[..len], &mut a[..len], &mut b[..len]);
    for at in 0..len {
        let mut sums = [a[at], b[at]];
        for x in column(at) {
            let terms = S::terms(x.wide(), centres[at]);
            sums = [sums[0] + terms[0], sums[1] + terms[1]];
        }
        a[at] = sums[0];
        if S::PAIRED {
            b[at] = sums[1];
        }
    }
}
