//! How far a random sample can mislead.

use cubecl::prelude::*;

use super::bits::NONE;

/// How far a count of this `variance` seldom strays, for plans. It allows for [`bounding_rank`]'s
/// rounding.
pub fn spread(variance: f64, margin: f64) -> f64 {
    margin * variance.sqrt() + margin * margin / 6.0 + 2.0
}

/// The rank among `samples` samples that lies `above`, or else below, the first `share` of the row,
/// by `margin` standard deviations. `NONE` if that is outside the sample.
#[cube]
pub fn bounding_rank(samples: u32, share: f32, margin: f32, above: bool) -> u32 {
    let count = f32::cast_from(samples);
    // The constant term covers the long tail of small counts.
    let deviation = f32::sqrt(max(count * share * (1.0 - share), 0.0f32));
    let spread = margin * deviation + margin * margin / 6.0 + 1.0;
    let rank = count * share + select(above, spread, -spread);
    select(rank >= 0.0 && rank < count, u32::cast_from(max(rank, 0.0f32)), NONE)
}
