//! What a change of config may and may not do.

use gc_core::{
    bead::{Bead, StopReason},
    config::{Config, Mode},
    names::AgentId,
};

use super::{Finding, demand::is_unasked, each};
use crate::{
    ledger::{is_quarantined, name_of, takes_slot},
    step::{Action, Step},
};

/// Drift keeps a bead's hold, pin and intent, and keeps it `active` or `creating` unless it is
/// blocked. It starts nothing: a bead without a runtime starts only for a cause of its own or as a
/// dependency.
pub(super) fn s24_drift_keeps_the_session(step: &Step<'_>) -> Finding {
    let store = &step.before.store;
    let is_marked =
        |bead: &Bead| bead.run.as_ref().is_some_and(|run| run.stopping == Some(StopReason::Drift));
    let drifting = step.edited().filter(|(old, new)| {
        step.seat().is_some()
            && (is_marked(old)
                || is_marked(new)
                || (old.fingerprint.is_some() && old.fingerprint != new.fingerprint))
    });
    let unasked = step
        .attempts_from_rest()
        .filter(|change| change.old.is_some() && is_unasked(step, *change));
    each(drifting, |(old, new)| {
        let is_blocked =
            store.is_blocked(old) || is_quarantined(old) || store.is_under_embargo(old);
        let keeps_intent = new.wake_pending || !old.wake_pending || new.epoch > old.epoch;
        (new.held, new.pinned) == (old.held, old.pinned)
            && (keeps_intent || store.backing(old).is_none())
            && (takes_slot(new) || !takes_slot(old) || is_blocked)
    })
    .provided(each(unasked, |change| {
        store.can_satisfy(change.new) && store.dependents(&change.new.template).next().is_some()
    }))
}

/// A named bead is minted, or takes its alias back, only for its own identity, and only while the
/// config in force has that identity.
pub(super) fn s25_names_come_from_the_config_in_force(step: &Step<'_>) -> Finding {
    let adopted = step.changes.iter().filter(|change| {
        change.old.is_none_or(|old| change.new.alias.is_some() && old.alias != change.new.alias)
    });
    each(adopted.filter_map(|change| Some((name_of(change.new)?, change.new))), |(name, bead)| {
        bead.alias.as_ref().is_some_and(|alias| alias.as_str() == name.as_str())
            && step
                .before
                .store
                .config
                .named_session(name.as_str())
                .is_some_and(|named| named.template == bead.template)
    })
}

/// The config in force has unique names, no dependency cycle, and room under each cap for its
/// `always` sessions.
pub(super) fn s27_the_config_in_force_is_valid(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let is_new = *step.action == Action::Begin || (step.wrote() && before.config != after.config);
    each(is_new.then_some(&*after.config), |config| {
        let names = || config.named_sessions();
        names().all(|named| {
            names().filter(|other| other.id.session_name() == named.id.session_name()).count() == 1
        }) && config.templates().all(|template| {
            let always =
                names().filter(|named| named.template == template.id && named.mode == Mode::Always);
            template.max_active_sessions.is_none_or(|cap| always.count() <= cap as usize)
                && bottoms_out(config, &template.id, config.templates().len())
        })
    })
}

/// Whether every chain of dependencies from `id` has at most `length` configs.
fn bottoms_out(config: &Config, id: &AgentId, length: usize) -> bool {
    length > 0
        && config.template(id.as_str()).is_some_and(|template| {
            template.depends_on.iter().all(|next| bottoms_out(config, next, length - 1))
        })
}
