//! The thresholds of the ops that count or number equal elements.

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "testing", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct CountTuning {
    /// The longest run of a row whose values one team counts.
    pub chunk: usize,
    /// Elements that a unit of a counting team takes.
    pub items: usize,
    /// Longer rows of up to this many elements in all merge their counts in a hash table.
    pub merged_elements: usize,
    /// The elements whose census is taken at once, in whole rows. Its scratch is several times their size.
    pub census_elements: usize,
    /// The most words of a row of bools that one cube reads while the device has room for more.
    pub majority_words: usize,

    /// Up to this many elements, `unique` sorts at once. Looking for codes takes more launches.
    pub sorted_elements: usize,
    /// The most codes that a table of counts has.
    pub table_codes: usize,
    /// The shared counters of a tallying cube.
    pub tally_words: usize,
    /// The device's processors, each of which runs one such cube at a time.
    pub processors: usize,
    /// How often a kernel may read its input in order to keep its target in shared memory.
    pub reads: usize,
    /// From this many elements on, random writes are staged by their target.
    pub staged_elements: usize,
    /// The most windows of shared memory that the inverse of a `unique` picks from one bucket.
    pub windows: usize,
    /// Bytes that the cache holds while other data streams through it.
    pub cached_bytes: usize,

    /// A stated id bound gives a direct table when that has at most this many slots for each id.
    pub direct_slots: u64,
    /// With more ids than this, ascending compaction checks whether a bitmap can replace the sort.
    pub surveyed_ids: usize,
}

impl Default for CountTuning {
    fn default() -> Self {
        Self {
            chunk: 16384,
            items: 16,
            merged_elements: 1 << 20,
            census_elements: 1 << 28,
            majority_words: 1 << 17,
            sorted_elements: 1 << 21,
            table_codes: 1 << 23,
            tally_words: 56 << 10,
            processors: 132,
            reads: 4,
            staged_elements: 1 << 22,
            windows: 16,
            cached_bytes: 24 << 20,
            direct_slots: 3,
            surveyed_ids: 1 << 16,
        }
    }
}
