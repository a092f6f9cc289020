//! What all tests share: their registration, views, and exact comparison.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::testing::{NumericTuning, Tuning, force_simd_level, force_tuning, simd_levels};
use libtest_mimic::Completion;

use crate::devices::BACKENDS;

pub struct Test {
    pub name: String,
    pub run: Box<dyn FnOnce(&Device) -> Completion + Send>,
    pub gpu_only: bool,
}

pub type Tests = Vec<Test>;

impl Test {
    pub fn new(name: impl Into<String>, run: impl FnOnce(&Device) + Send + 'static) -> Self {
        let run = Box::new(move |device: &Device| {
            run(device);
            // Work whose result was never read can fail too, and must not outlive the process.
            device.sync().expect("the test leaves no error behind");
            Completion::Completed
        });
        Self { name: name.into(), run, gpu_only: false }
    }

    /// Reports the test as ignored on a device for which there is an `obstacle`.
    pub fn unless(self, obstacle: impl FnOnce(&Device) -> Option<String> + Send + 'static) -> Self {
        let run = Box::new(move |device: &Device| match obstacle(device) {
            Some(reason) => Completion::ignored_with(reason),
            None => (self.run)(device),
        });
        Self { run, ..self }
    }

    pub fn needs(self, dtype: DType) -> Self {
        self.unless(move |device| {
            (!has_dtype(device, dtype)).then(|| format!("the device has no {}", dtype.name()))
        })
    }

    pub fn flex_only(self) -> Self {
        self.unless(|device| (backend(device) != "flex").then(|| "it is about the CPU path".into()))
    }

    /// Spares the reference a test of the other backends' thresholds.
    pub fn large(self) -> Self {
        self.unless(|device| {
            (backend(device) == "ndarray").then(|| "the reference is for small inputs".into())
        })
    }

    /// Marks a test that repeats another with a second dtype, which `SUITE_QUICK` leaves out.
    pub fn repeated(self) -> Self {
        self.unless(|_| std::env::var_os("SUITE_QUICK").map(|_| "SUITE_QUICK is set".into()))
    }

    /// Runs the test only with `SUITE_HUGE` set.
    pub fn slow(self) -> Self {
        self.unless(|_| {
            std::env::var_os("SUITE_HUGE").is_none().then(|| "it needs SUITE_HUGE=1".into())
        })
    }

    /// Runs the test on GPUs only, with their plans changed by `tuning`.
    pub fn tuned(self, tuning: Tuning) -> Self {
        struct Restore;
        impl Drop for Restore {
            fn drop(&mut self) {
                tune(Tuning::default());
            }
        }
        let run = Box::new(move |device: &Device| {
            let _restore = Restore;
            tune(tuning);
            (self.run)(device)
        });
        Self { run, gpu_only: true, ..self }
    }
}

/// Gives every GPU plan `tuning`, within the limits that `SUITE_LIMITS` names.
pub fn tune(tuning: Tuning) {
    let limits = webgpu_limits();
    force_tuning(Some(match std::env::var("SUITE_LIMITS").as_deref() {
        Ok("webgpu") => Tuning {
            shared_bytes: tuning.shared_bytes.min(limits.shared_bytes),
            units: tuning.units.min(limits.units),
            cubes_per_axis: tuning.cubes_per_axis.min(limits.cubes_per_axis),
            bindings: tuning.bindings.min(limits.bindings),
            numeric: NumericTuning { plane: Some(1), ..tuning.numeric },
            ..tuning
        },
        Ok(other) => panic!("SUITE_LIMITS={other}: only webgpu is known"),
        Err(_) => tuning,
    }));
}

/// The number in the environment variable `name`.
pub fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name}={text} is not a number")))
}

/// Puts `tests` into a module of that name.
pub fn within(module: &str, tests: Tests) -> Tests {
    tests
        .into_iter()
        .map(|test| Test { name: format!("{module}::{}", test.name), ..test })
        .collect()
}

/// A SIMD level and a number of threads for the CPU path.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    pub level: &'static str,
    pub threads: usize,
}

impl Cpu {
    /// Each level that the machine has, widest first, on one thread.
    pub fn levels() -> Vec<Self> {
        simd_levels().map(|level| Self { level, threads: 1 }).collect()
    }

    /// Those, and then the widest on three threads.
    pub fn all() -> Vec<Self> {
        let levels = Self::levels();
        [&levels[..], &[Self { threads: 3, ..levels[0] }]].concat()
    }

    pub fn run(self, work: impl FnOnce() + Send) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build().unwrap();
        force_simd_level(Some(self.level));
        let outcome = catch_unwind(AssertUnwindSafe(|| pool.install(work)));
        force_simd_level(None);
        assert!(outcome.is_ok(), "it failed on {self:?}");
    }
}

/// A test for each named function.
macro_rules! tests {
    ($($function:ident),* $(,)?) => {
        vec![$($crate::harness::Test::new(stringify!($function), $function)),*]
    };
}
pub(crate) use tests;

/// Calls a function whose one generic is the tensor kind of `dtype`.
macro_rules! with_kind {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            dtype if dtype.is_float() => $function::<burn::tensor::Float>($($argument),*),
            dtype if dtype.is_bool() => $function::<burn::tensor::Bool>($($argument),*),
            _ => $function::<burn::tensor::Int>($($argument),*),
        }
    };
}
pub(crate) use with_kind;

pub const FLOATS: [DType; 4] = [DType::F32, DType::F64, DType::F16, DType::BF16];
pub const INTS: [DType; 8] =
    [DType::I32, DType::I64, DType::I16, DType::I8, DType::U32, DType::U64, DType::U16, DType::U8];

/// A test for each of `dtypes`.
pub fn per_dtype(name: &str, dtypes: &[DType], run: fn(&Device, DType)) -> Tests {
    let test = |&dtype: &DType| {
        Test::new(format!("{name}_{}", dtype.name()), move |device| run(device, dtype)).needs(dtype)
    };
    dtypes.iter().map(test).collect()
}

/// The limits that every WebGPU device has.
pub fn webgpu_limits() -> Tuning {
    Tuning {
        shared_bytes: 16384,
        units: 256,
        cubes_per_axis: 65535,
        bindings: 7,
        ..Tuning::default()
    }
}

/// The first part of the names of the device's tests.
pub fn backend(device: &Device) -> &'static str {
    let name = format!("{device:?}").to_lowercase();
    BACKENDS.iter().find(|backend| name.contains(**backend)).expect("a device names its backend")
}

/// Every device has bools, whichever way it stores them.
pub fn has_dtype(device: &Device, dtype: DType) -> bool {
    dtype.is_bool() || device.supports_dtype(dtype)
}

pub fn index_dtype(device: &Device) -> DType {
    device.settings().int_dtype.into()
}

pub fn bool_dtype(device: &Device) -> DType {
    device.settings().bool_dtype.into()
}

/// A tensor with the dtype of `data`.
pub fn upload<const D: usize, K: Basic>(data: TensorData, device: &Device) -> Tensor<D, K> {
    let dtype = data.dtype();
    Tensor::from_data(data, (device, dtype))
}

/// Quantized on the CPU, as Burn's kernels for that read unwritten memory, which a sanitizer reports.
pub fn quantized_ones(device: &Device) -> Tensor<2> {
    let ones = Tensor::<2>::ones([2, 32], &Device::flex());
    upload(ones.quantize_dynamic(&device.settings().quantization.scheme).into_data(), device)
}

pub fn floats<const D: usize>(data: impl Into<TensorData>, device: &Device) -> Tensor<D> {
    Tensor::from_data(data, (device, DType::F32))
}

pub fn ints(values: &[i64], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(values, device)
}

/// The data of `tensor`, with dims of length 1 repeated to give `shape`.
pub fn broadcast<const D: usize, K: Basic>(tensor: &Tensor<D, K>, shape: [usize; D]) -> TensorData {
    if tensor.dims() == shape {
        tensor.to_data()
    } else {
        tensor.clone().expand::<D, _>(Shape::new(shape)).into_data()
    }
}

pub fn to_ints<const D: usize>(tensor: Tensor<D, Int>) -> Vec<i64> {
    tensor.into_data().iter().collect()
}

pub fn to_floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

/// How a tensor's elements lie in its storage.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Dense,
    /// The dims lie in the opposite order.
    Transposed,
    /// The last two dims lie in the opposite order.
    Swapped,
    /// Rows have unused elements after them, as on CUDA.
    Padded,
    /// Part of a larger tensor, in every dim.
    Sliced,
    Flipped,
    /// The given dim has stride 0.
    Expanded(usize),
}

impl View {
    pub fn all(rank: usize) -> impl Iterator<Item = Self> {
        [Self::Dense, Self::Transposed, Self::Padded, Self::Sliced, Self::Flipped]
            .into_iter()
            .chain((0..rank).map(Self::Expanded))
    }

    /// The shape of the storage behind a view of `shape`.
    pub fn stored<const D: usize>(self, mut shape: [usize; D]) -> [usize; D] {
        match self {
            Self::Dense | Self::Flipped => {}
            Self::Transposed => shape.reverse(),
            Self::Swapped => shape.swap(D.saturating_sub(2), D - 1),
            // Burn slices without a copy only if what it cuts off is a multiple of its alignment.
            Self::Padded => shape[D - 1] += 512,
            Self::Sliced => shape = shape.map(|len| len + 3),
            Self::Expanded(dim) => shape[dim] = 1,
        }
        shape
    }

    /// A view of `shape`, into storage that `make` fills for the shape it is given.
    pub fn of<const D: usize, K: Basic>(
        self,
        shape: [usize; D],
        make: impl FnOnce(&[usize]) -> Tensor<D, K>,
    ) -> Tensor<D, K> {
        let stored = make(&self.stored(shape));
        let axes: [usize; D] = std::array::from_fn(|axis| D - 1 - axis);
        match self {
            Self::Dense => stored,
            Self::Transposed => stored.permute(axes),
            Self::Swapped => stored.swap_dims(D.saturating_sub(2), D - 1),
            Self::Padded => stored.narrow(D - 1, 0, shape[D - 1]),
            Self::Sliced => stored.slice(shape.map(|len| 1..len + 1)),
            Self::Flipped => stored.flip(axes),
            Self::Expanded(_) => stored.expand(shape),
        }
    }
}

/// Asserts the same shape, dtype and bits.
#[track_caller]
pub fn assert_same(got: &TensorData, want: &TensorData, what: &str) {
    assert_eq!((got.shape(), got.dtype()), (want.shape(), want.dtype()), "{what}");
    if got.as_bytes() == want.as_bytes() {
        return;
    }
    let size = want.dtype().size();
    let mut pairs = got.as_bytes().chunks(size).zip(want.as_bytes().chunks(size)).enumerate();
    if let Some((at, (got, want))) = pairs.find(|(_, (got, want))| got != want) {
        panic!(
            "{what}: element {at} has the bytes {got:02x?}, not {want:02x?}; {} more differ",
            pairs.filter(|(_, (a, b))| a != b).count()
        );
    }
}

/// [`assert_same`] for results of arithmetic, where a computed NaN has no promised bits.
#[track_caller]
pub fn assert_same_numbers(got: &TensorData, want: &TensorData, what: &str) {
    if !want.dtype().is_float() || got.dtype() != want.dtype() {
        return assert_same(got, want, what);
    }
    let [got, want] = [got, want].map(|data| {
        let values = data.iter::<f64>().map(|value| if value.is_nan() { f64::NAN } else { value });
        TensorData::new(values.collect(), data.shape().clone())
    });
    assert_same(&got, &want, what);
}

/// The result of `call`, or the message of its panic, which is not printed.
pub fn caught<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = catch_unwind(AssertUnwindSafe(call));
    std::panic::set_hook(hook);
    outcome.map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().unwrap_or(&"").to_string(),
    })
}

/// Asserts that `call` panics, with each of `words` in its message.
#[track_caller]
pub fn assert_refused<T>(words: &[&str], call: impl FnOnce() -> T) {
    let Err(message) = caught(call) else { panic!("the call was not refused with {words:?}") };
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
