//! What a config would do if it were put in force. The city is [rehearsed](Rehearsal) with it and
//! without it, and each session's record is compared with what it was.

mod rehearsal;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::{String, ToString},
    sync::Arc,
    vec::Vec,
};

use serde::Serialize;

pub use self::rehearsal::{Rehearsal, Surroundings};
use crate::{
    base::{
        error::Error,
        names::{AgentId, BeadId, NamedId, Token, WorkId},
        phrase::list,
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::{
        config::Config,
        records::{
            bead::{Bead, State, StopReason},
            journal::{Event, Reason},
            work::Work,
        },
        runtime::Condition,
        store::{Index, Key, Snapshot, Stored},
    },
};

/// What follows from a reload, if every start and stop succeeds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Forecast {
    /// Whether the config differs from the one in force.
    pub changed: bool,
    /// What happens because of it.
    pub actions: Vec<Action>,
    /// What the controller is about to do in any case.
    pub regardless: Vec<Action>,
    /// The sessions that are not restarted, and lose their conversation all the same.
    pub new_conversations: Vec<NewConversation>,
    /// The agent configs whose `scale_check` would have to be run to know their demand.
    pub unknown_demand: Vec<AgentId>,
}

/// What becomes of one session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Action {
    /// What happens.
    pub action: Verb,
    /// What the session goes by.
    pub target: Token,
    /// Why, in words.
    pub reason: String,
    /// Its bead, unless that is yet to be created.
    pub bead: Option<BeadId>,
    /// Its agent config.
    pub template: AgentId,
    /// For a restart, the fields of its launch that differ.
    pub fields: Vec<&'static str>,
    /// Whether it happens only after an idle period or a `drain_timeout`.
    pub later: bool,
    /// Whether a terminal is attached to it now.
    pub attached: bool,
    /// The unfinished work that it owns.
    pub work: Vec<WorkId>,
}

spelled_enum! {
    /// What can become of a session, the most disruptive first.
    pub enum Verb {
        /// Its runtime is replaced.
        Restart = "restart",
        /// Its runtime is stopped, and the session stays.
        Stop = "stop",
        /// It is drained, orphaned, archived or closed, and stopped if it runs.
        Retire = "retire",
        /// It has no runtime, and gets one.
        Start = "start",
        /// A new bead is made, and started if it can be.
        Create = "create",
    }
}

/// A conversation that the next start of a session will not continue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NewConversation {
    /// What the session goes by.
    pub target: Token,
    /// Its bead.
    pub bead: BeadId,
    /// The fields of its launch that differ.
    pub fields: Vec<&'static str>,
}

/// The time at which every idle period and `drain_timeout` has run out, and nothing else has.
struct Later(Timestamp);

impl Clock for Later {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn is_due(&self, timer: &Timer) -> bool {
        matches!(timer.kind, TimerKind::Idle | TimerKind::Drain) || self.0.is_due(timer)
    }
}

/// What putting `offered` in force would do to the city in `snapshot`. Nothing is written.
pub fn forecast(
    snapshot: &dyn Snapshot,
    around: Surroundings<'_>,
    offered: Arc<Config>,
) -> Result<Forecast, Error> {
    let in_force = snapshot.value::<Config>(&Key::Config)?;
    let city = Present { snapshot, around, in_force: in_force.as_deref() };
    let mut forecast = city.rehearse(&offered)?;
    forecast.changed = in_force.as_ref() != Some(&offered);
    let unedited = match &in_force {
        Some(config) if forecast.changed => city.rehearse(config)?.actions,
        Some(_) => forecast.actions.clone(),
        None => Vec::new(),
    };
    let mut anyway = BTreeMap::<_, usize>::new();
    unedited.iter().for_each(|action| *anyway.entry(action.essence()).or_default() += 1);
    let periods = |config: &Config, action: &Action| {
        config.template(action.template.as_str()).map(|it| (it.sleep_after_idle, it.drain_timeout))
    };
    let happens_anyway = |action: &mut Action| {
        let retimed = action.later
            && city.in_force.and_then(|old| periods(old, action)) != periods(&offered, action);
        let left = anyway.get_mut(&action.essence()).filter(|left| **left > 0 && !retimed);
        left.map(|left| *left -= 1).is_some()
    };
    let regardless = forecast.actions.extract_if(.., happens_anyway);
    forecast.regardless = regardless.filter(|action| !action.later).collect();
    forecast.unknown_demand.retain(|id| {
        offered.template(id.as_str()).is_some_and(|template| template.scale_check.is_some())
    });
    Ok(forecast)
}

impl Action {
    /// What two rehearsals agree on if they do the same. A new ephemeral's name may differ.
    fn essence(&self) -> impl Ord + use<> {
        let who = (self.reason != DEMAND).then(|| self.target.clone());
        let how = (self.action, self.later, self.fields.clone());
        (how, self.template.clone(), self.bead.clone(), who)
    }
}

const DEMAND: &str = "demand";

/// The city as it is.
struct Present<'a> {
    snapshot: &'a dyn Snapshot,
    around: Surroundings<'a>,
    in_force: Option<&'a Config>,
}

type Beads = BTreeMap<BeadId, Arc<Bead>>;

impl Present<'_> {
    fn rehearse(&self, config: &Arc<Config>) -> Result<Forecast, Error> {
        let mut rehearsal = Rehearsal::new(self.snapshot, self.around)?;
        rehearsal.reload(config.clone())?;
        let (mut forecast, mut earlier) = (Forecast::default(), Beads::new());
        let sightings = self.around.sightings.iter();
        let attached: BTreeSet<_> = sightings
            .filter(|seen| matches!(seen.condition, Condition::Alive { attached: true, .. }))
            .map(|seen| &seen.tag.bead)
            .collect();
        let now = self.around.now;
        for (later, clock) in [(false, &now as &dyn Clock), (true, &Later(now))] {
            rehearsal.settle(clock)?;
            let reasons = reasons(core::mem::take(&mut rehearsal.events));
            let written = rehearsal.store.written().cloned().filter_map(Bead::of);
            let written: Beads = written.map(|bead| (bead.id.clone(), bead)).collect();
            for (id, after) in &written {
                let stored = self.snapshot.value::<Bead>(&Key::Id(id.token()))?;
                let before = earlier.get(id).or(stored.as_ref()).map(|bead| &**bead);
                let (verb, target) = (verb(before, after), name(stored.as_ref().unwrap_or(after)));
                let fields = before.map(|it| self.drift(it, after, config)).unwrap_or_default();
                let restarts = verb == Some(Verb::Restart);
                if !(restarts || fields.is_empty())
                    && before.is_some_and(|before| before.conversation.is_some())
                {
                    let (target, bead, fields) = (target.clone(), id.clone(), fields.clone());
                    forecast.new_conversations.push(NewConversation { target, bead, fields });
                }
                let Some(verb) = verb else { continue };
                let fields = if restarts { fields } else { Vec::new() };
                let work = self.snapshot.values::<Work>(&Index::OwnedBy(id.token()))?;
                let journal = reasons.get(id.as_str()).map_or(&[][..], Vec::as_slice);
                forecast.actions.push(Action {
                    action: verb,
                    target,
                    reason: reason(verb, after, &fields, journal),
                    bead: stored.map(|_| id.clone()),
                    template: after.template.clone(),
                    fields,
                    later,
                    attached: attached.contains(id),
                    work: work.iter().map(|work| work.id.clone()).collect(),
                });
            }
            earlier = written;
        }
        forecast.actions.sort_by_key(|action| (action.later, action.action));
        forecast.unknown_demand = rehearsal.unanswered;
        Ok(forecast)
    }

    /// The fields for which the rehearsal gave a bead another fingerprint.
    fn drift(&self, before: &Bead, after: &Bead, config: &Config) -> Vec<&'static str> {
        let in_force = self.in_force.filter(|_| before.fingerprint != after.fingerprint);
        in_force
            .and_then(|old| old.launch_changes(&before.template, config, &after.template))
            .unwrap_or_default()
    }
}

fn name(bead: &Bead) -> Token {
    bead.identity().map_or(bead.handle(), NamedId::as_str).into()
}

fn reasons(events: Vec<Event>) -> BTreeMap<Token, Vec<Reason>> {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        reasons.entry(event.subject).or_default().push(event.reason);
    }
    reasons
}

fn verb(before: Option<&Bead>, after: &Bead) -> Option<Verb> {
    let Some(before) = before else { return Some(Verb::Create) };
    let retired = after.state != before.state
        && matches!(
            after.state,
            State::Drained | State::Orphaned | State::Archived | State::Closed
        );
    match (before.run.is_some(), after.run.is_some()) {
        (true, true) => (after.epoch != before.epoch).then_some(Verb::Restart),
        (false, true) => Some(Verb::Start),
        (_, false) if retired => Some(Verb::Retire),
        (ran, false) => ran.then_some(Verb::Stop),
    }
}

/// The changed fields, or else the reason that the rehearsal put in its journal.
fn reason(verb: Verb, after: &Bead, fields: &[&str], journal: &[Reason]) -> String {
    let starts = matches!(verb, Verb::Start | Verb::Create);
    let telling = |reason: &Reason| match reason {
        Reason::Starting(cause) if starts => Some(cause.to_string()),
        Reason::Minted => Some(DEMAND.into()),
        Reason::Restarting(why) | Reason::Stopped(why) if !starts => Some(why.to_string()),
        Reason::Exited(_) | Reason::Failed(_) | Reason::Interrupted | Reason::StartLost
            if !starts =>
        {
            Some(reason.to_string())
        }
        _ => None,
    };
    if !fields.is_empty() {
        format!("{} changed", list(fields))
    } else if after.state == State::Orphaned {
        StopReason::ConfigMissing.to_string()
    } else if verb == Verb::Create && after.epoch == 0 {
        "materialized, and cannot start yet".into()
    } else {
        let last = || journal.last().map(ToString::to_string);
        journal.iter().find_map(telling).or_else(last).unwrap_or_default()
    }
}
