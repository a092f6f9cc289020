//! The elements of each row up to a bound, in the order of their indices. A cube takes a part of a
//! row, and an earlier launch counts what the parts before it keep.

use cubecl::prelude::*;

use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::pop_lowest;
use crate::gpu::primitives::chunk::Chunk;
use crate::gpu::primitives::elements::Elements;
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::team::{Teams, team_prefix};

/// Adjacent elements that a unit takes from each tile.
const ITEMS: u32 = 8;

/// `bounds` has the last pair that each row keeps.
pub(super) fn list(
    gpu: &Gpu,
    source: &Source,
    ordering: Ordering,
    bounds: &Output,
    output: &Output,
) {
    let (values, layout) = (&source.matrix.buffer, source.matrix.layout);
    let cube = Teams::whole_cube(gpu.plain_units() as u32);
    let tiles = layout.len.div_ceil((cube.size * ITEMS) as usize);
    let parts = tiles.min(gpu.tuning.busy_cubes.div_ceil(layout.count));
    let counts = gpu.scratch(layout.count * parts, 4);
    for counts_only in [true, false].into_iter().skip(usize::from(parts == 1)) {
        let (bits, indices) = (bounds.values.elements(), bounds.indices.arg());
        launch!(
            gpu,
            layout.count * parts,
            cube.size,
            list_parts(
                source.arg(),
                BoundsLaunch::new(bits, indices, ordering.arg()),
                counts.arg(),
                output.arg(),
                parts,
                tiles.div_ceil(parts) as u32,
                counts_only.into(),
                cube,
                output.types(values),
            )
        );
    }
}

#[derive(CubeLaunch, CubeType)]
struct Bounds<E: Int> {
    bits: Elements<E>,
    indices: Box<[u32]>,
    keying: Keying,
}

#[cube]
impl<E: Int> Bounds<E> {
    /// A mask of the [`ITEMS`] elements of chunk `number` that `row` keeps.
    fn kept<K: Int>(&self, reader: &Reader<E>, row: usize, number: u32) -> u32 {
        let span = reader.span(row, 0u32, reader.rows.len);
        let mut chunk = Chunk::<K>::new(1u32, ITEMS);
        chunk.load::<E>(reader, &self.keying, span, number, 0u32);
        let key = self.keying.key::<K>(K::cast_from(self.bits.get(row)));
        chunk.before::<E>(reader, span, key, self.indices[row] + 1)
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn list_parts<E: Int, K: Int, I: Int>(
    reader: Reader<E>,
    bounds: Bounds<E>,
    counts: &mut [u32],
    sink: &mut Sink<E, I>,
    parts: usize,
    part_tiles: u32,
    counts_only: u32,
    #[comptime] cube: Teams,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (row, part) = (CUBE_POS / parts, (CUBE_POS % parts) as u32);
    if row >= reader.rows.count {
        terminate!();
    }
    let (units, tile_len) = (comptime!(cube.size), comptime!(cube.size * ITEMS));
    let end = min((part + 1) * part_tiles, reader.rows.len.div_ceil(tile_len));
    let mut own = 0u32;
    if counts_only != 0 {
        for tile in part * part_tiles..end {
            own += u32::count_ones(bounds.kept::<K>(&reader, row, tile * units + UNIT_POS_X));
        }
    } else {
        for earlier in range_stepped(UNIT_POS_X, part, units) {
            own += counts[row * parts + earlier as usize];
        }
    }
    let (_, sum) = team_prefix(own, cube);
    if counts_only != 0 {
        if UNIT_POS_X == 0 {
            counts[CUBE_POS] = sum;
        }
        terminate!();
    }

    // Through shared memory, so that neighbouring units write neighbouring columns.
    let mut positions = Shared::<[u32]>::new_slice(tile_len as usize);
    let span = reader.span(row, 0u32, reader.rows.len);
    let mut listed = sum;
    for tile in part * part_tiles..end {
        let number = tile * units + UNIT_POS_X;
        let mut kept = bounds.kept::<K>(&reader, row, number);
        let (before, found) = team_prefix(u32::count_ones(kept), cube);
        let mut slot = before as usize;
        while kept != 0 {
            positions[slot] = number * ITEMS + pop_lowest(&mut kept);
            slot += 1;
        }
        sync_cube();
        for slot in range_stepped(UNIT_POS_X, found, units) {
            reader.copy::<I>(span, positions[slot as usize], sink, row, listed + slot);
        }
        listed += found;
        sync_cube();
    }
}
