//! How the rows of a reduction are dealt out to units.

use crate::gpu::layout::Layout;
use crate::gpu::tuning::Tuning;

/// The most loads that one accumulator folds. More would let rounding errors pile up.
const LONGEST_RUN: usize = 512;
const SECTOR_BYTES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Problem {
    pub layout: Layout,
    /// Elements in a load, and the bytes of each.
    pub size: usize,
    pub width: usize,
    /// Whether a load holds one element of `size` rows, and not `size` elements of one.
    pub across: bool,
    /// The bytes of an accumulator.
    pub total_bytes: usize,
    /// Whether folding has a division, which takes many registers.
    pub divides: bool,
}

/// A crew reduces one part of a line, which is a row or, `across` them, a vector of rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub units: usize,
    pub crew: usize,
    pub interleaved: bool,
    /// Cubes that take the same part of all lines.
    pub blocks: usize,
    pub parts: usize,
    /// Loads in a line, in a part, and in flight in a unit.
    pub loads: usize,
    pub part_loads: usize,
    pub batch: usize,
}

impl Problem {
    /// Accumulators in a unit.
    pub fn lanes(&self) -> usize {
        if self.across { self.size } else { 1 }
    }
}

pub(super) fn plan(problem: Problem, tuning: &Tuning) -> Plan {
    let Problem { layout, size, width, across, total_bytes, divides } = problem;
    let (own, lanes) = (&tuning.numeric, problem.lanes());
    let units =
        tuning.fitting(own.reduce_units.min(tuning.units), |units| units * lanes * total_bytes);
    let (lines, loads) = (layout.count / lanes, layout.len / (size / lanes));
    let (interleaved, load_bytes) = (across || layout.is_interleaved(), size * width);
    let batch =
        (own.reduce_batch * if divides { 2 } else { 4 } / size).clamp(1, 2 * own.reduce_batch);

    let floor = |len: usize| 1usize << len.max(1).ilog2();
    let idle = lines * loads < own.reduce_cubes * units * own.reduce_loads;
    let run = if idle { batch } else { own.reduce_loads };
    let crew = if interleaved {
        let together = (own.column_bytes / load_bytes).clamp(1, 32).min(lines.next_power_of_two());
        floor(loads / run).min(units / together).max(1)
    } else {
        floor(loads / run).max(floor(loads / 2).min(SECTOR_BYTES / load_bytes)).min(units)
    };

    let (blocks, each) = (lines.div_ceil(units / crew), loads.div_ceil(crew));
    // A second launch costs more than a few more loads.
    let spread =
        if each <= 2 * own.reduce_loads { 1 } else { (own.reduce_cubes / blocks).min(each / run) };
    let parts = spread.max(each.div_ceil(LONGEST_RUN)).max(1);
    let part_loads = (each.div_ceil(parts).max(1).next_multiple_of(batch) * crew).min(loads.max(1));
    let parts = loads.div_ceil(part_loads).max(1);
    Plan { units, crew, interleaved, blocks, parts, loads, part_loads, batch }
}
