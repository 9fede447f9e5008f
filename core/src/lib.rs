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

#[macro_use]
mod spelling;

pub mod bead;
pub mod city;
pub mod client;
pub mod command;
pub mod config;
pub mod controller;
pub mod delivery;
mod dependency;
pub mod doctor;
pub mod error;
pub mod fleet;
pub mod forecast;
pub mod health;
pub mod home;
pub mod journal;
pub mod legacy;
pub mod lifecycle;
pub mod likeness;
pub mod limits;
pub mod names;
mod ownership;
pub mod reconcile;
pub mod resolve;
pub mod runtime;
pub mod standing;
pub mod status;
pub mod store;
pub mod tape;
mod text;
pub mod time;
mod transaction;
pub mod why;
pub mod work;
