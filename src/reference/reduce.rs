//! Reductions, a row at a time and in f64. The stock ones do not use their reducers.

use burn::tensor::DType;
use ndarray::{ArrayView1, Axis};

use super::Array;
use super::element::Element;
use crate::op::{Reduction, Spec};
use crate::reducer::program::{
    Binary, Constant, Kind, Program, Relation, Routine, Step, Unary, Yield,
};
use crate::reducer::stock::Numbers;

pub(super) fn reduce(
    x: &Array,
    dim: usize,
    reduction: &Reduction,
    specs: &[Spec],
    dtype: DType,
) -> Vec<Array> {
    let rows: Vec<_> =
        x.lanes(Axis(dim)).into_iter().map(|row| outputs(row, reduction, dtype)).collect();
    let output = |(number, spec): (usize, &Spec)| {
        Array::from_shape_vec(spec.shape.as_slice(), rows.iter().map(|row| row[number]).collect())
            .expect("an element for each row")
    };
    specs.iter().enumerate().map(output).collect()
}

fn outputs(row: ArrayView1<Element>, reduction: &Reduction, dtype: DType) -> Vec<Element> {
    let (values, float) = (row.iter().map(|x| x.as_float()), |x| Element::float(x, dtype));
    match *reduction {
        Reduction::Extremes { .. } => {
            let nan = row.iter().position(|x| x.is_nan());
            let low = nan.or((0..row.len()).min_by(|&a, &b| row[a].compare(row[b])));
            let high = nan.or((0..row.len()).min_by(|&a, &b| row[b].compare(row[a])));
            let [low, high] = [low, high].map(|index| index.expect("a row has elements"));
            vec![row[low], row[high], Element::index(low), Element::index(high)]
        }
        Reduction::Moments { correction } => {
            let around =
                |guess| guess + values.clone().map(|x| x - guess).sum::<f64>() / row.len() as f64;
            // The second pass takes out the rounding of the first, so equal values have no variance.
            let mean = around(around(0.0));
            let mean = if mean.is_finite() { mean } else { f64::NAN };
            let squares = values.fold(0.0, |sum, x| sum + (x - mean).powi(2));
            vec![float(squares / row.len().saturating_sub(correction) as f64), float(mean)]
        }
        Reduction::Numbers(statistic) => {
            let numbers = values.filter(|x| !x.is_nan());
            let (sum, count) = (numbers.clone().fold(0.0, |a, b| a + b), numbers.count() as f64);
            vec![float(match statistic {
                Numbers::Sum => sum,
                Numbers::Mean => sum / count,
                Numbers::Count => count,
            })]
        }
        Reduction::Custom(ref program) => interpret(row, program, dtype),
    }
}

/// A float, a count or a key. Keys are counted from the lowest that the dtype could have.
#[derive(Clone, Copy, Default)]
struct Slot {
    real: f64,
    whole: u64,
}

const NAN_KEY: u64 = u64::MAX - 1;

fn real(real: f64) -> Slot {
    Slot { real, whole: 0 }
}

fn whole(whole: impl Into<u64>) -> Slot {
    Slot { real: 0.0, whole: whole.into() }
}

fn key(element: Element, dtype: DType) -> u64 {
    if !dtype.is_float() {
        let lowest = if dtype.is_int() { -1 << (8 * dtype.size() - 1) } else { 0 };
        return (element.as_integer() - lowest) as u64;
    }
    match element.as_float() {
        x if x.is_nan() => NAN_KEY,
        x if x < 0.0 => (1 << 63) - x.abs().to_bits(),
        x => (1 << 63) + x.abs().to_bits(),
    }
}

fn interpret(row: ArrayView1<Element>, program: &Program, dtype: DType) -> Vec<Element> {
    let call = |routine, arguments| call(routine, arguments, &program.constants, dtype);
    let code = &*program.code;
    let mut total = call(&code.start, Vec::new());
    for (index, &x) in row.iter().enumerate() {
        total.extend([real(x.as_float()), whole(key(x, dtype)), whole(index as u64)]);
        total = call(&code.fold, total);
    }
    total.push(whole(row.len() as u64));
    let results = call(&code.project, total).into_iter().zip(&code.yields);
    let output = |(slot, kind): (Slot, &Yield)| match kind {
        Yield::Real => Element::float(slot.real, dtype),
        Yield::Uint => Element::integer(slot.whole.into()),
        Yield::Chosen => row[(slot.whole as usize).min(row.len() - 1)],
    };
    results.map(output).collect()
}

fn call(
    routine: &Routine,
    mut slots: Vec<Slot>,
    constants: &[Constant],
    dtype: DType,
) -> Vec<Slot> {
    for &step in &routine.steps {
        slots.push(match step {
            Step::Constant(number) => match constants[number] {
                Constant::Real(x) => real(if dtype == DType::F64 { x } else { (x as f32).into() }),
                other if dtype.is_float() => whole(other.bits(8)),
                other => whole(other.bits(dtype.size().max(4))),
            },
            Step::Unary(op, a) => real(match op {
                Unary::Neg => -slots[a].real,
                Unary::Abs => slots[a].real.abs(),
                Unary::Sqrt => slots[a].real.sqrt(),
                Unary::Exp => slots[a].real.exp(),
                Unary::Ln => slots[a].real.ln(),
            }),
            Step::Binary(op, _, a, b) => {
                let (Slot { real: x, whole: i }, Slot { real: y, whole: j }) = (slots[a], slots[b]);
                let (real, whole) = match op {
                    Binary::Add => (x + y, i.wrapping_add(j) % (1 << 32)),
                    Binary::Sub => (x - y, i.wrapping_sub(j) % (1 << 32)),
                    Binary::Mul => (x * y, i.wrapping_mul(j) % (1 << 32)),
                    Binary::Min => (x.min(y), i.min(j)),
                    Binary::Max => (x.max(y), i.max(j)),
                };
                Slot { real, whole }
            }
            Step::Divide(a, b) => real(slots[a].real / slots[b].real),
            Step::Compare(relation, kind, a, b) => {
                let order = match kind {
                    Kind::Real => slots[a].real.partial_cmp(&slots[b].real),
                    Kind::Uint | Kind::Key => Some(slots[a].whole.cmp(&slots[b].whole)),
                };
                whole(order.is_some_and(|order| match relation {
                    Relation::Lower => order.is_lt(),
                    Relation::LowerEqual => order.is_le(),
                    Relation::Equal => order.is_eq(),
                }))
            }
            Step::IsNan(Kind::Real, a) => whole(slots[a].real.is_nan()),
            Step::IsNan(_, a) => whole(dtype.is_float() && slots[a].whole == NAN_KEY),
            Step::ToReal(a) => real(slots[a].whole as f64),
            Step::HighHalf(a) => whole(slots[a].whole >> 16),
            Step::Select(flag, yes, no) => slots[if slots[flag].whole != 0 { yes } else { no }],
        });
    }
    routine.results.iter().map(|&slot| slots[slot]).collect()
}
