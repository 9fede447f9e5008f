//! What a command of the session model does to the details, in the same commit.
//!
//! This looks at what the command has changed, and not at which command it was, so that no way to
//! move an item can be forgotten.

use alloc::{boxed::Box, format, string::String, sync::Arc, vec::Vec};

use crate::{
    agent::Program,
    base::{
        error::{Code, Error},
        phrase::word,
        time::Timestamp,
    },
    city::{
        CityCommit, CityView, Detail, DetailKey, News, Overseer,
        board::{Board, with_present_titles},
    },
    session::{
        command::{self, Command, Decided, Decision, Gesture, Invocation},
        config::{Config, Oversight},
        records::{
            bead::{Bead, Origin, StopReason},
            journal::{Event, Reason},
            work::{Work, WorkStatus},
        },
        store::{Guard, Index, Key, Record, Stored, Write},
    },
    tracker::{Defeat, Item, PASSED},
    usage::{Level, Meter, Outage},
    workflow::Change,
};

/// What a command brings that the session model has no place for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extra {
    None,
    Details(Vec<Detail>),
    Reason(String),
    Drain,
    Change(Box<Change>),
    Gesture(Gesture),
}

/// What the session model makes of a command, and the tracker's part of the same commit.
pub(super) fn decide(
    view: CityView<'_>,
    invocation: &Invocation,
    extra: &Extra,
    now: Timestamp,
) -> Decided<(Decision, CityCommit)> {
    let mut commit = CityCommit::default();
    let decision = command::decide_by(view.sessions, now, invocation, |desk| {
        desk.precedence = Some(&view);
        match (extra, &invocation.command) {
            (Extra::Change(change), _) => {
                let mut board = Board::new(desk, view);
                let outcome = board.make(change, invocation)?;
                commit = board.finish()?;
                Ok(outcome)
            }
            (Extra::Gesture(gesture), command) => desk.make(gesture, command),
            (_, Command::Import(import)) => {
                // There may be cards to add, even if every record is here already.
                desk.txn.is_accompanied = matches!(extra, Extra::Details(_));
                desk.run(&Command::Import(with_present_titles(view, import)?))
            }
            _ => desk.run_as_invoked(invocation),
        }
    })?;
    Ok((decision, commit))
}

/// The whole commit of a command, of which `commit` has what it asks for itself.
pub(super) fn accompany(
    mut commit: CityCommit,
    view: CityView<'_>,
    invocation: &Invocation,
    extra: &Extra,
    now: Timestamp,
) -> Result<CityCommit, Error> {
    match (&invocation.command, extra) {
        (_, Extra::Details(details)) => commit.import(view, details, now)?,
        (Command::Import(_), _) => {}
        (Command::Reload(_), _) if invocation.caller.is_some() => keep_budgets(&commit, view)?,
        (Command::Stop, _) => commit.set_drain(view, *extra == Extra::Drain)?,
        (_, Extra::Change(_)) => follow_work(&mut commit, view, invocation, now)?,
        (Command::Finish(id), _) if *extra != Extra::None || view.details.are_writable()? => {
            commit.go_on(view, now, |board| {
                board.check_is_agents_to_close(id)?;
                if let Extra::Reason(reason) = extra {
                    board.give_reason(id, reason)?;
                }
                board.report(id, PASSED)
            })?;
            follow_work(&mut commit, view, invocation, now)?;
        }
        _ => {
            commit.settle(view, now)?;
            follow_work(&mut commit, view, invocation, now)?;
        }
    }
    Ok(commit)
}

/// The refusal of what only an operator may do.
pub(super) fn not_for_a_session(deed: &str) -> Error {
    let hint = "ask a person: `gc mail send human \"…\"`";
    Error::new(Code::InvalidInput, format!("a session may not {deed}"), hint)
}

impl CityCommit {
    pub(super) fn set_drain(&mut self, view: CityView<'_>, drains: bool) -> Result<(), Error> {
        Ok(self.edit(view, &DetailKey::Overseer, Overseer::default, |it| it.drains = drains)?)
    }

    fn written<T: Stored>(&self) -> impl Iterator<Item = Arc<T>> {
        self.sessions.writes.iter().filter_map(|write| match write {
            Write::Put(record) => T::of(record.clone()),
            Write::Delete(_) => None,
        })
    }
}

fn keep_budgets(commit: &CityCommit, view: CityView<'_>) -> Result<(), Error> {
    let in_force = view.sessions.value::<Config>(&Key::Config)?;
    let Some((before, after)) = in_force.zip(commit.written::<Config>().next()) else {
        return Ok(());
    };
    let (before, after) = (before.oversight(), after.oversight());
    let is_kept = before.budgets.iter().all(|budget| after.budgets.contains(budget))
        && (before.budgets.is_empty() || before.prices == after.prices);
    if is_kept { Ok(()) } else { Err(not_for_a_session("change a budget or a price")) }
}

fn follow_work(
    commit: &mut CityCommit,
    view: CityView<'_>,
    invocation: &Invocation,
    now: Timestamp,
) -> Result<(), Error> {
    let place = |work: &Work| (work.status, work.assignee.clone(), work.routed_to.clone());
    let mut moves = Vec::new();
    for after in commit.written::<Work>() {
        let before = view.sessions.value::<Work>(&Key::Id(after.id.token()))?;
        moves.extend(before.filter(|before| place(before) != place(&after)).map(|it| (it, after)));
    }
    let mut killed = None;
    if let Some(marked) =
        commit.written::<Bead>().find(|it| it.stopping() == Some(StopReason::Kill))
    {
        killed = view.sessions.value::<Bead>(&Key::Id(marked.id.token()))?;
    }
    if (moves.is_empty() && killed.is_none()) || !view.details.are_writable()? {
        return Ok(());
    }
    let (_, config) = view.sessions.city_and_config()?;
    let mut follower = Follower { commit, view, config: &config, invocation, now };
    killed.iter().try_for_each(|bead| follower.follow_kill(bead))?;
    moves.iter().try_for_each(|(before, after)| follower.follow(before, after))
}

/// Follows the items that one command moves.
struct Follower<'a> {
    commit: &'a mut CityCommit,
    view: CityView<'a>,
    config: &'a Config,
    invocation: &'a Invocation,
    now: Timestamp,
}

impl Follower<'_> {
    fn follow(&mut self, before: &Work, after: &Work) -> Result<(), Error> {
        let (former, holder) = (self.holder(before)?, self.holder(after)?);
        if former != holder {
            self.edit_meter(former.as_deref(), |meter, now| meter.end_stint(&after.id, now))?;
            self.edit_meter(holder.as_deref(), |meter, now| meter.begin_stint(&after.id, now))?;
        }
        if let Some(holder) = &holder {
            self.commit.take_branch(self.view, self.config, holder, after)?;
        }
        let stored = self.view.get::<Item>(&DetailKey::Item(after.id.clone()))?;
        let is_placed = after.assignee.is_some() || after.routed_to.is_some();
        let changes_sides = before.is_unfinished() != after.is_unfinished();
        if let Some(item) = stored.filter(|_| is_placed || changes_sides) {
            self.take_off_shelf(&item, after)?;
        }
        if let Some(former) = former.as_deref().filter(|it| self.hands_off(it, after)) {
            self.commit.edit_item(self.view, &after.id, |it| it.setbacks.note_handoff(former))?;
        }
        if !after.is_unfinished() || after.assignee.is_some() {
            return Ok(());
        }
        // A workflow that takes an item from its owner does the work from then on.
        if before.assignee.is_some() && after.routed_to.is_none() && !self.starts_workflow() {
            let since = Some(self.now);
            self.commit.edit_item(self.view, &after.id, |item| item.unrouted_since = since)?;
        }
        match former {
            Some(former) if self.gives_up(&former, after)? => self.count_attempt(&former, after),
            Some(_) | None => Ok(()),
        }
    }

    /// The session that has `work` in progress.
    fn holder(&self, work: &Work) -> Result<Option<Arc<Bead>>, Error> {
        match work.assignee.clone().filter(|_| work.status == WorkStatus::InProgress) {
            Some(owner) => Ok(self.view.sessions.value(&Key::Id(owner))?),
            None => Ok(None),
        }
    }

    fn edit_meter(
        &mut self,
        bead: Option<&Bead>,
        edit: impl FnOnce(&mut Meter, Timestamp),
    ) -> Result<(), Error> {
        let is_metered = |bead: &&Bead| {
            self.config
                .template(&bead.template)
                .is_some_and(|it| Program::of(&it.process).is_some())
        };
        let Some(bead) = bead.filter(is_metered) else { return Ok(()) };
        let (key, now) = (DetailKey::Meter(bead.id.clone()), self.now);
        Ok(self.commit.edit(self.view, &key, || Meter::new(bead), |meter| edit(meter, now))?)
    }

    /// To give an item that is set aside an owner or a route is to retry it.
    fn take_off_shelf(&mut self, item: &Item, after: &Work) -> Result<(), Error> {
        let is_retry = item.aside.is_some() && after.is_unfinished();
        if is_retry {
            self.check_retry(item, self.config.oversight())?;
            self.commit.tell(item.id.token(), News::Retried);
        }
        Ok(self.commit.edit_item(self.view, &item.id, |item| {
            (item.aside, item.unrouted_since, item.is_closed) =
                (None, None, !after.is_unfinished());
            if is_retry {
                (item.counted, item.setbacks) = Default::default();
            }
        })?)
    }

    fn check_retry(&self, item: &Item, oversight: &Oversight) -> Result<(), Error> {
        if self.invocation.caller.is_some() {
            return Err(not_for_a_session(&format!("bring back {}, which is set aside", item.id)));
        }
        if item.level(oversight) == Level::Spent {
            let message = format!(
                "the budget of {} is spent, with {}",
                item.id,
                item.share_in_words(oversight)
            );
            let id = word(item.id.as_str());
            let hint =
                format!("raise it with `gc work update {id}`, and the item goes on by itself");
            return Err(Error::new(Code::InvalidInput, message, hint));
        }
        Ok(())
    }

    fn starts_workflow(&self) -> bool {
        matches!(self.invocation.command, Command::Sling { .. })
    }

    fn is_caller(&self, bead: &Bead) -> bool {
        self.invocation.caller.as_ref().is_some_and(|caller| caller.bead == bead.id)
    }

    /// Whether a session has itself passed its item on, to another session or to other workers.
    fn hands_off(&self, former: &Bead, after: &Work) -> bool {
        let is_elsewhere = match (&after.assignee, &after.routed_to) {
            (Some(owner), _) => *owner != former.id.token(),
            (None, route) => route.as_ref().is_some_and(|route| *route != former.template),
        };
        self.is_caller(former) && after.is_unfinished() && is_elsewhere
    }

    /// An ephemeral that kills its own session gives up on all that it holds.
    fn follow_kill(&mut self, bead: &Bead) -> Result<(), Error> {
        for work in self.view.sessions.values::<Work>(&Index::Assigned)? {
            let is_held = work.status == WorkStatus::InProgress
                && work.assignee.as_ref() == Some(&bead.id.token());
            if is_held && self.gives_up(bead, &work)? {
                self.commit.sessions.guards.push(Guard::unchanged(&work));
                self.count_attempt(bead, &work)?;
            }
        }
        Ok(())
    }

    /// Whether it counts as an attempt that `former` leaves its item as it is `after`. Nothing that
    /// happens during an outage is held against an item.
    fn gives_up(&self, former: &Bead, after: &Work) -> Result<bool, Error> {
        let is_own_deed = self.is_caller(former) && !self.hands_off(former, after);
        if !is_own_deed || former.origin != Origin::Ephemeral || !former.is_up() {
            return Ok(false);
        }
        let Some(template) = self.config.template(&former.template) else { return Ok(false) };
        let outage = self.view.get::<Outage>(&DetailKey::Outage(template.process.account()))?;
        Ok(outage.is_none_or(|outage| !outage.is_open()))
    }

    fn count_attempt(&mut self, former: &Bead, work: &Work) -> Result<(), Error> {
        let (oversight, now) = (self.config.oversight(), self.now);
        let Some(aside) =
            self.commit.count_attempt(self.view, oversight, former, work, Defeat::GaveUp, now)?
        else {
            return Ok(());
        };
        self.edit_meter(Some(former), |meter, now| meter.end_stint(&work.id, now))?;
        let key = Key::Id(work.id.token());
        let sessions = &mut self.commit.sessions;
        sessions.writes.retain(|write| !matches!(write, Write::Put(it) if it.key() == key));
        sessions.writes.push(Write::Put(Record::from(aside)));
        sessions.events.push(Event::new(work.id.token(), Reason::Unrouted));
        Ok(())
    }
}
