//! Elements are stored as `E` and accumulate in words `K`, which may hold floats `F`. Outputs are
//! floats `R`, indices `I` and elements.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::machine::Machine;
use crate::gpu::context::Buffer;
use crate::gpu::crew::Crews;
use crate::gpu::layout::Rows;
use crate::gpu::primitives::optional::Optional;
use crate::reducer::program::Yield;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub units: usize,
    /// Loads that a unit has in flight.
    pub batch: u32,
    /// Whether a vector holds one element of several rows.
    pub across: bool,
    /// Accumulators that the elements of a vector go to in turn.
    pub totals: usize,
    /// Whether `E` is a word, and not the float itself.
    pub as_bits: bool,
    /// Whether rows have several parts, whose accumulators are the output.
    pub split: bool,
}

#[derive(CubeLaunch, CubeType)]
pub(super) struct Split {
    blocks: FastDivmod<usize>,
    parts: usize,
    loads: u32,
    part_loads: u32,
}

/// A buffer that can be listed, so that a kernel binds only those it writes.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Target<T: Numeric> {
    values: Box<[T]>,
}

pub(super) fn targets<'a, T: Numeric>(
    buffers: impl IntoIterator<Item = &'a Buffer>,
) -> SequenceArg<Target<T>> {
    buffers.into_iter().map(|buffer| TargetLaunch::new(buffer.arg())).collect()
}

/// The list of the `outputs` of each kind.
pub(super) fn results<E: Numeric, R: Float, I: Int>(
    outputs: &[(Yield, Buffer)],
) -> ResultsLaunch<E, R, I> {
    let of = |kind| outputs.iter().filter(move |output| output.0 == kind).map(|output| &output.1);
    ResultsLaunch::new(
        targets(of(Yield::Real)),
        targets(of(Yield::Uint)),
        targets(of(Yield::Chosen)),
    )
}

/// The outputs of each [`Yield`], in their order.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Results<E: Numeric, R: Float, I: Int> {
    reals: Sequence<Target<R>>,
    uints: Sequence<Target<I>>,
    chosen: Sequence<Target<E>>,
}

#[cube]
impl<E: Numeric, R: Float, I: Int> Results<E, R, I> {
    fn put<F: Float, K: Int, N: Size>(
        &mut self,
        machine: &Machine,
        outputs: Sequence<K>,
        input: &[Vector<E, N>],
        rows: &Rows,
        row: usize,
    ) {
        let yields = comptime!(&machine.code.get().yields);
        #[unroll]
        for output in 0..comptime!(yields.len()) {
            let kind = comptime!(yields[output]);
            let number = comptime!(yields[..output].iter().filter(|&&other| other == kind).count());
            match comptime!(kind) {
                Yield::Real => {
                    self.reals.index_mut(number).values[row] =
                        R::cast_from(F::reinterpret(outputs[output]))
                }
                Yield::Uint => {
                    self.uints.index_mut(number).values[row] = I::cast_from(outputs[output])
                }
                Yield::Chosen => {
                    let at = rows.at(row, min(u32::cast_from(outputs[output]), rows.len - 1));
                    let (vector, size) = (input[at / N::value()], N::value());
                    let mut element = vector.extract(0usize);
                    #[unroll]
                    for lane in 1..size {
                        element = select(at % size == lane, vector.extract(lane), element);
                    }
                    self.chosen.index_mut(number).values[row] = element;
                }
            }
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
pub(super) fn reduce_rows<E: Numeric, F: Float, K: Int, R: Float, I: Int, N: Size>(
    input: &[Vector<E, N>],
    rows: Rows,
    weights: Optional<Box<[E]>>,
    results: &mut Results<E, R, I>,
    partials: &mut Sequence<Target<K>>,
    machine: Machine,
    crews: Crews,
    split: Split,
    #[comptime] form: Form,
    #[define(E, F, K, R, I)] _types: [ElemType; 5],
) {
    let size = N::value();
    let lanes = comptime!(if form.across { size } else { 1 });
    let (part, block) = split.blocks.div_mod(CUBE_POS);
    let row = crews.number(block) * lanes;
    let live = row < rows.count && part < split.parts;

    let mut totals = machine.start::<F, K>(form.totals);
    if live {
        let (start, first) = (rows.start(row) / size, part as u32 * split.part_loads);
        let end = first + min(split.part_loads, split.loads - first);
        let mut at = first + crews.member();
        while at + (form.batch - 1) * crews.size < end {
            fold_loads::<E, F, K, N>(
                input,
                &rows,
                &weights,
                &machine,
                &mut totals,
                start,
                at,
                crews.size,
                form,
            );
            at += form.batch * crews.size;
        }
        while at < end {
            let single = comptime!(Form { batch: 1, ..form });
            fold_loads::<E, F, K, N>(
                input,
                &rows,
                &weights,
                &machine,
                &mut totals,
                start,
                at,
                crews.size,
                single,
            );
            at += crews.size;
        }
    }
    #[unroll]
    for spare in lanes..form.totals {
        let other = machine.load::<K>(&totals, spare);
        machine.combine::<F, K>(&mut totals, 0usize, &other);
    }
    combine_crew::<F, K>(&machine, &mut totals, &crews, lanes, form.units);

    if live && crews.member() == 0 {
        let fields = comptime!(machine.code.fields());
        #[unroll]
        for lane in 0..lanes {
            if comptime!(form.split) {
                #[unroll]
                for field in 0..fields {
                    let at = (part * fields + field) * rows.count + row + lane;
                    partials.index_mut(0usize).values[at] =
                        totals[comptime!(lane * fields + field)];
                }
            } else {
                let outputs = machine.project::<F, K>(&totals, lane, rows.len);
                results.put::<F, K, N>(&machine, outputs, input, &rows, row + lane);
            }
        }
    }
}

/// Folds a batch of loads, `apart` from each other, all of which are in flight at once.
#[cube]
fn fold_loads<E: Numeric, F: Float, K: Int, N: Size>(
    input: &[Vector<E, N>],
    rows: &Rows,
    weights: &Optional<Box<[E]>>,
    machine: &Machine,
    totals: &mut Array<K>,
    start: usize,
    first: u32,
    apart: u32,
    #[comptime] form: Form,
) {
    let size = N::value();
    let mut vectors = Sequence::<Vector<E, N>>::new();
    #[unroll]
    for load in 0..form.batch {
        let step = rows.step(first + load * apart);
        vectors.push(input[start + step / comptime!(if form.across { size } else { 1 })]);
    }
    #[unroll]
    for load in 0..form.batch {
        let at = first + load * apart;
        #[unroll]
        for lane in 0..size {
            let element = vectors[comptime!(load as usize)].extract(lane);
            let index = if comptime!(form.across) {
                at
            } else {
                at * comptime!(size as u32) + comptime!(lane as u32)
            };
            let total = comptime!(lane % form.totals);
            #[comptime]
            match &weights.given {
                ComptimeOption::Some(weights) => {
                    let product = F::cast_from(element) * F::cast_from(weights[index as usize]);
                    machine.fold::<F, F, K>(totals, total, product, index, false);
                }
                ComptimeOption::None => {
                    machine.fold::<E, F, K>(totals, total, element, index, form.as_bits)
                }
            }
        }
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
pub(super) fn reduce_parts<E: Numeric, F: Float, K: Int, R: Float, I: Int>(
    input: &[Vector<E, Const<1>>],
    rows: Rows,
    results: &mut Results<E, R, I>,
    partials: &[K],
    machine: Machine,
    crews: Crews,
    parts: usize,
    #[comptime] units: usize,
    #[define(E, F, K, R, I)] _types: [ElemType; 5],
) {
    let (row, fields) = (crews.number(CUBE_POS), comptime!(machine.code.fields()));
    let mut totals = machine.start::<F, K>(1usize);
    let mut part = crews.member() as usize;
    while part < parts && row < rows.count {
        let mut other = Sequence::<K>::new();
        #[unroll]
        for field in 0..fields {
            other.push(partials[(part * fields + field) * rows.count + row]);
        }
        machine.combine::<F, K>(&mut totals, 0usize, &other);
        part += crews.size as usize;
    }
    combine_crew::<F, K>(&machine, &mut totals, &crews, 1usize, units);
    if row < rows.count && crews.member() == 0 {
        let outputs = machine.project::<F, K>(&totals, 0usize, rows.len);
        results.put::<F, K, Const<1>>(&machine, outputs, input, &rows, row);
    }
}

/// Leaves each crew's accumulators with its first member. All units must call it.
#[cube]
fn combine_crew<F: Float, K: Int>(
    machine: &Machine,
    totals: &mut Array<K>,
    crews: &Crews,
    #[comptime] lanes: usize,
    #[comptime] units: usize,
) {
    let (fields, member) = (comptime!(machine.code.fields()), crews.member());
    let mut handed = Shared::<[K]>::new_slice(comptime!(lanes * fields * units));
    let mut half = crews.size / 2;
    while half > 0 {
        if member >= half && member < 2 * half {
            #[unroll]
            for slot in 0..comptime!(lanes * fields) {
                handed[slot * units + UNIT_POS_X as usize] = totals[slot];
            }
        }
        sync_cube();
        if member < half {
            #[unroll]
            for lane in 0..lanes {
                let mut other = Sequence::<K>::new();
                #[unroll]
                for field in 0..fields {
                    let slot = comptime!(lane * fields + field);
                    other.push(handed[slot * units + crews.ahead(half) as usize]);
                }
                machine.combine::<F, K>(totals, lane, &other);
            }
        }
        half /= 2;
    }
}
