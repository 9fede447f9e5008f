//! The `gc` binary, on real cities with real processes.

mod api;
mod city;
mod clock;
mod completion;
mod config_change;
mod controller;
mod disks;
mod events;
mod everyday;
mod explain;
#[cfg(feature = "kubernetes")]
mod failover;
mod features;
mod http;
mod http_safety;
mod interface;
mod kills;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod limits;
mod nudges;
mod packs;
#[cfg(feature = "postgres")]
mod postgres;
mod prompts;
mod providers;
mod recording;
mod service;
mod sessions;
mod store_faults;
mod store_formats;
mod terminals;
mod text;
mod top;
mod transcripts;
mod transfer;
mod unruly;
mod user;
mod verify;
mod work;
