#![doc = include_str!("../README.md")]
#![warn(missing_docs)]
// The README's program is whole, so that it can be copied.
#![allow(clippy::needless_doctest_main)]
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

#[cfg(feature = "remote")]
pub use backend::remote::register_ops;
pub use error::Error;
pub use op::{IdOrder, Side};
pub use order::Order;
pub use tensor::*;

/// Every method and type of the crate, but for those that [`reducer`] has for writing reductions.
///
/// ```
/// use burn::prelude::*;
/// use burn_extra_ops::prelude::*;
///
/// let votes = Tensor::<1, Int>::from_ints([3, 1, 3], &Device::flex());
/// assert_eq!(votes.mode(0).into_scalar::<i64>(), 3);
/// ```
pub mod prelude {
    pub use crate::tensor::*;
    pub use crate::{Error, IdOrder, Order, Side};
}

#[cfg(all(doctest, feature = "remote-server", feature = "remote-websocket"))]
#[doc = include_str!("../docs/devices.md")]
struct DevicesPage;
