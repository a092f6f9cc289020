//! The reduction engine. Rows are halved down to leaves of a fixed size, so the order of operations
//! does not depend on the number of threads.

mod machine;

use std::ops::Range;

use burn::tensor::{Bytes, DType};
use half::{bf16, f16};
use rayon::prelude::*;

use super::Input;
use super::parallel::MIN_TASK;
use super::view::Rows;
use super::word::{Word, for_class, index_bytes, key};
use crate::op::Spec;
use crate::order::Format;
use crate::reducer::program::{Program, Routine, Yield};
use machine::{Lane, Machine};

/// Accumulators that advance together. Their slots fit the first-level cache.
const LANES: usize = 256;
/// Elements that one accumulator folds. More would let rounding errors pile up.
const RUN: usize = 512;

pub(super) fn reduce(input: Input, dim: usize, program: &Program, specs: &[Spec]) -> Vec<Bytes> {
    let single = |bits: u32| f32::from_bits(bits);
    match input.dtype {
        DType::F16 => Job::new(input, dim, program, |x| f16::from_bits(x).to_f32().to_bits())
            .outputs(specs, |bits| f16::from_f32(single(bits)).to_bits()),
        DType::BF16 => Job::new(input, dim, program, |x: u16| u32::from(x) << 16)
            .outputs(specs, |bits| bf16::from_f32(single(bits)).to_bits()),
        dtype => match dtype.size() {
            1 => words::<u8, u32>(input, dim, program, specs),
            2 => words::<u16, u32>(input, dim, program, specs),
            4 => words::<u32, u32>(input, dim, program, specs),
            _ => words::<u64, u64>(input, dim, program, specs),
        },
    }
}

fn words<W: Word, L: Lane>(
    input: Input,
    dim: usize,
    program: &Program,
    specs: &[Spec],
) -> Vec<Bytes> {
    let job = Job::new(input, dim, program, |word: W| L::wrap(word.widen()));
    job.outputs(specs, |lane| W::wrap(lane.widen()))
}

/// For each field of an accumulator, or each output, its value in each lane.
type Fields<L> = Vec<Vec<L>>;

struct Job<'a, W, V> {
    rows: Rows<'a, W>,
    program: &'a Program,
    format: Format,
    /// The bits of a stored float in a slot.
    value: V,
    /// Whether the lanes are neighbouring elements of one row, and not one element of many rows.
    along: bool,
}

impl<'a, W: Word, L: Lane, V: Fn(W) -> L + Sync> Job<'a, W, V> {
    fn new(input: Input<'a>, dim: usize, program: &'a Program, value: V) -> Self {
        let rows = Rows::new(input, dim);
        let few = rows.count < if rows.stride() == 1 { 32 } else { 8 };
        let along = few || (rows.stride() == 1 && rows.len >= LANES / 2);
        Self { rows, program, format: Format::of(input.dtype), value, along }
    }

    fn outputs(&self, specs: &[Spec], round: impl Fn(L) -> W) -> Vec<Bytes> {
        let Rows { count, len, .. } = self.rows;
        let height = if self.along { (RUN * LANES / len.max(1)).clamp(1, LANES) } else { LANES };
        let blocks = (0..count.div_ceil(height)).into_par_iter();
        let blocks = blocks.with_min_len(MIN_TASK.div_ceil(height * len.max(1))).map(|block| {
            let rows = block * height..count.min((block + 1) * height);
            let starts: Vec<_> = rows.map(|row| self.rows.start(row)).collect();
            let mut arguments = self.total(&starts, 0..len);
            arguments.push(vec![L::wrap(len as u64); starts.len()]);
            self.call(&self.program.code.project, &arguments, starts.len())
        });
        let blocks: Vec<Fields<L>> = blocks.collect();
        let output = |(number, (kind, spec)): (usize, (&Yield, &Spec))| {
            let lanes = blocks.iter().flat_map(|block| &block[number]);
            let chosen = |(row, index): (usize, &L)| {
                let index = (index.widen() as usize).min(len - 1) as isize;
                self.rows.stored(self.rows.start(row) + index * self.rows.stride(), 1)[0]
            };
            match kind {
                Yield::Real => Bytes::from_elems(lanes.map(|&lane| round(lane)).collect()),
                Yield::Uint => {
                    index_bytes(lanes.map(|lane| lane.widen() as u32).collect(), spec.dtype)
                }
                Yield::Chosen => Bytes::from_elems(lanes.enumerate().map(chosen).collect()),
            }
        };
        self.program.code.yields.iter().zip(specs).enumerate().map(output).collect()
    }

    fn machine(&self, routine: &'a Routine, lanes: usize) -> Machine<'a, L> {
        Machine::new(routine, &self.program.constants, self.format, lanes)
    }

    fn call(&self, routine: &'a Routine, arguments: &[Vec<L>], lanes: usize) -> Fields<L> {
        let mut machine = self.machine(routine, lanes);
        for (slot, argument) in arguments.iter().enumerate() {
            machine.slot(slot).copy_from_slice(argument);
        }
        machine.run(lanes);
        (0..routine.results.len()).map(|number| machine.result(number).to_vec()).collect()
    }

    /// The accumulators of `columns` of the rows at `starts`.
    fn total(&self, starts: &[isize], columns: Range<usize>) -> Fields<L> {
        let leaf = if self.along { RUN * LANES } else { RUN };
        if columns.len() <= leaf {
            return crate::cpu::simd::vectorised(
                #[inline(always)]
                || {
                    if self.along {
                        self.along(starts, columns)
                    } else {
                        self.across(starts, columns)
                    }
                },
            );
        }
        let middle = columns.start + columns.len().div_ceil(2 * leaf) * leaf;
        let (mut both, second) = rayon::join(
            || self.total(starts, columns.start..middle),
            || self.total(starts, middle..columns.end),
        );
        both.extend(second);
        self.call(&self.program.code.combine, &both, starts.len())
    }

    /// Folds one element into each of the first lanes of `totals`.
    #[inline(always)]
    fn fold(
        &self,
        machine: &mut Machine<L>,
        totals: &mut Fields<L>,
        elements: &[W],
        (first, step): (usize, u32),
    ) {
        let (code, width, fields) = (self.program.code, elements.len(), totals.len());
        for (field, total) in totals.iter().enumerate() {
            machine.slot(field).copy_from_slice(total);
        }
        if code.reads_values() {
            for (slot, &element) in machine.slot(fields).iter_mut().zip(elements) {
                *slot = (self.value)(element);
            }
        }
        if code.reads_keys() {
            for_class::<W>(
                self.format,
                #[inline(always)]
                |format| {
                    for (slot, &element) in machine.slot(fields + 1).iter_mut().zip(elements) {
                        *slot = L::wrap(key(element, format));
                    }
                },
            );
        }
        if code.fold.reads[fields + 2] {
            for (lane, slot) in machine.slot(fields + 2).iter_mut().enumerate() {
                *slot = L::wrap((first as u32 + lane as u32 * step).into());
            }
        }
        machine.run(width);
        for (field, total) in totals.iter_mut().enumerate() {
            total[..width].copy_from_slice(&machine.result(field)[..width]);
        }
    }

    #[inline(always)]
    fn across(&self, starts: &[isize], columns: Range<usize>) -> Fields<L> {
        let (code, lanes) = (self.program.code.get(), starts.len());
        let (mut totals, mut machine) =
            (self.call(&code.start, &[], lanes), self.machine(&code.fold, lanes));
        let adjacent = starts.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let mut gathered = Vec::new();
        for column in columns {
            let offset = column as isize * self.rows.stride();
            let elements = if adjacent {
                self.rows.stored(starts[0] + offset, lanes)
            } else {
                gathered.clear();
                gathered.extend(starts.iter().map(|start| self.rows.stored(start + offset, 1)[0]));
                &gathered
            };
            self.fold(&mut machine, &mut totals, elements, (column, 0));
        }
        totals
    }

    #[inline(always)]
    fn along(&self, starts: &[isize], columns: Range<usize>) -> Fields<L> {
        let (code, stride) = (self.program.code.get(), self.rows.stride());
        let lanes = (columns.len() / 4).next_power_of_two().min(LANES);
        let empty = self.call(&code.start, &[], lanes);
        let (mut fold, mut combine) =
            (self.machine(&code.fold, lanes), self.machine(&code.combine, lanes));
        let (mut totals, mut rows, mut gathered) =
            (empty.clone(), vec![Vec::new(); empty.len()], Vec::new());
        for start in starts {
            totals.clone_from(&empty);
            for first in columns.clone().step_by(lanes) {
                let (at, width) = (start + first as isize * stride, lanes.min(columns.end - first));
                let elements = if stride == 1 {
                    self.rows.stored(at, width)
                } else {
                    gathered.clear();
                    gathered.extend(
                        (0..width as isize).map(|i| self.rows.stored(at + i * stride, 1)[0]),
                    );
                    &gathered
                };
                self.fold(&mut fold, &mut totals, elements, (first, 1));
            }
            for half in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
                for (field, total) in totals.iter().enumerate() {
                    combine.slot(field)[..half].copy_from_slice(&total[..half]);
                    combine.slot(empty.len() + field)[..half]
                        .copy_from_slice(&total[half..2 * half]);
                }
                combine.run(half);
                for (field, total) in totals.iter_mut().enumerate() {
                    total[..half].copy_from_slice(&combine.result(field)[..half]);
                }
            }
            rows.iter_mut().zip(&totals).for_each(|(field, total)| field.push(total[0]));
        }
        rows
    }
}
