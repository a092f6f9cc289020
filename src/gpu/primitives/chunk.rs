//! A unit's share of a row, as keys in registers. Sets of them are bit masks.

use cubecl::prelude::*;

use crate::gpu::primitives::bits::{NONE, all_ones, excess, low_bits, pop_lowest};
use crate::gpu::primitives::key::Keying;
use crate::gpu::primitives::reader::{Reader, Span};

/// Item `i` is the element at position `first + i * spacing` of a span.
#[derive(CubeType)]
pub struct Chunk<K: Int> {
    /// All ones past the end of the span.
    pub keys: Array<K>,
    pub first: u32,
    /// The items within the span.
    pub present: u32,
    #[cube(comptime)]
    pub spacing: u32,
    #[cube(comptime)]
    pub items: u32,
}

#[cube]
impl<K: Int> Chunk<K> {
    pub fn new(#[comptime] spacing: u32, #[comptime] items: u32) -> Chunk<K> {
        Chunk::<K> {
            keys: Array::<K>::new(items as usize),
            first: NONE,
            present: 0u32,
            spacing,
            items,
        }
    }

    /// The number of chunks in a span.
    pub fn count(&self, span: Span) -> u32 {
        let size = comptime!(self.spacing * self.items);
        (span.len + comptime!(size - 1)) / size
    }

    /// Loads `member`'s share of chunk `number`, unless it is here already. Tells whether it did.
    pub(in crate::gpu) fn load<E: Int>(
        &mut self,
        reader: &Reader<E>,
        keying: &Keying,
        span: Span,
        number: u32,
        member: u32,
    ) -> bool {
        let items = comptime!(self.items);
        let first = number * comptime!(self.spacing * items) + member;
        let is_new = first != self.first;
        if is_new {
            self.first = first;
            self.present = self.ahead_of(span.len);
            if comptime!(!reader.sampled) && self.present == comptime!(u32::MAX >> (32 - items)) {
                #[unroll]
                for item in 0..items {
                    let bits = reader.bits_after::<K>(span, first, comptime!(item * self.spacing));
                    self.keys[item as usize] = keying.key::<K>(bits);
                }
            } else {
                #[unroll]
                for item in 0..items {
                    self.keys[item as usize] = K::new(0);
                    if has(self.present, item) {
                        self.keys[item as usize] =
                            reader.bits_after::<K>(span, first, comptime!(item * self.spacing));
                    }
                }
                #[unroll]
                for item in 0..items {
                    let key = keying.key::<K>(self.keys[item as usize]);
                    self.keys[item as usize] =
                        select(has(self.present, item), key, all_ones::<K>());
                }
            }
        }
        is_new
    }

    pub fn position(&self, item: u32) -> u32 {
        self.first + item * comptime!(self.spacing)
    }

    /// The items at positions below `end`.
    fn ahead_of(&self, end: u32) -> u32 {
        let spacing = comptime!(self.spacing);
        let distance = min(excess(end, self.first), comptime!(self.items * spacing));
        low_bits((distance + comptime!(spacing - 1)) / spacing)
    }

    /// The items whose pair precedes `(key, index)`.
    pub(in crate::gpu) fn before<E: Int>(
        &self,
        reader: &Reader<E>,
        span: Span,
        key: K,
        index: u32,
    ) -> u32 {
        // Most chunks lie on one side of the index, and then one comparison with the key decides.
        let in_order = comptime!(!reader.indexed && !reader.sampled);
        let early = if in_order {
            self.ahead_of(excess(index, span.start))
        } else {
            select(index == 0, 0u32, NONE)
        };
        let is_split = if in_order { early & self.present != self.present } else { index != NONE };
        let mut less = 0u32;
        let mut ties = 0u32;
        if is_split {
            #[unroll]
            for item in 0..comptime!(self.items) {
                less |= select(self.keys[item as usize] < key, comptime!(1u32 << item), 0u32);
            }
        }
        if early != 0 {
            #[unroll]
            for item in 0..comptime!(self.items) {
                ties |= select(self.keys[item as usize] <= key, comptime!(1u32 << item), 0u32);
            }
            ties &= self.present & early & !less;
        }
        if comptime!(!in_order) && is_split {
            let mut pending = ties;
            while pending != 0 {
                let item = pop_lowest(&mut pending);
                ties ^= u32::cast_from(reader.index(span, self.position(item)) >= index) << item;
            }
        }
        less | ties
    }

    pub fn nans(&self, keying: &Keying) -> u32 {
        let mut nans = 0u32;
        #[unroll]
        for item in 0..comptime!(self.items) {
            nans |=
                select(keying.is_nan::<K>(self.keys[item as usize]), comptime!(1u32 << item), 0u32);
        }
        nans
    }
}

#[cube]
pub fn has(items: u32, #[comptime] item: u32) -> bool {
    items & comptime!(1u32 << item) != 0
}
