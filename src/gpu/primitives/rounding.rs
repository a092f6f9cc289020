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

/// `a / b`. Graphics APIs allow an error of a few ulps, even in `x / x`, which `refine` removes.
#[cube]
pub fn quotient<F: Float>(a: F, b: F, #[comptime] refine: bool) -> F {
    let estimate = a / b;
    if refine {
        // Grids have one layer, which compilers do not know. They would cancel `a / b * b`.
        let hidden = select(CUBE_POS_Z == 0, b, a);
        let step = fma(-estimate, hidden, a) / b;
        // False for a zero, an infinity or a NaN, which need no help.
        select(step.abs() < estimate.abs(), estimate + step, estimate)
    } else {
        estimate
    }
}
