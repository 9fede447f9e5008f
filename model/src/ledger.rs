//! The store, read in the design's terms. Everything here is worked out from stored fields: a
//! property that called `gc-core`'s own rules would agree with them even where they are wrong.

use std::sync::Arc;

use gc_core::{
    bead::{Bead, Origin, State},
    city::{City, Identity, Pool, Retained},
    config::{Config, IdleSleep, Mode, NamedSession, Scope, Template},
    delivery::{Binding, Mail, Nudge},
    health::{Health, PauseKind},
    names::{AgentId, NamedId, Token, WorkId, qualifier},
    store::{MemoryStore, Record},
    work::{Work, WorkStatus},
};

/// A store, with its records sorted by kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ledger {
    pub(crate) memory: MemoryStore,
    /// The city's record.
    pub city: Arc<City>,
    /// The config in force.
    pub config: Arc<Config>,
    beads: Vec<Arc<Bead>>,
    /// Every work item.
    pub work: Vec<Arc<Work>>,
    /// Every mail.
    pub mail: Vec<Arc<Mail>>,
    /// Every nudge.
    pub nudges: Vec<Arc<Nudge>>,
    /// Every identity record.
    pub identities: Vec<Arc<Identity>>,
    pub(crate) pools: Vec<Arc<Pool>>,
    pub(crate) bindings: Vec<Arc<Binding>>,
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.memory.records().filter(|record| !matches!(record, Record::Config(_))))
            .finish()
    }
}

/// The named identity that a bead carries.
pub fn name_of(bead: &Bead) -> Option<&NamedId> {
    match &bead.origin {
        Origin::Named { identity, .. } => Some(identity),
        Origin::Ephemeral | Origin::Manual => None,
    }
}

/// Its identity: its name if it has one, else its ID.
pub fn identity_of(bead: &Bead) -> &str {
    name_of(bead).map_or(bead.id.as_str(), NamedId::as_str)
}

/// Whether it is `creating` or `active`, and so takes a cap slot.
pub fn takes_slot(bead: &Bead) -> bool {
    matches!(bead.state, State::Creating | State::Active)
}

/// Whether it takes a slot and has no stopping mark.
pub fn is_up(bead: &Bead) -> bool {
    takes_slot(bead) && bead.run.as_ref().is_none_or(|run| run.stopping.is_none())
}

/// Whether it is closing, closed or ineligible.
pub fn is_over(bead: &Bead) -> bool {
    bead.closing || bead.state == State::Closed || !bead.eligible
}

/// Whether it is quarantined.
pub fn is_quarantined(bead: &Bead) -> bool {
    has_quarantine(&bead.health)
}

fn has_quarantine(health: &Health) -> bool {
    health.pause.is_some_and(|pause| pause.kind == PauseKind::Quarantine)
}

/// Whether a stored token spells its identity, its alias or its runtime name.
pub fn answers_to(bead: &Bead, token: &str) -> bool {
    identity_of(bead) == token
        || bead.session_name.as_str() == token
        || bead.alias.as_ref().is_some_and(|alias| alias.as_str() == token)
}

/// The names that it holds. A bead that is history, or has lost its configured name, holds its
/// runtime name only until it stops.
pub fn names_held(bead: &Bead) -> impl Iterator<Item = &str> {
    let current = bead.state != State::Closed && bead.eligible;
    let removed = name_of(bead).is_some() && bead.alias.is_none();
    let alias = bead.alias.as_ref().filter(|_| current).map(|alias| alias.as_str());
    alias
        .into_iter()
        .chain((takes_slot(bead) || (current && !removed)).then(|| bead.session_name.as_str()))
}

fn is_actionable(work: &Work) -> bool {
    work.status == WorkStatus::InProgress
        || (work.status == WorkStatus::Open && work.waiting_for.is_empty())
}

fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    items.map(|_| 1).sum()
}

impl Ledger {
    /// Sorts the records of `memory`. `config` stands in only if it holds none.
    pub(crate) fn new(memory: MemoryStore, config: &Arc<Config>) -> Self {
        let mut ledger = Self {
            memory: MemoryStore::default(),
            city: Arc::default(),
            config: config.clone(),
            beads: Vec::new(),
            work: Vec::new(),
            mail: Vec::new(),
            nudges: Vec::new(),
            identities: Vec::new(),
            pools: Vec::new(),
            bindings: Vec::new(),
        };
        for record in memory.records().cloned() {
            match record {
                Record::City(city) => ledger.city = city,
                Record::Config(config) => ledger.config = config,
                Record::Bead(bead) => ledger.beads.push(bead),
                Record::Work(work) => ledger.work.push(work),
                Record::Mail(mail) => ledger.mail.push(mail),
                Record::Nudge(nudge) => ledger.nudges.push(nudge),
                Record::Identity(identity) => ledger.identities.push(identity),
                Record::Pool(pool) => ledger.pools.push(pool),
                Record::Binding(binding) => ledger.bindings.push(binding),
                Record::Fulfilled(_) => {}
            }
        }
        Self { memory, ..ledger }
    }

    /// Every bead, closed ones included.
    pub fn beads(&self) -> impl Iterator<Item = &Bead> {
        self.beads.iter().map(|bead| &**bead)
    }

    /// The bead with this ID.
    pub fn bead(&self, id: &str) -> Option<&Bead> {
        self.beads().find(|bead| bead.id.as_str() == id)
    }

    /// The open, eligible beads that carry `name`.
    pub fn canonical<'a>(&'a self, name: &'a NamedId) -> impl Iterator<Item = &'a Bead> {
        self.beads().filter(move |bead| {
            name_of(bead) == Some(name) && bead.state != State::Closed && bead.eligible
        })
    }

    /// The bead that an exact token stands for: an ID, or a name that an eligible bead holds.
    pub fn denoted(&self, token: &str) -> Option<&Bead> {
        self.bead(token).or_else(|| {
            self.beads().find(|bead| {
                bead.state != State::Closed && bead.eligible && answers_to(bead, token)
            })
        })
    }

    /// The demand that is kept for the next bead of `name`.
    pub fn retained(&self, name: &NamedId) -> Option<Retained> {
        self.identities.iter().find(|identity| identity.id == *name)?.retained
    }

    /// What the item with this ID names as its owner.
    pub fn owner(&self, id: &WorkId) -> Option<&Token> {
        self.work.iter().find(|work| work.id == *id)?.assignee.as_ref()
    }

    /// Whether the failures of its ephemerals have put `template` in quarantine.
    pub fn is_pool_quarantined(&self, template: &AgentId) -> bool {
        self.pools.iter().any(|pool| pool.template == *template && has_quarantine(&pool.health))
    }

    /// The unfinished work that `bead` owns by ID.
    pub fn work_of<'a>(&'a self, bead: &'a Bead) -> impl Iterator<Item = &'a Work> {
        let owns = move |work: &&Work| {
            work.assignee.as_ref().is_some_and(|owner| owner.as_str() == bead.id.as_str())
        };
        self.work
            .iter()
            .map(|work| &**work)
            .filter(|work| work.status != WorkStatus::Closed)
            .filter(owns)
    }

    /// Whether any of that is ready or in progress.
    pub fn is_busy(&self, bead: &Bead) -> bool {
        self.work_of(bead).any(is_actionable)
    }

    /// The config that backs `bead` now, unless that is missing.
    pub fn backing(&self, bead: &Bead) -> Option<&Template> {
        let id = match name_of(bead) {
            Some(name) => &self.config.named_session(name.as_str())?.template,
            None => &bead.template,
        };
        self.config.template(id.as_str())
    }

    /// Whether the agent, its rig or the city is suspended, or the city is stopped.
    pub fn is_shut(&self, template: &Template) -> bool {
        let suspended = |scope| {
            (self.config.suspends(&scope) == Some(true)) != self.city.overrides.contains(&scope)
        };
        self.city.stopped || template.scopes().any(suspended)
    }

    /// Whether a bead of another identity holds `name`.
    pub fn is_contested(&self, name: &NamedId) -> bool {
        self.beads().any(|bead| {
            name_of(bead) != Some(name) && names_held(bead).any(|held| held == name.as_str())
        })
    }

    /// Whether a hard blocker other than quarantine, which lifts by itself, keeps `bead` from starting.
    pub fn is_blocked(&self, bead: &Bead) -> bool {
        is_over(bead)
            || bead.held
            || self.backing(bead).is_none_or(|template| self.is_shut(template))
            || name_of(bead).is_some_and(|name| self.is_contested(name))
    }

    /// Whether an outage or a spent budget lets no session of the agent config of `bead` start.
    pub(crate) fn is_under_embargo(&self, bead: &Bead) -> bool {
        let Some(template) = self.backing(bead) else { return false };
        let budgets = template.scopes().map(|scope| format!("{scope}#budget"));
        let keys =
            Vec::from_iter(budgets.chain([format!("{}#outage", template.process.account())]));
        let is_closed = |annex: &&Arc<Pool>| annex.check == Some(Ok(0));
        self.pools.iter().filter(is_closed).any(|it| keys.contains(&it.template.to_string()))
    }

    /// The same of a configured name, whether or not it has a bead.
    pub fn is_name_blocked(&self, named: &NamedSession) -> bool {
        self.config.template(named.template.as_str()).is_none_or(|template| self.is_shut(template))
            || self.is_contested(&named.id)
            || self.canonical(&named.id).any(|bead| bead.held)
    }

    /// Whether `mode = "always"`, a pin or actionable work asks for `bead` to run.
    pub fn has_standing_cause(&self, bead: &Bead) -> bool {
        let named = name_of(bead).and_then(|name| self.config.named_session(name.as_str()));
        bead.pinned || self.is_busy(bead) || named.is_some_and(|named| named.mode == Mode::Always)
    }

    /// Whether work, a pin, a hold or a binding ties anything to this exact bead.
    pub fn is_anchored(&self, bead: &Bead) -> bool {
        bead.pinned || bead.held || !bead.bindings.is_empty() || self.work_of(bead).next().is_some()
    }

    /// Whether `bead` sleeps after some period without a cause.
    pub fn has_idle_period(&self, bead: &Bead) -> bool {
        self.backing(bead).is_some_and(|template| match template.sleep_after_idle {
            IdleSleep::After(_) => true,
            IdleSleep::Default => bead.origin != Origin::Manual,
            IdleSleep::Off => false,
        })
    }

    /// The ephemerals that count toward the demand for `template`.
    pub fn supply<'a>(&'a self, template: &'a AgentId) -> impl Iterator<Item = &'a Bead> {
        self.beads().filter(move |bead| {
            bead.origin == Origin::Ephemeral
                && bead.template == *template
                && is_up(bead)
                && !bead.closing
        })
    }

    /// How many they are.
    pub fn supplied(&self, template: &AgentId) -> u32 {
        count(self.supply(template))
    }

    /// How many there should be, given the `scale_check`'s `answer`; `None` if that is unknown.
    pub fn target(&self, template: &Template, answer: Option<u32>) -> Option<u32> {
        let unclaimed = self.work.iter().filter(|work| {
            work.routed_to.as_ref() == Some(&template.id)
                && work.assignee.is_none()
                && is_actionable(work)
        });
        let busy = self.supply(&template.id).filter(|bead| self.is_busy(bead));
        let demand =
            if template.scale_check.is_some() { answer? } else { count(unclaimed) + count(busy) };
        Some(demand.max(template.min_active_sessions))
    }

    /// The least room under the caps of the agent, its rig and the city. It is negative above a cap.
    pub fn headroom(&self, template: &Template) -> i64 {
        let room = |scope: Scope| {
            let inside = self.beads().filter(|bead| takes_slot(bead)).filter(|bead| match &scope {
                Scope::City => true,
                Scope::Rig(rig) => qualifier(bead.template.as_str()) == Some(rig.as_str()),
                Scope::Agent(agent) => bead.template == *agent,
            });
            Some(i64::from(self.config.cap(&scope)?) - i64::from(count(inside)))
        };
        template.scopes().filter_map(room).min().unwrap_or(i64::MAX)
    }

    /// The configs that `template` depends on.
    pub fn dependencies<'a>(
        &'a self,
        template: &'a Template,
    ) -> impl Iterator<Item = &'a Template> {
        template.depends_on.iter().filter_map(|id| self.config.template(id.as_str()))
    }

    /// The configs that depend on `template`.
    pub fn dependents<'a>(&'a self, template: &'a AgentId) -> impl Iterator<Item = &'a Template> {
        self.config.templates().filter(move |dependent| dependent.depends_on.contains(template))
    }

    /// The name that satisfies dependencies on `template`: its only one, or its marked one.
    pub fn named_satisfier(&self, template: &AgentId) -> Option<&NamedSession> {
        let names = || self.config.named_sessions().filter(|named| named.template == *template);
        names().find(|named| named.default_satisfier || names().count() == 1)
    }

    /// Whether `bead` is of the kind that satisfies dependencies on its config.
    pub fn can_satisfy(&self, bead: &Bead) -> bool {
        !is_over(bead)
            && match self.named_satisfier(&bead.template) {
                Some(named) => name_of(bead) == Some(&named.id),
                None => bead.origin == Origin::Ephemeral,
            }
    }

    /// Whether dependencies on `template` have an `active` satisfier.
    pub fn is_satisfied(&self, template: &AgentId) -> bool {
        self.beads().any(|bead| {
            bead.template == *template
                && bead.state == State::Active
                && is_up(bead)
                && self.can_satisfy(bead)
        })
    }

    /// Whether something that runs, or should, depends on `template`, directly or not.
    pub fn is_depended_on(&self, template: &AgentId) -> bool {
        self.dependents(template).any(|dependent| self.is_wanted(dependent))
    }

    fn is_wanted(&self, template: &Template) -> bool {
        let should_run = |bead: &Bead| {
            (self.has_standing_cause(bead) || bead.wake_pending)
                && !self.is_blocked(bead)
                && !is_quarantined(bead)
        };
        let is_awaited = |named: &NamedSession| {
            self.canonical(&named.id).next().is_none()
                && !self.is_name_blocked(named)
                && (named.mode == Mode::Always || self.retained(&named.id) == Some(Retained::Wake))
        };
        let passes_demand_on = || {
            self.is_depended_on(&template.id)
                && self
                    .named_satisfier(&template.id)
                    .is_none_or(|named| !self.is_name_blocked(named))
        };
        self.beads().any(|bead| bead.template == template.id && (is_up(bead) || should_run(bead)))
            || self
                .config
                .named_sessions()
                .any(|named| named.template == template.id && is_awaited(named))
            || (!self.is_shut(template)
                && (self.target(template, None) > Some(0) || passes_demand_on()))
    }
}
