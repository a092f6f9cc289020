//! The primitives that count or number equal elements.

/// A primitive, with its `[inputs] -> [outputs]`.
#[derive(Clone, Debug)]
pub(crate) enum Count {
    /// `[seeds, src, dst]* -> [unique, src, dst]*, status`, with a bound for every entry or none.
    Compact { order: IdOrder, bounds: Vec<u64> },
}

/// How [`unique_compact`](crate::unique_compact) numbers the ids that are not seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdOrder {
    /// By value, as DGL's sort-based path does.
    Ascending,
    /// By first appearance in `src`, as DGL's CPU and hash paths do.
    FirstSeen,
}
