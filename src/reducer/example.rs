//! Running examples for the docs of the symbolic numbers, which work only inside a reducer.

/// A doctest: the `Flag` that `$test` makes of an `entry` holds for `$count` elements of `$row`.
macro_rules! example {
    ($test:expr, $count:literal of $row:literal) => {
        concat!(
            "
```
# use burn::prelude::*;
# use burn_extra_ops::{prelude::*, reducer::*};
# struct Count(fn(Entry) -> Flag);
# impl Reducer for Count {
#     type Accumulator = Uint;
#     type Output = Uint;
#     fn start(&self) -> Uint { 0.into() }
#     fn fold(&self, n: Uint, entry: Entry) -> Uint { self.0(entry).select(n + 1, n) }
#     fn combine(&self, a: Uint, b: Uint) -> Uint { a + b }
#     fn project(&self, n: Uint, _: Uint) -> Uint { n }
# }
# let count = |row: [f32; 3], test| -> i64 {
#     Tensor::<1>::from_floats(row, &Device::flex()).reduce_with(0, &Count(test)).into_scalar()
# };
// `count` runs a reducer that counts the elements for which the flag is true.
assert_eq!(count(",
            $row,
            ", |entry| ",
            $test,
            "), ",
            $count,
            ");
```"
        )
    };
}
pub(super) use example;
