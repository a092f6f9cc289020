//! Counts the values of a row in shared memory: [directly](super::direct), or else by hashing.
//!
//! In each round, every uncounted element bids its position for the slot of its key's hash. The
//! lowest position wins the slot, and all elements with its key are counted there. The others try
//! again with another hash, among ever fewer rivals, so nothing probes.

use cubecl::prelude::*;

use super::direct::mode_column;
use super::leader::Leader;
use super::row::Row;
use super::shape::CountShape;
use crate::gpu::context::{Gpu, launch, seed};
use crate::gpu::layout::{Matrix, Rows};
use crate::gpu::primitives::atomic::lower;
use crate::gpu::primitives::bits::{NONE, mix, pop_lowest};
use crate::gpu::primitives::key::{Keying, Ordering};
use crate::gpu::primitives::output::{Output, Sink};
use crate::gpu::primitives::team::{Vote, member, region, team};

/// 2^32 over the golden ratio, which spreads consecutive ids almost without collisions.
const FIRST_FACTOR: u32 = 0x9e37_79b9;

pub(super) fn mode(
    gpu: &Gpu,
    input: &Matrix,
    ordering: Ordering,
    shape: CountShape,
    output: &Output,
) {
    launch!(
        gpu,
        input.layout.count.div_ceil(shape.teams.count as usize),
        shape.teams.units(),
        mode_in_teams(
            input.buffer.arg(),
            input.layout.arg(),
            output.arg(),
            ordering.arg(),
            seed(),
            shape,
            output.types(&input.buffer),
        )
    );
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn mode_in_teams<E: Int, K: Int, I: Int>(
    input: &[E],
    rows: Rows,
    sink: &mut Sink<E, I>,
    keying: Keying,
    seed: u32,
    #[comptime] shape: CountShape,
    #[define(E, K, I)] _types: [ElemType; 3],
) {
    let teams = comptime!(shape.teams);
    let row = CUBE_POS * comptime!(teams.count as usize) + team(teams) as usize;
    let source = Row::<E>::new(input, &rows, &keying, min(row, rows.count - 1));
    let slots = team_slots(shape);
    let mut column = mode_column::<E, K>(&source, &slots, shape);
    let mut writes = member(teams) == 0;
    if column == NONE {
        let mut counter = Counter::<K>::load::<E>(&source, 0u32, slots, seed, shape);
        let mut leader = Leader::<K>::new();
        loop {
            let mut firsts = counter.count_round();
            while firsts != 0 {
                let (count, key, first) = counter.take(pop_lowest(&mut firsts));
                leader.consider(count, key, first);
            }
            if !counter.next_round() {
                break;
            }
        }
        // A row of only NaNs has no leader, and gives its first.
        let (count, leads) = leader.elect(teams);
        writes = leads || (count == 0 && writes);
        column = leader.place;
    }
    if row < rows.count && writes {
        sink.put::<E>(row, 0u32, input[rows.at(row, column)], column);
    }
}

/// A shared word for each element of each team.
#[cube]
pub fn team_slots(#[comptime] shape: CountShape) -> Shared<[Atomic<u32>]> {
    Shared::<[Atomic<u32>]>::new_slice(comptime!(shape.teams.array(shape.capacity())))
}

/// The whole cube must call every method but [`Counter::take`].
#[derive(CubeType)]
pub struct Counter<K: Int> {
    keys: Shared<[K]>,
    /// A position in the high half and a count in the low, or `NONE`.
    slots: Shared<[Atomic<u32>]>,
    first: usize,
    /// The unit's items that have not been counted.
    pending: u32,
    factor: u32,
    seed: u32,
    vote: Vote,
    #[cube(comptime)]
    shape: CountShape,
}

#[cube]
impl<K: Int> Counter<K> {
    /// Takes as much of `row` from column `start` as fits. NaNs are left out.
    pub(super) fn load<E: Int>(
        row: &Row<E>,
        start: u32,
        slots: Shared<[Atomic<u32>]>,
        seed: u32,
        #[comptime] shape: CountShape,
    ) -> Counter<K> {
        let teams = comptime!(shape.teams);
        let len = comptime!(teams.array(shape.capacity()));
        let mut counter = Counter::<K> {
            keys: Shared::<[K]>::new_slice(len),
            slots,
            first: region(teams, comptime!(shape.capacity())),
            pending: 0u32,
            factor: FIRST_FACTOR,
            seed,
            vote: Vote::new(),
            shape,
        };
        let mut bits = Array::<K>::new(comptime!(shape.items as usize));
        #[unroll]
        for item in 0..comptime!(shape.items) {
            bits[item as usize] = row.bits::<K>(min(start + counter.position(item), row.len - 1));
        }
        #[unroll]
        for item in 0..comptime!(shape.items) {
            let (position, key) =
                (counter.position(item), row.keying.key::<K>(bits[item as usize]));
            let at = counter.first + position as usize;
            counter.keys[at] = key;
            counter.slots[at].store(NONE);
            let counts = start + position < row.len && !row.keying.is_nan::<K>(key);
            counter.pending |= select(counts, comptime!(1u32 << item), 0u32);
        }
        sync_cube();
        counter
    }

    fn position(&self, item: u32) -> u32 {
        let teams = comptime!(self.shape.teams);
        item * comptime!(teams.size) + member(teams)
    }

    fn key(&self, position: u32) -> K {
        self.keys[self.first + position as usize]
    }

    /// Multiply and shift: with a random odd factor, two given keys seldom share a slot.
    fn slot(&self, key: K) -> usize {
        let width = K::size_bits().comptime();
        let mut product = u32::cast_from(key) * self.factor;
        if comptime!(width > 32) {
            product += u32::cast_from(key >> K::new(32)) * (mix(self.factor) | 1);
        }
        self.first + (product >> comptime!(32 - self.shape.capacity().ilog2())) as usize
    }

    /// Counts some of the keys in full, and returns the unit's items that are their first
    /// occurrences.
    pub fn count_round(&mut self) -> u32 {
        let mut bidders = self.pending;
        while bidders != 0 {
            let position = self.position(pop_lowest(&mut bidders));
            let slot = self.slot(self.key(position));
            lower(&self.slots[slot], position << 16);
        }
        sync_cube();

        let mut firsts = 0u32;
        bidders = self.pending;
        while bidders != 0 {
            let item = pop_lowest(&mut bidders);
            let key = self.key(self.position(item));
            let slot = self.slot(key);
            let winner = self.slots[slot].load() >> 16;
            if self.key(winner) == key {
                self.slots[slot].fetch_add(1u32);
                self.pending ^= 1u32 << item;
                firsts |= u32::cast_from(winner == self.position(item)) << item;
            }
        }
        sync_cube();
        firsts
    }

    /// The count, key and position of a first occurrence. Frees its slot.
    pub fn take(&self, item: u32) -> (u32, K, u32) {
        let position = self.position(item);
        let key = self.key(position);
        let slot = self.slot(key);
        let count = self.slots[slot].load() & 0xffff;
        self.slots[slot].store(NONE);
        (count, key, position)
    }

    /// Tells whether any unit of the cube has elements left.
    pub fn next_round(&mut self) -> bool {
        self.seed += 1;
        self.factor = mix(self.seed) | 1;
        self.vote.any(self.pending != 0)
    }
}
