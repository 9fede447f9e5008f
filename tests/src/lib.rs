//! The matrix: the design as data, and what runs it.

pub mod matrix;
