//! The part of a pass that belongs to the controllers above the session model.
//!
//! Each commit is also applied to a scratch copy of the store, so that later steps see it. Their
//! guards then expect the changed values, and fail if the earlier commit was refused.

mod age;
mod agents;
mod attempts;
mod budgets;
mod deferrals;
mod errands;
mod git;
mod landings;
mod meters;
mod notices;
mod orders;
mod outages;
mod present;
mod steps;
mod worktrees;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};
use core::cell::OnceCell;

use self::{errands::Errands, git::Jobs, meters::Metering, notices::Telling};
use super::{CityCommit, CityScratch, CityView, controller::Effect};
use crate::{
    agent::{self, Alarm, DeadlineClock, Look, Step},
    base::{error::Error, names::AgentId, time::Timestamp},
    session::{
        config::{Config, Fingerprint},
        records::{
            city::{City, Pool},
            embargo::Embargo,
            tag::Tag,
            work::Work,
        },
        runtime::{Condition, Observation, Report, Sighting},
        store::{Guard, Index, Key, Record, Verdict, Write},
    },
};

/// What a controller knows that the store does not. Losing it is safe.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Memory {
    pub(super) runs: BTreeMap<Tag, agent::Memory>,
    pub(super) metering: Metering,
    pub(super) telling: Telling,
    pub(super) git: Jobs,
    pub(super) errands: Errands,
}

/// What one pass decided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    /// To be tried in order.
    pub(super) commits: Vec<CityCommit>,
    /// For each commit, the step of an agent that counts if it is applied.
    pub(super) pending: Vec<Option<(Tag, Step)>>,
    /// The steps that have nothing to store.
    pub(super) settled: Vec<(Tag, Step)>,
    /// The effects that depend on no commit.
    pub(super) effects: Vec<Effect>,
    /// What the session model is to hear of runs that are over.
    pub(super) reports: Vec<Report>,
    /// The runs whose stops are to wait.
    pub(super) draining: BTreeSet<Tag>,
    /// Whether it changes an embargo. The session model then sits this pass out, which is why its
    /// starts need no guard on the embargoes that they do not find.
    pub(super) changes_embargo: bool,
    /// Whether another pass must follow at once, though it commits nothing.
    pub(super) is_unfinished: bool,
    pub(super) next_deadline: Option<Timestamp>,
    /// The runtimes that the session model is to see otherwise than they were listed, or not at all.
    shown: BTreeMap<Tag, Option<Sighting>>,
}

impl Plan {
    /// A plan that does nothing, and lets none of these stops go ahead.
    pub(super) fn holding(draining: BTreeSet<Tag>) -> Self {
        Self { draining, ..Self::default() }
    }

    /// Whether something is under way with an agent that will end without anyone's help.
    pub(super) fn is_busy(&self) -> bool {
        self.settled.iter().any(|(_, step)| step.is_busy())
    }

    /// `observation`, as the session model is to see it.
    pub(super) fn show(&self, mut observation: Observation) -> Observation {
        if let Observation::Listed(sightings) = &mut observation
            && !self.shown.is_empty()
        {
            sightings.retain(|sighting| !self.shown.contains_key(&sighting.tag));
            sightings.extend(self.shown.values().flatten().cloned());
            sightings.sort_unstable();
        }
        observation
    }
}

/// All that a pass is decided from.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    /// The store as it was read.
    pub(super) view: CityView<'a>,
    pub(super) city: &'a Arc<City>,
    pub(super) config: &'a Config,
    pub(super) observation: &'a Observation,
    pub(super) looks: &'a BTreeMap<Tag, Look>,
    pub(super) clock: &'a dyn DeadlineClock,
    pub(super) host: Fingerprint,
    /// Whether the controller stays until the city is stopped.
    pub(super) is_lasting: bool,
}

/// Decides one pass.
pub(super) fn run(facts: Facts<'_>, memory: &mut Memory) -> Result<Plan, Error> {
    let pools = facts.view.sessions.values::<Pool>(&Index::Pools)?;
    let embargoes = pools.into_iter().filter(|pool| Embargo::read(pool).is_some());
    let mut pass = Pass {
        facts,
        memory,
        scratch: CityScratch::new(facts.view),
        alarm: Alarm::new(facts.clock),
        embargoes: embargoes.map(|annex| (annex.template.clone(), annex)).collect(),
        assigned: facts.view.sessions.values(&Index::Assigned)?,
        sightings: OnceCell::new(),
        plan: Plan::default(),
    };
    // What has been spent comes first, so that the same pass can act on it.
    pass.begin_new_periods()?;
    pass.store_readings()?;
    pass.hold_to_budgets()?;
    pass.hold_items_to_budgets()?;
    pass.end_deferrals()?;
    pass.advance_outages()?;
    pass.follow_agents()?;
    pass.count_attempts()?;
    pass.count_setbacks()?;
    pass.restart_aged_runs()?;
    pass.record_worktrees()?;
    pass.remove_worktrees()?;
    pass.land_branches()?;
    pass.advance_steps()?;
    pass.follow_orders()?;
    pass.memory.errands.forget_unwanted();
    pass.order_readings()?;
    pass.tell_the_operator()?;
    Ok(Plan { next_deadline: pass.alarm.next, ..pass.plan })
}

/// One pass under way.
struct Pass<'a, 'm> {
    facts: Facts<'a>,
    memory: &'m mut Memory,
    scratch: CityScratch<'a>,
    alarm: Alarm<'a>,
    /// The annex of each embargo, as the scratch copy has it.
    embargoes: BTreeMap<AgentId, Arc<Pool>>,
    /// The unfinished work that has an owner, as it was read.
    assigned: Vec<Arc<Work>>,
    sightings: OnceCell<BTreeMap<&'a Tag, &'a Sighting>>,
    plan: Plan,
}

/// What is known of one runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen<'a> {
    Listed(&'a Condition),
    Absent,
}

impl Seen<'_> {
    fn is_over(self) -> bool {
        matches!(self, Self::Absent | Self::Listed(Condition::Exited(_)))
    }
}

impl<'a> Pass<'a, '_> {
    fn now(&self) -> Timestamp {
        self.facts.clock.now()
    }

    /// The store, with the commits that this pass has planned so far.
    fn view(&self) -> CityView<'_> {
        self.scratch.view()
    }

    fn seen(&self, tag: &Tag) -> Seen<'a> {
        let Observation::Listed(all) = self.facts.observation else {
            return Seen::Listed(&Condition::Unknown);
        };
        let sightings = self.sightings.get_or_init(|| all.iter().map(|it| (&it.tag, it)).collect());
        sightings.get(tag).map_or(Seen::Absent, |sighting| Seen::Listed(&sighting.condition))
    }

    /// A commit that holds only under this config and this controller's fence.
    fn begin(&self) -> CityCommit {
        let mut commit = CityCommit::default();
        commit.sessions.guards.push(Guard::unchanged(self.facts.city));
        commit
    }

    fn submit(&mut self, commit: CityCommit) -> Result<(), Error> {
        self.submit_step(commit, None)
    }

    /// A commit that an earlier one of this pass has overtaken is left to the next pass.
    fn submit_step(
        &mut self,
        mut commit: CityCommit,
        step: Option<(Tag, Step)>,
    ) -> Result<(), Error> {
        commit.settle(self.view(), self.now())?;
        if commit.is_empty() || self.scratch.commit(&commit)? == Verdict::Conflict {
            return Ok(());
        }
        for write in &commit.sessions.writes {
            match write {
                Write::Put(Record::Pool(annex)) if Embargo::read(annex).is_some() => {
                    self.embargoes.insert(annex.template.clone(), annex.clone());
                }
                Write::Delete(Key::Pool(key)) => drop(self.embargoes.remove(key)),
                Write::Put(_) | Write::Delete(_) => continue,
            }
            self.plan.changes_embargo = true;
        }
        self.plan.commits.push(commit);
        self.plan.pending.push(step);
        Ok(())
    }

    fn embargo(&self, key: &AgentId) -> Option<Embargo> {
        Some(Embargo::read(self.embargoes.get(key)?)?.1)
    }

    /// Has `commit` put `embargo` under `key`, or lift what is there.
    fn set_embargo(&self, commit: &mut CityCommit, key: &AgentId, embargo: Option<Embargo>) {
        let stored = self.embargoes.get(key);
        match embargo {
            _ if embargo == self.embargo(key) => {}
            Some(embargo) => drop(commit.sessions.replace(stored, embargo.annex())),
            None => {
                commit.sessions.guards.extend(stored.map(Guard::unchanged));
                commit.sessions.writes.push(Write::Delete(Key::Pool(key.clone())));
            }
        }
    }
}
