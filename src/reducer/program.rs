//! A reducer as plain data, which every backend can run.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

/// What WebGPU's bindings and shared memory have room for.
pub const MOST_OUTPUTS: usize = 4;
pub const MOST_FIELDS: usize = 16;

/// How the word in a slot is read. A flag is a `Uint` of 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Real,
    Uint,
    Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Exp,
    Ln,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Lower,
    LowerEqual,
    Equal,
}

/// Fills the next slot from earlier ones, which it names by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// One of the program's constants.
    Constant(usize),
    Unary(Unary, usize),
    Binary(Binary, Kind, usize, usize),
    Divide(usize, usize),
    Compare(Relation, Kind, usize, usize),
    IsNan(Kind, usize),
    ToReal(usize),
    /// The upper 16 bits of a `Uint`.
    HighHalf(usize),
    Select(usize, usize, usize),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Constant {
    Real(f64),
    Uint(u32),
    LowestKey,
    HighestKey,
}

impl Constant {
    /// The bits in a slot of `width` bytes, 4 or 8.
    pub fn bits(self, width: usize) -> u64 {
        match self {
            Self::Real(value) if width == 8 => value.to_bits(),
            Self::Real(value) => (value as f32).to_bits().into(),
            Self::Uint(value) => value.into(),
            Self::LowestKey => 0,
            Self::HighestKey => u64::MAX >> (64 - 8 * width),
        }
    }
}

/// One method of a reducer. Its arguments fill the first slots, and each step the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Routine {
    pub arguments: usize,
    pub steps: Vec<Step>,
    pub results: Vec<usize>,
    /// Whether each argument is used.
    pub reads: Vec<bool>,
}

/// What an output tensor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Yield {
    Real,
    Uint,
    /// The input's element at an index.
    Chosen,
}

/// A reducer without its constants: all that a kernel depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    /// `() -> accumulator`
    pub start: Routine,
    /// `(accumulator, value, key, index) -> accumulator`
    pub fold: Routine,
    /// `(accumulator, accumulator) -> accumulator`
    pub combine: Routine,
    /// `(accumulator, len) -> outputs`
    pub project: Routine,
    pub yields: Vec<Yield>,
}

impl Code {
    /// The slots of an accumulator.
    pub fn fields(&self) -> usize {
        self.start.results.len()
    }

    pub fn reads_values(&self) -> bool {
        self.fold.reads[self.fields()]
    }

    pub fn reads_keys(&self) -> bool {
        self.fold.reads[self.fields() + 1]
    }
}

/// The process's one copy of some [`Code`], which is cheap to hash and compare at each launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Code", into = "Code")]
pub struct Interned {
    code: &'static Code,
    /// Of the content, as compiled kernels may be cached on disk.
    hash: u64,
}

impl Interned {
    pub fn new(code: Code) -> Self {
        static KNOWN: LazyLock<Mutex<HashSet<&'static Code>>> = LazyLock::new(Mutex::default);
        let mut hasher = DefaultHasher::new();
        code.hash(&mut hasher);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let code = known.get(&code).copied().unwrap_or_else(|| {
            let code = &*Box::leak(Box::new(code));
            known.insert(code);
            code
        });
        Self { code, hash: hasher.finish() }
    }

    pub fn get(self) -> &'static Code {
        self.code
    }
}

impl From<Code> for Interned {
    fn from(code: Code) -> Self {
        Self::new(code)
    }
}

impl From<Interned> for Code {
    fn from(interned: Interned) -> Self {
        interned.code.clone()
    }
}

impl Deref for Interned {
    type Target = Code;

    fn deref(&self) -> &Code {
        self.code
    }
}

impl PartialEq for Interned {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.code, other.code)
    }
}

impl Eq for Interned {}

impl Hash for Interned {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub code: Interned,
    pub constants: Vec<Constant>,
}

impl Program {
    /// Whether it does float arithmetic, and so needs a Float tensor.
    pub fn has_reals(&self) -> bool {
        let Code { start, fold, combine, project, .. } = &*self.code;
        let mut steps = [start, fold, combine, project].into_iter().flat_map(|part| &part.steps);
        self.code.reads_values()
            || self.constants.iter().any(|constant| matches!(constant, Constant::Real(_)))
            || steps.any(|step| matches!(step, Step::ToReal(_)))
    }
}
