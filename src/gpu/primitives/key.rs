//! The one order on the device: the map from an element's bits to an unsigned key.

use cubecl::prelude::*;

use super::bits::constant;
use crate::order::{Class, Format, Order};

/// How a kernel orders elements. Equal keys are always ordered by index.
#[derive(Clone, Copy, Debug)]
pub struct Ordering {
    pub format: Format,
    pub order: Order,
}

impl Ordering {
    pub fn ascending(format: Format) -> Self {
        Self { format, order: Order::Ascending }
    }

    pub fn arg(&self) -> KeyingLaunch {
        KeyingLaunch::new(u32::from(self.order == Order::Descending), self.format)
    }
}

/// An [`Ordering`] on the device. Its direction is a run-time value, so both share one kernel.
#[derive(CubeLaunch, CubeType)]
pub struct Keying {
    descending: u32,
    #[cube(comptime)]
    pub format: Format,
}

#[cube]
impl Keying {
    pub fn key<K: Int>(&self, bits: K) -> K {
        let direction = self.direction::<K>();
        let sign = constant::<K>(comptime!(self.format.sign()));
        match comptime!(self.format.class) {
            Class::Float { infinity } => {
                let magnitude =
                    min(self.magnitude::<K>(bits), constant::<K>(comptime!(infinity + 1)));
                let negative = bits - sign <= constant::<K>(infinity);
                magnitude * select(negative, K::new(0) - direction, direction) + sign
            }
            Class::Signed => self.directed::<K>(bits ^ sign),
            Class::Unsigned => self.directed::<K>(bits),
            Class::Bool => self.directed::<K>(min(bits, K::new(1))),
        }
    }

    /// 1 or -1. Made in `K`, as WGSL's cast from i32 to u64 does not extend the sign.
    fn direction<K: Int>(&self) -> K {
        K::new(1) - K::new(2) * K::cast_from(self.descending)
    }

    /// `key` or its complement.
    fn directed<K: Int>(&self, key: K) -> K {
        key * self.direction::<K>() - K::cast_from(self.descending)
    }

    /// A float's bits without the sign.
    pub fn magnitude<K: Int>(&self, bits: K) -> K {
        bits & constant::<K>(comptime!(self.format.sign() - 1))
    }

    /// Whether an ascending key is a NaN's.
    pub fn is_nan<K: Int>(&self, key: K) -> bool {
        let nan = comptime!(self.format.nan_key());
        if comptime!(nan.is_some()) {
            key == constant::<K>(comptime!(nan.unwrap()))
        } else {
            false.runtime()
        }
    }
}

/// The order of (key, index) pairs, which are all distinct.
#[cube]
pub fn precedes<K: Int>(key: K, index: u32, other_key: K, other_index: u32) -> bool {
    select(key == other_key, index < other_index, key < other_key)
}
