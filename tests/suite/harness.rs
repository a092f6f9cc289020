//! What all tests share: their registration, views, and exact comparison.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use burn_extra_ops::testing::{Tuning, force_simd_level, force_tuning, simd_levels};
use libtest_mimic::Completion;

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
            Completion::Completed
        });
        Self { name: name.into(), run, gpu_only: false }
    }

    /// Reports the test as ignored on a device without `dtype`.
    pub fn needs(self, dtype: DType) -> Self {
        let run = Box::new(move |device: &Device| match device.supports_dtype(dtype) {
            true => (self.run)(device),
            false => Completion::ignored_with(format!("the device has no {}", dtype.name())),
        });
        Self { run, ..self }
    }

    /// Reports the test as ignored on other devices.
    pub fn flex_only(self) -> Self {
        let run = Box::new(move |device: &Device| match *device == Device::flex() {
            true => (self.run)(device),
            false => Completion::ignored_with("it is about the CPU path"),
        });
        Self { run, ..self }
    }

    /// Runs the test on GPUs only, with their plans changed by `tuning`.
    pub fn tuned(self, tuning: Tuning) -> Self {
        struct Restore;
        impl Drop for Restore {
            fn drop(&mut self) {
                force_tuning(None);
            }
        }
        let run = Box::new(move |device: &Device| {
            let _restore = Restore;
            force_tuning(Some(tuning));
            (self.run)(device)
        });
        Self { run, gpu_only: true, ..self }
    }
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

pub fn floats<const D: usize>(data: impl Into<TensorData>, device: &Device) -> Tensor<D> {
    Tensor::from_data(data, (device, DType::F32))
}

pub fn ints(values: &[i64], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(values, device)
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

    /// A view of `shape`, into storage that `make` fills for the shape it is given.
    pub fn of<const D: usize, K: Basic>(
        self,
        shape: [usize; D],
        make: impl FnOnce(&[usize]) -> Tensor<D, K>,
    ) -> Tensor<D, K> {
        let mut stored = shape;
        let axes: [usize; D] = std::array::from_fn(|axis| D - 1 - axis);
        match self {
            Self::Dense => make(&shape),
            Self::Transposed => make(&axes.map(|axis| shape[axis])).permute(axes),
            Self::Padded => {
                // Burn slices without a copy only if what it cuts off is a multiple of its
                // alignment.
                stored[D - 1] += 512;
                make(&stored).narrow(D - 1, 0, shape[D - 1])
            }
            Self::Sliced => make(&shape.map(|len| len + 3)).slice(shape.map(|len| 1..len + 1)),
            Self::Flipped => make(&shape).flip(axes),
            Self::Expanded(dim) => {
                stored[dim] = 1;
                make(&stored).expand(shape)
            }
        }
    }
}

/// Asserts the same shape, dtype and bits.
#[track_caller]
pub fn assert_same(got: &TensorData, want: &TensorData, what: &str) {
    assert_eq!((got.shape(), got.dtype()), (want.shape(), want.dtype()), "{what}");
    let size = want.dtype().size();
    let mut pairs = got.as_bytes().chunks(size).zip(want.as_bytes().chunks(size)).enumerate();
    if let Some((at, (got, want))) = pairs.find(|(_, (got, want))| got != want) {
        panic!(
            "{what}: element {at} has the bytes {got:02x?}, not {want:02x?}; {} more differ",
            pairs.filter(|(_, (a, b))| a != b).count()
        );
    }
}

/// As f32, with one kind of NaN, for results of arithmetic: a computed NaN has no promised bits.
pub fn with_plain_nans(data: TensorData) -> TensorData {
    let values = data.iter::<f32>().map(|value| if value.is_nan() { f32::NAN } else { value });
    TensorData::new(values.collect(), data.shape().clone())
}

/// Asserts that `call` panics, with each of `words` in its message.
#[track_caller]
pub fn assert_refused<T>(words: &[&str], call: impl FnOnce() -> T) {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let outcome = catch_unwind(AssertUnwindSafe(call));
    std::panic::set_hook(hook);
    let panic = outcome.err().unwrap_or_else(|| panic!("the call was not refused with {words:?}"));
    let message = panic.downcast_ref::<String>().expect("a formatted message");
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
