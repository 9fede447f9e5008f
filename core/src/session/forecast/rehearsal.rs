//! The real reload and the real controller, run on a scratch store and on runtimes that do as told.

use alloc::{collections::BTreeMap, format, string::String, sync::Arc, vec::Vec};

use crate::{
    base::{
        error::{Code, Error},
        names::AgentId,
        time::{Clock, Timestamp},
    },
    session::{
        command::{Command, Reload, Trigger},
        config::{Config, Fingerprint},
        machine::{
            client::{self, Client, Presence},
            controller::{Controller, Reply, Request, Role},
        },
        reconcile::{Memory, reconcile},
        records::{
            bead::{Bead, State},
            journal::Event,
            tag::Tag,
        },
        rules::fleet::Fleet,
        runtime::{Condition, Delivery, Effect, Observation, Report, Script, Sighting},
        store::{Commit, Index, Key, Scratch, Snapshot, Verdict},
    },
};

/// Enough for the largest demand, one wave at a time. More would be a fault of the controller.
const MAX_PASSES: u32 = 10_000;
const ALIVE: Condition = Condition::Alive { last_activity: None, attached: false };

/// What is known of a city, apart from its store.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Its runtimes, listed before the store was read.
    pub sightings: &'a [Sighting],
    /// Whether a controller serves it. If none does, the next one is rehearsed.
    pub presence: Presence,
    /// What stands for its store and its machine's boot, as for [`Controller::new`].
    pub host: Fingerprint,
    /// The time.
    pub now: Timestamp,
}

/// A city in which every start and stop succeeds at once, and no script is run.
pub struct Rehearsal<'a> {
    /// The store, as the rehearsal has left it.
    pub store: Scratch<'a>,
    /// The journal of the rehearsal.
    pub events: Vec<Event>,
    /// The agent configs whose `scale_check` was asked and has no known answer.
    pub unanswered: Vec<AgentId>,
    runtimes: BTreeMap<Tag, Sighting>,
    /// What the `scale_check`s in force at first had last said.
    answers: BTreeMap<(AgentId, String), u32>,
    memory: Memory,
    now: Timestamp,
}

impl<'a> Rehearsal<'a> {
    /// A rehearsal that begins where the city in `snapshot` stands.
    pub fn new(snapshot: &'a dyn Snapshot, around: Surroundings<'_>) -> Result<Self, Error> {
        let mut rehearsal = Self {
            store: Scratch::new(snapshot),
            events: Vec::new(),
            unanswered: Vec::new(),
            runtimes: around
                .sightings
                .iter()
                .map(|seen| (seen.tag.clone(), seen.clone()))
                .collect(),
            answers: BTreeMap::new(),
            memory: Memory::new(around.host),
            now: around.now,
        };
        if snapshot.get(&Key::City)?.is_some() {
            rehearsal.recall_answers(snapshot, around)?;
        }
        if around.presence == Presence::Running {
            // To a new controller, the starts that the serving one has under way would look lost.
            for bead in snapshot.values::<Bead>(&Index::WorkingSet)? {
                if bead.state == State::Creating && bead.is_up() {
                    let (tag, name) = (bead.tag(), bead.session_name.clone());
                    let landed = Sighting { tag: tag.clone(), name, condition: ALIVE };
                    rehearsal.runtimes.entry(tag).or_insert(landed);
                }
            }
        }
        Ok(rehearsal)
    }

    /// A pass that sees nothing, and is not acted on, says which checks are in force. A serving
    /// controller has their answers already.
    fn recall_answers(
        &mut self,
        snapshot: &dyn Snapshot,
        around: Surroundings<'_>,
    ) -> Result<(), Error> {
        let mut fleet = Fleet::read(snapshot, None, self.now)?;
        fleet.owner_rewrites.clear();
        let (pools, mut memory) = (fleet.pools.clone(), self.memory.clone());
        let blind = Observation::Unknown(String::new());
        for effect in reconcile(fleet, &blind, &mut memory, &self.now).effects {
            if let Effect::Check(script) = effect {
                let stored = pools.get(&script.template).and_then(|it| it.check.clone()?.ok());
                let asked = (script.template.clone(), script.command.clone());
                self.answers.extend(stored.map(|count| (asked, count)));
                memory.hear(self.answer(&script), self.now);
            }
        }
        if around.presence == Presence::Running {
            self.memory = memory;
        }
        Ok(())
    }

    /// Puts `config` in force, as `gc reload` does.
    pub fn reload(&mut self, config: Arc<Config>) -> Result<(), Error> {
        let reload = Reload { offered: Ok(config), trigger: Trigger::Explicit, fence: None };
        let mut client = Client::new(Command::Reload(reload));
        loop {
            match client.request() {
                client::Request::Done(outcome) => return outcome.clone().map(drop),
                client::Request::Commit(commit) => {
                    let verdict = self.commit(commit)?;
                    client.reply(client::Reply::Committed(verdict));
                }
                client::Request::Read => {
                    client.reply(client::Reply::Read(&self.store, &self.now, Presence::Absent))
                }
                client::Request::Observe | client::Request::Wait => return Err(unsettled()),
            }
        }
    }

    /// Runs a controller, as `gc reconcile` does, until it has nothing to do under `clock`.
    pub fn settle(&mut self, clock: &dyn Clock) -> Result<(), Error> {
        let home = (&self.store as &dyn Snapshot).city_and_config()?.0.home.clone();
        let mut controller = Controller::remembering(Role::Settle, self.memory.clone()).at(home);
        let (mut reports, mut passes) = (Vec::new(), 0);
        while passes < MAX_PASSES {
            match controller.request() {
                Request::Exit(result) => return result.clone(),
                Request::Observe => {
                    let sightings = self.runtimes.values().cloned().collect();
                    controller.reply(Reply::Observed(Observation::Listed(sightings)));
                    passes += 1;
                }
                Request::Read => controller.reply(Reply::Read(&self.store, clock)),
                Request::Commit(commits) => {
                    let verdicts = commits.iter().map(|commit| self.commit(commit));
                    let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;
                    controller.reply(Reply::Committed(&verdicts));
                }
                Request::Issue(effects) => {
                    reports.extend(effects.iter().filter_map(|effect| self.perform(effect)));
                    controller.reply(Reply::Issued);
                }
                Request::Wait(_) => {
                    controller.reply(Reply::Woken(core::mem::take(&mut reports), self.now))
                }
            }
        }
        Err(unsettled())
    }

    fn commit(&mut self, commit: &Commit) -> Result<Verdict, Error> {
        let verdict = self.store.commit(commit)?;
        if verdict == Verdict::Applied {
            self.events.extend_from_slice(&commit.events);
        }
        Ok(verdict)
    }

    fn perform(&mut self, effect: &Effect) -> Option<Report> {
        Some(match effect {
            Effect::Start(launch) => {
                let (tag, name) = (launch.tag.clone(), launch.name.clone());
                self.runtimes.insert(tag.clone(), Sighting { tag, name, condition: ALIVE });
                Report::Started(launch.tag.clone(), Ok(()))
            }
            Effect::Stop(stop) => {
                self.runtimes.remove(&stop.tag);
                Report::Stopped(stop.tag.clone(), Ok(()))
            }
            Effect::Check(script) => self.answer(script),
            Effect::Type(typing) => typing.report(Delivery::Done)?,
            Effect::Refresh(launch) => Report::Refreshed(launch.tag.clone()),
        })
    }

    fn answer(&mut self, script: &Script) -> Report {
        let known = self.answers.get(&(script.template.clone(), script.command.clone()));
        if known.is_none() && !self.unanswered.contains(&script.template) {
            self.unanswered.push(script.template.clone());
        }
        let output = known.map(|count| format!("{count}")).ok_or_else(|| "it was not run".into());
        Report::Checked(script.template.clone(), output)
    }
}

fn unsettled() -> Error {
    Error::new(Code::RuntimeFailed, "the rehearsal did not come to rest", "report this as a bug")
}
