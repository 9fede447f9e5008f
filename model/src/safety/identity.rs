//! One identity has one bead, one runtime and its own names.

use gc_core::{
    bead::{Bead, Origin, State},
    command::{Action, Command, Outcome, Placement},
    error::Code,
    health::Health,
    journal::Reason,
    names::{NamedId, WorkId, base_name, qualifier},
};

use super::{Finding, each};
use crate::{
    history::Wake,
    ledger::{answers_to, identity_of, name_of, names_held},
    step::Step,
};

fn generation(bead: &Bead) -> u32 {
    match bead.origin {
        Origin::Named { generation, .. } => generation,
        Origin::Ephemeral | Origin::Manual => 0,
    }
}

fn minted_names<'a>(step: &Step<'a>) -> impl Iterator<Item = (&'a NamedId, &'a Bead)> {
    step.minted().filter_map(|bead| Some((name_of(bead)?, bead)))
}

/// A configured name has at most one canonical bead or, in a world that began with more, no more
/// than before.
pub(super) fn s1_one_canonical_bead(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let occupied =
        store.config.named_sessions().filter(|named| store.canonical(&named.id).next().is_some());
    each(occupied, |named| {
        let now = store.canonical(&named.id).count();
        now == 1 || (step.world.damaged && now <= step.before.store.canonical(&named.id).count())
    })
}

/// An identity has at most one live runtime, strays included.
pub(super) fn s2_one_live_runtime(step: &Step<'_>) -> Finding {
    let identity = |runtime: &crate::runtimes::Runtime| {
        step.after.store.bead(runtime.tag.bead.as_str()).map(identity_of)
    };
    each(step.after.runtimes.live(), |runtime| {
        step.after.runtimes.live().filter(|other| identity(other) == identity(runtime)).count() == 1
    })
}

/// No write claims an alias or runtime name that another bead holds or another identity has reserved.
pub(super) fn s3_names_are_held_once(step: &Step<'_>) -> Finding {
    let store = &step.after.store;
    let claims = step.changes.iter().flat_map(|change| {
        let is_new =
            |name: &&str| change.old.is_none_or(|old| names_held(old).all(|held| held != *name));
        names_held(change.new).filter(is_new).map(|name| (change.new, name))
    });
    each(claims, |(bead, name)| {
        let is_reserved = |id: &NamedId| id.as_str() == name || id.session_name().as_str() == name;
        store.beads().all(|other| other.id == bead.id || names_held(other).all(|held| held != name))
            && store
                .config
                .named_sessions()
                .all(|named| name_of(bead) == Some(&named.id) || !is_reserved(&named.id))
    })
}

/// No bead is minted for a name that has a canonical bead, even a closing one.
pub(super) fn s10_no_mint_beside_a_canonical_bead(step: &Step<'_>) -> Finding {
    each(minted_names(step), |(name, _)| step.before.store.canonical(name).next().is_none())
}

fn predecessors<'a>(step: &Step<'a>, name: &'a NamedId) -> impl Iterator<Item = &'a Bead> {
    step.before.store.beads().filter(move |bead| name_of(bead) == Some(name))
}

/// A new bead's generation exceeds that of every earlier bead of its name, closed ones included.
pub(super) fn s11_generations_rise(step: &Step<'_>) -> Finding {
    let pairs = minted_names(step)
        .flat_map(|(name, bead)| predecessors(step, name).map(move |earlier| (earlier, bead)));
    each(pairs, |(earlier, bead)| generation(bead) > generation(earlier))
}

/// A successor has only the marks, work and intent that were asked for it or for its name.
pub(super) fn s12_successors_inherit_nothing(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let asks =
        |action| matches!(step.command(), Some(Command::Session(asked, _)) if *asked == action);
    let successors =
        minted_names(step).filter(|(name, _)| predecessors(step, name).next().is_some());
    each(successors, |(name, bead)| {
        let is_assigned = matches!(
            step.command(),
            Some(
                Command::Sling { .. }
                    | Command::Assign { .. }
                    | Command::CreateWork { placement: Placement { assignee: Some(_), .. }, .. }
                    | Command::PlaceWork(_, Placement { assignee: Some(_), .. })
            )
        );
        let was_for_the_name = |id: &WorkId| {
            before.work.iter().any(|work| {
                work.id == *id
                    && work.assignee.as_ref().is_some_and(|owner| answers_to(bead, owner.as_str()))
            })
        };
        let is_woken = Wake::acknowledged(step).is_some()
            || step.before.history.owed.contains(&Wake::Successor(name.clone()));
        (!bead.held || asks(Action::Suspend))
            && (!bead.pinned || asks(Action::Pin))
            && (bead.bindings.is_empty() || matches!(step.command(), Some(Command::Bind { .. })))
            && Health { new_work: false, ..bead.health.clone() } == Health::default()
            && after.work_of(bead).all(|work| is_assigned || was_for_the_name(&work.id))
            && (!bead.wake_pending || is_woken)
    })
}

/// Repair leaves exactly one bead eligible: highest generation, then latest creation, then greatest ID.
pub(super) fn s21_repair_keeps_the_top_rank(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let is_repair = step.reasons().any(|reason| matches!(reason, Reason::LostTo(_)));
    let repaired = step
        .edited()
        .filter(|(old, new)| is_repair || old.eligible != new.eligible)
        .filter_map(|(old, _)| name_of(old));
    each(repaired, |name| {
        let top =
            before.canonical(name).max_by_key(|bead| (generation(bead), bead.created_at, &bead.id));
        let eligible = before
            .canonical(name)
            .filter(|rival| after.bead(rival.id.as_str()).is_some_and(|bead| bead.eligible));
        eligible.eq(top)
    })
}

/// One idempotency key makes one session. That is the answer to every request like the first, and
/// exactly those that differ are refused.
pub(super) fn s28_one_key_gives_one_session(step: &Step<'_>) -> Finding {
    let asked = step.invocation().and_then(|invocation| invocation.idempotency.as_ref());
    let first = asked.and_then(|asked| step.after.history.keyed.get(&asked.key));
    each(asked.zip(first), |(asked, (request, session))| {
        let is_repeat = asked.request == *request;
        step.minted().all(|bead| bead.id == *session)
            && match step.outcome() {
                Some(Ok(Outcome::Session(bead))) => is_repeat && bead.id == *session,
                Some(Ok(_)) => false,
                Some(Err(error)) => is_repeat != (error.code == Code::IdempotencyMismatch),
                None => true,
            }
    })
}

/// Closing the top-ranked of a name's duplicates leaves none of the others eligible.
pub(super) fn s35_closing_the_winner_promotes_no_loser(step: &Step<'_>) -> Finding {
    let (before, after) = step.stores();
    let is_ending = |bead: &Bead| bead.closing || bead.state == State::Closed;
    let closed = step.edited().filter(|(old, new)| is_ending(new) && !is_ending(old));
    let winners = closed.filter_map(|(old, _)| Some((name_of(old)?, old))).filter(|(name, old)| {
        let top = before.canonical(name).max_by_key(|it| (generation(it), it.created_at, &it.id));
        before.canonical(name).count() > 1 && top == Some(*old)
    });
    each(winners, |(name, winner)| after.canonical(name).all(|bead| bead.id == winner.id))
}

/// No session is given an alias that a named session goes by in the same rig, in the city around
/// it or in a rig inside it, whether in full or without its pack's prefix.
pub(super) fn s42_no_alias_hides_a_name(step: &Step<'_>) -> Finding {
    let renamed = step.changes.iter().filter(|change| {
        name_of(change.new).is_none() && change.old.is_none_or(|old| old.alias != change.new.alias)
    });
    each(renamed.filter_map(|change| change.new.alias.as_ref()), |alias| {
        let (rig, name) = (qualifier(alias.as_str()), base_name(alias.as_str()));
        step.after.store.config.named_sessions().all(|named| {
            let (other_rig, other) = (qualifier(named.id.as_str()), base_name(named.id.as_str()));
            let are_apart = rig.zip(other_rig).is_some_and(|(rig, other)| rig != other);
            are_apart || (other != name && other.split_once('.').is_none_or(|it| it.1 != name))
        })
    })
}
