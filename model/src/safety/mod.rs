//! What must never happen. Each property judges one step, and says whether its premise was met, so
//! that a world can demand that it was not true only for want of a case.

mod commits;
mod config;
mod delivery;
mod demand;
mod identity;
mod lifecycle;
mod ownership;
mod runs;

use crate::step::{Action, Step, Turn};

/// What a property makes of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    /// The premise was not met.
    Vacuous,
    Held,
    Broken,
}

impl Finding {
    fn and(self, other: Self) -> Self {
        self.max(other)
    }

    /// A further condition, which by itself does not count as meeting the premise.
    fn provided(self, other: Self) -> Self {
        if other == Self::Broken { other } else { self }
    }
}

/// The premise is that there is a case; the claim, that `holds` is true of all.
fn each<T>(cases: impl IntoIterator<Item = T>, holds: impl Fn(T) -> bool) -> Finding {
    let judge = |case| if holds(case) { Finding::Held } else { Finding::Broken };
    cases.into_iter().map(judge).fold(Finding::Vacuous, Finding::and)
}

/// One safety property.
pub struct Property {
    /// The name of its function, which begins with its number.
    pub name: &'static str,
    judge: fn(&Step<'_>) -> Finding,
}

macro_rules! properties {
    ($($module:ident::$function:ident,)+) => {
        [$(Property { name: stringify!($function), judge: $module::$function },)+]
    };
}

/// S1 to S29, and the limit that tells a runaway controller.
pub const PROPERTIES: [Property; 30] = properties![
    identity::s1_one_canonical_bead,
    identity::s2_one_live_runtime,
    identity::s3_names_are_held_once,
    runs::s4_runtimes_are_accounted_for,
    lifecycle::s5_close_is_final,
    lifecycle::s6_finished_beads_gain_nothing,
    lifecycle::s7_only_legal_edges,
    lifecycle::s8_only_a_close_closes,
    ownership::s9_closing_beads_own_nothing,
    identity::s10_no_mint_beside_a_canonical_bead,
    identity::s11_generations_rise,
    identity::s12_successors_inherit_nothing,
    ownership::s13_no_wake_is_lost,
    ownership::s14_ownership_moves_only_when_asked,
    runs::s15_blocked_beads_do_not_start,
    demand::s16_automation_stays_within_caps,
    demand::s17_generic_demand_mints_to_its_target,
    demand::s18_only_unneeded_sessions_are_stopped,
    runs::s19_promotion_and_stops_go_by_tag,
    runs::s20_starts_are_leased_and_made_once,
    identity::s21_repair_keeps_the_top_rank,
    runs::s22_a_settled_pass_does_nothing,
    ownership::s23_resolution_stays_in_its_namespace,
    config::s24_drift_keeps_the_session,
    config::s25_names_come_from_the_config_in_force,
    demand::s26_dependencies_come_first,
    config::s27_the_config_in_force_is_valid,
    identity::s28_one_key_gives_one_session,
    runs::s29_a_standby_undoes_no_stop,
    runs::limit_of_epochs_and_beads,
];

/// S30 and those after it. They stand apart because the length of [`PROPERTIES`] is part of its type.
const FURTHER: [Property; 15] = properties![
    delivery::s30_nudges_go_in_order,
    delivery::s31_bindings_end_at_close,
    ownership::s32_a_stopping_session_claims_nothing,
    runs::s33_a_lost_start_gives_its_wake_back,
    ownership::s34_readiness_follows_the_blockers,
    identity::s35_closing_the_winner_promotes_no_loser,
    commits::s36_only_the_leader_commits,
    commits::s37_commands_are_serializable,
    commits::s38_a_pass_undoes_no_command,
    commits::s39_no_record_is_overwritten,
    delivery::s40_a_former_owner_is_told,
    delivery::s41_waiting_notices_are_true,
    identity::s42_no_alias_hides_a_name,
    runs::s43_manual_sessions_outlast_a_suspension,
    ownership::s44_an_owner_is_never_retired,
];

pub(crate) const COUNT: usize = PROPERTIES.len() + FURTHER.len();

/// Every safety property.
pub fn all() -> impl Iterator<Item = &'static Property> {
    PROPERTIES.iter().chain(&FURTHER)
}

/// The name of the property at this position in [`all`].
pub(crate) fn name(position: usize) -> &'static str {
    all().nth(position).map_or("an unknown property", |property| property.name)
}

/// An import takes duplicates and stale owners as they are, for repair and `gc doctor` to find. So
/// only the properties about what the city already holds apply to it.
const OF_IMPORTS: [&str; 5] = ["s5_", "s6_", "s13_", "s37_", "s39_"];

/// The position of S22, part of which is about cycles.
pub(crate) const S22: usize = 21;

/// What all the properties make of one step, as bits by position in [`all`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Judgement {
    pub(crate) exercised: u64,
    pub(crate) broken: u64,
}

pub(crate) fn judge(step: &Step<'_>) -> Judgement {
    let mut judgement = Judgement::default();
    // These change nothing that any property reads.
    if matches!(
        step.action,
        Action::Quiesce | Action::Controller(_, Turn::Wake(_) | Turn::Observe(_))
    ) {
        return judgement;
    }
    for (position, property) in all().enumerate() {
        if step.is_import() && !OF_IMPORTS.iter().any(|it| property.name.starts_with(it)) {
            continue;
        }
        match (property.judge)(step) {
            Finding::Vacuous => {}
            Finding::Held => judgement.exercised |= 1 << position,
            Finding::Broken => judgement.broken |= 1 << position,
        }
    }
    judgement
}
