//! What commands are made of, whether they come from the CLI or over HTTP.

pub mod command;
pub mod journal;
pub mod query;
pub mod rig_directory;
pub mod transfer;
