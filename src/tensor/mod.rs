//! The public methods. Each checks its arguments and hands an [`Op`](crate::op::Op) to the backend.

mod addr;
mod call;
mod count;
mod deferred;
mod lu;
mod pick;
mod quantile;
mod reduce;
mod scan;
mod select;
mod solve;
mod sort;

pub use addr::{AddrBoolOps, AddrOps};
pub use count::*;
pub use deferred::{Deferred, Padded};
pub use lu::{LuOps, PivotOps};
pub use quantile::Interpolation;
pub use reduce::{FloatReduceOps, ReduceOps};
pub use scan::{ScanOps, SearchOps};
pub use select::{FloatSelectOps, SelectOps};
pub use solve::SolveOps;
pub use sort::SortOps;
