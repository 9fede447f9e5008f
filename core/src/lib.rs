//! Every decision of Gas City's unified session model.
//!
//! This crate reads no clock, file or socket, starts no process and draws no random number; it is
//! `no_std`, so it could not. It is given a [`Snapshot`](store::Snapshot), an
//! [`Observation`](runtime::Observation) and a [`Clock`](time::Clock), and answers with guarded
//! [`Commit`](store::Commit)s and [`Effect`](runtime::Effect)s.
//!
//! Two state machines hold all of the sequencing: a [`Client`](client::Client) runs one command,
//! and a [`Controller`](controller::Controller) runs the [pass](reconcile::reconcile). The `gc`
//! binary and the model checker are two drivers of those same machines.
//!
#![doc = include_str!("embedding.md")]
#![no_std]
#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

extern crate alloc;

// The layers, lowest first. Each imports only those before it, and a test holds it to that.

#[macro_use]
mod base;

mod session;

pub mod agent;

pub mod usage;

pub mod tracker;

pub mod checkout;

pub mod workflow;

pub mod attention;

pub mod city;

// `base` and `session` are private, so that each of their types has one public path. This is the
// map from those paths to the files.
pub use self::{
    base::{error, likeness, limits, names, time},
    session::{
        command, config, forecast,
        machine::{client, controller, stop, tape, tenure},
        reconcile,
        records::{bead, delivery, health, home, journal, work},
        report::{doctor, status, why},
        resolve,
        rules::fleet,
        runtime, store,
    },
};

pub mod transfer {
    //! Import and export.

    pub use crate::session::{
        records::divergence::Divergence,
        transfer::{export::export, import::Import, legacy::LegacyBead, outcome::ImportReport},
    };
}

pub mod legacy {
    //! The first name of [`transfer`](crate::transfer).

    pub use crate::transfer::{Divergence, Import, ImportReport, LegacyBead, export};
}

pub mod lifecycle {
    //! What blocks a start.

    pub use crate::session::rules::gate::Blocker;
}

pub mod standing {
    //! What a session should be doing, and why.

    pub use crate::session::{records::cause::Cause, rules::projection::Desired};
}
