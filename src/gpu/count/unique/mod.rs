//! The distinct values of a tensor, or its runs.
//!
//! The groups lie along a line: the codes of a census, the sorted elements, or for runs the input
//! itself. Counting the places where a group begins numbers them.

mod invert;
mod line;
mod list;

use burn_cubecl::tensor::CubeTensor;

use super::census::coding::CODING_WORDS;
use super::census::tally::Keeps;
use super::census::{Census, PLANES, sorted_rows};
use super::stage::Staging;
use super::tiling::ITEMS;
use crate::gpu::context::{Buffer, Gpu};
use crate::gpu::layout::Matrix;
use crate::gpu::primitives::key::Ordering;
use crate::gpu::primitives::output::Output;
use crate::gpu::sort::sort_rows;
use crate::op::Spec;
use crate::order::Format;
use line::{Kind, LineLaunch};

/// One cube numbers this many tiles sooner than a second launch would start.
const LONE_TILES: usize = 2;

struct Job {
    input: Matrix,
    ordering: Ordering,
    kind: Kind,
    /// The elements in the order of the line, and their indices.
    ordered: [Buffer; 2],
    /// A census's coding and table, then from `totals` on two words for each span, then the marks
    /// from which the inverse is made.
    work: Buffer,
    totals: usize,
    /// The codes that the table has room for.
    codes: usize,
    /// The cubes that divide the line.
    spans: usize,
    staging: Option<Staging>,
}

pub(super) fn unique(
    gpu: &Gpu,
    x: CubeTensor,
    consecutive: bool,
    padded: bool,
    specs: &[Spec],
) -> Vec<CubeTensor> {
    let (status_spec, specs) = specs.split_last().expect("a status");
    let (ordering, indexed) = (Ordering::ascending(Format::of(x.dtype)), specs.len() > 1);
    let job = Job::new(gpu, gpu.flattened(x), ordering, consecutive, indexed);
    let (values, status) = (gpu.output(&specs[0]), gpu.output(status_spec));
    let Some(list_spec) = specs.get(1) else {
        list::list(gpu, &job, &values, None, &status, padded);
        return vec![gpu.finish(values, &specs[0]), gpu.finish(status, status_spec)];
    };

    // The first indices and the counts share a buffer, as WebGPU binds few.
    let width = list_spec.dtype.size();
    let pitch = job.input.layout.len.next_multiple_of(gpu.alignment() / width);
    let (lists, inverse) = (gpu.scratch(2 * pitch, width), gpu.output(&specs[2]));
    list::list(gpu, &job, &values, Some((&lists, pitch)), &status, padded);
    invert::invert(gpu, &job, &inverse);
    vec![
        gpu.finish(values, &specs[0]),
        gpu.view(&lists.handle, 0, list_spec),
        gpu.finish(inverse, &specs[2]),
        gpu.view(&lists.handle, pitch * width, list_spec),
        gpu.finish(status, status_spec),
    ]
}

impl Job {
    fn new(gpu: &Gpu, input: Matrix, ordering: Ordering, consecutive: bool, indexed: bool) -> Self {
        let (len, width) = (input.layout.len, input.buffer.width);
        let kind = match len {
            _ if consecutive || len <= 1 => Kind::Runs,
            _ if len <= gpu.tuning.count.sorted_elements => Kind::Sorted,
            _ => Kind::Census,
        };
        let codes = match kind {
            Kind::Census => Census::codes(gpu, &input.layout, ordering.format, Keeps::Firsts),
            _ => 0,
        };
        let spans = Some(gpu.parts(1, len.max(codes))).filter(|&spans| spans > LONE_TILES);
        let spans = spans.unwrap_or(1);
        let marks = if indexed { codes.max(2 * len.div_ceil(ITEMS as usize)) } else { 0 };
        let (totals, spare_words) = (CODING_WORDS + codes * PLANES, 2 * spans + marks);
        let pairs = |sorted: Output| match indexed {
            true => [sorted.values, sorted.indices],
            false => [sorted.values, input.buffer.clone()],
        };
        let (ordered, work, staging) = if kind == Kind::Census {
            let census = Census::take(gpu, &input, ordering, Keeps::Firsts, indexed, spare_words);
            (pairs(census.sorted), census.work, Some(census.staging))
        } else {
            let mut ordered = [input.buffer.clone(), input.buffer.clone()];
            if kind == Kind::Sorted {
                let sorted = sorted_rows(gpu, width, input.layout, indexed);
                sort_rows(gpu, input.clone(), ordering, &sorted);
                ordered = pairs(sorted);
            }
            (ordered, gpu.scratch(totals + spare_words, 4), None)
        };
        Self { input, ordering, kind, ordered, work, totals, codes, spans, staging }
    }

    fn line(&self) -> LineLaunch {
        let (len, marks) = (self.input.layout.len as u32, self.totals + 2 * self.spans);
        LineLaunch::new(
            len,
            self.spans as u32,
            CODING_WORDS + self.codes,
            self.totals,
            marks,
            self.kind,
        )
    }
}
