//! The pass: from the store, the runtimes and the time to guarded commits and effects.

mod check;
mod deliver;
mod ending;
mod follow;
mod listing;
mod memory;
mod refresh;
mod repair;
mod retire;
mod start;
mod supply;
mod withdraw;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec,
    vec::Vec,
};
use core::{cell::OnceCell, time::Duration};

use self::listing::Listing;
pub use self::memory::Memory;
pub(crate) use self::retire::idle_period;
use crate::{
    bead::Bead,
    city::Pool,
    config::{Config, Fingerprint},
    fleet::{Fleet, Session},
    journal::{Event, Reason},
    names::{AgentId, Token},
    runtime::{Condition, Effect, Launch, Observation, Sighting, Tag},
    standing::{Conflicts, Projection},
    store::{Commit, Guard},
    time::{Clock, Timer, TimerKind, Timestamp},
};

/// What one pass decided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// To be tried in order. Each stands or falls by its own guards.
    pub commits: Vec<Commit>,
    /// For each commit, the starts that follow if it is applied.
    pub launches: Vec<Vec<Launch>>,
    /// What follows from the store as it was read, whatever becomes of the commits.
    pub effects: Vec<Effect>,
    /// When the earliest timer that the pass looked at will be due.
    pub next_deadline: Option<Timestamp>,
}

impl Plan {
    fn wake_by(&mut self, at: Timestamp) {
        self.next_deadline = Some(self.next_deadline.map_or(at, |earliest| earliest.min(at)));
    }
}

/// Decides one pass. `observation` must have been made before `fleet` was read, and after the
/// last report that `memory` took in.
pub fn reconcile(
    fleet: Fleet,
    observation: &Observation,
    memory: &mut Memory,
    clock: &dyn Clock,
) -> Plan {
    let config = fleet.config.clone();
    let mut pass = Pass::new(fleet, &config, observation, memory, clock);
    if pass.normalize_owners() {
        return pass.plan;
    }
    pass.repair_records();
    let mut projection = Projection::of_sessions(&pass.fleet);
    projection.add_generic_demand(&pass.fleet, |template| pass.memory.answer(template));
    projection.apply_blockers(&pass.fleet, &pass.conflicts);
    pass.count_slots();
    pass.act(&projection);
    pass.plan
}

/// One pass under way. Each change is also made to `fleet`, so that later steps decide from it;
/// their guards then name the changed value, and fail if the earlier commit did.
struct Pass<'a> {
    fleet: Fleet,
    config: &'a Config,
    /// `None` if the runtimes could not be listed.
    listing: Option<Listing<'a>>,
    memory: &'a mut Memory,
    clock: &'a dyn Clock,
    conflicts: Conflicts,
    /// The `creating` and `active` beads of each config.
    slots: BTreeMap<AgentId, u32>,
    /// The bead IDs, identities and runtime names under which something may be running.
    occupied: OnceCell<BTreeSet<Token>>,
    /// Ineligible beads whose runtime is not yet known to be gone.
    demoted_runs: Vec<Arc<Bead>>,
    plan: Plan,
}

/// What a pass knows of one runtime.
#[derive(Clone, Copy)]
enum Seen<'a> {
    Listed(&'a Condition),
    Absent,
}

impl<'a> Pass<'a> {
    fn new(
        fleet: Fleet,
        config: &'a Config,
        observation: &'a Observation,
        memory: &'a mut Memory,
        clock: &'a dyn Clock,
    ) -> Self {
        let listing = match observation {
            Observation::Listed(sightings) => Some(Listing::new(sightings, &fleet)),
            Observation::Unknown(_) => None,
        };
        let (conflicts, slots) = (Conflicts::new(), BTreeMap::new());
        Self {
            fleet,
            config,
            listing,
            memory,
            clock,
            conflicts,
            slots,
            occupied: OnceCell::new(),
            demoted_runs: Vec::new(),
            plan: Plan::default(),
        }
    }

    /// Step 1. Nothing is decided from owners that are about to change: a pass that rewrites some
    /// ends here, and the next follows at once.
    fn normalize_owners(&mut self) -> bool {
        for commit in core::mem::take(&mut self.fleet.owner_rewrites) {
            self.submit(commit);
        }
        !self.plan.commits.is_empty()
    }

    /// Step 2: brings the records in line with the config, the timers and what the runtimes did.
    fn repair_records(&mut self) {
        self.stop_unwanted_runtimes();
        self.repair_metadata();
        self.end_pauses();
        self.find_demoted_runs();
        self.follow_runs();
        self.run_checks();
    }

    /// Step 6.
    fn count_slots(&mut self) {
        let holders = self.fleet.sessions.iter().filter(|session| session.bead.run.is_some());
        let mut taken = vec![0; self.config.templates().len()];
        for Session { bead, backing, .. } in holders {
            match backing.as_ref().filter(|template| template.id == bead.template) {
                Some(template) => taken[template.position] += 1,
                None => *self.slots.entry(bead.template.clone()).or_default() += 1,
            }
        }
        for (template, taken) in self.config.templates().zip(taken) {
            *self.slots.entry(template.id.clone()).or_default() += taken;
        }
    }

    /// Step 7. Without a listing, nothing is started, stopped or drained.
    fn act(&mut self, projection: &Projection) {
        if self.listing.is_some() {
            self.retire_sessions(projection);
            self.deliver(projection);
            self.refresh_sessions();
            self.start_sessions(projection);
        }
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn host(&self) -> Option<Fingerprint> {
        Some(self.memory.host)
    }

    /// Whether a timer has fired. If it has not, the controller wakes when it does.
    fn is_due(&mut self, kind: TimerKind, subject: Token, at: Timestamp) -> bool {
        let due = self.clock.is_due(&Timer { kind, subject, at });
        if !due {
            self.plan.wake_by(at);
        }
        due
    }

    /// Whether a wait of at most `longest` is over. Ending one early does no harm.
    fn has_waited(
        &mut self,
        kind: TimerKind,
        subject: Token,
        at: Timestamp,
        longest: Duration,
    ) -> bool {
        self.is_due(kind, subject, at.within(longest, self.now()))
    }

    /// Whether a session has had its `period`, which ends `at`. It is stopped for that, so a period
    /// that the clock jumped in begins again.
    fn has_run_out(
        &mut self,
        kind: TimerKind,
        bead: &Bead,
        at: Timestamp,
        period: Duration,
    ) -> bool {
        let at = match self.memory.jumped_at.map(|jump| jump.after(period)) {
            Some(again) if at < again || at.is_beyond(period, self.now()) => again,
            Some(_) | None => at,
        };
        self.is_due(kind, bead.id.token(), at)
    }

    fn seen(&self, tag: &Tag) -> Seen<'a> {
        self.seen_at(self.fleet.position(&tag.bead), tag)
    }

    fn seen_at(&self, position: Option<usize>, tag: &Tag) -> Seen<'a> {
        match &self.listing {
            None => Seen::Listed(&Condition::Unknown),
            Some(listing) => listing
                .find(position, tag)
                .map_or(Seen::Absent, |sighting| Seen::Listed(&sighting.condition)),
        }
    }

    /// Every runtime that is listed, with its bead if the fleet has that.
    fn sightings(&self) -> impl Iterator<Item = (Option<&Bead>, &'a Sighting)> {
        let all = self.listing.iter().flat_map(Listing::all);
        all.map(|(position, it)| (position.map(|at| &*self.fleet.sessions[at].bead), it))
    }

    fn bead(&self, position: usize) -> Arc<Bead> {
        self.fleet.sessions[position].bead.clone()
    }

    /// A commit that holds only under this config, this controller's fence and this stop mark.
    fn begin(&self) -> Commit {
        Commit { guards: [Guard::unchanged(&self.fleet.city)].into(), ..Commit::default() }
    }

    fn submit(&mut self, commit: Commit) {
        self.submit_starts(commit, Vec::new());
    }

    fn submit_starts(&mut self, commit: Commit, launches: Vec<Launch>) {
        if !commit.writes.is_empty() {
            self.plan.commits.push(commit);
            self.plan.launches.push(launches);
        }
    }

    fn put_bead(&mut self, commit: &mut Commit, position: usize, after: Bead, reason: Reason) {
        let before = &mut self.fleet.sessions[position].bead;
        if after != **before {
            commit.events.push(Event::of_bead(Some(before), &after, reason));
            *before = commit.replace(Some(before), after);
        }
    }

    /// Commits one change to one bead.
    fn change(&mut self, position: usize, reason: Reason, edit: impl FnOnce(&mut Bead)) {
        let (mut commit, mut bead) = (self.begin(), Bead::clone(&self.bead(position)));
        edit(&mut bead);
        self.put_bead(&mut commit, position, bead, reason);
        self.submit(commit);
    }

    fn pool(&self, template: &AgentId) -> Pool {
        self.fleet
            .pools
            .get(template)
            .map_or_else(|| Pool::new(template.clone()), |pool| Pool::clone(pool))
    }

    fn put_pool(&mut self, commit: &mut Commit, after: Pool) {
        if after != self.pool(&after.template) {
            let stored = commit.replace(self.fleet.pools.get(&after.template), after);
            self.fleet.pools.insert(stored.template.clone(), stored);
        }
    }

    /// Commits one change to one pool.
    fn change_pool(&mut self, template: &AgentId, reason: Reason, edit: impl FnOnce(&mut Pool)) {
        let (mut commit, mut pool) = (self.begin(), self.pool(template));
        edit(&mut pool);
        commit.events.push(Event::of_pool(template, reason));
        self.put_pool(&mut commit, pool);
        self.submit(commit);
    }
}
