//! The `gc` binary, on real cities with real processes.

mod api;
mod city;
mod config_change;
mod controller;
mod explain;
mod http;
mod http_safety;
mod interface;
mod nudges;
mod packs;
mod prompts;
mod providers;
mod recording;
mod sessions;
mod terminals;
mod text;
mod transfer;
mod work;
