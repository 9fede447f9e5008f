//! What is stored. [`transition`] holds every change that a bead's state, run or marks can undergo.

pub(crate) mod annex;
pub(crate) mod backing;
pub mod bead;
pub(crate) mod cause;
pub(crate) mod city;
pub mod delivery;
pub(crate) mod divergence;
pub(crate) mod embargo;
pub mod health;
pub mod home;
pub(crate) mod idempotency;
pub mod journal;
pub(crate) mod pace;
pub(crate) mod restraint;
pub(crate) mod tag;
pub(crate) mod transition;
pub mod work;
