//! The primitives that count or number equal elements.

/// A primitive, with its `[inputs] -> [outputs]`.
#[derive(Clone, Debug)]
pub(crate) enum Count {
    /// `[seeds, src, dst]*, indptr* -> [unique, src, dst]*, status`
    Compact(Compaction),
    /// `[x] -> [values, (first_index, inverse, counts)?, status]`. Only a `padded` result is sure
    /// to have zeros past its length.
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    Unique { consecutive: bool, padded: bool },
    /// `[ids] -> [counts, status]`, with counts of 32 or 64 bits.
    Bincount,
}

#[derive(Clone, Debug)]
pub(crate) struct Compaction {
    pub order: IdOrder,
    /// A bound for every entry, or none.
    pub bounds: Vec<u64>,
    /// Each `indptr` is checked to rise from 0 to this.
    pub edges: Vec<usize>,
    /// Unless this is empty, there are just three inputs and three outputs, which hold one entry
    /// after another. These are the lengths of each entry's seeds, `src` and `dst`.
    pub joined: Vec<[usize; 3]>,
}

/// How [`unique_compact`](crate::unique_compact) numbers the ids that are not seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdOrder {
    /// By value, as DGL's sort-based path does.
    Ascending,
    /// By first appearance in `src`, as DGL's CPU and hash paths do.
    FirstSeen,
}
