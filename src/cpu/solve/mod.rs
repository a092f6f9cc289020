//! LU factorisation, substitution and products on dense row-major matrices.

mod factor;
mod lanes;
mod product;
mod strips;
mod substitute;
mod vectors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use burn::tensor::{Bytes, DType};

use super::buffer::{filled, index_bytes, zeroed};
use super::lu::Swaps;
use super::number::Real;
use super::parallel::{share, task_len};
use super::view::Rows;
use super::{Input, status};
use crate::op::{Linalg, Spec, Triangle};
use substitute::Systems;
use vectors::{MOST_LANES, swap_rows};

/// Multiply-adds that cost about as much as moving one element.
const CHEAP: usize = 8;

pub(super) fn run(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    match inputs[0].dtype {
        DType::F64 => run_as::<f64>(op, specs, inputs),
        _ => run_as::<f32>(op, specs, inputs),
    }
}

fn run_as<F: Real>(op: Linalg, specs: &[Spec], inputs: &[Input]) -> Vec<Bytes> {
    let (a, b) = (Rows::<F>::innermost(inputs[0]), Rows::<F>::innermost(inputs[inputs.len() - 1]));
    let (m, n, r) = (inputs[0].shape[inputs[0].shape.len() - 2], a.len, b.len);
    match op {
        Linalg::Factor => {
            let (lu, pivots) = factor(&a.dense(), m, n);
            vec![Bytes::from_elems(lu), index_bytes(pivots, specs[1].dtype)]
        }
        Linalg::Solve => {
            let (lu, swaps) = (a.dense(), Swaps::new(inputs[1], n));
            let zero = AtomicUsize::new(usize::MAX);
            let find_zero = |first: usize, matrices: &[F]| {
                for (matrix, lu) in (first..).zip(matrices.chunks_exact((n * n).max(1))) {
                    if let Some(row) = (0..n).find(|row| lu[row * (n + 1)] == F::zeroed()) {
                        zero.fetch_min(a.count + matrix * n + row, Relaxed);
                        return;
                    }
                }
            };
            let systems = Systems {
                size: [n, r],
                triangles: &[Triangle::L, Triangle::U],
                count: a.count / n.max(1),
            };
            let x = solve(&lu, &b.dense(), systems, Some(&swaps), &find_zero);
            let zero = Some(zero.into_inner()).filter(|&at| at != usize::MAX);
            vec![Bytes::from_elems(x), status([], swaps.fault.or(zero))]
        }
        Linalg::Substitute(triangle) => {
            let systems =
                Systems { size: [n, r], triangles: &[triangle], count: a.count / n.max(1) };
            vec![Bytes::from_elems(solve(&a.dense(), &b.dense(), systems, None, &|_, _| {}))]
        }
        Linalg::Product => vec![Bytes::from_elems(product::product(&a, &b, m))],
    }
}

/// The factors of all matrices in `a`, and their pivots, counted from 1.
fn factor<F: Real>(a: &[F], m: usize, n: usize) -> (Vec<F>, Vec<u32>) {
    if a.is_empty() {
        return Default::default();
    }
    let (size, count, k) = (m * n, a.len() / (m * n), m.min(n));
    let (mut lu, mut pivots) = (zeroed(a.len()), zeroed(count * k));
    let in_lanes = lanes::factors(count, m, n);
    let step = task_len(count, size * k.div_ceil(CHEAP));
    let step = if in_lanes { step.next_multiple_of(MOST_LANES) } else { step };
    let tasks = a.chunks(step * size).zip(lu.chunks_mut(step * size));
    share(tasks.zip(pivots.chunks_mut(step * k)), |((a, lu), pivots)| match in_lanes {
        true => lanes::factor(a, lu, pivots, [m, n]),
        false => factor::factor(a, lu, pivots, [m, n], count),
    });
    (lu, pivots)
}

/// The solutions for the right sides `b`, after their `swaps`. Calls `inspect(first_matrix, matrices)`
/// on all of `t`, while it is in the cache.
fn solve<F: Real>(
    t: &[F],
    b: &[F],
    systems: Systems,
    swaps: Option<&Swaps>,
    inspect: &(dyn Fn(usize, &[F]) + Sync),
) -> Vec<F> {
    let Systems { size: [n, r], triangles, count } = systems;
    if b.is_empty() {
        inspect(0, t);
    }
    let in_lanes = lanes::substitutes(count, n, r);
    let orders = swaps.filter(|_| !in_lanes).map(|swaps| swaps.permutations(false));
    let group = if in_lanes { MOST_LANES } else { 1 };
    filled(b.len(), group * n * r, group * n * n * r.div_ceil(CHEAP), |first, x: &mut [F]| {
        let first = first * group;
        let (t, b) = (&t[first * n * n..][..x.len() / r * n], &b[first * n * r..][..x.len()]);
        if in_lanes {
            x.copy_from_slice(b);
            for (matrix, x) in (first..).zip(x.chunks_exact_mut(n * r)) {
                swap_rows(x, r, 0, swaps.map_or(&[], |swaps| swaps.of(matrix)));
            }
            lanes::substitute(t, x, [n, r], triangles);
        } else {
            systems.solve(t, b, orders.as_ref().map(|orders| &orders[first * n..]), x);
        }
        inspect(first, t);
    })
}
