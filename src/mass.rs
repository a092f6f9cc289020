//! The softmax weights behind `top_p_mask`, defined in integers.
//!
//! A float `exp` differs between devices in its last bits, and a float sum with its order. Either
//! could move the end of the prefix. These weights and their sums are the same everywhere.

/// The weight of a row's largest logit.
pub(crate) const TOP_WEIGHT: u32 = 1 << 31;

/// A logit this far below the largest weighs less than half a unit, so nothing.
pub(crate) const REACH: f32 = 22.0;

/// Fractional bits of a distance, once it is counted in halvings.
pub(crate) const FRACTION_BITS: u32 = 27;
pub(crate) const HALVINGS_PER_UNIT: f32 = std::f32::consts::LOG2_E * (1 << FRACTION_BITS) as f32;

/// `ln(2)^i / i!` for `i` from 8 down to 0, in units of 2^-31: the series of `2^-x`, less its
/// signs.
pub(crate) const SERIES: [u32; 9] = {
    let (mut series, mut term, mut i) = ([0; 9], TOP_WEIGHT as f64, 0);
    while i < series.len() {
        series[series.len() - 1 - i] = (term + 0.5) as u32;
        i += 1;
        term *= std::f64::consts::LN_2 / i as f64;
    }
    series
};

/// `TOP_WEIGHT * exp(-distance)`, for a distance that is not negative. A NaN weighs nothing.
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[inline(always)]
pub(crate) fn weight(distance: f32) -> u32 {
    if distance.is_nan() || distance >= REACH {
        return 0;
    }
    // Adding 2^52 leaves a whole number in the low bits, which unlike a cast is vectorised.
    let halvings =
        (f64::from((distance * HALVINGS_PER_UNIT).trunc()) + 2f64.powi(52)).to_bits() as u32;
    let fraction = u64::from(halvings << (32 - FRACTION_BITS));
    let power =
        SERIES.iter().fold(0, |sum, &term| term - ((u64::from(sum) * fraction) >> 32) as u32);
    let shift = halvings >> FRACTION_BITS;
    (power + (1 << shift >> 1)) >> shift
}

/// The share of the mass that a prefix may leave out, in units of 2^-32, for `0 < p <= 1`.
///
/// `p` is rounded down, so that 0.9 of ten equal logits is nine although the float exceeds 0.9.
pub(crate) fn spare_share(p: f64) -> u32 {
    ((p * 2f64.powi(32)) as u64).max(1).wrapping_neg() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_follow_exp() {
        assert_eq!((weight(0.0), weight(f32::INFINITY), weight(f32::NAN)), (TOP_WEIGHT, 0, 0));
        for distance in (0..230_000).map(|step| step as f32 / 10_000.0) {
            let exact = f64::from(TOP_WEIGHT) * (-f64::from(distance)).exp();
            assert!(
                (f64::from(weight(distance)) - exact).abs() <= 0.6 + 2e-6 * exact,
                "at {distance}"
            );
        }
    }
}
