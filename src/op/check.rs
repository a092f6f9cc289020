//! Whether an op fits its tensors. Kernels rely on that, and a server cannot rely on its clients.

use burn::tensor::DType;

use super::{Compaction, Count, Keep, Linalg, MAX_ROW_LEN, Op, Rule, STATUS_DTYPE, Spec, Spread};
use crate::reducer::program::{Code, MOST_FIELDS, MOST_OUTPUTS, Program, Routine, Step, Yield};

impl Op {
    /// Checks the op's parameters, and the number, shapes and dtypes of its tensors.
    pub fn check(&self, inputs: &[Spec], outputs: &[Spec]) -> Result<(), String> {
        match inputs.iter().chain(outputs).all(Spec::is_plain) && self.fits(inputs, outputs) {
            true => Ok(()),
            false => Err(format!("{self:?} cannot turn {inputs:?} into {outputs:?}")),
        }
    }

    fn fits(&self, inputs: &[Spec], outputs: &[Spec]) -> bool {
        match (self, inputs, outputs) {
            (&Self::Pick { dim, rule, keep }, [x, rest @ ..], _) => {
                x.has_rows(dim) && pick_fits(dim, rule, keep, x, rest, outputs)
            }
            (&Self::Unpick { dim }, [values, indices], [x]) => {
                are_picks(dim, values, indices, x) && values.shape[dim] <= x.shape[dim]
            }
            (&Self::AddAt { dim }, [values, indices], [x]) => {
                are_picks(dim, values, indices, x) && x.dtype.is_float()
            }
            (&Self::TopP { dim, .. }, [x], [mask]) => {
                x.has_rows(dim)
                    && x.dtype.is_float()
                    && mask.dtype.is_bool()
                    && mask.shape == x.shape
            }
            (&Self::Lerp { dim }, [ends, weights], [points]) => {
                ends.has_rows(dim)
                    && ends.is_wide_float()
                    && ends.shape[dim].is_multiple_of(2)
                    && *weights == Spec::new([ends.shape[dim]], ends.dtype)
                    && *points == ends.with_len(dim, ends.shape[dim] / 2)
            }
            (&Self::Contract { dim, .. }, [m, vector], [sums]) => {
                let along = |dim| Spec::new([m.shape[dim]], m.dtype);
                m.shape.len() == 2
                    && m.has_rows(dim)
                    && m.dtype.is_float()
                    && [vector, sums] == [&along(dim), &along(1 - dim)]
            }
            (&Self::Spread { dim, spread }, [x, reduced @ ..], [shares]) => {
                x.has_rows(dim)
                    && x.dtype.is_float()
                    && reduced.len()
                        == 1 + usize::from(matches!(spread, Spread::ByDeviation { .. }))
                    && reduced.iter().all(|own| *own == x.with_len(dim, 1))
                    && shares == x
            }
            (&Self::Triangles { lower, upper }, [x, ..], [triangles]) => {
                let Some(((_, own_m, own_n), (_, m, n))) = x.matrices().zip(triangles.matrices())
                else {
                    return false;
                };
                x.dtype.is_float()
                    && inputs.len() == usize::from(lower) + usize::from(upper)
                    && inputs.last() == Some(x)
                    && own_m <= m
                    && own_n <= n.min(MAX_ROW_LEN)
                    && *triangles == x.resized(m, n)
            }
            (Self::Addr { .. }, [m, u, v], [result]) => {
                let vector = |dim| Spec::new([m.shape[dim]], m.dtype);
                m.shape.len() == 2 && *u == vector(0) && *v == vector(1) && result == m
            }
            (Self::Permutation, [pivots], [permutation, status]) => {
                let (batch, count) = pivots.rows();
                let (_, rows) = permutation.rows();
                pivots.is_int()
                    && count <= rows
                    && permutation.is_ints(&[batch, &[rows]].concat())
                    && status.is_status(0, pivots.len().max(rows))
            }
            (Self::LuUnpack, [lu, pivots], [p, l, u, status]) => {
                let Some((_, m, n)) = lu.matrices() else { return false };
                let k = m.min(n);
                lu.dtype.is_float()
                    && pivots.is_pivots_of(lu)
                    && [p, l, u] == [&lu.resized(m, m), &lu.resized(m, k), &lu.resized(k, n)]
                    && status.is_status(0, pivots.len().max(m))
            }
            (&Self::Linalg(op), [a, rest @ ..], _) => linalg_fits(op, a, rest, outputs),
            (&Self::Reduce { dim, ref reduction }, [x], _) => {
                x.has_rows(dim) && reduce_fits(dim, &reduction.program(), x, outputs)
            }
            (&Self::Scan { dim, .. }, [x], [sums]) => {
                x.has_rows(dim) && !x.dtype.is_bool() && sums == x
            }
            (Self::Search(_), [sorted, values], [places]) => {
                let ((batch, len), (own_batch, own_len)) = (sorted.rows(), values.rows());
                len.max(own_len) <= MAX_ROW_LEN
                    && (batch.iter().all(|&len| len == 1) || batch == own_batch)
                    && sorted.dtype == values.dtype
                    && places.is_ints(&values.shape)
            }
            (Self::Count(Count::Compact(op)), _, [results @ .., status]) => {
                compact_fits(op, inputs, results, status)
            }
            (Self::Count(Count::Unique { .. }), [x], [values, groups @ .., status]) => {
                let list = [x.len()];
                let groups_fit = match groups {
                    [first, inverse, counts] => {
                        first.is_ints(&list)
                            && counts == first
                            && *inverse == Spec::new(x.shape.clone(), first.dtype)
                    }
                    _ => groups.is_empty(),
                };
                *values == Spec::new(list, x.dtype) && groups_fit && status.is_status(1, x.len())
            }
            (Self::Count(Count::Bincount), [ids], [counts, status]) => {
                ids.is_int()
                    && counts.is_ints(&[counts.len()])
                    && counts.dtype.size() >= 4
                    && status.is_status(0, ids.len().max(counts.len()))
            }
            (Self::Truncate, [_, ..], _) => {
                let is_prefix = |(x, cut): (&Spec, &Spec)| {
                    x.shape.len() == 1 && cut.len() <= x.len() && *cut == x.with_len(0, cut.len())
                };
                inputs.len() == outputs.len() && inputs.iter().zip(outputs).all(is_prefix)
            }
            _ => false,
        }
    }
}

fn are_picks(dim: usize, values: &Spec, indices: &Spec, x: &Spec) -> bool {
    x.has_rows(dim)
        && values.has_rows(dim)
        && *values == x.with_len(dim, values.shape[dim])
        && indices.is_ints(&values.shape)
}

fn pick_fits(
    dim: usize,
    rule: Rule,
    keep: Keep,
    x: &Spec,
    rest: &[Spec],
    outputs: &[Spec],
) -> bool {
    let (len, picked) = (x.shape[dim], x.with_len(dim, rule.count()));
    let rule_fits = match (rule, rest) {
        (Rule::First { k, by_index: false, .. }, [payload]) if keep == Keep::Payload => {
            k == len && payload.shape == x.shape
        }
        _ if keep == Keep::Payload => false,
        (Rule::First { k, .. }, []) => k <= len,
        (Rule::Nth(nth), []) => nth.rank < len,
        (Rule::Ranks { count }, [ranks]) => len > 0 && *ranks == Spec::new([count], DType::I32),
        (Rule::Mode, []) => len > 0,
        _ => false,
    };
    rule_fits
        && match (keep, outputs) {
            (Keep::Values, [values]) => *values == picked,
            (Keep::Indices, [indices]) => indices.is_ints(&picked.shape),
            (Keep::Both, [values, indices]) => *values == picked && indices.is_ints(&picked.shape),
            (Keep::Payload, [values, payload]) => *values == picked && *payload == rest[0],
            _ => false,
        }
}

fn linalg_fits(op: Linalg, a: &Spec, rest: &[Spec], outputs: &[Spec]) -> bool {
    let Some((_, m, n)) = a.matrices().filter(|_| a.is_wide_float()) else { return false };
    let follows = |b: &Spec| *b == a.resized(n, b.rows().1) && b.rows().1 <= MAX_ROW_LEN;
    m.max(n) <= i32::MAX as usize
        && match (op, rest, outputs) {
            (Linalg::Factor, [], [lu, pivots]) => lu == a && pivots.is_pivots_of(a),
            (Linalg::Solve, [pivots, b], [x, status]) => {
                m == n
                    && pivots.is_pivots_of(a)
                    && follows(b)
                    && x == b
                    && status.is_status(0, pivots.len().saturating_mul(2))
            }
            (Linalg::Substitute(_), [b], [x]) => m == n && follows(b) && x == b,
            (Linalg::Product, [b], [product]) => follows(b) && *product == a.resized(m, b.rows().1),
            _ => false,
        }
}

fn reduce_fits(dim: usize, program: &Program, x: &Spec, outputs: &[Spec]) -> bool {
    let Code { start, fold, combine, project, yields } = &*program.code;
    let (fields, reduced) = (program.code.fields(), x.with_len(dim, 1));
    let routines = [
        (start, 0, fields),
        (fold, fields + 3, fields),
        (combine, 2 * fields, fields),
        (project, fields + 1, yields.len()),
    ];
    let routine_fits = |(routine, arguments, results): (&Routine, usize, usize)| {
        [routine.arguments, routine.reads.len()] == [arguments; 2]
            && routine.results.len() == results
            && reads_only_what_exists(routine, program.constants.len())
    };
    let output_fits = |(output, kind): (&Spec, &Yield)| match kind {
        Yield::Real => *output == reduced && x.dtype.is_float(),
        Yield::Uint => output.is_ints(&reduced.shape),
        Yield::Chosen => *output == reduced && x.shape[dim] > 0,
    };
    (1..=MOST_FIELDS).contains(&fields)
        && (1..=MOST_OUTPUTS).contains(&yields.len())
        && routines.into_iter().all(routine_fits)
        && (x.dtype.is_float() || !program.has_reals())
        && outputs.len() == yields.len()
        && outputs.iter().zip(yields).all(output_fits)
}

fn reads_only_what_exists(routine: &Routine, constants: usize) -> bool {
    let is_filled = |slots: &[usize], steps: usize| {
        let is_filled = |&slot: &usize| match routine.reads.get(slot) {
            Some(&is_loaded) => is_loaded,
            None => slot < routine.arguments + steps,
        };
        slots.iter().all(is_filled)
    };
    let step_fits = |(number, step): (usize, &Step)| match *step {
        Step::Constant(constant) => constant < constants,
        Step::Unary(_, a) | Step::IsNan(_, a) | Step::ToReal(a) | Step::HighHalf(a) => {
            is_filled(&[a], number)
        }
        Step::Binary(.., a, b) | Step::Divide(a, b) | Step::Compare(.., a, b) => {
            is_filled(&[a, b], number)
        }
        Step::Select(flag, yes, no) => is_filled(&[flag, yes, no], number),
    };
    routine.steps.iter().enumerate().all(step_fits)
        && is_filled(&routine.results, routine.steps.len())
}

fn compact_fits(op: &Compaction, inputs: &[Spec], results: &[Spec], status: &Spec) -> bool {
    let Some((ids @ [first, ..], offsets)) = inputs.split_at_checked(results.len()) else {
        return false;
    };
    let (entries, rest) = ids.as_chunks::<3>();
    let entry_fits = |([seeds, src, dst], results): (&[Spec; 3], &[Spec])| {
        let unique = Spec::new([seeds.len().saturating_add(src.len())], first.dtype);
        results == [unique, src.clone(), dst.clone()]
    };
    let joined_len = |role: usize| total(op.joined.iter().map(|lens| lens[role]));
    let count = if op.joined.is_empty() { entries.len() } else { op.joined.len() };
    rest.is_empty()
        && inputs.iter().all(|input| input.is_ints(&[input.len()]))
        && ids.iter().all(|ids| ids.dtype == first.dtype)
        && entries.iter().zip(results.chunks(3)).all(entry_fits)
        && (op.joined.is_empty() || ids.iter().map(Spec::len).eq((0..3).map(joined_len)))
        && (op.bounds.is_empty() || op.bounds.len() == count)
        && offsets.len() == op.edges.len()
        && offsets.iter().all(|indptr| indptr.len() > 0)
        && status.is_status(count, total(inputs.iter().map(Spec::len)))
}

fn total(lens: impl Iterator<Item = usize>) -> usize {
    lens.fold(0, usize::saturating_add)
}

impl Spec {
    /// Whether it has dims, is not quantized, and has a size in bytes that can be counted.
    fn is_plain(&self) -> bool {
        let bytes = || self.shape.iter().try_fold(self.dtype.size(), |n, &len| n.checked_mul(len));
        !self.shape.is_empty() && !matches!(self.dtype, DType::QFloat(_)) && bytes().is_some()
    }

    fn len(&self) -> usize {
        self.shape.num_elements()
    }

    fn is_int(&self) -> bool {
        self.dtype.is_int() || self.dtype.is_uint()
    }

    fn is_ints(&self, shape: &[usize]) -> bool {
        self.is_int() && self.shape[..] == *shape
    }

    fn is_wide_float(&self) -> bool {
        self.dtype.is_float() && self.dtype.size() >= 4
    }

    fn is_status(&self, lens: usize, elements: usize) -> bool {
        *self == Self::new([lens + 1], STATUS_DTYPE) && elements <= i32::MAX as usize
    }

    fn is_pivots_of(&self, lu: &Self) -> bool {
        lu.matrices().is_some_and(|(batch, m, n)| self.is_ints(&[batch, &[m.min(n)]].concat()))
    }

    fn has_rows(&self, dim: usize) -> bool {
        self.shape[..].get(dim).is_some_and(|&len| len <= MAX_ROW_LEN)
    }

    fn with_len(&self, dim: usize, len: usize) -> Self {
        let mut spec = self.clone();
        spec.shape[dim] = len;
        spec
    }

    fn rows(&self) -> (&[usize], usize) {
        let (&len, batch) = self.shape.split_last().expect("a plain spec has dims");
        (batch, len)
    }

    fn matrices(&self) -> Option<(&[usize], usize, usize)> {
        self.shape.split_last_chunk().map(|(batch, &[m, n])| (batch, m, n))
    }

    /// The same batch of matrices, at another size.
    fn resized(&self, m: usize, n: usize) -> Self {
        let last = self.shape.len() - 1;
        self.with_len(last - 1, m).with_len(last, n)
    }
}
