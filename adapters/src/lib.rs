//! Performs what `gc-core` asks for.

pub mod config;
pub mod runtime;
pub mod shell;
