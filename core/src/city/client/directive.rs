//! The commands that belong to the controllers above the session model, and take one commit each.

use alloc::{format, sync::Arc};
use core::time::Duration;

use super::{
    accompany::{Extra, accompany, not_for_a_session},
    checkout::land,
};
use crate::{
    base::{
        error::{Code, Error},
        names::{Token, WorkId},
        phrase::word,
        time::Timestamp,
    },
    checkout::{Finding, Removal},
    city::{CityCommit, CityView, DetailKey, News},
    session::{
        command::{self, Ambient, Caller, Command, Halt, Invocation, Outcome, Placement},
        config::Limit,
        records::{health::Health, pace::Lineage, work::Work},
        resolve::surface,
        store::{Guard, Key, transaction::Transaction},
    },
    tracker::{Item, Setbacks},
    usage::{Outage, OutageStage, Reading},
    workflow::Schedule,
};

/// A command that the session model has no part in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Directive {
    /// Gives an item that is set aside its route again, or one that gets nowhere a fresh count.
    RetryItem(WorkId),
    /// Gives an item a budget of its own. A part that is left out stays as it is.
    LimitItem(WorkId, Limit),
    /// Ends the waits of an agent config, which is read in this rig: the backoff of its pool, and
    /// the wait before its provider is probed.
    RetryAgent(Token, Ambient),
    /// Asks for the landing of a closed item, or with `false` says that it is not to land.
    Land(WorkId, bool),
    /// Stores how the removal of a worktree has ended.
    NoteRemoval(Removal, Finding),
    /// Stores what a pod has read of its own transcript.
    Charge(Reading),
    /// Has the order of this qualified name fire as soon as it has no unfinished run.
    RunOrder(Token),
    /// Has a stop of the city no longer wait for turns.
    Hurry,
}

type Decided = Result<(CityCommit, Outcome), Error>;

impl Directive {
    pub(super) fn decide(
        &self,
        view: CityView<'_>,
        caller: Option<&Caller>,
        now: Timestamp,
    ) -> Decided {
        let mut commit = CityCommit::default();
        match (self, caller) {
            (Self::RetryItem(_), Some(_)) => return Err(not_for_a_session("retry an item")),
            (Self::LimitItem(..), Some(_)) => return Err(not_for_a_session("change a budget")),
            (Self::RetryAgent(..), Some(_)) => return Err(not_for_a_session("end a wait")),
            (Self::RunOrder(_), Some(_)) => return Err(not_for_a_session("run an order")),
            (Self::RunOrder(name), None) => {
                if !view.sessions.city_and_config()?.1.conventions().orders.contains_key(name) {
                    let hint = "`gc order list` shows the orders, and whether they are on";
                    return Err(Error::new(
                        Code::InvalidInput,
                        format!("no order `{name}` is in force"),
                        hint,
                    ));
                }
                let key = DetailKey::Schedule(name.clone());
                commit.edit(view, &key, || Schedule::new(name.clone()), |it| it.is_asked = true)?;
            }
            // A landing runs the agent's work outside any sandbox, and changes the user's checkout.
            (Self::Land(..), Some(_)) => return Err(not_for_a_session("land an item")),
            (Self::Land(id, lands), None) => {
                let (_, outcome) = of_sessions(view, Command::ShowWork(id.clone()), now)?;
                if let Outcome::Work(work) = &outcome {
                    commit = land(view, work, *lands, now)?;
                }
                return Ok((commit, outcome));
            }
            (Self::NoteRemoval(removal, finding), _) => {
                commit.note_removal(view, removal, finding)?
            }
            (Self::RetryItem(id), None) => return retry_item(view, id, now),
            (Self::LimitItem(id, limit), None) => return limit_item(view, id, *limit, now),
            (Self::RetryAgent(target, rig), None) => return retry_agent(view, target, rig, now),
            (Self::Charge(reading), _) => {
                let (_, config) = view.sessions.city_and_config()?;
                commit.charge(view, config.oversight(), reading, now)?;
            }
            (Self::Hurry, _) => commit.set_drain(view, false)?,
        }
        Ok((commit, Outcome::Done))
    }
}

/// What the session model makes of an operator's `command`, with all that accompanies it.
fn of_sessions(view: CityView<'_>, command: Command, now: Timestamp) -> Decided {
    let invocation = Invocation::from(command);
    let decision = command::decide(view.sessions, now, &invocation).map_err(Halt::into_error)?;
    let own = decision.commit.unwrap_or_default().into();
    let commit = accompany(own, view, &invocation, &Extra::None, now)?;
    Ok((commit, decision.outcome?))
}

fn unfinished(view: CityView<'_>, id: &WorkId, now: Timestamp) -> Result<Arc<Work>, Error> {
    match of_sessions(view, Command::ShowWork(id.clone()), now)? {
        (_, Outcome::Work(work)) if work.is_unfinished() => Ok(work),
        _ => {
            let message = format!("work item {id} is already closed");
            Err(Error::new(Code::InvalidInput, message, "create another with `gc work create`"))
        }
    }
}

fn retry_item(view: CityView<'_>, id: &WorkId, now: Timestamp) -> Decided {
    let work = unfinished(view, id, now)?;
    let item = view.get::<Item>(&DetailKey::Item(id.clone()))?;
    if item.as_ref().is_some_and(|item| item.aside.is_none() && item.setbacks.are_many()) {
        let mut commit = CityCommit::default();
        commit.edit_item(view, id, |item| item.setbacks = Setbacks::default())?;
        commit.tell(id.token(), News::Retried);
        return Ok((commit, Outcome::Work(work)));
    }
    let placement = match item.as_ref().and_then(|item| item.aside.as_ref()) {
        Some(aside) if aside.route.is_some() => Placement {
            routed_to: Some(aside.route.as_ref().map(|it| it.token())),
            ..Placement::default()
        },
        Some(aside) if aside.owner.is_some() => {
            Placement { assignee: Some(aside.owner.clone()), ..Placement::default() }
        }
        Some(_) | None => {
            let hint = format!("`gc sling TARGET {}` gives an item a place", word(id.as_str()));
            return Err(Error::new(
                Code::InvalidInput,
                format!("work item {id} is not set aside"),
                hint,
            ));
        }
    };
    of_sessions(view, Command::PlaceWork(id.clone(), placement), now)
}

fn limit_item(view: CityView<'_>, id: &WorkId, limit: Limit, now: Timestamp) -> Decided {
    let (work, mut commit) = (unfinished(view, id, now)?, CityCommit::default());
    commit.sessions.guards.push(Guard::unchanged(&work));
    commit.edit_item(view, id, |item| item.limit = limit.or(item.limit))?;
    commit.tell(id.token(), News::BudgetSet);
    Ok((commit, Outcome::Work(work)))
}

fn retry_agent(view: CityView<'_>, target: &Token, rig: &Ambient, now: Timestamp) -> Decided {
    let id = command::find_template(view.sessions, now, &surface::AGENT_RETRY, target, rig)?;
    let mut txn = Transaction::begin(view.sessions, now)?;
    txn.edit_pool(&id, |pool| (pool.health, pool.last_error) = (Health::default(), None))?;
    for lineage in [Lineage::Pool(id.clone()), Lineage::Manual(id.clone())] {
        txn.delete(Key::Pool(lineage.annex()))?;
    }
    let account = txn.config.template(&id).map(|template| template.process.account());
    let mut commit = CityCommit::from(txn.finish().unwrap_or_default());
    let outage =
        account.map(|it| view.get::<Outage>(&DetailKey::Outage(it))).transpose()?.flatten();
    // The wait ends now, and the controller then issues the ticket, as after any other.
    let is_waiting =
        |it: &Arc<Outage>| matches!(it.stage, OutageStage::Waiting(_) | OutageStage::Probing);
    if let Some(outage) = outage.filter(is_waiting) {
        let ended = outage.entering(OutageStage::Waiting(Duration::ZERO), now);
        commit.replace(Some(&outage), ended);
    }
    commit.tell(id.token(), News::Retried);
    Ok((commit, Outcome::Template(id)))
}
