//! A list of tensors of any kinds, as the extension macro routes it.

use burn::backend::{
    Backend, BackendTensor, BackendTypes, Dispatch, DispatchAutodiffContext, DispatchTensor,
    DispatchTensorKind, ExtensionType, TensorMetadata,
};

pub(crate) enum Operand<B: BackendTypes> {
    Float(B::FloatTensorPrimitive),
    Int(B::IntTensorPrimitive),
    Bool(B::BoolTensorPrimitive),
}

#[cfg(feature = "autodiff")]
impl<B: BackendTypes> Operand<B> {
    pub fn float(&self) -> Option<&B::FloatTensorPrimitive> {
        match self {
            Self::Float(tensor) => Some(tensor),
            _ => None,
        }
    }

    pub fn int(&self) -> Option<&B::IntTensorPrimitive> {
        match self {
            Self::Int(tensor) => Some(tensor),
            _ => None,
        }
    }
}

#[cfg(any(feature = "remote", feature = "testing"))]
impl<B: BackendTypes> Operand<B> {
    pub fn spec(&self) -> crate::op::Spec {
        let (shape, dtype) = match self {
            Self::Float(tensor) => (tensor.shape(), tensor.dtype()),
            Self::Int(tensor) => (tensor.shape(), tensor.dtype()),
            Self::Bool(tensor) => (tensor.shape(), tensor.dtype()),
        };
        crate::op::Spec { shape, dtype }
    }
}

/// The inputs or the outputs of an op.
pub(crate) struct Operands<B: BackendTypes>(pub Vec<Operand<B>>);

/// For the backends that hold all three kinds in one type, which is all but autodiff.
impl<T: TensorMetadata, B> Operands<B>
where
    B: BackendTypes<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    pub fn new(tensors: Vec<T>) -> Self {
        let operand = |tensor: T| match tensor.dtype() {
            dtype if dtype.is_float() => Operand::Float(tensor),
            dtype if dtype.is_bool() => Operand::Bool(tensor),
            _ => Operand::Int(tensor),
        };
        Self(tensors.into_iter().map(operand).collect())
    }

    pub fn into_vec(self) -> Vec<T> {
        let tensor =
            |(Operand::<B>::Float(tensor) | Operand::Int(tensor) | Operand::Bool(tensor))| tensor;
        self.0.into_iter().map(tensor).collect()
    }
}

impl Operands<Dispatch> {
    fn iter(&self) -> impl Iterator<Item = &DispatchTensor> {
        self.0
            .iter()
            .map(|(Operand::Float(tensor) | Operand::Int(tensor) | Operand::Bool(tensor))| tensor)
    }
}

// By hand, because the derive takes no `Vec`.
impl<B: Backend> ExtensionType<B> for Operands<B> {
    type Target = Operands<Dispatch>;

    fn map_to_dispatch<F>(self, map_kind: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        let wrap = |tensor| DispatchTensor { kind: map_kind(tensor), autodiff };
        let operands = self.0.into_iter().map(|operand| match operand {
            Operand::Float(tensor) => Operand::Float(wrap(BackendTensor::Float(tensor))),
            Operand::Int(tensor) => Operand::Int(wrap(BackendTensor::Int(tensor))),
            Operand::Bool(tensor) => Operand::Bool(wrap(BackendTensor::Bool(tensor))),
        });
        Operands(operands.collect())
    }

    fn map_from_dispatch<F>(target: Self::Target, unwrap_kind: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        let operands = target.0.into_iter().map(|operand| match operand {
            Operand::Float(tensor) => Operand::Float(unwrap_kind(tensor).float()),
            Operand::Int(tensor) => Operand::Int(unwrap_kind(tensor).int()),
            Operand::Bool(tensor) => Operand::Bool(unwrap_kind(tensor).bool()),
        });
        Self(operands.collect())
    }

    fn routing_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.iter().next()
    }

    fn routing_float_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.iter().find(|tensor| tensor.dtype().is_float())
    }

    fn autodiff_context(target: &Self::Target) -> DispatchAutodiffContext {
        target.iter().fold(Default::default(), |context, tensor| context.merge(tensor.autodiff))
    }
}
