//! A copy of a matrix as strips of columns. Each strip is dense, and has one thread at a time.

use crate::cpu::buffer::{LINE_BYTES, aligned, prefetch_near, zeroed, zeroed_here};
use crate::cpu::number::Real;
use crate::cpu::parallel::{fill_rows, share};

/// The columns of a strip. A square of them fits the first-level cache, and a row the registers.
pub(super) const WIDTH: usize = 32;
/// How many rows ahead a strip is fetched.
pub(super) const AHEAD: usize = 16;

pub(super) type Strip<F> = [[F; WIDTH]];

/// The columns that the last strip has to spare hold any numbers.
pub(super) struct Strips<F, const W: usize> {
    scratch: Vec<F>,
    size: [usize; 2],
    /// Whether all threads work on this one matrix.
    shared: bool,
}

impl<F: Real, const W: usize> Strips<F, W> {
    pub fn new(size @ [m, n]: [usize; 2], shared: bool) -> Self {
        let len = m * n.next_multiple_of(W) + LINE_BYTES;
        Self { scratch: if shared { zeroed(len) } else { zeroed_here(len) }, size, shared }
    }

    /// The rows of each strip in turn.
    pub fn all(&mut self) -> &mut [[F; W]] {
        let [m, n] = self.size;
        aligned(&mut self.scratch, m * n.next_multiple_of(W)).as_chunks_mut().0
    }

    /// Copies `matrix`, with its rows in `order` if there is one.
    pub fn load(&mut self, matrix: &[F], order: Option<&[u32]>) {
        let ([m, n], shared) = (self.size, self.shared);
        each(self.all(), m, shared, |number, strip| {
            let (first, width) = (number * W, W.min(n - number * W));
            let start = |row: usize| order.map_or(row, |order| order[row] as usize) * n + first;
            for (row, copy) in strip.iter_mut().enumerate() {
                if W > 1 && row + AHEAD < m {
                    prefetch_near(matrix, start(row + AHEAD), W);
                }
                // A whole row is quicker to copy, even if it runs on into the next.
                match matrix[start(row)..].first_chunk() {
                    Some(whole) => *copy = *whole,
                    None => copy[..width].copy_from_slice(&matrix[start(row)..][..width]),
                }
            }
        });
    }

    /// Fills `matrix` with a `map` of each element.
    pub fn store(&mut self, matrix: &mut [F], map: impl Fn(F) -> F + Copy + Sync) {
        let ([m, n], shared) = (self.size, self.shared);
        let strips = &*self.all();
        let copy_rows = |first: usize, rows: &mut [F]| {
            for (row, output) in (first..).zip(rows.chunks_exact_mut(n)) {
                let (whole, rest) = output.as_chunks_mut();
                let mut copies = strips[row..].iter().step_by(m);
                whole
                    .iter_mut()
                    .zip(&mut copies)
                    .for_each(|(output, copy)| *output = copy.map(map));
                if let Some(copy) = copies.next() {
                    rest.iter_mut().zip(copy).for_each(|(output, &x)| *output = map(x));
                }
            }
        };
        if shared { fill_rows(matrix, n, n, copy_rows) } else { copy_rows(0, matrix) }
    }
}

/// Calls `run(number, strip)` on each `m` rows of `strips`.
pub(super) fn each<R: Send>(
    strips: &mut [R],
    m: usize,
    shared: bool,
    run: impl Fn(usize, &mut [R]) + Sync,
) {
    let (strips, run) = (strips.chunks_mut(m).enumerate(), |(number, strip)| run(number, strip));
    if shared {
        share(strips, run);
    } else {
        strips.for_each(run);
    }
}
