//! The worlds in which `gc-core` is model-checked. `README.md` says what a pass shows.

mod orders;
mod setting;
mod studies;
mod worlds;

pub use self::{studies::studies, worlds::worlds};
