//! Work, mail and wakes are not lost, and commands reach only what they name.

use gc_core::{
    bead::{Bead, Origin, State},
    command::{Ambient, Command, Outcome},
    error::Code,
    names::{base_name, qualifier},
    work::WorkStatus,
};

use super::{Finding, each};
use crate::{ledger::answers_to, step::Step};

/// No unfinished work is owned by a closing bead, under any of its names, or by a closed one's ID.
pub(super) fn s9_closing_beads_own_nothing(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    each(store.beads().filter(|bead| bead.closing || bead.state == State::Closed), |bead| {
        let unfinished = store.work.iter().filter(|work| {
            work.status != WorkStatus::Closed && !step.after.history.raw.contains(&work.id)
        });
        unfinished.filter_map(|work| work.assignee.as_ref()).all(|owner| {
            owner.as_str() != bead.id.as_str()
                && !(bead.closing && bead.eligible && answers_to(bead, owner.as_str()))
        })
    })
}

/// An acknowledged wake stays pending until it is served or cancelled. [`crate::history`] says
/// which steps do either.
pub(super) fn s13_no_wake_is_lost(step: &Step<'_>) -> Finding {
    each(&step.after.history.owed, |wake| wake.is_pending(&step.after.store))
}

/// Work and mail are never deleted. An owner changes only by a command for that purpose, or from a
/// legacy token to the bead that answers to it, and the new one is a bead ID or nobody.
pub(super) fn s14_ownership_moves_only_when_asked(step: &Step<'_>) -> Finding {
    if !step.wrote() || matches!(step.command(), Some(Command::AssignRaw { .. })) {
        return Finding::Vacuous;
    }
    let (before, after) = step.stores();
    let asked = matches!(
        step.command(),
        Some(
            Command::Sling { .. }
                | Command::Assign { .. }
                | Command::Claim(_)
                | Command::ClaimFirst(_)
                | Command::Hook { claim: true }
                | Command::Requeue(_)
        )
    );
    let owners = after.work.iter().map(|work| {
        let old =
            before.work.iter().find(|old| old.id == work.id).and_then(|old| old.assignee.as_ref());
        (old, work.assignee.as_ref())
    });
    each(owners.filter(|(old, new)| old != new), |(old, new)| {
        let Some(new) = new else { return asked };
        let was_owner = |bead: &Bead| old.is_some_and(|old| answers_to(bead, old.as_str()));
        after
            .bead(new.as_str())
            .is_some_and(|bead| asked || was_owner(before.bead(new.as_str()).unwrap_or(bead)))
    })
    .provided(each(&before.work, |old| after.work.iter().any(|work| work.id == old.id)))
    .provided(each(&before.mail, |old| {
        after.mail.iter().any(|mail| mail.id == old.id && mail.to == old.to)
    }))
}

/// A session command reaches one bead that answers to its token, and a bare token stays in its own
/// rig or the city. A factory command makes a new bead. A failed resolution writes nothing.
pub(super) fn s23_resolution_stays_in_its_namespace(step: &Step<'_>) -> Finding {
    let Some((invocation, outcome)) = step.invocation().zip(step.outcome()) else {
        return Finding::Vacuous;
    };
    let is_visible =
        |token: &str, bead: &Bead| match (qualifier(bead.template.as_str()), &invocation.rig) {
            (None, _) => true,
            (Some(rig), _) if qualifier(token) == Some(rig) => true,
            (Some(rig), Ambient::Rig(ambient)) => {
                qualifier(token).is_none() && ambient.as_str() == rig
            }
            (Some(_), Ambient::None | Ambient::CallerOr(_)) => false,
        };
    let holds = match (&invocation.command, outcome) {
        (_, Err(error)) if Code::ALL.iter().take(8).any(|code| *code == error.code) => {
            !step.wrote()
        }
        (Command::Session(_, token), Ok(Outcome::Session(bead))) if !invocation.wait => {
            let token = token.as_str();
            let in_rig = qualifier(bead.template.as_str()).map(|rig| format!("{rig}/{token}"));
            let is_named =
                answers_to(bead, token) || in_rig.is_some_and(|name| answers_to(bead, &name));
            let is_bound =
                step.errand().is_some_and(|errand| errand.aimed_at.as_ref() == Some(&bead.id));
            (bead.id.as_str() == token || is_bound || (is_named && is_visible(token, bead)))
                && step
                    .minted()
                    .all(|new| new.id == bead.id && matches!(new.origin, Origin::Named { .. }))
        }
        (Command::New { template, .. }, Ok(Outcome::Session(bead))) if !invocation.wait => {
            base_name(bead.template.as_str()) == base_name(template.as_str())
                && is_visible(template.as_str(), bead)
                && step
                    .changes
                    .iter()
                    .all(|change| change.old.is_none() && change.new.origin == Origin::Manual)
        }
        _ => return Finding::Vacuous,
    };
    each([holds], |holds| holds)
}
