//! The model's store and runtimes behave as the real ones do.

mod paths;
mod runtimes;
mod simulation;
