//! The thresholds of reductions, scans and linear algebra.

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "testing", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct NumericTuning {}
