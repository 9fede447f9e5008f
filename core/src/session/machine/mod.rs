//! The order of steps, as state machines. A driver performs their requests, and decides nothing.

pub mod client;
pub mod controller;
pub mod stop;
pub mod tape;
pub mod tenure;
