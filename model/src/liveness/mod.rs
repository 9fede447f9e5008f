//! Eventually stable reconciliation: once the environment has gone quiet, every fair run comes to
//! stay among states that meet every goal.

pub(crate) mod fairness;
mod goals;

use crate::state::State;

/// One liveness property: what must come to be true, and stay so.
pub struct Goal {
    /// The name of its function, which begins with its number.
    pub name: &'static str,
    pub(crate) is_met: fn(&State) -> bool,
}

macro_rules! goals {
    ($($function:ident,)+) => {
        [$(Goal { name: stringify!($function), is_met: goals::$function },)+]
    };
}

/// L1 to L12.
pub const GOALS: [Goal; 12] = goals![
    l1_always_names_run,
    l2_no_start_hangs,
    l3_wakes_are_served,
    l4_closes_complete,
    l5_duplicates_are_retired,
    l6_pinned_and_busy_beads_run,
    l7_supply_meets_demand,
    l8_unwanted_runtimes_stop,
    l9_runtimes_have_the_current_config,
    l10_quarantine_and_idleness_end,
    l11_work_has_an_owner_or_a_finding,
    l12_deaths_are_noticed_and_writing_ends,
];
