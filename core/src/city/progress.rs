//! Where a workflow or a convoy stands, and what an item waits for.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use super::{CityView, DetailKey};
use crate::{
    base::{
        error::Error,
        names::{Token, WorkId},
        phrase::word,
    },
    checkout::Branch,
    session::{
        command::invalid,
        records::{bead::Bead, restraint::Restraint, work::WorkStatus},
        store::{ALL, Key},
    },
    tracker::{CANCELLED, Item, Link, Listing, OUTCOME, Part, Role, SKIPPED, Status, Tracked},
    usage::{Cost, Spend},
};

spelled_enum! {
    /// Where a step, or a whole workflow, stands.
    #[non_exhaustive]
    pub enum Stage {
        /// What it needs has not passed yet, or it is held back.
        Waiting = "waiting",
        /// It waits for its worker.
        Ready = "ready",
        /// It is being done.
        Running = "running",
        /// Its check is judging an attempt.
        Checking = "checking",
        /// The controller is landing the work before it.
        Landing = "landing",
        /// It has defeated its workers, and needs a person.
        SetAside = "set aside",
        /// It has ended well.
        Passed = "passed",
        /// It has not.
        Failed = "failed",
        /// It was never done, since something before it did not pass.
        Skipped = "skipped",
        /// It was called off.
        Cancelled = "cancelled",
    }
}

/// A workflow as it stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Its root.
    pub root: Tracked,
    /// Its steps, each after all that it needs.
    pub steps: Vec<StepProgress>,
    /// What has been spent on it, if anything is known to have been.
    pub cost: Option<Cost>,
}

/// One step as it stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepProgress {
    /// Its ID in the formula.
    pub name: String,
    /// Its item.
    pub item: Tracked,
    /// The items of its attempts, oldest first, and how many there may be.
    pub attempts: (Vec<WorkId>, u32),
    /// The names of the steps that it needs.
    pub needs: Vec<String>,
    /// Where it stands.
    pub stage: Stage,
    /// The session that has it or has done it, or else the agent config that is to.
    pub worker: Option<Token>,
    /// What all its attempts have cost.
    pub cost: Option<Cost>,
}

impl CityView<'_> {
    /// The workflow that `item` is the root or a step of, or that is about it.
    pub fn progress(&self, item: &Tracked) -> Result<Progress, Error> {
        let id = item.card.part.as_ref().map(|part| part.root.clone()).or(item.card.workflow());
        let Some(root) = id.map(|id| self.item(&id)).transpose()?.flatten() else {
            return Err(invalid(
                format!("{} has no workflow", item.work.id),
                "see `gc workflow list`",
            ));
        };
        let mut parts = BTreeMap::new();
        for is_closed in [false, true] {
            for work in self.listed(&Listing::Steps(root.work.id.clone(), is_closed), ALL)? {
                parts.insert(work.id.clone(), self.tracked(work)?);
            }
        }
        let config = self.sessions.city_and_config()?.1;
        let cost =
            |spent: &Spend| (!spent.is_empty()).then(|| spent.cost(&config.oversight().prices));
        let (mut steps, mut total) = (Vec::new(), self.spent_on([&root.work.id])?);
        let in_order = parts.values().filter_map(|item| Some((step_part(item)?, item)));
        for (part, item) in
            BTreeMap::from_iter(in_order.map(|it| (it.0.position, it))).into_values()
        {
            let attempts =
                part.repetition().map(|it| (it.attempts.clone(), it.most)).unwrap_or_default();
            let current = attempts.0.last().and_then(|last| parts.get(last)).unwrap_or(item);
            let spent = self.spent_on(attempts.0.iter().chain([&item.work.id]))?;
            total.add(&spent);
            let needs = item.work.blocked_by.iter().filter_map(|id| step_part(parts.get(id)?));
            steps.push(StepProgress {
                name: part.name.clone(),
                needs: needs.map(|need| need.name.clone()).collect(),
                stage: self.stage(if item.is_due() || !item.work.is_unfinished() {
                    item
                } else {
                    current
                })?,
                worker: self.worker(current)?,
                cost: cost(&spent),
                item: item.clone(),
                attempts,
            });
        }
        Ok(Progress { root, steps, cost: cost(&total) })
    }

    /// Where one item stands.
    pub fn stage(&self, item: &Tracked) -> Result<Stage, Error> {
        let (work, part) = (&item.work, item.card.part.as_ref());
        let record = self.get::<Item>(&DetailKey::Item(work.id.clone()))?;
        // A step of version 1 needs no owner of its own: whoever has its workflow does it.
        let is_free = work.is_ready()
            || part.is_some_and(|it| !it.is_driven)
                && work.waiting_for.iter().eq([&Restraint::Owner.entry()]);
        Ok(match (work.status, item.card.text_of(OUTCOME).as_deref(), part.map(|it| &it.role)) {
            (WorkStatus::Closed, Some(SKIPPED), _) => Stage::Skipped,
            (WorkStatus::Closed, Some(CANCELLED), _) => Stage::Cancelled,
            (WorkStatus::Closed, ..) if item.has_failed() => Stage::Failed,
            (WorkStatus::Closed, ..) => Stage::Passed,
            _ if record.is_some_and(|it| it.aside.is_some()) => Stage::SetAside,
            (WorkStatus::InProgress, ..) => Stage::Running,
            (_, _, Some(Role::Root(_))) if item.card.is_never_work() => Stage::Running,
            _ if is_free => Stage::Ready,
            _ if !item.is_due() => Stage::Waiting,
            (_, _, Some(Role::Repeat(_))) => Stage::Checking,
            (_, _, Some(Role::Land)) => Stage::Landing,
            _ => Stage::Ready,
        })
    }

    /// What `item` waits for, in words. For a whole workflow, that is what its foremost steps do.
    pub fn waits(&self, item: &Tracked) -> Result<Vec<String>, Error> {
        let (work, part) = (&item.work, item.card.part.as_ref());
        let worker = self.worker(item)?;
        let place = worker.as_ref().map(|it| word(it.as_str()));
        Ok(match self.stage(item)? {
            Stage::Passed | Stage::Failed | Stage::Skipped | Stage::Cancelled => Vec::new(),
            Stage::SetAside => {
                [format!("a person: gc work retry {}", word(work.id.as_str()))].into()
            }
            Stage::Running if item.card.is_never_work() => {
                let steps = self.progress(item)?.steps.into_iter();
                let foremost =
                    steps.filter(|it| it.item.work.is_unfinished() && it.stage != Stage::Waiting);
                foremost.map(|it| format!("{}, which is {}", it.item.work.id, it.stage)).collect()
            }
            Stage::Running => worker.iter().map(|it| format!("{it} to close it")).collect(),
            Stage::Checking => match part
                .and_then(Part::repetition)
                .and_then(|it| it.obstacle.as_ref())
            {
                Some(obstacle) => [format!("its check, which cannot be run: {obstacle}")].into(),
                None => ["the controller to run its check".into()].into(),
            },
            Stage::Landing => self.outstanding_landings(item)?,
            Stage::Ready => [match (place, &work.assignee) {
                (Some(owner), Some(_)) => format!("its owner to begin: gc session why {owner}"),
                (Some(pool), None) => {
                    format!("a worker to claim it: gc session why template:{pool}")
                }
                (None, _) if item.card.is_never_work() => "the items that it stands for".into(),
                (None, _) if part.is_some_and(|it| !it.is_root()) => {
                    "whoever has its workflow".into()
                }
                (None, _) => {
                    format!("an owner or a route: gc sling TARGET {}", word(work.id.as_str()))
                }
            }]
            .into(),
            Stage::Waiting => self.hindrances(item)?,
        })
    }

    fn hindrances(&self, item: &Tracked) -> Result<Vec<String>, Error> {
        let (mut all, status) = (Vec::new(), item.status());
        if status != Status::Open || item.card.defer_until.is_some() {
            let id = word(item.work.id.as_str());
            let release = format!("gc work update {id} --status open");
            all.push(match item.card.defer_until {
                Some(_) => format!("its time, which gc work show {id} has; or {release}"),
                None => format!("its release, since it is {status}: {release}"),
            });
        }
        for id in &item.work.blocked_by {
            match self.item(id)?.map(|need| self.stage(&need)).transpose()? {
                Some(Stage::Passed) => {}
                Some(stage) => all.push(format!("{id}, which is {stage}")),
                None => all.extend(
                    item.work.waiting_for.contains(id).then(|| format!("{id}, which is not here")),
                ),
            }
        }
        if all.is_empty() {
            all.push(format!(
                "what holds it back; see gc work show {}",
                word(item.work.id.as_str())
            ));
        }
        Ok(all)
    }

    fn outstanding_landings(&self, step: &Tracked) -> Result<Vec<String>, Error> {
        let mut all = Vec::new();
        for step in self.progress(step)?.steps {
            let id = step.attempts.0.last().unwrap_or(&step.item.work.id);
            let branch = self.get::<Branch>(&DetailKey::Branch(id.clone()))?;
            let landing = branch.as_ref().map(|it| &it.landing).filter(|it| it.is_outstanding());
            let sent_back = branch.as_ref().map(|_| self.item(id)).transpose()?.flatten();
            match sent_back.filter(|item| item.work.is_unfinished()) {
                Some(item) => {
                    all.push(format!("{id}, which could not land and is {}", self.stage(&item)?))
                }
                None => all.extend(
                    landing.map(|it| format!("the landing of {id}, which is {}", it.as_str())),
                ),
            }
        }
        all.extend(all.is_empty().then(|| "the controller to land the work before it".into()));
        Ok(all)
    }

    fn worker(&self, item: &Tracked) -> Result<Option<Token>, Error> {
        let Some(owner) = &item.work.assignee else {
            return Ok(item.work.routed_to.as_ref().map(|route| route.token()));
        };
        let bead = self.sessions.value::<Bead>(&Key::Id(owner.clone()))?;
        Ok(Some(bead.map_or_else(|| owner.clone(), |bead| bead.handle().into())))
    }

    fn spent_on<'i>(&self, ids: impl IntoIterator<Item = &'i WorkId>) -> Result<Spend, Error> {
        let mut spent = Spend::default();
        for id in ids {
            self.get::<Item>(&DetailKey::Item(id.clone()))?
                .iter()
                .for_each(|it| spent.add(&it.spent));
        }
        Ok(spent)
    }

    /// The members of a convoy.
    pub fn members(&self, convoy: &Tracked) -> Result<Vec<Tracked>, Error> {
        if convoy.card.kind() != "convoy" {
            return Err(invalid(
                format!("{} is no convoy", convoy.work.id),
                "see `gc convoy list`",
            ));
        }
        let members =
            convoy.card.linked_by(Link::Tracks).filter_map(|id| self.item(id).transpose());
        Ok(members.collect::<Result<_, _>>()?)
    }
}

/// The part of an item that is a step, and no attempt at one.
fn step_part(item: &Tracked) -> Option<&Part> {
    item.card.part.as_ref().filter(|part| !matches!(part.role, Role::Attempt(_)))
}
