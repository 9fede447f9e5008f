//! The whole city: the session model together with the controllers above it.
//!
//! [`Controller`] and [`Client`] wrap the session model's machines of the same names, and are what
//! `gc` drives. They keep their own records, the [`Detail`]s, in the same store and the same
//! transactions, and their own events in the same journal.

mod board;
mod charge;
pub mod client;
mod commit;
pub mod controller;
mod costs;
mod detail;
mod event;
mod memory;
mod pass;
mod progress;
mod protocol;
mod relocation;
mod report;
mod search;
pub mod tape;
mod transfer;

pub use self::{
    board::{Aim, aim, rig_of},
    client::Client,
    commit::{CityCommit, DetailChange},
    controller::Controller,
    costs::{Costs, Grouping, costs},
    detail::{CityView, Detail, DetailIndex, DetailKey, Detailed, Details, Overseer},
    event::{AgentEvent, Bulletin, CityEvent, News},
    memory::{CityScratch, MemoryCity},
    progress::{Progress, Stage, StepProgress},
    relocation::relocation,
    report::{Agents, Condition, attention, meter_of},
    search::select,
    transfer::export,
};
pub use crate::session::records::city::{Answer, City, Identity, Pool, Retained};
