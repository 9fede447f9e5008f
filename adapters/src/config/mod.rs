//! Turns a city's files into a validated [`Config`](gc_core::config::Config).
//!
//! The layers follow, lowest first. Each imports only those before it.

// TOML, key by key, with the place at which each key stood.
pub(crate) mod text;

// The files as they are written.
pub(crate) mod read;

// The declarations of all packs, gathered and patched.
pub(crate) mod compose;

// Inheritance, and then validation by `gc-core`, whose refusals are traced back to a line.
pub(crate) mod resolve;

// Those stages, one after another.
pub(crate) mod load;

mod formula;

mod library;

mod pack_commands;

mod show;

#[cfg(test)]
mod reference;

#[cfg(test)]
mod tests;

pub(crate) use self::read::store::declared_store;
pub use self::{
    library::{Library, parse_formula},
    load::{LoadError, Loaded, load, load_orders, load_with_layers, parse},
    pack_commands::{PackCommand, pack_commands},
    read::declaration::Layer,
    resolve::orders::Orders,
    resolve::presets::{has_permission_mode, preset_names},
    show::{Section, Setting, Written, show},
    text::{diagnostic::Diagnostic, files::CITY_FILE},
};
pub use crate::city::{
    edit::{Added, NewRig, add_rig},
    fetch::{Pinned, Pins, fetch},
};
