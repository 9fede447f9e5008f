//! Performs what `gc-core` asks for: config files, stores, runtimes, scripts, the event loop and HTTP.
//! Nothing here decides anything about a session.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

// The layers, lowest first. Each imports only those before it, and a test holds it to that.

mod system;

pub mod store;

pub mod screen;

pub mod config;

pub mod city;

pub mod runtime;

pub mod launch;

pub mod agent;

mod client;

pub mod objects;

pub mod http;

pub mod controller;

pub use self::{
    city::presence,
    client::{command, journal, query, rig_directory, transfer},
    launch::{checkout, relay, shell},
    runtime::runtimes,
    system::{clock, cron},
};
