//! The methods that count or number equal elements.

mod compact;
mod mode;

pub use compact::{
    CompactOptions, Compacted, unique_compact, unique_compact_batched,
    unique_compact_batched_deferred, unique_compact_deferred,
};
pub use mode::ModeOps;
