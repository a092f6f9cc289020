//! The shared front of all forms of compaction.

use burn::tensor::{Device, Int, Tensor};

use super::compacted::{CompactOptions, Compacted};
use crate::error::Error;
use crate::op::{Compaction, Count, NO_FAULT, Op, STATUS_DTYPE, Spec};
use crate::tensor::call::Call;
use crate::tensor::deferred::{Deferred, Fault, Trim};

pub(super) type Ids = Tensor<1, Int>;

/// The arguments of an entry, in the order that backends take them and report faults in.
const ARGUMENTS: [&str; 3] = ["unique_dst", "src", "dst"];

#[derive(Default)]
pub(super) struct Inputs {
    /// The seeds, `src` and `dst` of each entry, or of all.
    pub entries: Vec<[Ids; 3]>,
    /// The lengths of the entries, if they are joined.
    pub joined: Vec<[usize; 3]>,
    /// Each `indptr` to check, and the number of edges that it has to end on.
    pub offsets: Vec<(Ids, usize)>,
}

impl Inputs {
    /// A result for each of `entries`.
    #[track_caller]
    pub fn compact(self, name: &'static str, options: CompactOptions) -> Deferred<Vec<Compacted>> {
        let (padded, status) = match self.entries.is_empty() {
            true => (Vec::new(), Tensor::full([1], NO_FAULT, (&Device::default(), STATUS_DTYPE))),
            false => self.run(name, &options),
        };
        let blame = Box::new(move |at| self.blame(options.node_counts, at));
        Deferred { padded, status, trim: trim_entries, blame }
    }

    fn lens(&self) -> Vec<[usize; 3]> {
        match self.joined.is_empty() {
            true => self.entries.iter().map(lens_of).collect(),
            false => self.joined.clone(),
        }
    }

    #[track_caller]
    fn run(&self, name: &'static str, options: &CompactOptions) -> (Vec<Compacted>, Ids) {
        let (mut call, lens) = (Call::new(name, &self.entries[0][0]), self.lens());
        if let Some(bounds) = &options.node_counts {
            call.require(
                bounds.len() == lens.len(),
                format_args!("{} node counts for {} entries", bounds.len(), lens.len()),
            );
        }
        let dtype = self.entries[0][0].dtype();
        let distinct_ids = 1usize.checked_shl(8 * dtype.size() as u32).unwrap_or(usize::MAX);
        let most = lens.iter().map(|&[seeds, src, _]| seeds + src.min(distinct_ids)).max();
        call.require_room(dtype, most.unwrap_or(0).saturating_sub(1));
        call.index_dtype(most.unwrap_or(0));

        let mut specs = Vec::new();
        for entry in &self.entries {
            let [seeds, src, dst] = lens_of(entry);
            specs.extend([seeds + src, src, dst].map(|len| Spec::new([len], dtype)));
            for ids in entry {
                call.require(
                    ids.dtype() == dtype,
                    format_args!("dtypes {dtype:?} and {:?} differ", ids.dtype()),
                );
                call.input(ids.clone());
            }
        }
        let mut elements: usize = lens.as_flattened().iter().sum();
        for (indptr, _) in &self.offsets {
            elements += indptr.dims()[0];
            call.input(indptr.clone());
        }
        specs.push(call.status_spec(lens.len(), elements));
        let op = Compaction {
            order: options.order,
            bounds: options.node_counts.clone().unwrap_or_default(),
            edges: self.offsets.iter().map(|&(_, edges)| edges).collect(),
            joined: self.joined.clone(),
        };
        let mut outputs = call.run(Op::Count(Count::Compact(op)), specs);
        let mut take =
            |_| Compacted { unique: outputs.take(), src: outputs.take(), dst: outputs.take() };
        (self.entries.iter().map(&mut take).collect(), outputs.take())
    }

    fn blame(self, bounds: Option<Vec<u64>>, mut position: usize) -> Fault {
        let lens = self.lens();
        let offset_lens = self.offsets.iter().map(|(indptr, _)| indptr.dims()[0]);
        let mut all = lens.iter().flatten().copied().chain(offset_lens);
        let holds = |len| position.checked_sub(len).map(|rest| position = rest).is_none();
        let number = all.position(holds).expect("a fault lies within the inputs");
        let (entry, role) = (number / 3, number % 3);

        if let Some(block) = number.checked_sub(3 * lens.len()) {
            let (indptr, edges) = self.offsets[block].clone();
            let error = move |offset| Error::BadOffset { offset, position, block, edges };
            return Fault { element: indptr.narrow(0, position, 1), error: Box::new(error) };
        }
        let (ids, start) = match self.joined.is_empty() {
            true => (&self.entries[entry][role], 0),
            false => (&self.entries[0][role], lens[..entry].iter().map(|lens| lens[role]).sum()),
        };
        let error = move |id: i128| match bounds.map(|bounds| bounds[entry]) {
            Some(bound) if !(0..bound.into()).contains(&id) => {
                Error::IdOutOfBounds { id, tensor: ARGUMENTS[role], position, entry, bound }
            }
            _ => Error::MissingId { id, position, entry },
        };
        Fault { element: ids.clone().narrow(0, start + position, 1), error: Box::new(error) }
    }
}

fn lens_of(entry: &[Ids; 3]) -> [usize; 3] {
    entry.each_ref().map(|ids| ids.dims()[0])
}

/// Cuts each `unique` to its length.
pub(super) fn trim_uniques(uniques: Vec<Ids>, lens: &[usize]) -> Vec<Ids> {
    let Some(trim) = uniques.first().map(Trim::new) else { return uniques };
    let cut = |trim: Trim, (unique, &len)| trim.cut(unique, len);
    let mut outputs = uniques.into_iter().zip(lens).fold(trim, cut).run();
    lens.iter().map(|_| outputs.take()).collect()
}

pub(super) fn trim_entries(entries: Vec<Compacted>, lens: &[usize]) -> Vec<Compacted> {
    let (uniques, edges): (_, Vec<_>) =
        entries.into_iter().map(|entry| (entry.unique, (entry.src, entry.dst))).unzip();
    let entries = trim_uniques(uniques, lens).into_iter().zip(edges);
    entries.map(|(unique, (src, dst))| Compacted { unique, src, dst }).collect()
}
