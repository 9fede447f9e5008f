//! What the properties must remember and the store does not. No decision reads it.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::{
    bead::{Bead, State},
    city::Retained,
    command::{Action, Command, Outcome},
    config::Fingerprint,
    names::{BeadId, IdempotencyKey, NamedId, WorkId},
    runtime::{Effect, Tag},
    store::{Key, Record, Snapshot},
};

use crate::{
    ledger::{Ledger, is_over, is_up, name_of},
    step::Step,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct History {
    /// Wakes that were acknowledged, and neither served nor cancelled.
    pub(crate) owed: BTreeSet<Wake>,
    /// Every tag for which a start was issued.
    pub(crate) started: BTreeSet<Tag>,
    /// The items whose present owner was written raw, which promises nothing.
    pub(crate) raw: BTreeSet<WorkId>,
    /// The first session that was made under each key, and the request that made it.
    pub(crate) keyed: BTreeMap<IdempotencyKey, (Fingerprint, BeadId)>,
}

/// Whom a wake is owed to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Wake {
    Bead(BeadId),
    /// The next bead of this name.
    Successor(NamedId),
}

impl Wake {
    pub(crate) fn is_pending(&self, store: &Ledger) -> bool {
        match self {
            Self::Bead(id) => {
                store.bead(id.as_str()).is_some_and(|bead| bead.wake_pending && !is_over(bead))
            }
            Self::Successor(name) => store.retained(name) == Some(Retained::Wake),
        }
    }

    /// The wake that `step` acknowledged. A command that waits does so by its commit.
    pub(crate) fn acknowledged(step: &Step<'_>) -> Option<Self> {
        let invocation = step.invocation()?;
        if !(step.applied() || (!invocation.wait && matches!(step.outcome(), Some(Ok(_))))) {
            return None;
        }
        let store = &step.after.store;
        let target = match (&invocation.command, step.outcome()) {
            (
                Command::Session(Action::Wake | Action::Attach, _),
                Some(Ok(Outcome::Session(bead))),
            ) => bead.id.token(),
            (
                Command::Session(Action::Wake | Action::Attach, target)
                | Command::SendMail { to: target, notify: true, .. },
                _,
            ) => target.clone(),
            (Command::New(_) | Command::ProviderCreate(_), _) => step.minted().next()?.id.token(),
            (Command::Inbound { conversation, .. }, _) if step.applied() => {
                match store.memory.get(&Key::Binding(conversation.clone())) {
                    Ok(Some(Record::Binding(binding))) => binding.bead.token(),
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(match store.denoted(target.as_str()) {
            Some(bead) if !bead.closing || bead.id.token() == target => Self::Bead(bead.id.clone()),
            Some(_) | None => Self::Successor(target.as_str().into()),
        })
    }

    /// What is still owed after `step`.
    fn after(self, step: &Step<'_>) -> Option<Self> {
        let store = &step.after.store;
        match &self {
            Self::Successor(name) => match step.minted().find(|bead| name_of(bead) == Some(name)) {
                Some(successor) => Self::Bead(successor.id.clone()).after(step),
                None => {
                    let removed = store.config.named_session(name.as_str()).is_none();
                    (self.is_pending(store) || !removed).then_some(self)
                }
            },
            Self::Bead(id) => {
                let Some(bead) = store.bead(id.as_str()) else { return Some(self) };
                let ended =
                    step.edited().any(|(old, new)| new.id == *id && is_over(new) && !is_over(old));
                let suspended = bead.held
                    && matches!(step.command(), Some(Command::Session(Action::Suspend, _)));
                let excused =
                    ended || suspended || store.backing(bead).is_none() || is_served(step, bead);
                (self.is_pending(store) || !excused).then_some(self)
            }
        }
    }
}

/// Whether a start of `bead` is under way, or this pass saw it alive.
fn is_served(step: &Step<'_>, bead: &Bead) -> bool {
    is_up(bead)
        && (bead.state == State::Creating
            || step.seat().is_some_and(|seat| seat.saw_alive(&bead.tag()).is_some()))
}

impl History {
    /// The history after `step`, if that may differ.
    pub(crate) fn after(&self, step: &Step<'_>) -> Option<Self> {
        let wake = Wake::acknowledged(step);
        if !step.wrote() && wake.is_none() && step.issued().is_empty() {
            return None;
        }
        let mut next = self.clone();
        next.owed = next.owed.into_iter().chain(wake).filter_map(|wake| wake.after(step)).collect();
        for effect in step.issued() {
            if let Effect::Start(launch) = effect {
                next.started.insert(launch.tag.clone());
            }
        }
        let (before, after) = step.stores();
        next.raw.retain(|id| before.owner(id) == after.owner(id));
        if let Some(Command::AssignRaw { work, .. }) = step.command() {
            next.raw.insert(work.clone());
        }
        let idempotency = step.invocation().and_then(|invocation| invocation.idempotency.clone());
        if let Some((asked, bead)) = idempotency.zip(step.minted().next()) {
            next.keyed.entry(asked.key).or_insert((asked.request, bead.id.clone()));
        }
        (next != *self).then_some(next)
    }
}
