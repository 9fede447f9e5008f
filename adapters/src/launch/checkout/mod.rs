//! Performs the jobs of the checkout controller, with the user's `git`.

mod branch;
mod git;
mod hiding;
mod landing;
mod repository;
mod salvage;
mod tree;

use std::path::Path;

use gc_core::{
    checkout::{Finding, Job},
    config::Rig,
};

pub(crate) use self::landing::Verdict;
pub use self::{
    branch::patch,
    tree::{Condition, Tree},
};
use crate::city::CityDir;

/// Performs a job of a command. A merge is the controller's, which has the means to run its check.
pub fn perform(city: &CityDir, job: &Job) -> Finding {
    perform_checking(city, job, |_| Err("only a controller runs a check".into()))
}

/// The branch that the work of `rig` begins from and lands on.
pub(crate) fn default_branch(
    city: &CityDir,
    rig: &Rig,
    configured: Option<&str>,
) -> Result<String, String> {
    repository::Repository::of(city, rig).default_branch(configured)
}

/// The same as [`perform`], where `check` judges the merged tree, given the rig's directory in that.
pub(crate) fn perform_checking(
    city: &CityDir,
    job: &Job,
    check: impl FnOnce(&Path) -> Result<Verdict, String>,
) -> Finding {
    let finding = match job {
        Job::Switch(switch) => branch::switch(city, switch).map(Finding::Switched),
        Job::Deliver(switch, is_held) => {
            branch::deliver(city, switch, *is_held).map(Finding::Delivered)
        }
        Job::Merge(landable) => landing::merge(city, landable, check),
        Job::Advance(landable, merge) => landing::advance(city, landable, merge),
        Job::Remove(removal) => Tree::of_session(city, &removal.rig, &removal.bead).remove(removal),
        _ => Err("this `gc` cannot do that".into()),
    };
    finding.unwrap_or_else(Finding::Blocked)
}
