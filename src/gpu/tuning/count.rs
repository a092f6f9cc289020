//! The thresholds of the ops that count or number equal elements.

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "testing", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct CountTuning {
    /// The longest run of a row whose values one team counts.
    pub chunk: usize,
    /// Elements that a unit of a counting team takes.
    pub items: usize,
    /// A stated id bound gives a direct table when that has at most this many slots for each id.
    pub direct_slots: u64,
}

impl Default for CountTuning {
    fn default() -> Self {
        Self { chunk: 16384, items: 16, direct_slots: 4 }
    }
}
