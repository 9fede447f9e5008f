//! Performs what `gc-core` asks for: config files, stores, runtimes, scripts, the event loop and HTTP.
//! Nothing here decides anything about a session.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[cfg(feature = "postgres")]
mod background;
pub mod city;
pub mod clock;
pub mod command;
pub mod config;
pub mod controller;
mod feature;
#[cfg(test)]
mod fuzz;
pub mod http;
pub mod journal;
pub mod launch;
mod location;
pub mod objects;
pub mod presence;
pub mod query;
pub mod runtime;
pub mod runtimes;
pub mod shell;
pub mod store;
pub mod transfer;
