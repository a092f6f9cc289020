//! Solves triangular systems in place.

use super::vectors::{Real, subtract_rows};
use super::{CHEAP, lanes};
use crate::cpu::parallel::{ranges, share, threads_for};
use crate::cpu::simd::vectorised;
use crate::op::Triangle;

/// Right sides of a large system that one thread takes at a time.
const STRIP: usize = 32;
/// The sums that advance together in a long row's product with a single right side.
const CHAINS: usize = 16;

/// Solves with each of the `triangles` of each matrix of `t` in turn, on the `r` columns of `x`.
pub(super) fn substitute<F: Real>(
    t: &[F],
    x: &mut [F],
    [n, r]: [usize; 2],
    triangles: &[Triangle],
) {
    if lanes::substitutes(x.len() / (n * r), n, r) {
        return lanes::substitute(t, x, [n, r], triangles);
    }
    for (t, x) in t.chunks_exact(n * n).zip(x.chunks_exact_mut(n * r)) {
        if r <= STRIP || threads_for(n * n * (r / CHEAP)) == 1 {
            by_rows(t, x, [n, r], triangles);
            continue;
        }
        let strips = share(ranges(r, STRIP), |columns| {
            let mut strip = Vec::with_capacity(n * columns.len());
            x.chunks_exact(r).for_each(|row| strip.extend_from_slice(&row[columns.clone()]));
            by_rows(t, &mut strip, [n, columns.len()], triangles);
            strip
        });
        for (number, row) in x.chunks_exact_mut(r).enumerate() {
            for (part, strip) in row.chunks_mut(STRIP).zip(&strips) {
                part.copy_from_slice(&strip[number * part.len()..][..part.len()]);
            }
        }
    }
}

fn by_rows<F: Real>(t: &[F], x: &mut [F], [n, r]: [usize; 2], triangles: &[Triangle]) {
    vectorised(
        #[inline(always)]
        || {
            for &Triangle { upper, unit } in triangles {
                for step in 0..n {
                    let row = if upper { n - 1 - step } else { step };
                    let (weights, (above, rest)) = (&t[row * n..][..n], x.split_at_mut(row * r));
                    let (own, below) = rest.split_at_mut(r);
                    let (others, known) = if upper {
                        (&weights[row + 1..], &*below)
                    } else {
                        (&weights[..row], &*above)
                    };
                    match own {
                        [own] if others.len() >= 4 * CHAINS => *own -= dot(others, known),
                        _ => subtract_rows(own, others, known, r),
                    }
                    if !unit {
                        let diagonal = weights[row];
                        own.iter_mut().for_each(|x| *x /= diagonal);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn dot<F: Real>(a: &[F], b: &[F]) -> F {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<CHAINS>(), b.as_chunks::<CHAINS>());
    let mut sums = [F::zeroed(); CHAINS];
    for (a, b) in a.iter().zip(b) {
        (0..CHAINS).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b);
    rest.chain(sums).fold(F::zeroed(), |total, term| total + term)
}
