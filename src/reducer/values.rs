//! The symbolic numbers that a reducer computes with.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::Values;
use super::example::example;
use super::program::{Binary, Constant, Kind, Relation, Step, Unary};
use super::tape::{Value, apply};

/// A float: an f64 for an f64 tensor, and otherwise an f32. As an output it is rounded to the
/// tensor's dtype.
///
/// It has `+`, `-`, `*` and `/`, with another `Real` or an `f64` on the right.
#[doc = example!("(entry.value * entry.value - 1.0).greater(0.0)", 1 of "[0.0, 1.0, 2.0]")]
///
/// # Panics
///
/// As all symbolic numbers do, on arithmetic outside the call of the reducer's method that made
/// its operands.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub(super) Value);

/// An index or a count of 32 bits. As an output it has the device's int dtype.
///
/// It has wrapping `+`, `-` and `*`, with another `Uint` or a `u32` on the right.
#[doc = example!("(entry.index * 2 + 1).lower(4)", 2 of "[0.0, 1.0, 2.0]")]
#[derive(Clone, Copy, Debug)]
pub struct Uint(pub(super) Value);

/// An element's place in the [one order](crate::Order), for any dtype. Keys can only be compared.
#[doc = example!("entry.key.lower(Key::HIGHEST)", 3 of "[0.0, 1.0, 2.0]")]
#[derive(Clone, Copy, Debug)]
pub struct Key(pub(super) Value);

/// The result of a comparison. It has `&`, `|` and `!`, and [`select`](Self::select) stands in for
/// `if`.
#[doc = example!("entry.value.greater(0.0) & !entry.index.equal(2)", 1 of "[0.0, 1.0, 2.0]")]
#[derive(Clone, Copy, Debug)]
pub struct Flag(pub(super) Value);

/// An output that copies one element of the row, bit for bit.
///
/// ```
/// # use burn::prelude::*;
/// # use burn_extra_ops::{prelude::*, reducer::*};
/// struct LastPositive;
///
/// impl Reducer for LastPositive {
///     type Accumulator = Uint;
///     type Output = Chosen;
///
///     fn start(&self) -> Uint { 0.into() }
///     fn fold(&self, at: Uint, entry: Entry) -> Uint {
///         entry.value.greater(0.0).select(entry.index, at)
///     }
///     fn combine(&self, a: Uint, b: Uint) -> Uint { a.max(b) }
///     fn project(&self, at: Uint, _len: Uint) -> Chosen { Chosen::at(at) }
/// }
///
/// let x = Tensor::<1>::from_floats([4.0, 2.5, -1.0], &Device::flex());
/// assert_eq!(x.reduce_with(0, &LastPositive).into_data(), [2.5f32].into());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Chosen(pub(super) Value);

/// One element of a row, as [`fold`](super::Reducer::fold) sees it. Unused fields cost nothing.
#[doc = example!("entry.value.equal(entry.index.real())", 2 of "[0.0, 5.0, 2.0]")]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its value. Only a Float tensor has one.
    pub value: Real,
    /// Its place in the one order.
    pub key: Key,
    /// Its index in the row.
    pub index: Uint,
}

fn binary(op: Binary, kind: Kind, a: Value, b: Value) -> Value {
    apply([a, b], |[a, b]| Step::Binary(op, kind, a, b))
}

fn compare(relation: Relation, kind: Kind, a: Value, b: Value) -> Flag {
    Flag(apply([a, b], |[a, b]| Step::Compare(relation, kind, a, b)))
}

macro_rules! ordered {
    ($($name:ident: $a:literal $b:literal, $lt:literal $le:literal $gt:literal $ge:literal $eq:literal;)*) => {$(
        /// A `Real` that is NaN makes every comparison false, and is passed over by `min` and `max`.
        impl $name {
            /// `self < other`
            #[doc = example!(concat!($a, ".lower(", $b, ")"), $lt of "[0.0, 1.0, 2.0]")]
            pub fn lower(self, other: impl Into<Self>) -> Flag {
                compare(Relation::Lower, Kind::$name, self.0, other.into().0)
            }

            /// `self <= other`
            #[doc = example!(concat!($a, ".lower_equal(", $b, ")"), $le of "[0.0, 1.0, 2.0]")]
            pub fn lower_equal(self, other: impl Into<Self>) -> Flag {
                compare(Relation::LowerEqual, Kind::$name, self.0, other.into().0)
            }

            /// `self > other`
            #[doc = example!(concat!($a, ".greater(", $b, ")"), $gt of "[0.0, 1.0, 2.0]")]
            pub fn greater(self, other: impl Into<Self>) -> Flag {
                other.into().lower(self)
            }

            /// `self >= other`
            #[doc = example!(concat!($a, ".greater_equal(", $b, ")"), $ge of "[0.0, 1.0, 2.0]")]
            pub fn greater_equal(self, other: impl Into<Self>) -> Flag {
                other.into().lower_equal(self)
            }

            /// `self == other`
            #[doc = example!(concat!($a, ".equal(", $b, ")"), $eq of "[0.0, 1.0, 2.0]")]
            pub fn equal(self, other: impl Into<Self>) -> Flag {
                compare(Relation::Equal, Kind::$name, self.0, other.into().0)
            }

            /// The smaller of the two.
            #[doc = example!(concat!($a, ".min(", $b, ").equal(", $a, ")"), $le of "[0.0, 1.0, 2.0]")]
            pub fn min(self, other: impl Into<Self>) -> Self {
                Self(binary(Binary::Min, Kind::$name, self.0, other.into().0))
            }

            /// The larger of the two.
            #[doc = example!(concat!($a, ".max(", $b, ").equal(", $a, ")"), $ge of "[0.0, 1.0, 2.0]")]
            pub fn max(self, other: impl Into<Self>) -> Self {
                Self(binary(Binary::Max, Kind::$name, self.0, other.into().0))
            }
        }
    )*};
}
// For the examples: two operands, and how many elements of the row pass each comparison.
ordered! {
    Real: "entry.value" "1.0", 1 2 1 2 1;
    Uint: "entry.index" "1", 1 2 1 2 1;
    Key: "entry.key" "Key::HIGHEST", 3 3 0 0 0;
}

macro_rules! operators {
    ($name:ident as $kind:ident: $($operator:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<$name>> $operator<T> for $name {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self(binary(Binary::$op, Kind::$kind, self.0, other.into().0))
            }
        }
    )*};
}
operators!(Real as Real: Add add Add, Sub sub Sub, Mul mul Mul);
operators!(Uint as Uint: Add add Add, Sub sub Sub, Mul mul Mul);
operators!(Flag as Uint: BitAnd bitand Min, BitOr bitor Max);

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        Self(Value::Constant(Constant::Real(value)))
    }
}

impl From<u32> for Uint {
    fn from(value: u32) -> Self {
        Self(Value::Constant(Constant::Uint(value)))
    }
}

impl From<bool> for Flag {
    fn from(value: bool) -> Self {
        Self(Value::Constant(Constant::Uint(value.into())))
    }
}

impl<T: Into<Real>> Div<T> for Real {
    type Output = Self;

    fn div(self, other: T) -> Self {
        Self(apply([self.0, other.into().0], |[a, b]| Step::Divide(a, b)))
    }
}

impl Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl Not for Flag {
    type Output = Self;

    fn not(self) -> Self {
        self.select(false.into(), true.into())
    }
}

impl Real {
    fn unary(self, op: Unary) -> Self {
        Self(apply([self.0], |[a]| Step::Unary(op, a)))
    }

    /// The magnitude.
    #[doc = example!("entry.value.abs().equal(2.0)", 2 of "[-2.0, 1.0, 2.0]")]
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The square root.
    #[doc = example!("entry.value.sqrt().equal(3.0)", 1 of "[1.0, 3.0, 9.0]")]
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// `e` to this power. On wgpu it has the range and precision of an f32.
    #[doc = example!("entry.value.exp().greater(2.5)", 2 of "[0.0, 1.0, 2.0]")]
    pub fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The natural logarithm. On wgpu it has the range and precision of an f32.
    #[doc = example!("entry.value.ln().greater(0.5)", 1 of "[0.0, 1.0, 2.0]")]
    pub fn ln(self) -> Self {
        self.unary(Unary::Ln)
    }

    /// Whether this is a NaN.
    #[doc = example!("entry.value.is_nan()", 1 of "[f32::NAN, 1.0, 2.0]")]
    pub fn is_nan(self) -> Flag {
        Flag(apply([self.0], |[a]| Step::IsNan(Kind::Real, a)))
    }
}

impl Uint {
    /// The nearest `Real`.
    #[doc = example!("(entry.index.real() / 2.0).equal(0.5)", 1 of "[0.0, 1.0, 2.0]")]
    pub fn real(self) -> Real {
        Real(apply([self.0], |[a]| Step::ToReal(a)))
    }
}

impl Key {
    /// No element's key is lower. An integer's or a bool's can be equal.
    #[doc = example!("entry.key.greater_equal(Key::LOWEST)", 3 of "[0.0, 1.0, 2.0]")]
    pub const LOWEST: Self = Self(Value::Constant(Constant::LowestKey));
    /// No element's key is greater. An integer's can be equal.
    #[doc = example!("entry.key.lower_equal(Key::HIGHEST)", 3 of "[f32::NAN, 1.0, 2.0]")]
    pub const HIGHEST: Self = Self(Value::Constant(Constant::HighestKey));

    /// Whether this is the key of a NaN.
    #[doc = example!("entry.key.is_nan()", 1 of "[f32::NAN, 1.0, 2.0]")]
    pub fn is_nan(self) -> Flag {
        Flag(apply([self.0], |[a]| Step::IsNan(Kind::Key, a)))
    }
}

impl Flag {
    /// `yes` where this is true, and otherwise `no`. Both are computed.
    #[doc = example!("entry.value.is_nan().select(2.0.into(), entry.value).equal(2.0)", 2 of "[f32::NAN, 1.0, 2.0]")]
    pub fn select<V: Values>(self, yes: V, no: V) -> V {
        let mut pairs = yes.to_vec().into_iter().zip(no.to_vec());
        V::build(&mut || {
            let (yes, no) = pairs.next().expect("both have one type");
            apply([self.0, yes, no], |[flag, yes, no]| Step::Select(flag, yes, no))
        })
    }
}

impl Chosen {
    /// The row's element at `index`, or its last if `index` lies beyond that. [`Chosen`] has an
    /// example.
    pub fn at(index: Uint) -> Self {
        Self(index.0)
    }
}
