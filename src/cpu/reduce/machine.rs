//! Runs a reducer's routine on many lanes at once, so that each step is one vectorised loop.

use crate::cpu::simd::vectorised;
use crate::cpu::word::Word;
use crate::order::Format;
use crate::reducer::program::{Binary, Constant, Kind, Relation, Routine, Step, Unary};

/// The word of a slot, which holds a float, a key or a `u32`.
pub(super) trait Lane: Word {
    /// Fills `output` with the result of a step on floats.
    fn real_step<'a>(step: Step, slot: impl Fn(usize) -> &'a [Self], output: &mut [Self]);
}

#[inline(always)]
fn map<L: Copy>(output: &mut [L], a: &[L], op: impl Fn(L) -> L) {
    output.iter_mut().zip(a).for_each(|(output, &a)| *output = op(a));
}

#[inline(always)]
fn zip<L: Copy>(output: &mut [L], a: &[L], b: &[L], op: impl Fn(L, L) -> L) {
    output.iter_mut().zip(a).zip(b).for_each(|((output, &a), &b)| *output = op(a, b));
}

#[inline(always)]
fn compare<L: Word, T: PartialOrd>(
    relation: Relation,
    output: &mut [L],
    [a, b]: [&[L]; 2],
    read: impl Fn(L) -> T,
) {
    match relation {
        Relation::Lower => zip(output, a, b, |a, b| L::wrap((read(a) < read(b)).into())),
        Relation::LowerEqual => zip(output, a, b, |a, b| L::wrap((read(a) <= read(b)).into())),
        Relation::Equal => zip(output, a, b, |a, b| L::wrap((read(a) == read(b)).into())),
    }
}

macro_rules! lanes {
    ($($word:ty => $float:ty),*) => {$(
        impl Lane for $word {
            #[inline(always)]
            fn real_step<'a>(step: Step, slot: impl Fn(usize) -> &'a [Self], output: &mut [Self]) {
                let real = <$float>::from_bits;
                match step {
                    Step::Unary(op, a) => match op {
                        Unary::Neg => map(output, slot(a), |a| (-real(a)).to_bits()),
                        Unary::Abs => map(output, slot(a), |a| real(a).abs().to_bits()),
                        Unary::Sqrt => map(output, slot(a), |a| real(a).sqrt().to_bits()),
                        Unary::Exp => map(output, slot(a), |a| real(a).exp().to_bits()),
                        Unary::Ln => map(output, slot(a), |a| real(a).ln().to_bits()),
                    },
                    Step::Binary(op, _, a, b) => {
                        let (a, b) = (slot(a), slot(b));
                        match op {
                            Binary::Add => zip(output, a, b, |a, b| (real(a) + real(b)).to_bits()),
                            Binary::Sub => zip(output, a, b, |a, b| (real(a) - real(b)).to_bits()),
                            Binary::Mul => zip(output, a, b, |a, b| (real(a) * real(b)).to_bits()),
                            Binary::Min => zip(output, a, b, |a, b| real(a).min(real(b)).to_bits()),
                            Binary::Max => zip(output, a, b, |a, b| real(a).max(real(b)).to_bits()),
                        }
                    }
                    Step::Divide(a, b) => {
                        zip(output, slot(a), slot(b), |a, b| (real(a) / real(b)).to_bits())
                    }
                    Step::Compare(relation, _, a, b) => {
                        compare(relation, output, [slot(a), slot(b)], real)
                    }
                    Step::IsNan(_, a) => map(output, slot(a), |a| real(a).is_nan().into()),
                    Step::ToReal(a) => map(output, slot(a), |a| (a as u32 as $float).to_bits()),
                    Step::Constant(_) | Step::HighHalf(_) | Step::Select(..) => unreachable!("not a step on floats"),
                }
            }
        }
    )*};
}
lanes!(u32 => f32, u64 => f64);

/// A routine, and `lanes` copies of each of its slots.
pub(super) struct Machine<'a, L> {
    routine: &'a Routine,
    slots: Vec<L>,
    lanes: usize,
    nan_key: Option<u64>,
}

impl<'a, L: Lane> Machine<'a, L> {
    pub fn new(routine: &'a Routine, constants: &[Constant], format: Format, lanes: usize) -> Self {
        let slots = bytemuck::zeroed_vec((routine.arguments + routine.steps.len()) * lanes);
        let mut machine = Self { routine, slots, lanes, nan_key: format.nan_key() };
        for (slot, step) in (routine.arguments..).zip(&routine.steps) {
            if let Step::Constant(number) = *step {
                machine.slot(slot).fill(L::wrap(constants[number].bits(size_of::<L>())));
            }
        }
        machine
    }

    #[inline(always)]
    pub fn slot(&mut self, slot: usize) -> &mut [L] {
        &mut self.slots[slot * self.lanes..][..self.lanes]
    }

    #[inline(always)]
    pub fn result(&self, number: usize) -> &[L] {
        &self.slots[self.routine.results[number] * self.lanes..][..self.lanes]
    }

    /// Runs the routine on the first `width` lanes.
    pub fn run(&mut self, width: usize) {
        vectorised(
            #[inline(always)]
            || self.steps(width),
        );
    }

    #[inline(always)]
    fn steps(&mut self, width: usize) {
        let (lanes, nan_key) = (self.lanes, self.nan_key);
        for (slot, &step) in (self.routine.arguments..).zip(&self.routine.steps) {
            let (earlier, rest) = self.slots.split_at_mut(slot * lanes);
            let (slot, output) =
                (|slot: usize| &earlier[slot * lanes..][..width], &mut rest[..width]);
            match step {
                Step::Constant(_) => {}
                Step::Binary(op, Kind::Uint | Kind::Key, a, b) => {
                    let (a, b) = (slot(a), slot(b));
                    let uint = |op: fn(u32, u32) -> u32, a: L, b: L| {
                        L::wrap(op(a.widen() as u32, b.widen() as u32).into())
                    };
                    match op {
                        Binary::Add => zip(output, a, b, |a, b| uint(u32::wrapping_add, a, b)),
                        Binary::Sub => zip(output, a, b, |a, b| uint(u32::wrapping_sub, a, b)),
                        Binary::Mul => zip(output, a, b, |a, b| uint(u32::wrapping_mul, a, b)),
                        Binary::Min => zip(output, a, b, L::min),
                        Binary::Max => zip(output, a, b, L::max),
                    }
                }
                Step::Compare(relation, Kind::Uint | Kind::Key, a, b) => {
                    compare(relation, output, [slot(a), slot(b)], |word| word)
                }
                Step::IsNan(Kind::Key, a) => {
                    map(output, slot(a), |key| L::wrap((Some(key.widen()) == nan_key).into()))
                }
                Step::HighHalf(a) => map(output, slot(a), |word| L::wrap(word.widen() >> 16)),
                Step::Select(flag, yes, no) => {
                    let choices = slot(flag).iter().zip(slot(yes)).zip(slot(no));
                    for (output, ((&flag, &yes), &no)) in output.iter_mut().zip(choices) {
                        *output = if flag == L::zeroed() { no } else { yes };
                    }
                }
                _ => L::real_step(step, slot, output),
            }
        }
    }
}
