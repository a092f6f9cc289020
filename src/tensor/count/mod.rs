//! The methods that count or number equal elements.

mod bincount;
mod compact;
mod compacted;
mod csc;
mod entries;
mod joined;
mod mode;
mod unique;

pub use bincount::BincountOps;
pub use compact::{
    unique_compact, unique_compact_batched, unique_compact_batched_deferred,
    unique_compact_deferred,
};
pub use compacted::{CompactOptions, Compacted};
pub use csc::{
    CompactedBlocks, CompactedCsc, CscBlock, unique_compact_csc, unique_compact_csc_batched,
    unique_compact_csc_batched_deferred, unique_compact_csc_deferred,
};
pub use joined::{
    CompactedJoined, EntryLens, unique_compact_joined, unique_compact_joined_deferred,
};
pub use mode::ModeOps;
pub use unique::{Unique, UniqueOps};
