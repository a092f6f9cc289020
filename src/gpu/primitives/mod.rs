//! Pieces that several kernels share.

pub mod atomic;
pub mod bits;
pub mod chunk;
pub mod elements;
pub mod failure;
pub mod hash_table;
pub mod key;
pub mod optional;
pub mod output;
pub mod reader;
pub mod rounding;
pub mod sample;
pub mod team;
pub mod unit_row;
pub mod wide;
