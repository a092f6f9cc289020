//! Runs a user's reducer on tiles, with an accumulator in each lane of a machine.

use burn::tensor::{Bytes, DType};
use bytemuck::Pod;
use half::{bf16, f16};

use super::machine::{Lane, Machine};
use super::walk::{Kernel, Tile, walk};
use crate::cpu::Input;
use crate::cpu::buffer::{filled, index_bytes, zeroed};
use crate::cpu::keys::{for_class, key};
use crate::cpu::number::Number;
use crate::cpu::parallel::ranges;
use crate::cpu::simd::vectorised;
use crate::cpu::view::Rows;
use crate::cpu::word::Word;
use crate::op::Spec;
use crate::order::Format;
use crate::reducer::program::{Program, Routine, Yield};

/// Accumulators that advance together. Their slots fit the first-level cache.
const LANES: usize = 256;
/// The most outputs of a reducer.
const OUTPUTS: usize = 4;

pub(super) fn reduce(input: Input, dim: usize, program: &Program, specs: &[Spec]) -> Vec<Bytes> {
    let job = Job { program, format: Format::of(input.dtype), dtype: input.dtype };
    match input.dtype.size() {
        1 => job.outputs::<u8, u32>(input, dim, specs),
        2 => job.outputs::<u16, u32>(input, dim, specs),
        4 => job.outputs::<u32, u32>(input, dim, specs),
        _ => job.outputs::<u64, u64>(input, dim, specs),
    }
}

/// For each field of an accumulator, or each output, its value in each lane.
type Fields<L> = Vec<Vec<L>>;

#[derive(Clone, Copy)]
struct Job<'a> {
    program: &'a Program,
    format: Format,
    dtype: DType,
}

impl<'a> Job<'a> {
    fn outputs<W: Word, L: Lane>(self, input: Input, dim: usize, specs: &[Spec]) -> Vec<Bytes> {
        let (code, kernel) =
            (self.program.code.get(), Recorded::<L>(self, std::marker::PhantomData));
        let rows = Rows::<W>::new(input, dim);
        let mut results = zeroed::<[L; OUTPUTS]>(rows.count);
        walk(&rows, &kernel, &mut results[..], |_, mut totals, results| {
            totals.push(vec![L::wrap(rows.len as u64); results.len()]);
            for (number, lanes) in
                self.call(&code.project, &totals, results.len()).iter().enumerate()
            {
                results.iter_mut().zip(lanes).for_each(|(result, &lane)| result[number] = lane);
            }
        });
        let bytes = |(number, (kind, spec)): (usize, (&Yield, &Spec))| {
            let whole = |result: &[L; OUTPUTS]| result[number].widen() as u32;
            match kind {
                Yield::Real => {
                    Bytes::from_elems(output(&results, |all| self.rounded::<W, L>(all[number])))
                }
                Yield::Uint => index_bytes(output(&results, whole), spec.dtype),
                Yield::Chosen => Bytes::from_elems(filled(rows.count, 1, 1, |first, block| {
                    rows.choose(first, results[first..].iter().map(whole), block)
                })),
            }
        };
        code.yields.iter().zip(specs).enumerate().map(bytes).collect()
    }

    /// The stored bits of the float in a slot.
    fn rounded<W: Word, L: Lane>(self, lane: L) -> W {
        let single = f32::from_bits(lane.widen() as u32);
        W::wrap(match self.dtype {
            DType::F16 => f16::narrow(single).to_bits().into(),
            DType::BF16 => bf16::narrow(single).to_bits().into(),
            _ => lane.widen(),
        })
    }

    fn machine<L: Lane>(self, routine: &'a Routine, lanes: usize) -> Machine<'a, L> {
        Machine::new(routine, &self.program.constants, self.format, lanes)
    }

    fn call<L: Lane>(self, routine: &'a Routine, arguments: &[Vec<L>], lanes: usize) -> Fields<L> {
        let mut machine = self.machine(routine, lanes);
        for (slot, argument) in arguments.iter().enumerate() {
            machine.slot(slot).copy_from_slice(argument);
        }
        machine.run(lanes);
        (0..routine.results.len()).map(|number| machine.result(number).to_vec()).collect()
    }

    /// Folds one element into each lane of `totals` from `lane` on. Their indices begin at `first`
    /// and rise by `step`.
    fn fold<W: Word, L: Lane>(
        self,
        machine: &mut Machine<L>,
        (totals, lane): (&mut Fields<L>, usize),
        elements: &[W],
        (first, step): (usize, u32),
    ) {
        let (code, width, fields) = (self.program.code, elements.len(), totals.len());
        for (field, total) in totals.iter().enumerate() {
            machine.slot(field)[..width].copy_from_slice(&total[lane..][..width]);
        }
        vectorised(
            #[inline(always)]
            || {
                if code.reads_values() {
                    let pairs = machine.slot(fields).iter_mut().zip(elements);
                    let pairs = pairs.map(|(slot, element)| (slot, element.widen()));
                    let single = |x: f32| L::wrap(x.to_bits().into());
                    match (size_of::<W>(), self.dtype) {
                        (2, DType::F16) => pairs
                            .for_each(|(slot, x)| *slot = single(f16::from_bits(x as u16).wide())),
                        (2, _) => pairs
                            .for_each(|(slot, x)| *slot = single(bf16::from_bits(x as u16).wide())),
                        _ => pairs.for_each(|(slot, x)| *slot = L::wrap(x)),
                    }
                }
                if code.reads_keys() {
                    for_class::<W>(
                        self.format,
                        #[inline(always)]
                        |format| {
                            for (slot, &x) in machine.slot(fields + 1).iter_mut().zip(elements) {
                                *slot = L::wrap(key(x, format));
                            }
                        },
                    );
                }
                if code.fold.reads[fields + 2] {
                    for (lane, slot) in machine.slot(fields + 2)[..width].iter_mut().enumerate() {
                        *slot = L::wrap((first as u32 + lane as u32 * step).into());
                    }
                }
            },
        );
        machine.run(width);
        for (field, total) in totals.iter_mut().enumerate() {
            total[lane..][..width].copy_from_slice(&machine.result(field)[..width]);
        }
    }
}

struct Recorded<'a, L>(Job<'a>, std::marker::PhantomData<L>);

impl<W: Word, L: Lane> Kernel<W> for Recorded<'_, L> {
    type Totals = Fields<L>;

    fn along(&self, tile: Tile<W>, first: usize) -> Fields<L> {
        let (job, code) = (self.0, self.0.program.code.get());
        let lanes = (tile.len / 4).next_power_of_two().min(LANES);
        let empty = job.call(&code.start, &[], lanes);
        let (mut fold, mut combine) =
            (job.machine(&code.fold, lanes), job.machine(&code.combine, lanes));
        let (mut totals, mut rows) = (empty.clone(), vec![Vec::new(); empty.len()]);
        for row in 0..tile.count {
            totals.clone_from(&empty);
            for (first, elements) in (first..).step_by(lanes).zip(tile.get(row).chunks(lanes)) {
                job.fold(&mut fold, (&mut totals, 0), elements, (first, 1));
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

    fn across(&self, tile: Tile<W>, first: usize) -> Fields<L> {
        let (job, code) = (self.0, self.0.program.code.get());
        let mut totals = job.call(&code.start, &[], tile.len);
        let mut machine = job.machine(&code.fold, tile.len.min(LANES));
        for line in 0..tile.count {
            for lanes in ranges(tile.len, LANES) {
                let (totals, elements) = ((&mut totals, lanes.start), &tile.get(line)[lanes]);
                job.fold(&mut machine, totals, elements, (first + line, 0));
            }
        }
        totals
    }

    fn combine(&self, totals: &mut Fields<L>, later: Fields<L>) {
        let lanes = later[0].len();
        totals.extend(later);
        *totals = self.0.call(&self.0.program.code.get().combine, totals, lanes);
    }
}

/// One output from each row's result.
fn output<R: Sync, T: Pod + Send>(results: &[R], of: impl Fn(&R) -> T + Sync) -> Vec<T> {
    filled(results.len(), 1, 1, |first, block: &mut [T]| {
        block.iter_mut().zip(&results[first..]).for_each(|(output, result)| *output = of(result));
    })
}
