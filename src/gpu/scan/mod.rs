//! Running sums in linear work, with every addition in a fixed order.
//!
//! A team scans its row a tile at a time and carries the total along. Few long rows are split: the
//! parts' totals are scanned between two launches, or tiles are [chained](chain) within one.

mod chain;
mod columns;
mod rows;

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::capabilities::{has_row_vectors, number_types};
use super::context::{Buffer, Gpu};
use super::layout::{Layout, Matrix};
use super::primitives::team::Teams;
use crate::op::{Scan, Spec};

pub(super) fn scan(gpu: &Gpu, x: CubeTensor, dim: usize, how: Scan, spec: &Spec) -> CubeTensor {
    let (width, layout) = (spec.dtype.size(), Layout::of_shape(&spec.shape, dim));
    let across = gpu.vector_size(width.max(4), |size| {
        size == 16 / width.max(4) && layout.stride % size == 0 && has_row_vectors(&x, dim, size)
    });
    let input = gpu.stored_rows(x, dim);
    let along = |size| (4.min(16 / width)..=8).contains(&size) && input.layout.has_vectors(size);
    let size = match layout.stride {
        1 => gpu.vector_size(width, along),
        _ if input.layout.pitch == 1 => across,
        _ => 1,
    };
    let output = Matrix { buffer: gpu.scratch(spec.shape.num_elements(), width), layout };
    run(gpu, &Job { input: &input, output: &output, size, how, types: number_types(spec.dtype) });
    gpu.finish(output.buffer, spec)
}

struct Job<'a> {
    input: &'a Matrix,
    /// Dense.
    output: &'a Matrix,
    /// Elements in a vector, which runs along the output's adjacent elements.
    size: usize,
    how: Scan,
    /// What elements are stored and summed as.
    types: [ElemType; 2],
}

fn run(gpu: &Gpu, job: &Job) {
    if job.output.layout.stride == 1 { rows::scan(gpu, job) } else { columns::scan(gpu, job) }
}

/// What a launch does about the other parts of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    /// There are none.
    Whole,
    /// Writes only each part's total.
    Totals,
    /// Starts from the sum of the earlier parts.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    teams: Teams,
    /// Vectors that a unit holds.
    items: u32,
    reverse: bool,
    /// Units that add by shuffles.
    plane: u32,
}

/// A team takes `tiles` tiles: one part of its row.
#[derive(CubeLaunch, CubeType)]
struct Split {
    /// Cubes that take the same part of all rows.
    blocks: FastDivmod<usize>,
    parts: usize,
    tiles: u32,
}

impl Form {
    fn tile(self) -> usize {
        (self.teams.size * self.items) as usize
    }
}

impl Job<'_> {
    /// Calls `launch(cubes, split, carries, stage)` for each pass over `lines` lines of `tiles`
    /// tiles. The carries are `[part][row]`.
    fn in_parts(
        &self,
        gpu: &Gpu,
        form: Form,
        (lines, tiles): (usize, usize),
        launch: impl Fn(usize, SplitLaunch, &Buffer, Stage),
    ) {
        let blocks = lines.div_ceil(form.teams.count as usize);
        let whole =
            tiles <= FEW_TILES || (blocks >= gpu.tuning.numeric.scan_cubes && tiles <= MOST_TILES);
        let each = if whole {
            tiles
        } else {
            (tiles * blocks / (4 * gpu.tuning.busy_cubes)).clamp(1, MOST_TILES)
        };
        let parts = tiles.div_ceil(each);
        let split = || SplitLaunch::new(blocks, parts, each as u32);
        if whole {
            return launch(blocks, split(), &gpu.unused(), Stage::Whole);
        }
        let layout = Layout::of_shape(&[parts, self.output.layout.count], 0);
        let scratch = || gpu.scratch(parts * layout.count, self.input.buffer.key_width());
        let [totals, starts] = [(); 2].map(|()| Matrix { buffer: scratch(), layout });
        launch(blocks * parts, split(), &totals.buffer, Stage::Totals);
        let (how, types) = (Scan { exclusive: true, reverse: false }, [self.types[1]; 2]);
        run(gpu, &Job { input: &totals, output: &starts, size: 1, how, types });
        launch(blocks * parts, split(), &starts.buffer, Stage::Resume);
    }
}

/// Tiles that one team takes sooner than further launches would.
const FEW_TILES: usize = 4;
/// The most tiles that one carry runs over. More would let rounding errors pile up.
const MOST_TILES: usize = 1024;

/// Number `at` of `len` in the order of the scan, kept within them.
#[cube]
fn place(at: u32, len: u32, #[comptime] reverse: bool) -> u32 {
    let within = min(at, len - 1);
    if reverse { len - 1 - within } else { within }
}
