//! The `gc` binary, on real cities with real processes.

mod agents;
mod api;
mod bd;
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
mod files;
mod gas_city_commands;
mod http;
mod http_safety;
mod interface;
mod kills;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod limits;
mod migrate;
mod moves;
mod nudges;
mod orders;
mod packs;
#[cfg(feature = "postgres")]
mod postgres;
mod prompts;
mod providers;
mod real_agents;
mod recording;
mod scripts;
mod service;
mod sessions;
mod stalls;
mod store_faults;
mod store_formats;
mod terminals;
mod text;
mod top;
mod transcripts;
mod transfer;
mod unattended;
mod unruly;
mod user;
mod verify;
mod work;
mod workflows;
mod worktrees;
