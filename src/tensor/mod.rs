//! The public methods. Each checks its arguments and hands an [`Op`](crate::op::Op) to the backend.

mod addr;
mod call;
mod compact;
mod deferred;
mod lu;
mod mode;
mod pick;
mod quantile;
mod select;
mod sort;

pub use addr::{AddrBoolOps, AddrOps};
pub use compact::{
    CompactOptions, Compacted, unique_compact, unique_compact_batched,
    unique_compact_batched_deferred, unique_compact_deferred,
};
pub use deferred::{Deferred, Padded};
pub use lu::{LuOps, PivotOps};
pub use mode::ModeOps;
pub use quantile::Interpolation;
pub use select::{FloatSelectOps, SelectOps};
pub use sort::SortOps;
