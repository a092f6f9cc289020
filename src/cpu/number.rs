//! Arithmetic on stored elements.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use fearless_simd::{Simd, SimdFloatElement};
use half::{bf16, f16};

use super::halves::{from_bf16, from_f16, to_bf16, to_f16};
use super::staged::Staged;
use crate::op::Factor;

pub(super) trait Number:
    Staged<<Self as Number>::Seen> + bytemuck::Pod + Send + Sync
{
    /// What long loops see in its place.
    type Seen: Number<Wide = Self::Wide, Sum = Self::Sum>;
    /// What products are computed in.
    type Wide: Copy + Send + Sync + Add<Output = Self::Wide> + Mul<Output = Self::Wide>;
    /// What long sums are kept in.
    type Sum: Copy + Default + Send + Sync + Add<Output = Self::Sum>;

    fn factor(factor: Factor) -> Self::Wide;
    fn wide(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn term(self) -> Self::Sum;
    fn round(sum: Self::Sum) -> Self;
}

/// The floats that processors compute in.
pub(super) trait Real:
    SimdFloatElement + Number<Wide = Self, Sum = f64> + Into<f64>
{
}

impl Real for f32 {}
impl Real for f64 {}

/// Any stored float.
pub(super) trait Float: Number<Wide: Real, Sum = f64> {}

impl<T: Number<Wide: Real, Sum = f64>> Float for T {}

macro_rules! numbers {
    ($($stored:ty: $seen:ty, $wide:ty, $sum:ty, $factor:expr, [$up:expr, $down:expr], [$term:expr, $round:expr];)*) => {$(
        impl Number for $stored {
            type Seen = $seen;
            type Wide = $wide;
            type Sum = $sum;

            fn factor(factor: Factor) -> $wide {
                $factor(factor)
            }

            #[inline(always)]
            fn wide(self) -> $wide {
                $up(self)
            }

            #[inline(always)]
            fn narrow(wide: $wide) -> Self {
                $down(wide)
            }

            #[inline(always)]
            fn term(self) -> $sum {
                $term(self.wide())
            }

            #[inline(always)]
            fn round(sum: $sum) -> Self {
                Self::narrow($round(sum))
            }
        }
    )*};
    ($($word:ty),*) => {
        numbers!($(
            $word: $word, Wrapping<$word>, Wrapping<$word>,
            |factor: Factor| Wrapping(factor.int() as $word),
            [Wrapping, |x: Wrapping<$word>| x.0], [same, same];
        )*);
    };
}
numbers! {
    f64: f64, f64, f64, Factor::float, [same, same], [same, same];
    f32: f32, f32, f64, single_factor, [same, same], [f64::from, single];
    f16: f32, f32, f64, single_factor, [from_f16, to_f16], [f64::from, single];
    bf16: bf16, f32, f64, single_factor, [from_bf16, to_bf16], [f64::from, single];
}
numbers!(u8, u16, u32, u64);

/// Calls a function whose one generic is the float of `dtype`, or else evaluates `other`.
macro_rules! with_float {
    ($dtype:expr, $($function:ident)::+ ($($argument:expr),*), $other:expr) => {
        match $dtype {
            burn::tensor::DType::F64 => $($function)::+::<f64>($($argument),*),
            burn::tensor::DType::F32 | burn::tensor::DType::Flex32 => {
                $($function)::+::<f32>($($argument),*)
            }
            burn::tensor::DType::F16 => $($function)::+::<half::f16>($($argument),*),
            burn::tensor::DType::BF16 => $($function)::+::<half::bf16>($($argument),*),
            _ => $other,
        }
    };
}
pub(super) use with_float;

#[inline(always)]
fn same<T>(x: T) -> T {
    x
}

#[inline(always)]
fn single(x: f64) -> f32 {
    x as f32
}

fn single_factor(factor: Factor) -> f32 {
    single(factor.float())
}

#[inline(always)]
pub(super) fn wides<T: Float, const N: usize>(simd: impl Simd, elements: &[T; N]) -> [T::Wide; N] {
    let (mut wides, mut stage) = ([T::Wide::default(); N], [0.0; N]);
    wides
        .iter_mut()
        .zip(T::seen(simd, elements, &mut stage))
        .for_each(|(wide, x)| *wide = x.wide());
    wides
}

/// The sum of products, in an order that no width of vector changes.
#[inline(always)]
pub(super) fn dot<T: Float>(simd: impl Simd, a: &[T], b: &[T]) -> T::Wide {
    /// Adds whole chunks to `sums`, and returns the rest.
    #[inline(always)]
    fn add<'a, T: Float, const N: usize>(
        simd: impl Simd,
        sums: &mut [T::Wide; N],
        [a, b]: [&'a [T]; 2],
    ) -> [&'a [T]; 2] {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<N>(), b.as_chunks::<N>());
        for (a, b) in a.iter().zip(b) {
            let (a, b) = (wides(simd, a), wides(simd, b));
            for lane in 0..N {
                sums[lane] += a[lane] * b[lane];
            }
        }
        [a_rest, b_rest]
    }
    let (zero, mut rest) = (T::Wide::default(), [a, &b[..a.len()]]);
    let mut sum = [zero];
    if a.len() >= 8 {
        let mut many = [zero; 32];
        rest = add(simd, &mut many, rest);
        // The hints keep the compiler from shaping each loop's vectors after the next additions.
        let many = std::hint::black_box(many);
        let mut few: [_; 8] =
            std::array::from_fn(|at| (many[at] + many[at + 8]) + (many[at + 16] + many[at + 24]));
        rest = add(simd, &mut few, rest);
        sum = [pairwise(std::hint::black_box(few))];
    }
    add(simd, &mut sum, rest);
    sum[0]
}

#[inline(always)]
pub(super) fn pairwise<F: Real>(x: [F; 8]) -> F {
    ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
}
