//! What should run, and what may. The pass acts on these answers, and the reports print the same ones.

pub(crate) mod cycle;
pub(crate) mod dependency;
pub mod fleet;
pub(crate) mod gate;
pub(crate) mod projection;
pub(crate) mod sessions;
