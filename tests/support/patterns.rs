//! The one matrix of data patterns, for tests and benchmarks.

use burn::tensor::{Bytes, DType, TensorData, bf16, f16};
use rayon::prelude::*;

/// Patterns that take no parameter. `ids:N` is uniform below N, and `zipf:N` is `floor(N^u) - 1`.
#[allow(dead_code)] // The benchmark takes its patterns from a table.
pub const PATTERNS: [&str; 19] = [
    "normal",
    "bits",
    "special",
    "equal",
    "few",
    "zipf:1000",
    "ids:100",
    "sorted",
    "reversed",
    "saw",
    "organ",
    "nearly",
    "heavy",
    "outlier",
    "masked",
    "nans",
    "lowbits",
    "highbits",
    "clusters",
];

/// SplitMix64, which gives each element its own stream whatever the thread count.
fn random(seed: u64, counter: u64) -> u64 {
    let z = seed
        .wrapping_mul(0x2545_f491_4f6c_dd1d)
        .wrapping_add(counter.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// The bits of the nearest value of `dtype`. Integers wrap, and infinities become their extremes.
pub fn bits_of(value: f64, dtype: DType) -> u64 {
    let top = 1u64 << (8 * dtype.size() - 1);
    match dtype {
        DType::F64 => value.to_bits(),
        DType::F32 => (value as f32).to_bits().into(),
        DType::F16 => f16::from_f64(value).to_bits().into(),
        DType::BF16 => bf16::from_f64(value).to_bits().into(),
        _ if !value.is_finite() || value.abs() > 1e19 => {
            let least = if dtype.is_int() { top } else { 0 };
            if value < 0.0 { least } else { least.wrapping_sub(1) }
        }
        _ => value as i64 as u64,
    }
}

/// Data of `pattern`, whose shape-dependent patterns run along `dim`.
pub fn generate(pattern: &str, dtype: DType, shape: &[usize], dim: usize, seed: u64) -> TensorData {
    let (name, range) = pattern
        .split_once(':')
        .map_or((pattern, 0.0), |(name, n)| (name, n.parse().expect("a number")));
    let (len, inner) = (shape[dim].max(1), shape[dim + 1..].iter().product::<usize>().max(1));
    let (width, of) = (8 * dtype.size() as u32, |value| bits_of(value, dtype));
    let scale = if dtype.is_float() { 1.0 } else { 2f64.powi(width as i32 / 2) };
    let (top, infinity) = (1u64 << (width - 1), of(f64::INFINITY));
    let element = |at: usize| {
        let (a, b) = (random(seed, 2 * at as u64), random(seed, 2 * at as u64 + 1));
        let unit = |bits: u64| ((bits >> 11) as f64 + 0.5) / (1u64 << 53) as f64;
        let normal =
            || (-2.0 * unit(a).ln()).sqrt() * (std::f64::consts::TAU * unit(b)).cos() * scale;
        let (column, rare) = (at / inner % len, b % 100 == 0);
        match name {
            "normal" => of(normal()),
            "uniform" => of(unit(a) * scale),
            "bits" => a,
            "special" => {
                let magnitudes = [
                    0,
                    0,
                    1,
                    2,
                    infinity,
                    infinity.wrapping_add(1),
                    infinity - 1,
                    top - 1,
                    of(1.0),
                ];
                magnitudes[a as usize % magnitudes.len()] ^ (b & top)
            }
            "equal" => of(7.0),
            "few" => of([-3.0, 0.0, 1.1, 2.0, 100.7][a as usize % 5]),
            "ids" => of((unit(a) * range).floor()),
            "zipf" => of(f64::powf(range, unit(a)).floor() - 1.0),
            "sorted" => of(column as f64),
            "reversed" => of((len - column) as f64),
            "saw" => of((column % 64) as f64),
            "organ" => of(column.min(len - column) as f64),
            "nearly" => of(if rare { (unit(a) * len as f64).floor() } else { column as f64 }),
            "heavy" => of((std::f64::consts::PI * (unit(a) - 0.5)).tan().powi(3)),
            "outlier" => of(if column == len / 3 { 1e30 } else { normal() }),
            "masked" => of(if rare { normal() } else { f64::NEG_INFINITY }),
            "nans" if b % 3 == 0 => infinity | (a & !infinity) | 1,
            "nans" => of(normal()),
            "lowbits" => of(1.0) + a % 1000,
            "highbits" => a << (width - width.min(20) / 2),
            "clusters" => of([-1e4, 1.0, 3e3][b as usize % 3]).wrapping_add(a % 4096),
            _ => panic!("no pattern is called {pattern}"),
        }
    };
    let count = shape.iter().product();
    from_bits((0..count).into_par_iter().with_min_len(1 << 14).map(element), dtype, shape)
}

/// Data with the low bits of each word. Bools take the lowest alone.
pub fn from_bits(
    bits: impl IndexedParallelIterator<Item = u64>,
    dtype: DType,
    shape: &[usize],
) -> TensorData {
    let bits = bits.map(|bits| if dtype.is_bool() { bits & 1 } else { bits });
    let bytes = match dtype.size() {
        1 => Bytes::from_elems(bits.map(|bits| bits as u8).collect()),
        2 => Bytes::from_elems(bits.map(|bits| bits as u16).collect()),
        4 => Bytes::from_elems(bits.map(|bits| bits as u32).collect()),
        _ => Bytes::from_elems(bits.collect()),
    };
    TensorData::from_bytes(bytes, shape.to_vec(), dtype)
}
