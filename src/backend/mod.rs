//! The one backend trait, and its thin implementations.

// Burn deprecates NdArray; it stays as the home of the reference.
#![allow(deprecated)]

#[cfg(feature = "autodiff")]
mod autodiff;
#[cfg(feature = "autodiff")]
mod calls;
#[cfg(feature = "flex")]
mod flex;
#[cfg(any(feature = "cube", feature = "remote"))]
mod fusion;
#[cfg(feature = "autodiff")]
mod gradient;
#[cfg(any(feature = "cube", feature = "remote"))]
mod ir;
#[cfg(feature = "ndarray")]
mod ndarray;
mod operands;
#[cfg(feature = "autodiff")]
mod pullback;
#[cfg(feature = "remote")]
pub(crate) mod remote;
#[cfg(feature = "autodiff")]
mod solve_gradient;

use burn::backend::{Backend, DispatchDevice, backend_extension};

use crate::op::{Op, Spec};
pub(crate) use operands::Operands;

/// Runs any [`Op`]. With a single method, fusion, autodiff and remote are wired once for all ops.
#[backend_extension(
    Cube: cfg(feature = "cube"),
    Flex: cfg(feature = "flex"),
    NdArray: cfg(feature = "ndarray"),
    Remote: cfg(feature = "remote"),
    Autodiff: cfg(feature = "autodiff"),
)]
pub(crate) trait ExtraOps: Backend {
    #[allow(unused_variables)] // with no backend built in
    fn run(op: Op, outputs: Vec<Spec>, #[extension_type] inputs: Operands<Self>) -> Operands<Self>;
}

#[cfg(feature = "cube")]
impl ExtraOps for burn_cubecl::CubeBackend {
    fn run(op: Op, outputs: Vec<Spec>, inputs: Operands<Self>) -> Operands<Self> {
        Operands::new(crate::gpu::run(&op, &outputs, inputs.into_vec()))
    }
}

/// The size in bytes of the largest buffer that `device` can hold, if it states one.
pub(crate) fn buffer_limit(device: &DispatchDevice) -> Option<u64> {
    match device {
        #[cfg(feature = "cube")]
        DispatchDevice::Cube(device) => Some(device.client().properties().memory.max_page_size),
        #[cfg(feature = "autodiff")]
        DispatchDevice::Autodiff(device) => buffer_limit(device),
        #[allow(unreachable_patterns)]
        _ => None,
    }
}

/// The feature of this crate that `device` needs, if it is off.
pub(crate) fn missing_feature(device: &DispatchDevice) -> Option<&'static str> {
    match device {
        #[cfg(feature = "cube")]
        DispatchDevice::Cube(_) => None,
        #[cfg(feature = "flex")]
        DispatchDevice::Flex(_) => None,
        #[cfg(feature = "ndarray")]
        DispatchDevice::NdArray(_) => None,
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => None,
        #[cfg(feature = "autodiff")]
        DispatchDevice::Autodiff(device) => missing_feature(device),
        // The variant exists only in the application's build of Burn, so it cannot be named here.
        #[allow(unreachable_patterns)]
        _ => {
            let name = format!("{device:?}").to_lowercase();
            let features =
                ["`autodiff`", "`remote`", "`flex`", "`ndarray`", "`cuda`", "`rocm`", "`wgpu`"];
            let named =
                features.into_iter().find(|feature| name.contains(feature.trim_matches('`')));
            Some(named.unwrap_or("of the same name as Burn's, if there is one"))
        }
    }
}
