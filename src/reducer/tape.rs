//! Records what a reducer's methods do to their symbolic arguments.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use super::program::{Code, Constant, Interned, Program, Routine, Step};
use super::{Entry, Key, Outputs, Real, Reducer, Uint, Values};

/// What stands behind every symbolic number.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Constant(Constant),
    Slot { tape: u64, slot: usize },
}

/// The method that is being recorded.
struct Tape {
    number: u64,
    routine: Routine,
    constants: Vec<Constant>,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

impl Tape {
    fn push(&mut self, step: Step) -> usize {
        self.routine.steps.push(step);
        self.routine.arguments + self.routine.steps.len() - 1
    }

    fn slot(&mut self, value: Value) -> usize {
        match value {
            Value::Constant(constant) => {
                self.constants.push(constant);
                self.push(Step::Constant(self.constants.len() - 1))
            }
            Value::Slot { tape, slot } => {
                assert!(
                    tape == self.number,
                    "reduce_with: {value:?} was kept from another call of a reducer's method"
                );
                if let Some(read) = self.routine.reads.get_mut(slot) {
                    *read = true;
                }
                slot
            }
        }
    }
}

/// The result of `step`, which receives the slots of `operands`.
pub(super) fn apply<const N: usize>(
    operands: [Value; N],
    step: impl FnOnce([usize; N]) -> Step,
) -> Value {
    TAPE.with_borrow_mut(|tape| {
        let tape = tape.as_mut().expect("symbolic arithmetic works only in a reducer's methods");
        let step = step(operands.map(|operand| tape.slot(operand)));
        Value::Slot { tape: tape.number, slot: tape.push(step) }
    })
}

/// Puts back the tape of an enclosing recording, also when a method panics.
struct Restore(Option<Tape>);

impl Drop for Restore {
    fn drop(&mut self) {
        TAPE.set(self.0.take());
    }
}

fn record<A: Values>(
    constants: &mut Vec<Constant>,
    method: impl FnOnce(A) -> Vec<Value>,
) -> Routine {
    static TAPES: AtomicU64 = AtomicU64::new(0);
    let (number, mut count) = (TAPES.fetch_add(1, Ordering::Relaxed), 0);
    let arguments = A::build(&mut || {
        count += 1;
        Value::Slot { tape: number, slot: count - 1 }
    });
    let routine = Routine { arguments: count, reads: vec![false; count], ..Routine::default() };
    let tape = Tape { number, routine, constants: std::mem::take(constants) };
    let _restore = Restore(TAPE.replace(Some(tape)));
    let results = method(arguments);
    let mut tape = TAPE.take().expect("the tape that was just set");
    tape.routine.results = results.into_iter().map(|result| tape.slot(result)).collect();
    *constants = tape.constants;
    tape.routine
}

impl Program {
    pub fn of<R: Reducer + ?Sized>(reducer: &R) -> Self {
        Self::with_outputs(reducer, |_| true)
    }

    /// The program that writes only the outputs whose number is `wanted`.
    pub fn with_outputs<R: Reducer + ?Sized>(reducer: &R, wanted: impl Fn(usize) -> bool) -> Self {
        let (mut constants, mut yields) = (Vec::new(), Vec::new());
        let start = record(&mut constants, |()| reducer.start().to_vec());
        let fold = record(&mut constants, |(so_far, value, key, index): (_, Real, Key, Uint)| {
            reducer.fold(so_far, Entry { value, key, index }).to_vec()
        });
        let combine = record(&mut constants, |(a, b)| reducer.combine(a, b).to_vec());
        let project = record(&mut constants, |(total, len)| {
            let mut outputs = Vec::new();
            reducer.project(total, len).list(&mut outputs);
            let kept = outputs.into_iter().enumerate().filter(|&(number, _)| wanted(number));
            let results;
            (results, yields) = kept.map(|(_, output)| output).unzip();
            results
        });
        Self { code: Interned::new(Code { start, fold, combine, project, yields }), constants }
    }
}
