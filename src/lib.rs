#![doc = include_str!("../README.md")]
#![warn(missing_docs)]
// The hooks re-export internal types.
#![cfg_attr(feature = "testing", allow(missing_docs))]
// With no backend there is nothing to read the ops' fields.
#![cfg_attr(not(any(feature = "flex", feature = "cube")), allow(dead_code))]

mod backend;
#[cfg(feature = "flex")]
mod cpu;
mod error;
#[cfg(feature = "cube")]
mod gpu;
mod mass;
mod op;
mod order;
pub mod reducer;
#[cfg(feature = "ndarray")]
mod reference;
mod tensor;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;

pub use error::Error;
pub use op::{IdOrder, Side};
pub use order::Order;
pub use tensor::*;

/// Every method and type of the crate, but for those that [`reducer`] has for writing reductions.
pub mod prelude {
    pub use crate::tensor::*;
    pub use crate::{Error, IdOrder, Order, Side};
}
