//! What the details say to people and scripts.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    sync::Arc,
    vec::Vec,
};

use super::{CityView, DetailIndex, DetailKey, Detailed};
use crate::{
    agent::{Activity, AgentRecord, Question},
    attention::{self, Entry, Kind, Notices, Search},
    base::{
        error::Error,
        limits::PROBATION,
        names::{BeadId, Token},
        time::Timestamp,
    },
    checkout::{Branch, Worktree},
    session::{
        command::{Ambient, find_session},
        config::{Config, Oversight, Period},
        machine::client::Presence,
        records::{
            bead::{Bead, State},
            work::Work,
        },
        resolve::surface,
        store::{ALL, Key, Unreadable},
    },
    tracker::{Item, Listing},
    usage::{Cost, Meter, Outage, standings},
    workflow::{FAILED_LABEL, Schedule, WORKFLOW_ID},
};

/// The most sessions whose agents are looked up one by one.
const LONGEST_LOOKUP: usize = 1000;

/// What the agents of a city are doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agents {
    records: BTreeMap<BeadId, Arc<AgentRecord>>,
    costs: BTreeMap<BeadId, Cost>,
    presence: Presence,
}

/// What the agent of one session is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Condition<'a> {
    /// Its activity, if it has a runtime.
    pub activity: Option<Activity>,
    /// Why, if it is limited, failing or stuck.
    pub cause: Option<&'a str>,
    /// The question that waits for a person.
    pub question: Option<&'a Question>,
}

impl Agents {
    /// No agents, as the session model alone knows of none.
    pub fn none() -> Self {
        Self::of_records(Vec::new(), Presence::Absent)
    }

    /// The agents that run.
    pub fn running(view: CityView<'_>, presence: Presence) -> Result<Self, Unreadable> {
        Ok(Self::of_records(view.all(DetailIndex::RunningAgents)?, presence))
    }

    /// The agents of these sessions, whether they run or not.
    pub fn of(
        view: CityView<'_>,
        beads: &[Arc<Bead>],
        presence: Presence,
    ) -> Result<Self, Unreadable> {
        let records = of_sessions(view, beads, DetailIndex::Agents, DetailKey::Agent)?;
        let mut meters = of_sessions::<Meter>(view, beads, DetailIndex::Meters, DetailKey::Meter)?;
        // A session whose transcript was never found has an unknown cost, and not none.
        meters.retain(|meter| !meter.conversations.is_empty());
        let mut agents = Self::of_records(records, presence);
        if !meters.is_empty()
            && let Some(config) = view.sessions.value::<Config>(&Key::Config)?
        {
            let prices = &config.oversight().prices;
            agents.costs =
                meters.iter().map(|it| (it.bead.clone(), it.total.cost(prices))).collect();
        }
        Ok(agents)
    }

    /// What this session has spent, if that is known. Only [`Self::of`] reads it.
    pub fn cost(&self, bead: &BeadId) -> Option<&Cost> {
        self.costs.get(bead)
    }

    fn of_records(records: Vec<Arc<AgentRecord>>, presence: Presence) -> Self {
        let records = records.into_iter().map(|record| (record.bead.clone(), record));
        Self { records: records.collect(), costs: BTreeMap::new(), presence }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The activity of a session that is known to have a runtime.
    fn activity(&self, bead: &BeadId) -> Activity {
        let record = self.records.get(bead).filter(|_| self.presence == Presence::Running);
        record.map_or(Activity::Unknown, |record| record.activity)
    }

    /// What the program of `bead` calls its conversation. One that is known not to have begun has
    /// no key.
    pub fn conversation_key(&self, bead: &Bead) -> Option<String> {
        let since = bead.conversation?;
        match self.records.get(&bead.id).filter(|record| record.epoch >= since) {
            Some(record) => {
                Some(record.conversation.as_ref().filter(|it| it.since == since)?.key.clone())
            }
            None => bead.conversation_key(),
        }
    }

    /// What the agent of `bead` is doing. Nobody looks while no controller runs, so what was last
    /// seen is then no longer known.
    pub fn condition(&self, bead: &Bead) -> Condition<'_> {
        let record = self.records.get(&bead.id);
        let current = record.filter(|record| record.is_current(bead));
        let activity = match current {
            _ if bead.run.is_none() => None,
            None if bead.state == State::Creating => Some(Activity::Starting),
            None => Some(Activity::Unknown),
            Some(_) => Some(self.activity(&bead.id)),
        };
        Condition {
            activity,
            cause: current
                .filter(|it| Some(it.activity) == activity)
                .and_then(|it| it.cause.as_deref()),
            question: current.and_then(|record| record.open_question()),
        }
    }
}

fn of_sessions<T: Detailed>(
    view: CityView<'_>,
    beads: &[Arc<Bead>],
    index: DetailIndex,
    key: fn(BeadId) -> DetailKey,
) -> Result<Vec<Arc<T>>, Unreadable> {
    // One scan costs less than many look-ups, but reads the records of every session.
    if beads.len() > LONGEST_LOOKUP {
        return view.all(index);
    }
    beads.iter().map(|bead| view.get(&key(bead.id.clone()))).filter_map(Result::transpose).collect()
}

/// The session that an operator means by `target`, with the meter that knows its transcripts.
pub fn meter_of(
    view: CityView<'_>,
    target: &Token,
    rig: &Ambient,
    now: Timestamp,
) -> Result<(Arc<Bead>, Option<Arc<Meter>>), Error> {
    let bead = find_session(view.sessions, now, &surface::LOGS, target, rig)?;
    let meter = view.get(&DetailKey::Meter(bead.id.clone()))?;
    Ok((bead, meter))
}

/// All that needs a person, the most pressing kind first and within that the oldest.
pub fn attention(view: CityView<'_>, search: Search, now: Timestamp) -> Result<Vec<Entry>, Error> {
    let mut entries = attention::of_records(view.sessions, search, now)?;
    let Some(config) = view.sessions.value::<Config>(&Key::Config)? else { return Ok(entries) };
    let oversight = config.oversight();
    let mut limited = BTreeSet::new();
    for item in view.all::<Item>(DetailIndex::LimitedItems)? {
        let work = view.sessions.value::<Work>(&Key::Id(item.id.token()))?;
        limited.extend(work.and_then(|work| work.assignee.clone()));
    }
    for record in view.all::<AgentRecord>(DetailIndex::RunningAgents)? {
        let has_limited_item = limited.contains(&record.bead.token());
        let is_content = record.question.is_none()
            && record.cause.is_none()
            && record.hindrance.is_none()
            && record.recovery.neglected().is_none();
        if (!is_content || has_limited_item || !oversight.budgets.is_empty())
            && let Some(bead) = view.sessions.value(&Key::Id(record.bead.token()))?
        {
            entries.extend(attention::of_agent(&bead, &record));
            if has_limited_item || oversight.budgets.iter().any(|it| it.scope.holds(&bead.template))
            {
                entries.extend(unmetered(view, &config, &bead, &record, now)?);
            }
        }
    }
    for outage in view.all::<Outage>(DetailIndex::OpenOutages)? {
        entries.extend(attention::of_outage(&outage, &config));
    }
    if !oversight.budgets.is_empty() {
        let standings = standings(oversight, &view.all(DetailIndex::Tallies)?, now);
        entries.extend(standings.iter().flat_map(attention::of_budget));
    }
    for index in [DetailIndex::ShelvedItems, budgeted_items(oversight)] {
        for item in view.all::<Item>(index)? {
            let work = view.sessions.value(&Key::Id(item.id.token()))?;
            entries.extend(work.and_then(|work| attention::of_item(&item, &work, &config)));
        }
    }
    let branches = view.all::<Branch>(DetailIndex::PendingBranches)?;
    entries.extend(branches.iter().filter_map(|branch| attention::of_branch(branch)));
    let worktrees = view.all::<Worktree>(DetailIndex::PresentWorktrees)?;
    entries.extend(worktrees.iter().filter_map(|worktree| attention::of_worktree(worktree)));
    entries.extend(of_workflows(view, &config, now)?);
    entries.extend(view.get::<Notices>(&DetailKey::Notices)?.iter().flat_map(|it| it.failures()));
    entries.sort_by_key(|entry| (entry.kind, entry.since));
    // An item that is set aside says so itself, and need not be named again for what waits for it.
    let is_shelf = |entry: &&Entry| matches!(entry.kind, Kind::SetAside | Kind::Unrouted);
    let mut shelved =
        BTreeSet::from_iter(entries.iter().filter(is_shelf).map(|it| it.subject.clone()));
    // Nor is an item without an owner or a route stuck, while a workflow does it.
    for entry in entries.iter().filter(|entry| entry.kind == Kind::Unworkable) {
        let root =
            view.item(&entry.subject.as_str().into())?.and_then(|it| it.card.text_of(WORKFLOW_ID));
        let root = root.map(|root| view.item(&root.into())).transpose()?.flatten();
        shelved
            .extend(root.filter(|root| root.work.is_unfinished()).map(|_| entry.subject.clone()));
    }
    let mut seen = BTreeSet::new();
    entries.retain(|entry| {
        let is_implied = entry.kind == Kind::Unworkable && shelved.contains(&entry.subject);
        !is_implied && seen.insert(entry.id())
    });
    Ok(entries)
}

fn of_workflows(
    view: CityView<'_>,
    config: &Config,
    now: Timestamp,
) -> Result<Vec<Entry>, Unreadable> {
    let mut entries = Vec::new();
    // A store that keeps no listings has no workflows, and would be searched whole for them.
    if view.details.are_writable()? {
        for root in view.listed(&Listing::of_label(FAILED_LABEL, true), ALL)? {
            entries.push(attention::of_failed_workflow(&view.tracked(root)?));
        }
        for step in view.listed(&Listing::Due, ALL)? {
            entries.extend(attention::of_check(&view.tracked(step)?));
        }
    }
    let conventions = config.conventions();
    entries.extend(
        conventions.faulty_orders.iter().map(|(name, it)| attention::of_faulty_order(name, it)),
    );
    for name in conventions.orders.keys() {
        let schedule = view.get::<Schedule>(&DetailKey::Schedule(name.clone()))?;
        entries.extend(schedule.and_then(|schedule| attention::of_schedule(&schedule, now)));
    }
    Ok(entries)
}

/// The index that has every unfinished item which is under a budget.
pub(super) fn budgeted_items(oversight: &Oversight) -> DetailIndex {
    match oversight.budgets.iter().any(|budget| budget.period == Period::Item) {
        true => DetailIndex::SpendingItems,
        false => DetailIndex::LimitedItems,
    }
}

/// The entry for a coding agent under a budget, if what it spends cannot be read.
fn unmetered(
    view: CityView<'_>,
    config: &Config,
    bead: &Bead,
    record: &AgentRecord,
    now: Timestamp,
) -> Result<Option<Entry>, Unreadable> {
    let has_provider =
        config.template(&bead.template).is_some_and(|it| !it.process.providers.is_empty());
    let has_lasted = bead.run.as_ref().is_some_and(|run| run.started_at.after(PROBATION) <= now);
    if !(has_provider && has_lasted && record.conversation.is_some()) {
        return Ok(None);
    }
    let meter = view.get::<Meter>(&DetailKey::Meter(bead.id.clone()))?;
    let why = match meter.as_ref().and_then(|meter| meter.conversations.last()) {
        Some(conversation) => conversation.fault.as_deref(),
        None => Some("no transcript of it is found"),
    };
    Ok(why.map(|why| attention::of_unmetered(bead, why)))
}
