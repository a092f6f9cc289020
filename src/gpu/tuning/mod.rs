//! Every number that a plan depends on, as plain data. The defaults were measured on an H100.

mod count;
mod numeric;

use cubecl::client::Client;

pub use count::CountTuning;
pub use numeric::NumericTuning;

/// The limits and thresholds of the plans. Tests change them to force each strategy and fallback.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "testing", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Tuning {
    /// Shared memory that a cube may use. The device's own limit also applies, here and below.
    pub shared_bytes: usize,
    /// Units in a cube.
    pub units: usize,
    /// Cubes along one axis of a launch.
    pub cubes_per_axis: usize,
    /// Buffers that one kernel may bind.
    pub bindings: usize,
    /// The size of a buffer.
    pub buffer_bytes: u64,
    /// Makes the device refuse one launch, or one allocation, after this many others.
    #[cfg(feature = "testing")]
    pub failing_launch: Option<usize>,
    #[cfg(feature = "testing")]
    pub failing_allocation: Option<usize>,
    /// Computes offsets in 64 bits even for small tensors, where the device can.
    pub wide_addresses: bool,
    /// About the number of cubes that keep the device busy.
    pub busy_cubes: usize,

    /// Rounds of merging that a tile spends on its fullest bin. Beyond them, the bitonic network is
    /// quicker.
    pub merge_rounds: u32,
    /// Rounds of neighbour swaps that a tile tries before it pays for another pass of the network.
    pub repair_rounds: u32,
    /// The largest tile that sorts whole rows.
    pub row_tile: usize,
    /// The tile that takes several short rows, and the slots that each of its units holds on a busy
    /// device. `None` leaves them to the plan.
    pub staged_tile: Option<usize>,
    pub staged_items: Option<usize>,
    /// The slots of a unit in any other tile.
    pub tile_items: usize,
    /// The tile that sorts a part of a row.
    pub part_tile: usize,
    /// Each part reads its whole row. That pays while they read this many elements in all, and no cube
    /// more than the second number.
    pub reread_elements: usize,
    pub parted_row: usize,
    /// Keys of up to this many bytes are sorted by their digits.
    pub most_digits: u32,
    /// The tile of a counting pass, and the most cubes that it gives a row.
    pub digit_tile: usize,
    pub most_stretches: usize,
    /// Up to this many elements, strided access costs less than the launches that transpose them.
    pub strided_elements: usize,
    /// The tile that sorts the buckets of a long row.
    pub bucket_tile: usize,
    /// The expected size of a bucket, in percent of its tile. One that overflows costs triple.
    pub bucket_fill: usize,
    /// Samples behind each splitter.
    pub oversampling: usize,
    /// Buckets that one partition makes of a segment.
    pub fan_out: usize,
    /// The size of a partitioning cube, and about how many of them a launch has.
    pub partition_units: usize,
    pub partition_cubes: usize,

    /// The longest row that one unit ranks or counts by comparing all pairs.
    pub unit_row: usize,
    /// The largest team that selects from one row.
    pub team_units: usize,
    /// Keys that a unit of a selecting team holds in registers.
    pub team_items: usize,
    /// The same two for top-p.
    pub weighing_units: usize,
    pub weighing_items: usize,
    /// The most cubes that share a row of top-p.
    pub weighing_parts: usize,
    /// The longest of many rows that one team takes even if it must read it again, from the cache.
    pub reread_row: usize,
    /// The largest k that a team puts in order by counting, and how many steps of that it affords for
    /// each element.
    pub few_k: usize,
    pub counting_steps: usize,
    /// Elements that a unit of such a team reads.
    pub few_items: usize,
    /// Columns that one cube of such teams takes.
    pub few_columns: usize,
    /// The shortest row whose start is quicker to find by a sample than by sorting it all.
    pub leading_row: usize,
    /// Above one element in this many of a long row, an unsorted top-k is listed without any sort.
    pub listed_share: usize,
    /// Keys that a unit of a filter holds.
    pub filter_items: usize,
    /// Samples that bracket a rank in a long row.
    pub bracket_samples: usize,
    /// Many rows of `n` take only this many times the square root of `n` samples each.
    pub sample_factor: usize,
    /// Standard deviations of room around the bracket. At 4.5 about 1 row in 100,000 misses it.
    pub bracket_margin: f32,

    pub count: CountTuning,
    pub numeric: NumericTuning,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            shared_bytes: usize::MAX,
            units: 1024,
            cubes_per_axis: usize::MAX,
            bindings: 66,
            buffer_bytes: u64::MAX,
            #[cfg(feature = "testing")]
            failing_launch: None,
            #[cfg(feature = "testing")]
            failing_allocation: None,
            wide_addresses: false,
            busy_cubes: 1024,
            merge_rounds: 12,
            repair_rounds: 8,
            part_tile: 8192,
            reread_elements: 1 << 24,
            parted_row: 1 << 18,
            most_digits: 2,
            digit_tile: 4096,
            most_stretches: 264,
            strided_elements: 1 << 19,
            row_tile: 16384,
            staged_tile: None,
            staged_items: None,
            tile_items: 16,
            bucket_tile: 4096,
            bucket_fill: 70,
            oversampling: 48,
            fan_out: 256,
            partition_units: 256,
            partition_cubes: 8192,
            unit_row: 32,
            team_units: 512,
            team_items: 32,
            weighing_units: 1024,
            weighing_items: 16,
            weighing_parts: 16,
            reread_row: 32768,
            few_k: 128,
            counting_steps: 8,
            few_items: 64,
            few_columns: 16,
            leading_row: 8192,
            listed_share: 16,
            filter_items: 16,
            bracket_samples: 8192,
            sample_factor: 2,
            bracket_margin: 4.5,
            count: CountTuning::default(),
            numeric: NumericTuning::default(),
        }
    }
}

#[cfg(feature = "testing")]
pub static FORCED: std::sync::RwLock<Option<Tuning>> = std::sync::RwLock::new(None);

impl Tuning {
    pub(super) fn for_device(client: &Client) -> Self {
        #[cfg(feature = "testing")]
        let tuning = FORCED.read().expect("no writer panics").unwrap_or_default();
        #[cfg(not(feature = "testing"))]
        let tuning = Self::default();
        let hardware = &client.properties().hardware;
        let units = hardware.max_units_per_cube.min(hardware.max_cube_dim.0);
        Self {
            shared_bytes: tuning.shared_bytes.min(hardware.max_shared_memory_size),
            units: tuning.units.min(1 << units.ilog2()),
            cubes_per_axis: tuning.cubes_per_axis.min(hardware.max_cube_count.0 as usize),
            bindings: tuning.bindings.min(hardware.max_bindings as usize),
            buffer_bytes: tuning.buffer_bytes.min(client.properties().memory.max_page_size),
            ..tuning
        }
    }

    /// About the cubes of the largest size that the device runs at once.
    pub(super) fn large_cubes(&self) -> usize {
        self.busy_cubes / 4
    }

    /// With fewer of those, so many processors idle that rows are better split.
    pub(super) fn fewest_large_cubes(&self) -> usize {
        self.busy_cubes / 10
    }

    /// The largest power of two up to `most` whose cube, of `shared_bytes(size)`, fits the device.
    pub(super) fn fitting(&self, most: usize, shared_bytes: impl Fn(usize) -> usize) -> usize {
        let mut size = 1 << most.ilog2();
        while size > 1 && shared_bytes(size) > self.shared_bytes {
            size /= 2;
        }
        size
    }
}
