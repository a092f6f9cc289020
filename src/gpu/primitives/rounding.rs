//! Float arithmetic that rounds the same on every backend.

use cubecl::prelude::*;

/// Hides `value`, whose bits are a `W`, behind a run-time `zero`. Compilers would otherwise fuse or
/// reorder the operations around it, each in their own way.
#[cube]
pub fn rounded<A: Numeric, W: Int, N: Size>(value: Vector<A, N>, zero: u32) -> Vector<A, N> {
    Vector::<A, N>::reinterpret(
        Vector::<W, N>::reinterpret(value) ^ Vector::<W, N>::cast_from(zero),
    )
}
