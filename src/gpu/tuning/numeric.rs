//! The thresholds of reductions, scans and linear algebra.

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "testing", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct NumericTuning {
    /// Overrides the number of units that shuffle values between them. 1 uses no plane ops.
    pub plane: Option<u32>,

    /// The size of a reducing cube.
    pub reduce_units: usize,
    /// Vector loads that a reducing unit has in flight, and that it makes in all on a busy device.
    pub reduce_batch: usize,
    pub reduce_loads: usize,
    /// About the cubes that long rows are split between.
    pub reduce_cubes: usize,
    /// The fewest adjacent bytes that a cube reads when it reduces or scans columns.
    pub column_bytes: usize,

    /// The largest team that scans a row, and the elements that each of its units holds.
    pub scan_units: usize,
    pub scan_items: usize,
    /// Loads that a unit holds when it scans columns.
    pub scan_column_items: usize,
    /// Overrides whether the tiles of a long row pass their totals on within one launch.
    pub chained_scan: Option<bool>,
    /// How many tiles the posting of totals then runs ahead of the scan. They should fit the cache.
    pub scan_lead: usize,
    /// Rows are not split when there are this many cubes of them.
    pub scan_cubes: usize,

    /// The most keys of a sorted row that a cube holds in shared memory.
    pub search_keys: usize,
    /// Fewer values than this in all do not repay building an index.
    pub indexed_values: usize,
    /// A node of that index: one memory sector. It holds at least four keys.
    pub node_bytes: usize,
    /// Sorted rows of more bytes than this do not stay in the cache from one probe to the next.
    pub probed_bytes: usize,

    /// The size of a cube that factors or solves several small matrices.
    pub matrix_units: usize,
    /// The largest team that factors a matrix or a panel.
    pub factor_units: usize,
    /// The most rows that one team factors or solves.
    pub factor_rows: usize,
    pub solve_rows: usize,
    /// The most columns of a matrix that is factored whole, and those of a panel of a larger one.
    pub factor_columns: usize,
    pub panel_columns: usize,
}

impl Default for NumericTuning {
    fn default() -> Self {
        Self {
            plane: None,
            reduce_units: 256,
            reduce_batch: 8,
            reduce_loads: 16,
            reduce_cubes: 512,
            column_bytes: 128,
            scan_units: 256,
            scan_items: 32,
            scan_column_items: 8,
            chained_scan: None,
            scan_lead: 128,
            scan_cubes: 256,
            search_keys: 16384,
            indexed_values: 1 << 17,
            node_bytes: 32,
            probed_bytes: 24 << 20,
            matrix_units: 128,
            factor_units: 512,
            factor_rows: 8192,
            solve_rows: 256,
            factor_columns: 128,
            panel_columns: 32,
        }
    }
}
