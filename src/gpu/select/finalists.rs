//! The few elements left in a team's bracket, listed in shared memory and ranked by counting.

use cubecl::prelude::*;

use super::board::Board;
use super::shape::TeamShape;
use crate::gpu::primitives::bits::pop_lowest;
use crate::gpu::primitives::chunk::Chunk;
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::reader::{Reader, Span};
use crate::gpu::primitives::team::{member, region, team};

#[derive(CubeType)]
pub struct Finalists<K: Int> {
    positions: Shared<[u32]>,
    board: Board<K>,
    /// For each team, the length of its list and of its other output.
    lens: Shared<[Atomic<u32>]>,
    first: usize,
    #[cube(comptime)]
    shape: TeamShape,
}

#[cube]
impl<K: Int> Finalists<K> {
    pub fn new(#[comptime] shape: TeamShape) -> Finalists<K> {
        let len = comptime!(shape.teams.array(shape.finalists()));
        Finalists::<K> {
            positions: Shared::<[u32]>::new_slice(len),
            board: Board::<K>::new(comptime!(shape.teams), comptime!(shape.finalists())),
            lens: Shared::<[Atomic<u32>]>::new_slice(comptime!(2 * shape.teams.count as usize)),
            first: region(comptime!(shape.teams), comptime!(shape.finalists())),
            shape,
        }
    }

    fn counter(&self, which: usize) -> usize {
        2 * team(comptime!(self.shape.teams)) as usize + which
    }

    /// Needs a barrier before and after.
    pub fn clear(&self) {
        let member = member(comptime!(self.shape.teams));
        if member < 2 {
            self.lens[self.counter(member as usize)].store(0u32);
        }
    }

    pub fn add(&mut self, chunk: &Chunk<K>, items: u32) {
        if items != 0 {
            let count = u32::count_ones(items);
            let mut place = self.lens[self.counter(0usize)].fetch_add(count);
            let mut pending = items;
            while pending != 0 {
                self.positions[self.first + place as usize] =
                    chunk.position(pop_lowest(&mut pending));
                place += 1;
            }
        }
    }

    /// The first of `count` places in the team's other output.
    pub fn reserve(&self, count: u32) -> u32 {
        self.lens[self.counter(1usize)].fetch_add(count)
    }

    pub fn len(&self) -> u32 {
        self.lens[self.counter(0usize)].load()
    }

    /// Reads the pairs of the list. The whole cube must call it; it ends with a barrier.
    pub(super) fn fetch<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        len: u32,
    ) {
        let teams = comptime!(self.shape.teams);
        for entry in range_stepped(member(teams), len, comptime!(teams.size)) {
            let position = self.position(entry);
            self.board.set(
                entry,
                keying.key::<K>(reader.bits::<K>(span, position)),
                reader.index(span, position),
            );
        }
        sync_cube();
    }

    pub fn position(&self, entry: u32) -> u32 {
        self.positions[self.first + entry as usize]
    }

    pub fn index(&self, entry: u32) -> u32 {
        let (_, index) = self.board.get(entry);
        index
    }

    pub fn rank(&self, entry: u32, len: u32) -> u32 {
        self.board.rank(entry, len)
    }
}
