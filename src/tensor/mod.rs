//! The public methods. Each checks its arguments and hands an [`Op`](crate::op::Op) to the backend.

mod addr;
mod call;
mod count;
mod deferred;
mod lu;
mod pick;
mod quantile;
mod select;
mod sort;

pub use addr::{AddrBoolOps, AddrOps};
pub use count::*;
pub use deferred::{Deferred, Padded};
pub use lu::{LuOps, PivotOps};
pub use quantile::Interpolation;
pub use select::{FloatSelectOps, SelectOps};
pub use sort::SortOps;
