//! What can happen next, and one such step as the properties see it.

use gc_core::{
    bead::{self, Bead},
    client,
    command::{Command, Invocation, Outcome},
    controller,
    error::{Code, Error},
    journal::Reason,
    runtime::{Effect, Tag},
    store::{Commit, Verdict},
    time::TimerKind,
};

use crate::{
    clock::Due,
    interned::Interned,
    ledger::Ledger,
    state::{Errand, Seat, State},
    world::{Fault, World},
};

/// One indivisible thing that can happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing: a starting state is judged as a step from itself to itself.
    Begin,
    /// A command is given, and reads the store.
    Give(Interned<Errand>),
    /// A command under way has its next request answered.
    Client(Interned<Errand>, Due),
    /// The controller in this seat has its next request answered.
    Controller(usize, Turn),
    /// An effect, issued from this seat, lands; or it fails, if so marked.
    Land(Option<usize>, Interned<Effect>, Option<Fault>),
    /// Something befalls a runtime.
    Befall(Tag, Fault),
    /// Something befalls the controller or its machine.
    Strike(Fault),
    /// `gc start`, with no controller running.
    Start,
    /// The `scale_check` answers this from now on.
    Answer(Option<u32>),
    /// Commands, edits and faults end for good.
    Quiesce,
}

impl Action {
    /// The kinds of the timers that fire in it.
    pub(crate) fn timers(&self) -> impl Iterator<Item = TimerKind> {
        let due = match self {
            Self::Client(_, due) | Self::Controller(_, Turn::Read(due)) => Some(due),
            _ => None,
        };
        due.into_iter().flatten().map(|(kind, _)| *kind)
    }

    /// The faults that it suffers.
    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        let fault = match self {
            Self::Land(.., fault) => *fault,
            Self::Befall(_, fault) | Self::Strike(fault) => Some(*fault),
            Self::Controller(_, Turn::Observe(Sight::Blind | Sight::UnsureOf(_))) => {
                Some(Fault::Blindness)
            }
            Self::Controller(_, Turn::Observe(Sight::Starting(_))) => Some(Fault::PendingPod),
            Self::Controller(_, Turn::CommitFails { .. }) => Some(Fault::StoreError),
            _ => None,
        };
        fault.into_iter().chain(self.timers().filter_map(Fault::behind))
    }
}

/// One request of a controller, and how it is answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Turn {
    /// It wakes and hears these of its waiting reports, as bits. The others come later.
    Wake(u32),
    /// It lists the runtimes.
    Observe(Sight),
    /// It reads the store and decides.
    Read(Due),
    /// It tries its next commit.
    Commit,
    /// It gets an error for its next commit, which reached the store or did not.
    CommitFails {
        /// Whether the commit was tried.
        reached: bool,
    },
    /// It sets its effects going.
    Issue,
}

/// How well the runtimes can be seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sight {
    /// As they are.
    Clear,
    /// All but this one.
    UnsureOf(Tag),
    /// As they are, but that this one has yet to begin to run.
    Starting(Tag),
    /// Not at all.
    Blind,
}

/// What a step showed that is not kept in the state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Remarks {
    pub(crate) verdict: Option<Verdict>,
    /// How the command ended, if it did.
    pub(crate) outcome: Option<std::sync::Arc<Result<Outcome, Error>>>,
    /// After a pass that had nothing to do: whether another over the same inputs has nothing to do.
    pub(crate) stays_idle: Option<bool>,
    /// After a command's commit: whether it would have decided the same at that very moment.
    pub(crate) is_serial: Option<bool>,
}

/// One step, with the states on both sides.
pub struct Step<'a> {
    /// The world.
    pub world: &'a World,
    /// The state before.
    pub before: &'a State,
    /// What happened.
    pub action: &'a Action,
    /// The state after.
    pub after: &'a State,
    /// The beads that it wrote.
    pub changes: Vec<Change<'a>>,
    pub(crate) remarks: &'a Remarks,
}

/// One bead that a step wrote.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// What it was, unless it is new.
    pub old: Option<&'a Bead>,
    /// What it is.
    pub new: &'a Bead,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        world: &'a World,
        before: &'a State,
        action: &'a Action,
        after: &'a State,
        remarks: &'a Remarks,
    ) -> Self {
        let mut changes = Vec::new();
        if before.store != after.store {
            let all = after
                .store
                .beads()
                .map(|new| Change { old: before.store.bead(new.id.as_str()), new });
            changes.extend(all.filter(|change| change.old != Some(change.new)));
        }
        Self { world, before, action, after, changes, remarks }
    }

    /// The store before and after.
    pub fn stores(&self) -> (&'a Ledger, &'a Ledger) {
        (&self.before.store, &self.after.store)
    }

    /// Whether it changed the store.
    pub fn wrote(&self) -> bool {
        self.before.store != self.after.store
    }

    /// The beads that it created.
    pub fn minted(&self) -> impl Iterator<Item = &'a Bead> {
        self.changes.iter().filter(|change| change.old.is_none()).map(|change| change.new)
    }

    /// The existing beads that it changed, before and after.
    pub fn edited(&self) -> impl Iterator<Item = (&'a Bead, &'a Bead)> {
        self.changes.iter().filter_map(|change| Some((change.old?, change.new)))
    }

    /// The beads for which it began a start attempt: it raised their epoch, or made them `creating`.
    pub fn attempts(&self) -> impl Iterator<Item = Change<'a>> {
        let is_creating = |bead: &Bead| bead.state == bead::State::Creating;
        self.changes.iter().copied().filter(move |change| {
            change.new.epoch > change.old.map_or(0, |old| old.epoch)
                || (is_creating(change.new) && !change.old.is_some_and(is_creating))
        })
    }

    /// Those of them that had no run before.
    pub fn attempts_from_rest(&self) -> impl Iterator<Item = Change<'a>> {
        self.attempts().filter(|change| change.old.is_none_or(|old| old.run.is_none()))
    }

    pub(crate) fn errand(&self) -> Option<&'a Errand> {
        match self.action {
            Action::Give(errand) | Action::Client(errand, _) => Some(errand),
            _ => None,
        }
    }

    /// The command that took it, as that was first given.
    pub fn invocation(&self) -> Option<&'a Invocation> {
        Some(&self.world.orders.get(self.errand()?.order)?.invocation)
    }

    /// The same, without its circumstances.
    pub fn command(&self) -> Option<&'a Command> {
        self.invocation().map(|invocation| &invocation.command)
    }

    /// Whether an import took it.
    pub(crate) fn is_import(&self) -> bool {
        matches!(self.command(), Some(Command::Import(_)))
    }

    /// The controller that took it, as it was before.
    pub(crate) fn seat(&self) -> Option<&'a Seat> {
        let Action::Controller(seat, _) = self.action else { return None };
        self.before.seats[*seat].as_deref()
    }

    /// The commit that it tried.
    pub fn commit(&self) -> Option<&'a Commit> {
        self.remarks.verdict?;
        match (
            self.errand().map(|errand| errand.client.request()),
            self.seat().map(|seat| seat.controller.request()),
        ) {
            (Some(client::Request::Commit(commit)), _) => Some(commit),
            (_, Some(controller::Request::Commit(commits))) => commits.first(),
            _ => None,
        }
    }

    /// Whether it tried a commit that was applied.
    pub fn applied(&self) -> bool {
        self.remarks.verdict == Some(Verdict::Applied)
    }

    /// Whether it tried a commit whose guards failed.
    pub fn lost(&self) -> bool {
        self.remarks.verdict == Some(Verdict::Conflict)
    }

    /// The reasons that its commit put in the journal.
    pub fn reasons(&self) -> impl Iterator<Item = &'a Reason> {
        self.commit()
            .filter(|_| self.applied())
            .into_iter()
            .flat_map(|commit| &commit.events)
            .map(|event| &event.reason)
    }

    /// Whether this is among them.
    pub fn says(&self, reason: &Reason) -> bool {
        self.reasons().any(|given| given == reason)
    }

    /// The effects that it issued.
    pub fn issued(&self) -> &'a [Effect] {
        match self.seat().map(|seat| seat.controller.request()) {
            Some(controller::Request::Issue(effects)) => effects,
            _ => &[],
        }
    }

    /// How its command ended, if it did.
    pub fn outcome(&self) -> Option<&'a Result<Outcome, Error>> {
        self.remarks.outcome.as_deref()
    }

    /// Whether its command ended with this error.
    pub fn refused(&self, code: Code) -> bool {
        matches!(self.outcome(), Some(Err(error)) if error.code == code)
    }
}
