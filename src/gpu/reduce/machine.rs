//! Spells out a reducer's routines in a kernel. Every slot is a word `K`, which holds the bits of a
//! float `F`, a key or a `u32`. The compilers drop the casts.

use cubecl::prelude::*;

use crate::gpu::context::{Gpu, word};
use crate::gpu::primitives::bits::is_nan;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::rounding::quotient;
use crate::order::Format;
use crate::reducer::program::{Binary, Interned, Kind, Program, Relation, Routine, Step, Unary};

pub(super) fn machine(gpu: &Gpu, program: &Program, format: Format) -> MachineLaunch {
    let width = (format.bits as usize / 8).max(4);
    // As scalars they may be infinite or NaN, which WGSL's constants may not.
    let constants = program.constants.iter().map(|x| InputScalar::new(x.bits(width), word(width)));
    let keying = Ordering::ascending(format).arg();
    MachineLaunch::new(constants.collect(), keying, program.code, !gpu.is_compute_api())
}

#[derive(CubeLaunch, CubeType)]
pub(super) struct Machine {
    constants: Sequence<InputScalar>,
    keying: Keying,
    #[cube(comptime)]
    pub code: Interned,
    #[cube(comptime)]
    graphics: bool,
}

#[cube]
impl Machine {
    /// An accumulator for each of `lanes`, field after field.
    pub fn start<F: Float, K: Int>(&self, #[comptime] lanes: usize) -> Array<K> {
        let fields = comptime!(self.code.fields());
        let empty = self.run::<F, K>(Sequence::new(), comptime!(&self.code.get().start), false);
        let mut totals = Array::<K>::new(comptime!(lanes * fields));
        #[unroll]
        for lane in 0..lanes {
            self.store::<K>(&mut totals, lane, &empty);
        }
        totals
    }

    /// Folds `element`, a float or else its bits, into the accumulator of `lane`.
    pub fn fold<E: Numeric, F: Float, K: Int>(
        &self,
        totals: &mut Array<K>,
        #[comptime] lane: usize,
        element: E,
        index: u32,
        #[comptime] as_bits: bool,
    ) {
        let mut arguments = self.load::<K>(&*totals, lane);
        if as_bits {
            let bits = K::cast_from(element);
            let format = comptime!(self.keying.format);
            if comptime!(self.code.reads_values() && format.bits == 16) {
                arguments.push(K::cast_from(widen_half(u32::cast_from(bits), format)));
            } else {
                arguments.push(bits);
            }
            arguments.push(self.keying.key::<K>(bits));
        } else {
            arguments.push(K::reinterpret(F::cast_from(element)));
            arguments.push(K::new(0));
        }
        arguments.push(K::cast_from(index));
        let total = self.run::<F, K>(arguments, comptime!(&self.code.get().fold), false);
        self.store::<K>(totals, lane, &total);
    }

    pub fn combine<F: Float, K: Int>(
        &self,
        totals: &mut Array<K>,
        #[comptime] lane: usize,
        other: &Sequence<K>,
    ) {
        let mut arguments = self.load::<K>(&*totals, lane);
        #[unroll]
        for field in 0..comptime!(self.code.fields()) {
            arguments.push(other[field]);
        }
        let total = self.run::<F, K>(arguments, comptime!(&self.code.get().combine), false);
        self.store::<K>(totals, lane, &total);
    }

    pub fn project<F: Float, K: Int>(
        &self,
        totals: &Array<K>,
        #[comptime] lane: usize,
        len: u32,
    ) -> Sequence<K> {
        let mut arguments = self.load::<K>(totals, lane);
        arguments.push(K::cast_from(len));
        self.run::<F, K>(arguments, comptime!(&self.code.get().project), comptime!(self.graphics))
    }

    pub fn load<K: Int>(&self, totals: &Array<K>, #[comptime] lane: usize) -> Sequence<K> {
        let fields = comptime!(self.code.fields());
        let mut total = Sequence::<K>::new();
        #[unroll]
        for field in 0..fields {
            total.push(totals[comptime!(lane * fields + field)]);
        }
        total
    }

    fn store<K: Int>(&self, totals: &mut Array<K>, #[comptime] lane: usize, total: &Sequence<K>) {
        let fields = comptime!(self.code.fields());
        #[unroll]
        for field in 0..fields {
            totals[comptime!(lane * fields + field)] = total[field];
        }
    }

    fn run<F: Float, K: Int>(
        &self,
        arguments: Sequence<K>,
        #[comptime] routine: &'static Routine,
        #[comptime] refine: bool,
    ) -> Sequence<K> {
        let mut slots = arguments;
        #[unroll]
        for at in 0..comptime!(routine.steps.len()) {
            let result = self.step::<F, K>(&slots, comptime!(routine.steps[at]), refine);
            slots.push(result);
        }
        let mut results = Sequence::<K>::new();
        #[unroll]
        for at in 0..comptime!(routine.results.len()) {
            results.push(slots[comptime!(routine.results[at])]);
        }
        results
    }

    fn step<F: Float, K: Int>(
        &self,
        slots: &Sequence<K>,
        #[comptime] step: Step,
        #[comptime] refine: bool,
    ) -> K {
        match step {
            Step::Constant(number) => self.constants[number].get::<K>(),
            Step::Unary(op, a) => {
                K::reinterpret(unary::<F>(F::reinterpret(slots[a]), op, self.graphics))
            }
            Step::Binary(op, Kind::Real, a, b) => {
                K::reinterpret(binary::<F>(F::reinterpret(slots[a]), F::reinterpret(slots[b]), op))
            }
            Step::Binary(op, Kind::Uint, a, b) => {
                K::cast_from(binary::<u32>(u32::cast_from(slots[a]), u32::cast_from(slots[b]), op))
            }
            Step::Binary(op, Kind::Key, a, b) => binary::<K>(slots[a], slots[b], op),
            Step::Divide(a, b) => K::reinterpret(quotient::<F>(
                F::reinterpret(slots[a]),
                F::reinterpret(slots[b]),
                refine,
            )),
            Step::Compare(relation, Kind::Real, a, b) => K::cast_from(compare::<F>(
                F::reinterpret(slots[a]),
                F::reinterpret(slots[b]),
                relation,
            )),
            Step::Compare(relation, _, a, b) => {
                K::cast_from(compare::<K>(slots[a], slots[b], relation))
            }
            Step::IsNan(Kind::Real, a) => K::cast_from(is_nan::<K>(slots[a])),
            Step::IsNan(_, a) => K::cast_from(self.keying.is_nan::<K>(slots[a])),
            Step::ToReal(a) => K::reinterpret(F::cast_from(u32::cast_from(slots[a]))),
            Step::HighHalf(a) => slots[a] >> K::new(16),
            Step::Select(flag, yes, no) => select(slots[flag] != K::new(0), slots[yes], slots[no]),
        }
    }
}

/// `graphics` APIs have no `exp` or `ln` in f64.
#[cube]
fn unary<F: Float>(a: F, #[comptime] op: Unary, #[comptime] graphics: bool) -> F {
    match op {
        Unary::Neg => -a,
        Unary::Abs => a.abs(),
        Unary::Sqrt => a.sqrt(),
        Unary::Exp => {
            if graphics {
                F::cast_from(f32::cast_from(a).exp())
            } else {
                a.exp()
            }
        }
        Unary::Ln => {
            if graphics {
                F::cast_from(f32::cast_from(a).ln())
            } else {
                a.ln()
            }
        }
    }
}

#[cube]
fn binary<T: Numeric>(a: T, b: T, #[comptime] op: Binary) -> T {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Min => min(a, b),
        Binary::Max => max(a, b),
    }
}

#[cube]
fn compare<T: Numeric>(a: T, b: T, #[comptime] relation: Relation) -> bool {
    match relation {
        Relation::Lower => a < b,
        Relation::LowerEqual => a <= b,
        Relation::Equal => a == b,
    }
}

/// The f32 bits of a 16-bit float. WGSL cannot make an f16 from bits.
#[cube]
fn widen_half(bits: u32, #[comptime] format: Format) -> u32 {
    if comptime!(format.infinity() == 0x7c00) {
        let magnitude = bits & 0x7fff;
        let normal = (magnitude << 13) + select(magnitude >= 0x7c00, 224u32 << 23, 112u32 << 23);
        let subnormal = u32::reinterpret(f32::cast_from(magnitude) * comptime!(0.5f32.powi(24)));
        select(magnitude < 0x400, subnormal, normal) | ((bits >> 15) << 31)
    } else {
        bits << 16
    }
}
