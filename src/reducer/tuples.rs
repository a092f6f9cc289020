//! Accumulators and outputs made of several symbolic numbers.

use burn::backend::DispatchTensor;
use burn::tensor::{Float, Int, Tensor, kind::Basic};

use super::program::Yield;
use super::tape::Value;
use super::{Chosen, Flag, Key, Real, Uint};

/// A [`Real`], [`Uint`], [`Key`] or [`Flag`], or a tuple of up to four `Values`. Tuples nest.
///
/// ```
/// # use burn_extra_ops::reducer::*;
/// fn either<V: Values>(flag: Flag, a: V, b: V) -> V {
///     flag.select(a, b)
/// }
/// let _ = either::<(Real, (Key, Uint))>;
/// ```
pub trait Values: Copy {
    #[doc(hidden)]
    fn build(next: &mut dyn FnMut() -> Value) -> Self;

    #[doc(hidden)]
    fn append(self, values: &mut Vec<Value>);

    #[doc(hidden)]
    fn to_vec(self) -> Vec<Value> {
        let mut values = Vec::new();
        self.append(&mut values);
        values
    }
}

/// A [`Real`], [`Uint`] or [`Chosen`], or a tuple of `Outputs`.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::reducer::*;
/// type Found = <(Chosen, Uint) as Outputs>::Tensors<2, Bool>;
/// let _: fn(Found) -> (Tensor<2, Bool>, Tensor<2, Int>) = |tensors| tensors;
/// ```
pub trait Outputs {
    /// The tensors that these outputs give for an input of rank `D` and kind `K`, in the same
    /// nesting.
    type Tensors<const D: usize, K: Basic>;

    #[doc(hidden)]
    fn list(self, outputs: &mut Vec<(Value, Yield)>);

    #[doc(hidden)]
    fn tensors<const D: usize, K: Basic>(
        next: &mut dyn FnMut() -> DispatchTensor,
    ) -> Self::Tensors<D, K>;
}

macro_rules! single_values {
    ($($name:ident),*) => {$(
        impl Values for $name {
            fn build(next: &mut dyn FnMut() -> Value) -> Self {
                Self(next())
            }

            fn append(self, values: &mut Vec<Value>) {
                values.push(self.0);
            }
        }
    )*};
}
single_values!(Real, Uint, Key, Flag);

macro_rules! single_outputs {
    ($K:ident: $($name:ident => $kind:ty),*) => {$(
        impl Outputs for $name {
            type Tensors<const D: usize, $K: Basic> = Tensor<D, $kind>;

            fn list(self, outputs: &mut Vec<(Value, Yield)>) {
                outputs.push((self.0, Yield::$name));
            }

            fn tensors<const D: usize, $K: Basic>(
                next: &mut dyn FnMut() -> DispatchTensor,
            ) -> Tensor<D, $kind> {
                Tensor::from_dispatch(next())
            }
        }
    )*};
}
single_outputs!(K: Real => Float, Uint => Int, Chosen => K);

impl Values for () {
    fn build(_: &mut dyn FnMut() -> Value) {}

    fn append(self, _: &mut Vec<Value>) {}
}

macro_rules! tuples {
    ($(($($T:ident $at:tt),*))*) => {$(
        impl<$($T: Values),*> Values for ($($T,)*) {
            fn build(next: &mut dyn FnMut() -> Value) -> Self {
                ($($T::build(next),)*)
            }

            fn append(self, values: &mut Vec<Value>) {
                $(self.$at.append(values);)*
            }
        }

        impl<$($T: Outputs),*> Outputs for ($($T,)*) {
            type Tensors<const D: usize, K: Basic> = ($($T::Tensors<D, K>,)*);

            fn list(self, outputs: &mut Vec<(Value, Yield)>) {
                $(self.$at.list(outputs);)*
            }

            fn tensors<const D: usize, K: Basic>(
                next: &mut dyn FnMut() -> DispatchTensor,
            ) -> Self::Tensors<D, K> {
                ($($T::tensors::<D, K>(next),)*)
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, E 3));
