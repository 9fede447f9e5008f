//! The world around `gc-core`, and what must be true in it.
//!
//! This crate decides nothing about sessions. It supplies a store, runtimes, clients, time and
//! faults, and drives the same `Client` and `Controller` as `gc` does, one request at a time.
//!
//! - A [`World`] says what exists at first and what the environment may do.
//! - [`safety`] and [`liveness`] are the specification. They are written in the terms of
//!   [`ledger`], which reads stored fields and calls none of `gc-core`'s rules.
//! - [`check`] explores every state of a world, and tells a failure as a [`Story`].
//! - [`verify`] does so for worlds that it cuts from a user's config.
//! - [`agent`], [`night`], [`desk`] and [`succession`] hold the worlds of the other machines, which [`study`]
//!   checks.
//! - [`conduct`] holds those whose sessions or operators never stop giving commands.
//! - [`guards`] shows that each guard of a commit is needed.

pub mod agent;
mod case;
mod check;
mod clock;
pub mod conduct;
pub mod desk;
mod graph;
pub mod guards;
mod history;
mod interned;
pub mod ledger;
pub mod liveness;
pub mod night;
pub mod runtimes;
pub mod safety;
mod state;
mod step;
mod story;
pub mod study;
pub mod succession;
mod system;
pub mod verify;
mod world;

pub use self::{
    case::sample,
    check::{Failure, Summary, check},
    clock::{Due, NOW},
    interned::Interned,
    state::State,
    step::{Action, Change, Sight, Step, Turn},
    story::Story,
    system::{System, replay},
    world::{Budget, Defect, Fault, Order, Witness, World},
};
