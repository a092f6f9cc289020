use crate::harness::*;
pub fn tests() -> Tests { vec![] }
