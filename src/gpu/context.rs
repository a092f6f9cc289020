//! What every op needs from the device: memory and launches.

use std::cell::{Cell, OnceCell};
use std::hash::BuildHasher;

use burn::tensor::DType;
use burn_cubecl::CubeDevice;
use burn_cubecl::tensor::CubeTensor;
use cubecl::client::Client;
use cubecl::ir::{AddressType, ElemType, UIntKind};
use cubecl::prelude::{BufferArg, CubeCount, CubeDim};
use cubecl::server::Handle;

use super::queue::Queue;
use super::tuning::Tuning;
use crate::op::Spec;

/// The most bytes that each op has held at once, summed over all ops.
#[cfg(feature = "testing")]
pub(crate) static ALLOCATED: std::sync::atomic::AtomicUsize =
    std::sync::atomic::AtomicUsize::new(0);

/// The device, for the length of one op.
pub(super) struct Gpu {
    pub client: Client,
    device: CubeDevice,
    pub tuning: Tuning,
    /// Present for an op that the host will wait for, whose launches are handed over one by one.
    pub queue: Option<Queue>,
    /// The length of the longest buffer so far, which decides the width of offsets.
    longest: Cell<usize>,
    unused: OnceCell<Buffer>,
    #[cfg(feature = "testing")]
    ledger: Ledger,
}

/// Device memory as plain unsigned words of `width` bytes.
#[derive(Clone)]
pub(super) struct Buffer {
    pub handle: Handle,
    pub len: usize,
    pub width: usize,
    /// Whether the words are 16 bits wide on a device without such an integer. Only
    /// [`Elements`](super::primitives::elements::Elements) and `Target` can reach those.
    pub halves: bool,
    #[cfg(feature = "testing")]
    pub _lease: Option<std::rc::Rc<usize>>,
}

/// The sizes of an op's allocations, each held for as long as a buffer shares its count.
#[cfg(feature = "testing")]
#[derive(Default)]
struct Ledger {
    leases: std::cell::RefCell<Vec<std::rc::Rc<usize>>>,
    peak: Cell<usize>,
}

#[cfg(feature = "testing")]
impl Ledger {
    fn lease(&self, bytes: usize) -> std::rc::Rc<usize> {
        let (lease, mut leases) = (std::rc::Rc::new(bytes), self.leases.borrow_mut());
        leases.retain(|lease| std::rc::Rc::strong_count(lease) > 1);
        leases.push(lease.clone());
        let rise =
            leases.iter().map(|bytes| **bytes).sum::<usize>().saturating_sub(self.peak.get());
        self.peak.set(self.peak.get() + rise);
        ALLOCATED.fetch_add(rise, std::sync::atomic::Ordering::Relaxed);
        lease
    }
}

/// Counts down to a failure that a test has asked for.
#[cfg(feature = "testing")]
fn is_due(countdown: fn(&mut Tuning) -> &mut Option<usize>) -> bool {
    let mut forced = super::tuning::FORCED.write().expect("no writer panics");
    let Some(left) = forced.as_mut().map(countdown) else { return false };
    std::mem::replace(left, left.and_then(|left| left.checked_sub(1))) == Some(0)
}

impl Buffer {
    pub fn arg(&self) -> BufferArg {
        // SAFETY: `Gpu::buffer` derives `len` from the size of the handle.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.len) }
    }

    pub fn word(&self) -> ElemType {
        word(if self.halves { 4 } else { self.width })
    }

    /// The type that holds this buffer's elements in registers.
    pub fn key(&self) -> ElemType {
        word(self.key_width())
    }

    pub fn key_width(&self) -> usize {
        self.width.max(4)
    }
}

pub(super) fn word(width: usize) -> ElemType {
    ElemType::UInt(match width {
        1 => UIntKind::U8,
        2 => UIntKind::U16,
        4 => UIntKind::U32,
        _ => UIntKind::U64,
    })
}

impl Gpu {
    pub fn new(tensor: &CubeTensor) -> Self {
        let tuning = Tuning::for_device(&tensor.client);
        Self {
            client: tensor.client.clone(),
            device: tensor.device.clone(),
            tuning,
            queue: None,
            longest: Cell::new(0),
            unused: OnceCell::new(),
            #[cfg(feature = "testing")]
            ledger: Ledger::default(),
        }
    }

    /// A dense tensor. Burn's usual constructors pad rows on CUDA.
    pub fn empty(&self, spec: &Spec) -> CubeTensor {
        let bytes = spec.shape.num_elements() * spec.dtype.size();
        #[cfg(feature = "testing")]
        ALLOCATED.fetch_add(bytes, std::sync::atomic::Ordering::Relaxed);
        self.tensor(self.allocate(bytes), spec)
    }

    /// The dense tensor that starts `offset` bytes into `handle`, a multiple of
    /// [`Self::alignment`].
    pub fn view(&self, handle: &Handle, offset: usize, spec: &Spec) -> CubeTensor {
        let bytes = spec.shape.num_elements() * spec.dtype.size();
        if bytes == 0 {
            return self.empty(spec);
        }
        let after = handle.size_in_used() - (offset + bytes) as u64;
        let after = after - after % self.alignment() as u64;
        self.tensor(handle.clone().offset_start(offset as u64).offset_end(after), spec)
    }

    pub fn alignment(&self) -> usize {
        self.client.properties().memory.alignment as usize
    }

    fn tensor(&self, handle: Handle, spec: &Spec) -> CubeTensor {
        CubeTensor::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            spec.shape.clone(),
            handle,
            spec.dtype,
        )
    }

    fn allocate(&self, bytes: usize) -> Handle {
        let limit = self.tuning.buffer_bytes;
        assert!(
            bytes as u64 <= limit,
            "burn-extra-ops needs a buffer of {bytes} bytes, and the device's limit is {limit}"
        );
        let handle = self.request(bytes);
        // CubeCL forgets why a buffer is missing once a kernel needs it. Asking takes a round trip
        // to the device's thread, which only a large buffer repays.
        if bytes as u64 > limit / 16
            && let Err(error) = self.client.check([&handle])
        {
            panic!("burn-extra-ops needs {bytes} bytes, and the device is out of memory: {error}");
        }
        handle
    }

    fn request(&self, bytes: usize) -> Handle {
        #[cfg(feature = "testing")]
        if is_due(|tuning| &mut tuning.failing_allocation) {
            const TOO_MANY: u64 = 1 << 44;
            return self.client.empty(TOO_MANY as usize).offset_end(TOO_MANY - bytes as u64);
        }
        self.client.empty(bytes)
    }

    /// Uninitialised memory. Never empty, as an empty buffer cannot be bound.
    pub fn scratch(&self, len: usize, width: usize) -> Buffer {
        let bytes = (len.max(1) * width).next_multiple_of(4);
        Buffer {
            #[cfg(feature = "testing")]
            _lease: Some(self.ledger.lease(bytes)),
            ..self.buffer(self.allocate(bytes), width)
        }
    }

    /// What to bind for an argument that a kernel will not touch. Browsers refuse a buffer that is
    /// bound twice if it is written.
    pub fn unused(&self) -> Buffer {
        self.unused.get_or_init(|| self.scratch(2, 4)).clone()
    }

    pub fn buffer(&self, handle: Handle, width: usize) -> Buffer {
        let len = (handle.size_in_used() as usize).div_ceil(width);
        if len == 0 {
            return self.scratch(1, width);
        }
        self.longest.set(self.longest.get().max(len));
        Buffer {
            handle,
            len,
            width,
            halves: width == 2 && !self.supports(word(2)),
            #[cfg(feature = "testing")]
            _lease: None,
        }
    }

    pub fn supports(&self, ty: ElemType) -> bool {
        self.client.properties().supports_type(ty)
    }

    /// The width of the words that kernels hold `dtype` in. WGSL has f16 but no 16-bit integer.
    pub fn word_width(&self, dtype: DType) -> usize {
        if dtype.size() < 4 && !self.supports(word(dtype.size())) { 4 } else { dtype.size() }
    }

    /// Half the 32-bit range stays free for the offsets that a last, partial cube computes.
    pub fn address_type(&self) -> AddressType {
        let wide = self.longest.get() > i32::MAX as usize || self.tuning.wide_addresses;
        match wide && self.client.properties().supports_address(AddressType::U64) {
            true => AddressType::U64,
            false => AddressType::U32,
        }
    }

    /// At least `cubes` cubes, so kernels must check `CUBE_POS`.
    pub fn grid(&self, cubes: usize) -> CubeCount {
        let lines = cubes.div_ceil(self.tuning.cubes_per_axis).max(1);
        CubeCount::Static(cubes.div_ceil(lines).max(1) as u32, lines as u32, 1)
    }

    pub fn cube(&self, units: usize) -> CubeDim {
        #[cfg(feature = "testing")]
        if is_due(|tuning| &mut tuning.failing_launch) {
            const TOO_MANY: u32 = 1 << 12;
            return CubeDim::new_3d(units as u32, 1, TOO_MANY);
        }
        CubeDim::new_1d(units as u32)
    }

    /// The size of a cube whose units share nothing or little.
    pub fn plain_units(&self) -> usize {
        self.tuning.units.min(256)
    }
}

/// Seeds samples and hashes, so that no fixed input is slow. Results never depend on it.
pub(super) fn seed() -> u32 {
    std::hash::RandomState::new().hash_one(()) as u32
}

/// Launches `kernel(arguments)` on `cubes` cubes of `units` units.
macro_rules! launch {
    ($gpu:expr, $cubes:expr, $units:expr, $kernel:ident($($argument:expr),* $(,)?)) => {{
        let (grid, units) = ($gpu.grid($cubes), $gpu.cube($units as usize));
        // SAFETY: every kernel guards its own indices, as CUDA checks none even in a checked
        // launch, and ends its loops.
        unsafe {
            $kernel::launch_unchecked(&$gpu.client, grid, units, $gpu.address_type(), $($argument),*)
        }
        if let Some(queue) = &$gpu.queue {
            queue.hand_over();
        }
    }};
}
pub(super) use launch;
