//! Every op at the edges of a device: shared by threads, failing, busy for long, and nearly full.

mod failures;
mod huge;
mod limits;
mod memory;
mod ops;
mod threads;

use crate::harness::{Tests, within};

pub fn tests() -> Tests {
    let modules = [
        ("threads", threads::tests as fn() -> Tests),
        ("memory", memory::tests),
        ("failures", failures::tests),
        ("limits", limits::tests),
        ("huge", huge::tests),
    ];
    modules.into_iter().flat_map(|(module, tests)| within(module, tests())).collect()
}
