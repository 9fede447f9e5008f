//! The pass: from the store, the runtimes and the time to guarded commits and effects.

mod check;
mod deliver;
mod ending;
mod follow;
mod listing;
mod memory;
mod pace;
mod pause;
mod refresh;
mod repair;
mod retire;
mod share;
mod spare;
mod start;
mod stop;
mod supply;
mod tickets;
mod withdraw;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    vec::Vec,
};
use core::{cell::OnceCell, time::Duration};

use self::listing::Listing;
pub use self::memory::Memory;
use crate::{
    base::{
        names::{AgentId, BeadId, Token},
        time::{Clock, Timer, TimerKind, Timestamp},
    },
    session::{
        config::Config,
        records::{
            bead::{Bead, StopReason},
            city::Pool,
            journal::{Event, Reason},
            tag::Tag,
        },
        rules::{
            fleet::{Conflicts, Fleet},
            projection::Projection,
            sessions::{Place, Position, Session},
        },
        runtime::{Condition, Effect, Launch, Observation, Sighting},
        store::{Commit, Guard},
    },
};

/// What one pass decided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The commits, to be tried in order. Each is applied or refused by its own guards alone.
    pub commits: Vec<Commit>,
    /// For each commit, the starts that follow if it is applied.
    pub launches: Vec<Vec<Launch>>,
    /// The effects that depend only on the store as it was read. They are issued whether or not the
    /// commits are applied.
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
    // Every later step depends on who owns which work, so a pass that rewrites owners does nothing
    // else. The next pass follows at once.
    if pass.rewrite_legacy_owners() {
        return pass.plan;
    }
    pass.stop_unwanted_runtimes();
    pass.repair_records();
    pass.end_pauses();
    pass.end_waits_of_paces();
    pass.follow_and_restart_runs();
    pass.run_scale_checks();

    let projection = Projection::of(&pass.fleet, &pass.conflicts, |id| pass.memory.answer(id));
    // While it is not known what runs, nothing is started, stopped or drained.
    if pass.listing.is_some() {
        pass.retire_sessions(&projection);
        pass.deliver_nudges();
        pass.remind_of_work(&projection);
        pass.refresh_sessions();
        pass.start_sessions(&projection);
    }
    pass.plan
}

/// One pass under way. Each planned change is also made to `fleet`, so that later steps see it.
/// Their guards then expect the changed value, so they fail if the earlier commit was refused.
struct Pass<'a> {
    fleet: Fleet,
    config: &'a Config,
    /// `None` if the runtimes could not be listed.
    listing: Option<Listing<'a>>,
    memory: &'a mut Memory,
    clock: &'a dyn Clock,
    conflicts: Conflicts,
    /// How many `creating` and `active` beads each agent config has.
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

    /// Submits the commits that turn legacy owners into bead IDs, and says whether there were any.
    fn rewrite_legacy_owners(&mut self) -> bool {
        for commit in core::mem::take(&mut self.fleet.owner_rewrites) {
            self.submit(commit);
        }
        !self.plan.commits.is_empty()
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Whether a timer has fired. If it has not, the controller wakes when it does.
    fn is_due(&mut self, kind: TimerKind, subject: Token, at: Timestamp) -> bool {
        let due = self.clock.is_due(&Timer { kind, subject, at });
        if !due {
            self.plan.wake_by(at);
        }
        due
    }

    /// Whether a wait that ends `at` is over. If the clock has gone back, the wait is cut short
    /// rather than left to exceed `longest`, so use this only where ending early does no harm.
    fn has_waited(
        &mut self,
        kind: TimerKind,
        subject: Token,
        at: Timestamp,
        longest: Duration,
    ) -> bool {
        self.is_due(kind, subject, at.within(longest, self.now()))
    }

    /// Whether a session's `period`, which ends `at`, has run out. The session is stopped when it
    /// has, so a jump of the clock during the period makes it begin again rather than end early.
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
        self.seen_at(self.fleet.sessions.find(&tag.bead), &tag.bead, tag.epoch)
    }

    fn seen_at(&self, position: Option<Position>, bead: &BeadId, epoch: u32) -> Seen<'a> {
        match &self.listing {
            None => Seen::Listed(&Condition::Unknown),
            Some(listing) => listing
                .find(position, bead, epoch)
                .map_or(Seen::Absent, |sighting| Seen::Listed(&sighting.condition)),
        }
    }

    /// Every runtime that is listed, with its session if the fleet has that.
    fn sightings(&self) -> impl Iterator<Item = (Option<&Session>, &'a Sighting)> {
        let all = self.listing.iter().flat_map(Listing::all);
        all.map(|(position, it)| (position.map(|at| &self.fleet.sessions[at]), it))
    }

    fn bead(&self, place: impl Into<Place>) -> Arc<Bead> {
        self.fleet.sessions[place].bead.clone()
    }

    /// Begins a commit that is guarded on the city's record. It is therefore refused if the config,
    /// the leading controller, a suspension or the stop mark has changed.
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

    fn put_bead(
        &mut self,
        commit: &mut Commit,
        place: impl Into<Place>,
        after: Bead,
        reason: Reason,
    ) {
        let place = place.into();
        let before = &self.fleet.sessions[place].bead;
        if after != **before {
            commit.events.push(Event::of_bead(Some(before), &after, reason));
            let stored = commit.replace(Some(before), after);
            self.fleet.sessions.replace_bead(place, stored, self.config);
        }
    }

    /// Stores a bead as a transition has left it, in a commit of its own.
    fn store(&mut self, position: Position, reason: Reason, after: Bead) {
        let mut commit = self.begin();
        self.put_bead(&mut commit, position, after, reason);
        self.submit(commit);
    }

    /// Applies `edit` to the bead, and stores the result in a commit of its own.
    fn change(&mut self, position: Position, reason: Reason, edit: impl FnOnce(&mut Bead)) {
        let mut bead = Bead::clone(&self.bead(position));
        edit(&mut bead);
        self.store(position, reason, bead);
    }

    fn mark_stopping(&mut self, position: Position, reason: StopReason) {
        self.change(position, Reason::Stopping(reason), |bead| bead.mark_stopping(reason));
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
