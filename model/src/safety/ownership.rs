//! Work, mail and wakes are not lost, and commands reach only what they name.

use gc_core::{
    bead::{Bead, Origin, State},
    command::{Ambient, Command, Creation, Outcome, Placement},
    error::Code,
    names::{AgentId, WorkId, base_name, qualifier},
    work::{Work, WorkStatus},
};

use super::{Finding, each};
use crate::{
    ledger::{Ledger, answers_to, identity_of},
    step::Step,
};

/// No unfinished work is owned by a closing bead, under any of its names, or by a closed one's ID.
/// An owner that was written raw is excused, except from the commit that accepts a close.
pub(super) fn s9_closing_beads_own_nothing(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    each(store.beads().filter(|bead| bead.closing || bead.state == State::Closed), |bead| {
        let is_accepted = step
            .edited()
            .any(|(old, _)| old.id == bead.id && !old.closing && old.state != State::Closed);
        let unfinished = store.work.iter().filter(|work| {
            work.status != WorkStatus::Closed
                && (is_accepted || !step.after.history.raw.contains(&work.id))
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
                | Command::CreateWork { placement: Placement { assignee: Some(_), .. }, .. }
                | Command::PlaceWork(_, Placement { assignee: Some(_), .. })
                | Command::Claim(_)
                | Command::ClaimFirst(_)
                | Command::Hook { claim: true }
                | Command::Requeue(_)
        )
    );
    let owners = after.work.iter().map(|work| (before.owner(&work.id), work.assignee.as_ref()));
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

/// A session command, a sling or an assignment reaches one bead that answers to its token, and
/// writes no bead of another identity. A bare token stays in its own rig or the city. A factory
/// command makes a new bead or routes work. A failed resolution writes nothing.
pub(super) fn s23_resolution_stays_in_its_namespace(step: &Step<'_>) -> Finding {
    let Some((invocation, outcome)) = step.invocation().zip(step.outcome()) else {
        return Finding::Vacuous;
    };
    let is_visible =
        |token: &str, template: &AgentId| match (qualifier(template.as_str()), &invocation.rig) {
            (None, _) => true,
            (Some(rig), _) if qualifier(token) == Some(rig) => true,
            (Some(rig), Ambient::Rig(ambient)) => {
                qualifier(token).is_none() && ambient.as_str() == rig
            }
            (Some(_), Ambient::None | Ambient::CallerOr(_)) => false,
        };
    let reaches_session = |token: &str, bead: &Bead| {
        let in_rig = qualifier(bead.template.as_str()).map(|rig| format!("{rig}/{token}"));
        let is_named =
            answers_to(bead, token) || in_rig.is_some_and(|name| answers_to(bead, &name));
        let is_bound =
            step.errand().is_some_and(|errand| errand.aimed_at.as_ref() == Some(&bead.id));
        (bead.id.as_str() == token || is_bound || (is_named && is_visible(token, &bead.template)))
            && step.changes.iter().all(|change| identity_of(change.new) == identity_of(bead))
            && step
                .minted()
                .all(|new| new.id == bead.id && matches!(new.origin, Origin::Named { .. }))
    };
    let reaches_config = |token: &str, template: &AgentId| {
        base_name(template.as_str()) == base_name(token) && is_visible(token, template)
    };
    let holds = match (&invocation.command, outcome) {
        (_, Err(error)) if Code::ALL.iter().take(8).any(|code| *code == error.code) => {
            !step.wrote()
        }
        (Command::Session(_, token), Ok(Outcome::Session(bead))) if !invocation.wait => {
            reaches_session(token.as_str(), bead)
        }
        (
            Command::Sling { target, .. } | Command::Assign { target, .. },
            Ok(Outcome::Work(work)),
        ) if step.applied() => {
            let owner = work.assignee.as_ref().and_then(|id| step.after.store.bead(id.as_str()));
            match target.as_str().strip_prefix("template:") {
                Some(token) => {
                    step.changes.is_empty()
                        && work.routed_to.as_ref().is_some_and(|to| reaches_config(token, to))
                }
                None => owner.is_some_and(|owner| reaches_session(target.as_str(), owner)),
            }
        }
        (
            Command::CreateWork { placement, .. } | Command::PlaceWork(_, placement),
            Ok(Outcome::Work(work)),
        ) if step.applied() => {
            let owner = work.assignee.as_ref().and_then(|id| step.after.store.bead(id.as_str()));
            let routes = [
                (&placement.routed_to, &work.routed_to),
                (&placement.execution_routed_to, &work.execution_routed_to),
            ];
            placement
                .assignee
                .iter()
                .flatten()
                .all(|token| owner.is_some_and(|owner| reaches_session(token.as_str(), owner)))
                && routes.into_iter().all(|(asked, stored)| {
                    asked.iter().flatten().all(|token| {
                        stored.as_ref().is_some_and(|to| reaches_config(token.as_str(), to))
                    })
                })
        }
        (
            Command::New(Creation { template, .. })
            | Command::ProviderCreate(Creation { template, .. }),
            Ok(Outcome::Session(bead)),
        ) if !invocation.wait => {
            reaches_config(template.as_str(), &bead.template)
                && step
                    .changes
                    .iter()
                    .all(|change| change.old.is_none() && change.new.origin == Origin::Manual)
        }
        _ => return Finding::Vacuous,
    };
    each([holds], |holds| holds)
}

/// An item goes to a session by that session's own claim only while the session is not stopping.
pub(super) fn s32_a_stopping_session_claims_nothing(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let is_claim = matches!(
        step.command(),
        Some(Command::Claim(_) | Command::ClaimFirst(_) | Command::Hook { claim: true })
    );
    let claimed = after.work.iter().filter(|work| is_claim && before.owner(&work.id).is_none());
    let owners = claimed.filter_map(|work| before.bead(work.assignee.as_ref()?.as_str()));
    each(owners, |owner| owner.run.as_ref().is_none_or(|run| run.stopping.is_none()))
}

/// An item waits for exactly those of its blockers that are unfinished. The other properties take
/// `waiting_for` on trust, and this is why they may. An import can bring an item that differs.
pub(super) fn s34_readiness_follows_the_blockers(step: &Step<'_>) -> Finding {
    let is_right = |store: &Ledger, work: &Work| {
        let is_unfinished = |id: &&WorkId| {
            store.work.iter().any(|other| other.id == **id && other.status != WorkStatus::Closed)
        };
        work.blocked_by.iter().filter(is_unfinished).eq(&work.waiting_for)
    };
    let (before, after) = step.stores();
    let was_right = |id: &WorkId| before.work.iter().all(|it| it.id != *id || is_right(before, it));
    let blocked = after
        .work
        .iter()
        .filter(|work| step.wrote() && !work.blocked_by.is_empty() && was_right(&work.id));
    each(blocked, |work| is_right(after, work))
}

/// A bead that owns unfinished work is not drained, and keeps its eligibility and its generated
/// alias, unless it is a named one that has lost to a duplicate.
pub(super) fn s44_an_owner_is_never_retired(step: &Step<'_>) -> Finding {
    let retired = step.edited().filter(|(old, new)| {
        (new.state == State::Drained && old.state != State::Drained)
            || (old.origin == Origin::Ephemeral && old.eligible && !new.eligible)
            || (old.alias_is_generated
                && old.eligible
                && old.alias.is_some()
                && new.alias.is_none())
    });
    each(retired, |(old, _)| step.before.store.work_of(old).next().is_none())
}
