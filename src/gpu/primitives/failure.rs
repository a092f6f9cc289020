//! Keeping the record of a failed launch on a buffer that several launches write.
//!
//! CubeCL marks the buffers that a failed launch would have written, and skips launches that read
//! them. But a launch that only writes a buffer clears its mark, however little of it it writes.

use cubecl::prelude::*;

/// Makes the kernel count as a reader of `buffer`. No grid has a third axis.
#[cube]
pub fn keep_failure<T: CubePrimitive>(buffer: &mut [T]) {
    if CUBE_COUNT_Z > 1 {
        buffer[0] = buffer[1];
    }
}

/// A buffer argument for which the kernel starts with [`keep_failure`].
#[derive(CubeType)]
pub struct Patched<E: Int> {
    pub words: Box<[E]>,
}

impl<E: Int> LaunchArg for Patched<E> {
    type RuntimeArg = BufferArg;
    type CompilationArg = <[E] as LaunchArg>::CompilationArg;

    fn register(arg: BufferArg, launcher: &mut KernelLauncher) -> Self::CompilationArg {
        <[E]>::register(arg, launcher)
    }

    fn expand(arg: &Self::CompilationArg, builder: &mut KernelBuilder) -> PatchedExpand<E> {
        let mut words = <Box<[E]>>::expand(arg, builder);
        keep_failure::expand::<E>(&builder.scope, &mut words);
        PatchedExpand { words }
    }
}
