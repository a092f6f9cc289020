//! How much of a search goes through shared memory, and whether an index pays.

use crate::gpu::layout::Layout;
use crate::gpu::tuning::Tuning;

/// Values that a unit looks for at once.
pub const ITEMS: u32 = 4;
/// Keys of shared memory for each unit.
pub const UNIT_KEYS: usize = 16;

/// A search in an uncached row ends by reading 8 keys at once.
const TAIL_BITS: u32 = 3;

pub(super) struct Plan {
    pub units: usize,
    pub crew: usize,
    /// Crews for each row of values, and the values that each takes.
    pub chunks: usize,
    pub chunk_len: usize,
    /// The bits of a place that the shared tree decides, and those that are left.
    pub top_bits: u32,
    pub span_bits: u32,
    /// The bits that a node of the index decides, or 0 for no index, and its keys for each row.
    pub fan_bits: u32,
    pub index_len: usize,
    /// Without an index, the last bits of a place, whose keys are read all at once.
    pub tail_bits: u32,
}

/// Keys have `width` bytes, and a buffer has `room` for so many.
pub(super) fn plan(
    rows: Layout,
    values: Layout,
    width: usize,
    room: usize,
    tuning: &Tuning,
) -> Plan {
    let (own, total) = (&tuning.numeric, values.count * values.len);
    let bits = rows.len.next_power_of_two().ilog2();
    let share = (total / tuning.busy_cubes).min(values.len);
    let keys = share.min(1 << bits).next_power_of_two().max(256 * UNIT_KEYS).min(own.search_keys);
    let units =
        tuning.fitting((keys / UNIT_KEYS).min(tuning.units), |units| units * UNIT_KEYS * width);
    let crew = values.len.div_ceil(ITEMS as usize).next_power_of_two().min(units);
    let chunk_len = share.max(1).next_multiple_of(crew * ITEMS as usize).min(1 << 20);
    let chunks = values.len.div_ceil(chunk_len);
    // A key that is loaded must save a probe.
    let top_bits = bits.min((crew * UNIT_KEYS).min(chunk_len.min(values.len)).ilog2());
    let uncached = rows.count * rows.len * width > own.probed_bytes;
    let direct = Plan {
        units,
        crew,
        chunks,
        chunk_len,
        top_bits,
        span_bits: bits - top_bits,
        fan_bits: 0,
        index_len: 0,
        tail_bits: if uncached && bits - top_bits >= TAIL_BITS { TAIL_BITS } else { 0 },
    };

    let fan_bits = (own.node_bytes / width).ilog2();
    let span_bits = direct.span_bits.next_multiple_of(fan_bits).min(bits / fan_bits * fan_bits);
    let levels = (1..=span_bits / fan_bits).map(|level| rows.len.div_ceil(1 << (level * fan_bits)));
    let index_len = levels.sum::<usize>() << fan_bits;
    let saved = total * direct.span_bits.saturating_sub(3) as usize;
    let worthwhile = total >= own.indexed_values && saved >= rows.count * rows.len * 2;
    match worthwhile
        && span_bits >= direct.span_bits
        && span_bits < 32
        && rows.count * index_len <= room
    {
        true => Plan {
            top_bits: bits - span_bits,
            span_bits,
            fan_bits,
            index_len,
            tail_bits: 0,
            ..direct
        },
        false => direct,
    }
}
