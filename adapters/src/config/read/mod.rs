//! Reads each file as it is written. Nothing is merged or inherited yet.

pub(crate) mod api;
pub(crate) mod city;
pub(crate) mod declaration;
pub(crate) mod fragments;
pub(crate) mod lock;
pub(crate) mod orders;
pub(crate) mod oversight;
pub(crate) mod pack;
pub(crate) mod patch;
pub(crate) mod pods;
pub(crate) mod provider;
pub(crate) mod source;
pub(crate) mod store;

/// How deep packs may pull one another in, and fragments and providers too.
pub(crate) const MAX_DEPTH: usize = 32;
