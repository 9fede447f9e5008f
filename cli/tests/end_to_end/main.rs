//! The `gc` binary, on real cities with real processes.

mod city;
mod config_change;
mod controller;
mod interface;
mod packs;
mod prompts;
mod recording;
mod sessions;
mod terminals;
mod transfer;
mod work;
