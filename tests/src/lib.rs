//! The matrix, which is the design as data, and the simulated city that it is played on.

pub mod matrix;
pub mod simulation;

/// Whatever can go wrong in a test's own machinery.
pub type Fallible<T> = Result<T, Box<dyn std::error::Error>>;
