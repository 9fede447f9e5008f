//! The `gc` binary, on real cities with real processes.

mod api;
mod city;
mod clock;
mod config_change;
mod controller;
mod disks;
mod explain;
mod http;
mod http_safety;
mod interface;
mod kills;
mod limits;
mod nudges;
mod packs;
mod prompts;
mod providers;
mod recording;
mod sessions;
mod store_faults;
mod terminals;
mod text;
mod transfer;
mod unruly;
mod work;
