//! What agents spend, and what keeps them from spending: their providers' outages, and budgets.
//!
//! An adapter reads [`Charge`]s from a transcript. A session's [`Meter`] says which of those are
//! new, and each is then added, in one commit, to the session, its item, a [`Slip`] for reports and
//! the [`Tally`] that budgets are held against.

mod budget;
mod meter;
mod outage;
mod spend;
mod tally;

pub use self::{
    budget::{Level, Standing, standings},
    meter::{Charge, Meter, Metered, Query, Reading, Source, Stream},
    outage::{Outage, OutageStage},
    spend::{Cost, Spend, Tokens},
    tally::{Line, Slip, Tally},
};
