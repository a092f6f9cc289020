//! `searchsorted`. A crew keeps evenly spaced keys of its row in shared memory, as a binary tree in
//! breadth-first order. The rest of the way is a binary search in the row or, for many values in a
//! long row, a descent through an index whose nodes are one memory sector each.

mod plan;

use burn::tensor::Shape;
use burn_cubecl::ops::reshape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::context::{Gpu, launch};
use super::crew::{Crews, crews};
use super::layout::Rows;
use super::primitives::key::{Keying, Ordering};
use crate::op::{Side, Spec};
use crate::order::Format;
use plan::{ITEMS, UNIT_KEYS, plan};

type Quad<K> = Vector<K, Const<4>>;

pub(super) fn search(
    gpu: &Gpu,
    [sorted, values]: [CubeTensor; 2],
    side: Side,
    spec: &Spec,
) -> CubeTensor {
    let (ordering, output) = (Ordering::ascending(Format::of(sorted.dtype)), gpu.output(spec));
    let last = sorted.meta.rank() - 1;
    let sorted = gpu.rows(sorted, last);
    let (rows, total) = (sorted.layout, spec.shape.num_elements());
    if rows.len == 0 {
        gpu.fill(&output, 0);
        return gpu.finish(output, spec);
    }
    let values = if rows.count == 1 && total <= i32::MAX as usize {
        gpu.rows(reshape(values, Shape::new([total])), 0)
    } else {
        gpu.rows(values, spec.shape.rank() - 1)
    };
    let (key, width) = (sorted.buffer.key(), sorted.buffer.key_width());
    let room = gpu.client.properties().memory.max_page_size as usize / width;
    let plan = plan(rows, values.layout, width, room, &gpu.tuning);
    // Even unused, it must hold one vector.
    let index = gpu.scratch((rows.count * plan.index_len).max(4), width);
    if plan.fan_bits > 0 {
        let units = gpu.plain_units();
        launch!(
            gpu,
            (rows.count * plan.index_len).div_ceil(units),
            units,
            build_index(
                sorted.buffer.arg(),
                rows.arg(),
                index.arg(),
                ordering.arg(),
                plan.index_len,
                plan.span_bits,
                plan.fan_bits,
                [sorted.buffer.word(), key],
            )
        );
    }
    let walk = WalkLaunch::new(
        plan.chunks,
        plan.chunk_len as u32,
        plan.top_bits,
        plan.span_bits,
        plan.index_len,
        (side == Side::Right).into(),
    );
    launch!(
        gpu,
        (values.layout.count * plan.chunks).div_ceil(plan.units / plan.crew),
        plan.units,
        find(
            sorted.buffer.arg(),
            rows.arg(),
            values.buffer.arg(),
            values.layout.arg(),
            index.arg(),
            output.arg(),
            ordering.arg(),
            crews(plan.units, plan.crew, false),
            walk,
            plan.units * UNIT_KEYS,
            plan.fan_bits,
            plan.tail_bits,
            [sorted.buffer.word(), key, output.word()],
        )
    );
    gpu.finish(output, spec)
}

#[derive(CubeLaunch, CubeType)]
struct Walk {
    chunks: FastDivmod<usize>,
    chunk_len: u32,
    top_bits: u32,
    span_bits: u32,
    index_len: usize,
    right: u32,
}

/// The key of the element before `end`. Places beyond the row, and an `end` of 0, give its last.
#[cube]
fn key_before<E: Int, K: Int>(
    sorted: &[E],
    rows: &Rows,
    keying: &Keying,
    start: usize,
    end: u32,
) -> K {
    keying.key::<K>(K::cast_from(sorted[start + rows.step(min(end - 1, rows.len - 1))]))
}

/// The levels follow each other from the coarsest. Each has the last key of each span of its size.
#[cube(launch_unchecked, address_type = "dynamic")]
fn build_index<E: Int, K: Int>(
    sorted: &[E],
    rows: Rows,
    index: &mut [K],
    keying: Keying,
    index_len: FastDivmod<usize>,
    span_bits: u32,
    fan_bits: u32,
    #[define(E, K)] _types: [ElemType; 2],
) {
    let (row, within) = index_len.div_mod(ABSOLUTE_POS);
    if row < rows.count {
        let mut entry = within;
        let mut bits = span_bits;
        while entry >> fan_bits as usize > ((rows.len - 1) >> bits) as usize {
            entry -= (((rows.len - 1) >> bits) as usize + 1) << fan_bits as usize;
            bits -= fan_bits;
        }
        let end = (entry as u32 + 1) << (bits - fan_bits);
        index[ABSOLUTE_POS] = key_before::<E, K>(sorted, &rows, &keying, rows.start(row), end);
    }
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn find<E: Int, K: Int, I: Int>(
    sorted: &[E],
    rows: Rows,
    values: &[E],
    queries: Rows,
    index: &[Quad<K>],
    output: &mut [I],
    keying: Keying,
    crews: Crews,
    walk: Walk,
    #[comptime] capacity: usize,
    #[comptime] fan_bits: u32,
    #[comptime] tail_bits: u32,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let (list, chunk) = walk.chunks.div_mod(crews.number(CUBE_POS));
    let row = min(list, rows.count - 1);
    let (start, samples) = (rows.start(row), 1u32 << walk.top_bits);
    // Slot 0 of a tree is free, and holds the row's last key.
    let mut trees = Shared::<[K]>::new_slice(capacity);
    let tree = (crews.crew() << walk.top_bits) as usize;
    for sample in range_stepped(crews.member(), samples, crews.size) {
        let node = ((sample | samples) >> u32::trailing_zeros(sample | samples)) / 2;
        let end = sample << min(walk.span_bits, 31);
        trees[tree + node as usize] = key_before::<E, K>(sorted, &rows, &keying, start, end);
    }
    sync_cube();
    if list >= queries.count {
        terminate!();
    }

    let (last, right, source) = (trees[tree], K::cast_from(walk.right), queries.start(list));
    let first = chunk as u32 * walk.chunk_len;
    let end = first + min(walk.chunk_len, queries.len - first);
    for own in range_stepped(first + crews.member(), end, crews.size * ITEMS) {
        // A search counts the keys below its target. The last never is, so no place leaves the row.
        let mut targets = Array::<K>::new(ITEMS as usize);
        let mut beyond = Array::<bool>::new(ITEMS as usize);
        let mut places = Array::<u32>::new(ITEMS as usize);
        #[unroll]
        for item in 0..ITEMS as usize {
            let column = min(own + item as u32 * crews.size, end - 1);
            let key = keying.key::<K>(K::cast_from(values[source + queries.step(column)]));
            beyond[item] = last < key || (last == key && walk.right != 0);
            targets[item] = select(beyond[item], K::new(0), key + right);
            places[item] = 1u32;
        }
        for _ in 0..walk.top_bits {
            #[unroll]
            for item in 0..ITEMS as usize {
                let node = places[item];
                places[item] =
                    2 * node + u32::cast_from(trees[tree + node as usize] < targets[item]);
            }
        }
        #[unroll]
        for item in 0..ITEMS as usize {
            places[item] -= samples;
        }
        if comptime!(fan_bits == 0) {
            bisect::<E, K>(
                sorted,
                &rows,
                &keying,
                start,
                &targets,
                &mut places,
                walk.span_bits,
                tail_bits,
            );
        } else {
            let root = row * walk.index_len / 4;
            descend::<K>(index, root, rows.len, &targets, &mut places, walk.span_bits, fan_bits);
        }
        #[unroll]
        for item in 0..ITEMS as usize {
            let column = own + item as u32 * crews.size;
            if column < end {
                let place = select(beyond[item], rows.len, places[item]);
                output[list * queries.len as usize + column as usize] = I::cast_from(place);
            }
        }
    }
}

/// Appends `span_bits` bits to each place, one for each probe of the row, and the last
/// `tail_bits` from counting neighbouring keys.
#[cube]
fn bisect<E: Int, K: Int>(
    sorted: &[E],
    rows: &Rows,
    keying: &Keying,
    start: usize,
    targets: &Array<K>,
    places: &mut Array<u32>,
    span_bits: u32,
    #[comptime] tail_bits: u32,
) {
    for step in 0..span_bits - tail_bits {
        #[unroll]
        for item in 0..ITEMS as usize {
            let middle = (2 * places[item] + 1) << (span_bits - 1 - step);
            let key = key_before::<E, K>(sorted, rows, keying, start, middle);
            places[item] = 2 * places[item] + u32::cast_from(key < targets[item]);
        }
    }
    #[unroll]
    for item in 0..ITEMS as usize {
        let first = places[item] << tail_bits;
        places[item] = first;
        #[unroll]
        for end in 1..comptime!(1u32 << tail_bits) {
            let key = key_before::<E, K>(sorted, rows, keying, start, first + end);
            places[item] += u32::cast_from(key < targets[item]);
        }
    }
}

/// Appends `span_bits` bits to each place, `fan_bits` for each node of the index at `root`.
#[cube]
fn descend<K: Int>(
    index: &[Quad<K>],
    root: usize,
    len: u32,
    targets: &Array<K>,
    places: &mut Array<u32>,
    span_bits: u32,
    #[comptime] fan_bits: u32,
) {
    let quads = comptime!(1usize << (fan_bits - 2));
    let mut level = root;
    for step in 0..span_bits / fan_bits {
        #[unroll]
        for item in 0..ITEMS as usize {
            let node = level + places[item] as usize * quads;
            let mut place = places[item] << fan_bits;
            #[unroll]
            for quad in 0..quads {
                let keys = index[node + quad];
                // The node's last key is the one that led here.
                #[unroll]
                for lane in 0..comptime!(if quad + 1 < quads { 4usize } else { 3 }) {
                    place += u32::cast_from(keys.extract(lane) < targets[item]);
                }
            }
            places[item] = place;
        }
        level += (((len - 1) >> (span_bits - step * fan_bits)) as usize + 1) * quads;
    }
}
