//! The random choices of one case: lengths, patterns and views.

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::kind::Basic;
use rand::prelude::*;

use crate::harness::*;
use crate::patterns::{PATTERNS, generate};

/// Patterns without subnormals, which GPUs may flush, and whose sums and squares stay in range.
const ORDINARY: [&str; 14] = [
    "normal",
    "uniform",
    "equal",
    "few",
    "zipf:1000",
    "ids:100",
    "sorted",
    "reversed",
    "saw",
    "organ",
    "masked",
    "nans",
    "lowbits",
    "clusters",
];

pub struct Draw {
    pub device: Device,
    pub dtype: DType,
    /// About the most elements that a tensor of this case should have.
    pub room: usize,
    /// What was drawn, for the report of a failure.
    pub notes: Vec<String>,
    rng: StdRng,
    /// Each asserts that a tensor which the case still holds is unchanged.
    held: Vec<Box<dyn FnOnce() + Send>>,
}

impl Draw {
    /// Large cases come at fixed seeds, so that a short run has none.
    pub fn new(test: &str, seed: u64, device: &Device, dtype: DType) -> Self {
        let salt = test.bytes().fold(0u64, |salt, byte| salt.wrapping_mul(131) ^ u64::from(byte));
        let mut rng = StdRng::seed_from_u64(salt ^ seed);
        let bits = match seed.trailing_ones() {
            ..4 => rng.random_range(6..=14),
            4..6 => rng.random_range(15..=17),
            6..10 => rng.random_range(18..=20),
            _ => 23,
        };
        let (notes, held) = (Vec::new(), Vec::new());
        Self { device: device.clone(), dtype, room: 1 << bits, notes, rng, held }
    }

    /// Flex runs the case at any SIMD level and with any number of threads.
    pub fn run(&mut self, case: fn(&mut Self)) {
        if backend(&self.device) == "flex" {
            let cpu = Cpu { threads: 1 + self.below(5), ..self.one_of(&Cpu::levels()) };
            self.note(cpu).run(|| case(self));
        } else {
            case(self);
        }
        self.held.drain(..).for_each(|check| check());
    }

    pub fn note<T: std::fmt::Debug>(&mut self, choice: T) -> T {
        self.notes.push(format!("{choice:?}"));
        choice
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn share(&mut self) -> f64 {
        self.rng.random()
    }

    pub fn seed(&mut self) -> u64 {
        self.rng.random()
    }

    /// One of `dtypes` that the device has.
    pub fn dtype_among(&mut self, dtypes: &[DType]) -> DType {
        let present = dtypes.iter().copied().filter(|&dtype| has_dtype(&self.device, dtype));
        self.one_of(&Vec::from_iter(present))
    }

    /// In `1..=most`. Half are at or beside a threshold: a power of two, or three times one.
    pub fn length(&mut self, most: usize) -> usize {
        let most = most.max(1);
        // Long ones take more paths, so they get more than their share of the logarithm.
        let len = (most as f64 + 1.0).powf(self.share().sqrt()) as usize;
        let threshold = self.one_of(&[2, 2, 2, 3]) << len.ilog2() >> 1;
        let beside = threshold + self.below(3) - 1;
        (if self.one_in(2) { beside } else { len }).clamp(1, most)
    }

    /// The same, but now and then 0.
    pub fn length_or_none(&mut self, most: usize) -> usize {
        if self.one_in(30) { 0 } else { self.length(most) }
    }

    /// A shape, and a dim whose rows have at least `shortest` elements.
    pub fn rows(&mut self, shortest: usize) -> ([usize; 3], usize) {
        let dim = self.one_of(&[0, 1, 2, 2]);
        let longest = if self.one_in(4) { self.room.isqrt() } else { self.room + 1 };
        let len = self.length_or_none(longest).max(shortest);
        let mut room = (self.room / len.max(1)).max(if self.one_in(2) { 1 } else { 3 });
        let mut shape = [len; 3];
        let turn = 1 + self.below(2);
        for axis in [(dim + turn) % 3, (dim + 3 - turn) % 3] {
            shape[axis] = if self.one_in(3) { 1 } else { self.length_or_none(room) };
            room /= shape[axis].max(1);
        }
        self.note((shape, dim))
    }

    pub fn pattern(&mut self) -> String {
        match self.below(8) {
            0 => format!("{}:{}", self.one_of(&["ids", "zipf"]), self.length(8 * self.room)),
            _ => self.one_of(&PATTERNS).into(),
        }
    }

    /// A pattern for arithmetic.
    pub fn ordinary_pattern(&mut self) -> String {
        if self.dtype.is_float() { self.one_of(&ORDINARY).into() } else { self.pattern() }
    }

    /// A pattern for arithmetic that is rounded alike on every device, but for subnormals.
    pub fn exact_pattern(&mut self) -> String {
        let has_subnormals = ["flex", "ndarray"].contains(&backend(&self.device));
        if has_subnormals { self.pattern() } else { self.ordinary_pattern() }
    }

    pub fn data(&mut self, pattern: &str, shape: &[usize], dim: usize) -> TensorData {
        generate(self.note(pattern), self.dtype, shape, dim, self.seed())
    }

    /// A tensor of `pattern` in any view.
    pub fn tensor<const D: usize, K: Basic + 'static>(
        &mut self,
        pattern: &str,
        shape: [usize; D],
        dim: usize,
    ) -> Tensor<D, K> {
        let view = self.view(shape, true);
        let stored_dim = match view {
            View::Transposed => D - 1 - dim,
            View::Swapped if D > 1 && dim + 2 >= D => 2 * D - 3 - dim,
            _ => dim,
        };
        let stored = self.data(pattern, &view.stored(shape), stored_dim);
        self.hold(view, shape, stored)
    }

    /// A tensor with the elements of `data`, in any view that keeps them all.
    pub fn tensor_of<const D: usize, K: Basic + 'static>(
        &mut self,
        data: TensorData,
    ) -> Tensor<D, K> {
        let (shape, dtype) = (data.shape().dims(), data.dtype());
        let view = self.view(shape, false);
        if matches!(view, View::Dense) {
            return self.hold(view, shape, data);
        }
        let stored = view.stored(shape);
        let count = stored.iter().product::<usize>() as i32;
        let places = TensorData::new((0..count).collect(), stored);
        let places = view.of::<D, Int>(shape, |_| upload(places, &Device::flex())).into_data();
        let mut bytes = generate("bits", dtype, &stored, 0, 0).as_bytes().to_vec();
        for (place, element) in places.iter::<i32>().zip(data.as_bytes().chunks(dtype.size())) {
            bytes[place as usize * element.len()..][..element.len()].copy_from_slice(element);
        }
        self.hold(view, shape, TensorData::from_bytes_vec(bytes, stored, dtype))
    }

    fn view<const D: usize>(&mut self, shape: [usize; D], may_repeat: bool) -> View {
        let elements: usize = shape.iter().product();
        let suits = |view: &View| match view {
            View::Dense | View::Transposed | View::Swapped => true,
            View::Expanded(_) => may_repeat && elements > 0,
            _ => {
                elements > 0
                    && view.stored(shape).iter().product::<usize>() <= 4 * elements + 50_000
            }
        };
        let views = View::all(D).chain([View::Swapped]).filter(suits);
        let view = if self.one_in(3) { View::Dense } else { self.one_of(&Vec::from_iter(views)) };
        self.note(view)
    }

    /// Keeps the view or its storage, or now and then neither, so that an op may take the buffer.
    fn hold<const D: usize, K: Basic + 'static>(
        &mut self,
        view: View,
        shape: [usize; D],
        stored: TensorData,
    ) -> Tensor<D, K> {
        let stored = upload::<D, K>(stored, &self.device);
        let tensor = view.of(shape, |_| stored.clone());
        if !self.one_in(5) {
            let held = if self.one_in(2) { stored } else { tensor.clone() };
            let before = held.to_data().as_bytes().to_vec();
            let check = move || assert!(held.into_data().as_bytes() == before, "an input changed");
            self.held.push(Box::new(check));
        }
        tensor
    }
}
