//! The world around the agent controller, and what must be true in it.
//!
//! Each [`Scenario`] runs the whole city's controller, with the real session controller inside it,
//! against a [`Puppet`] that behaves as coding agents do. Looks are stale until they are renewed,
//! keys wait in a queue until the puppet reads them, and its transcript trails what it has heard.

mod machine;
mod properties;
mod puppet;
mod repository;
mod scenario;
mod system;

pub use self::{
    machine::{Deed, Machine, PROMPT},
    puppet::{Dialog, Mode, Puppet},
    repository::{Repository, Tree},
    scenario::{Fault, Scenario},
};
