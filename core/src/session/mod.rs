//! The session model: which sessions run, and who owns what. It knows nothing of what an agent does.
//!
//! The layers follow, lowest first. Each imports only those before it.

pub mod config;

pub(crate) mod records;

pub mod runtime;

pub mod store;

pub mod resolve;

pub(crate) mod rules;

pub mod reconcile;

pub(crate) mod report;

pub(crate) mod transfer;

pub mod command;

pub(crate) mod machine;

pub mod forecast;
