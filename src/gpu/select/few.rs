//! The first k of a row for a small k, in one read.
//!
//! Each unit of a team reads its share in vectors, here called pieces, and remembers its best pair
//! and the best key of its other pieces. The k-th best of some units' pairs bounds the answer. Only
//! the few pieces that can hold a pair within that bound are read again.

use cubecl::prelude::*;

use super::board::{Board, capacity};
use super::pieces::{PieceShape, Pieces, piece_of};
use super::plan;
use super::shape::board_len;
use crate::gpu::context::{Gpu, launch};
use crate::gpu::primitives::bits::bit_length;
use crate::gpu::primitives::key::{Keying, Ordering, precedes};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::reader::{Reader, Source};
use crate::gpu::primitives::team::{Teams, Vote, member, region, team};

/// Fills `output` with the first k of each of `parts` parts of a row. Equal keys of `source` must lie
/// in the order of their indices.
pub(super) fn first(
    gpu: &Gpu,
    source: &Source,
    ordering: Ordering,
    parts: usize,
    by_index: bool,
    output: &Output,
) {
    let (values, layout, k) =
        (&source.matrix.buffer, source.matrix.layout, output.layout.len / parts);
    let piece = source.matrix.vector_size(gpu);
    let teams = plan::few_teams(&gpu.tuning, &layout, parts, k, values.key_width());
    launch!(
        gpu,
        (layout.count * parts).div_ceil(teams.count as usize),
        teams.units(),
        first_few(
            piece.div_ceil(1 + usize::from(values.halves)),
            values.words_arg(),
            source.arg(),
            output.arg(),
            ordering.arg(),
            parts,
            k as u32,
            plan::groups(k) as u32,
            by_index.into(),
            if layout.len / parts > 4 * piece * teams.size as usize { 8 } else { 4 },
            PieceShape { lanes: piece, halves: values.halves },
            teams,
            output.types(values),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn first_few<E: Int, K: Int, I: Int, N: Size>(
    vectors: &[Vector<E, N>],
    reader: Reader<E>,
    sink: &mut Sink<E, I>,
    keying: Keying,
    parts: usize,
    k: u32,
    groups: u32,
    by_index: u32,
    #[comptime] in_flight: u32,
    #[comptime] piece_shape: PieceShape,
    #[comptime] teams: Teams,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let lanes = comptime!(piece_shape.lanes);
    let (size, width) = (comptime!(teams.size), comptime!(lanes as u32));
    let (number, jobs) = (
        CUBE_POS * comptime!(teams.count as usize) + team(teams) as usize,
        reader.rows.count * parts,
    );
    let job = min(number, jobs - 1);
    let mut row = job;
    let mut part = 0u32;
    let mut start = 0u32;
    let mut count = reader.rows.len / width;
    if parts > 1 {
        row = job % reader.rows.count;
        part = (job / reader.rows.count) as u32;
        let (each, longer) = (count / parts as u32, count % parts as u32);
        start = part * each + min(part, longer);
        count = each + u32::cast_from(part < longer);
    }
    let span = reader.span(row, start * width, count * width);
    let pieces = Pieces::<E, N>::new(
        vectors,
        &keying,
        span.base / lanes,
        reader.rows.step(1u32),
        count,
        piece_shape,
    );

    let (best, position, second) = pieces.scan::<K>(member(teams), size, in_flight);
    let mut board = Board::<K>::new(teams, comptime!(board_len(teams)));
    let mut vote = Vote::new();
    board.set(member(teams), best, position);
    sync_cube();
    merge_groups::<K>(&mut board, groups, teams);

    // The candidates' number, and that of the units with more than one piece to offer.
    let lens = Shared::<[Atomic<u32>]>::new_slice(comptime!(teams.array(2)));
    let mut crowded = Shared::<[u32]>::new_slice(comptime!(teams.array(size)));
    let (candidates, first_crowded) = (region(teams, 2u32), region(teams, size));
    let (room, bound) = (comptime!(capacity(size)), comptime!(board_len(teams) - 1));
    let turn_bits = bit_length::<u32>((count - 1) / size);
    let mut len = groups;
    loop {
        sync_cube();
        if member(teams) < 2 {
            lens[candidates + member(teams) as usize].store(0u32);
        }
        board.elect(k - 1, len, bound, teams);
        let (bound_key, bound_position) = board.get(bound);
        let mut offer = Offer::<K> {
            key: bound_key,
            position: bound_position,
            counter: candidates,
            room: room.runtime(),
            overflowed: false,
        };
        if member(teams) < count && !precedes::<K>(bound_key, bound_position, best, position) {
            if second <= bound_key {
                crowded[first_crowded + lens[candidates + 1].fetch_add(1u32) as usize] =
                    member(teams);
            } else {
                offer.piece::<E, N>(&pieces, position / width, &lens, &mut board);
            }
        }
        sync_cube();
        // In a scattered order, so that a board that overflows holds a fair sample.
        let units = lens[candidates + 1].load();
        for visit in range_stepped(member(teams), units << turn_bits, size) {
            let turn = (u32::reverse_bits(visit / units) >> 1) >> (31 - turn_bits);
            let piece = piece_of(crowded[first_crowded + (visit % units) as usize], turn, size);
            if piece < count {
                offer.piece::<E, N>(&pieces, piece, &lens, &mut board);
            }
        }
        let again = vote.any(offer.overflowed);
        len = min(lens[candidates].load(), room);
        if !again {
            break;
        }
    }

    if by_index != 0 {
        board.elect(k - 1, len, bound, teams);
    }
    for entry in range_stepped(member(teams), select(number < jobs, len, 0u32), size) {
        let (_, position) = board.get(entry);
        let (bits, index) = (reader.bits::<K>(span, position), reader.index(span, position));
        let mut place = board.rank(entry, len);
        if by_index != 0 && place < k {
            let (last_key, last_position) = board.get(bound);
            place = 0u32;
            for other in 0..len {
                let (key, position) = board.get(other);
                let is_kept = !precedes::<K>(last_key, last_position, key, position);
                place += u32::cast_from(is_kept && reader.index(span, position) < index);
            }
        }
        if place < k {
            sink.put::<K>(row, part * k + place, bits, index);
        }
    }
}

/// Leaves the best of a group of entries in each of the first `groups`.
#[cube]
fn merge_groups<K: Int>(board: &mut Board<K>, groups: u32, #[comptime] teams: Teams) {
    if member(teams) < groups {
        let (mut key, mut position) = board.get(member(teams));
        for turn in 1..comptime!(teams.size) >> u32::trailing_zeros(groups) {
            let (other_key, other_position) = board.get(piece_of(member(teams), turn, groups));
            if precedes::<K>(other_key, other_position, key, position) {
                key = other_key;
                position = other_position;
            }
        }
        board.set(member(teams), key, position);
    }
}

/// Puts the pairs up to a bound on a board with `room` for them.
#[derive(CubeType)]
struct Offer<K: Int> {
    key: K,
    position: u32,
    counter: usize,
    room: u32,
    overflowed: bool,
}

#[cube]
impl<K: Int> Offer<K> {
    fn piece<E: Int, N: Size>(
        &mut self,
        pieces: &Pieces<E, N>,
        piece: u32,
        lens: &Shared<[Atomic<u32>]>,
        board: &mut Board<K>,
    ) {
        let lanes = comptime!(pieces.shape.lanes);
        let vector = pieces.load(piece);
        #[unroll]
        for lane in 0..lanes {
            let (key, position) = (
                pieces.key::<K>(vector, lane),
                piece * comptime!(lanes as u32) + comptime!(lane as u32),
            );
            if !precedes::<K>(self.key, self.position, key, position) {
                let entry = lens[self.counter].fetch_add(1u32);
                if entry < self.room {
                    board.set(entry, key, position);
                } else {
                    self.overflowed = true;
                }
            }
        }
    }
}
