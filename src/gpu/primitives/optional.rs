//! A kernel argument that a launch may leave out.

use cubecl::prelude::*;

/// CubeCL names a kernel in its disk cache by a hash that leaves out the variant of a
/// [`ComptimeOption`]. Without the flag, kernels with different buffers would take each other's place.
#[derive(CubeLaunch, CubeType)]
pub struct Optional<T: LaunchArg> {
    pub given: ComptimeOption<T>,
    #[cube(comptime)]
    _is_given: bool,
}

pub fn optional<T: LaunchArg>(argument: Option<T::RuntimeArg>) -> OptionalLaunch<T> {
    let is_given = argument.is_some();
    OptionalLaunch::new(argument.into(), is_given)
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use cubecl::ir::AddressType;

    use super::*;

    #[test]
    fn the_hash_tells_which_argument_is_given() {
        let (cube, state) = (CubeDim::new_1d(1).into(), RandomState::new());
        let settings = KernelSettings::new(cube, ExecutionMode::Unchecked, AddressType::U32);
        let mut launcher = KernelLauncher::new(settings);
        let [first, second] = [[Some(1), None], [None, Some(1)]].map(|pair| {
            state.hash_one(pair.map(|one| Optional::<u32>::register(optional(one), &mut launcher)))
        });
        assert_ne!(first, second);
    }
}
