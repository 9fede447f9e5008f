//! Commands on the whole city: its config, its suspensions and its stop mark.

use alloc::{format, string::String, sync::Arc};

use super::{Decided, Decider, Outcome, suspend_surface};
use crate::{
    base::{
        error::{Code, Error},
        names::{RigName, Token},
        time::Timestamp,
    },
    session::{
        config::{Config, Scope},
        records::{
            bead::Bead,
            city::{City, deposed},
            journal::{Event, Reason},
        },
        store::{Index, Key, Record, Snapshot, transaction::Transaction},
    },
};

/// The config on disk, offered to the store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reload {
    /// The config, or in a line why it did not load.
    pub offered: Result<Arc<Config>, String>,
    /// Who offers it.
    pub trigger: Trigger,
    /// If a controller offers it, the fence that the city must still have.
    pub fence: Option<u64>,
}

/// Who offers a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trigger {
    /// An operator, by `gc reload`.
    Explicit,
    /// The controller, which saw the files change.
    Saved,
    /// A command or a starting controller, while no controller runs.
    Startup,
}

/// What can be suspended, apart from a session.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Suspendable {
    /// The city.
    City,
    /// A rig.
    Rig(RigName),
    /// An agent config.
    Agent(Token),
}

impl Reload {
    /// Begins the reload's transaction. A store with no config yet has nothing to fall back on, so
    /// the offered config must be valid.
    pub(super) fn begin<'a>(
        &self,
        snapshot: &'a dyn Snapshot,
        now: Timestamp,
    ) -> Result<Transaction<'a>, Error> {
        match (snapshot.get(&Key::City)?, &self.offered) {
            (Some(_), _) => Transaction::begin(snapshot, now),
            (None, Ok(config)) => Ok(Transaction::founding(snapshot, config.clone(), now)),
            (None, Err(why)) => Err(invalid_config(why)),
        }
    }

    /// The config that is to be in force, or why the offered one must wait.
    fn accepted(
        &self,
        city: &City,
        in_force: &Arc<Config>,
        is_running: bool,
    ) -> Result<Arc<Config>, String> {
        let offered = self.offered.clone()?;
        let has_agents = |config: &Config| config.templates().any(|template| !template.implicit);
        if let Some(home) = city.home.as_ref().filter(|home| !home.suits(&offered)) {
            Err(format!("it would move the sessions out of {}; run `gc stop` first", home.name))
        } else if offered == *in_force || self.trigger == Trigger::Explicit {
            Ok(offered)
        } else if has_agents(in_force) && !has_agents(&offered) {
            Err("it has no agent at all; run `gc reload` if you mean that".into())
        } else if (self.trigger == Trigger::Saved || is_running) && !in_force.settings().auto_reload
        {
            Err("`daemon.auto_reload` is off; run `gc reload` to apply it".into())
        } else {
            Ok(offered)
        }
    }
}

fn invalid_config(why: &str) -> Error {
    Error::new(Code::InvalidConfig, why, "correct the config; `gc config check` shows the place")
}

impl Decider<'_> {
    pub(super) fn reload(&mut self, reload: &Reload) -> Decided {
        if reload.fence.is_some_and(|fence| fence != self.txn.city.fence) {
            return Err(deposed().into());
        }
        let mut config = self.txn.config.clone();
        let mut city = City::clone(&self.txn.city);
        // Sessions outlive their controller. With `auto_reload` off, restarting the controller must
        // not apply an edit while any of them runs.
        let is_running = reload.trigger == Trigger::Startup
            && !config.settings().auto_reload
            && !self.txn.scan_first::<Bead>(Index::Slots(Scope::City), 1)?.is_empty();
        match reload.accepted(&city, &config, is_running) {
            Ok(offered) => {
                city.rejected_config = None;
                if offered != config || city.config_revision == 0 {
                    city.config_revision += 1;
                    // If this edit changes a scope's `suspended`, it is newer than the operator's
                    // suspend or resume of that scope, and so replaces it.
                    city.overrides
                        .retain(|scope| offered.suspends(scope) == config.suspends(scope));
                    self.txn.note(Event::of_city(Reason::ConfigInForce(city.config_revision)));
                    self.txn.put_record(Record::Config(offered.clone()))?;
                    config = offered;
                }
            }
            Err(why) => {
                self.blocked = (reload.trigger == Trigger::Explicit).then(|| invalid_config(&why));
                self.txn.note(Event::of_city(Reason::ConfigRejected(why.clone())));
                city.rejected_config = Some(why);
            }
        }
        let changed = city.config_revision != self.txn.city.config_revision;
        let rejected = self.txn.put(city)?.rejected_config.clone();
        Ok(Outcome::InForce { config, changed, rejected })
    }

    pub(super) fn set_suspended(&mut self, target: &Suspendable, suspended: bool) -> Decided {
        let reason = if suspended { Reason::Suspended } else { Reason::Resumed };
        let (scope, event, outcome) = match target {
            Suspendable::City => (Scope::City, Event::of_city(reason), Outcome::Done),
            Suspendable::Rig(rig) => (
                Scope::Rig(self.known_rig(rig)?),
                Event::new(format!("rig {rig}").into(), reason),
                Outcome::Done,
            ),
            Suspendable::Agent(token) => {
                let id = self.template(suspend_surface(suspended), token)?;
                (Scope::Agent(id.clone()), Event::of_pool(&id, reason), Outcome::Template(id))
            }
        };
        let mut city = City::clone(&self.txn.city);
        if self.txn.config.suspends(&scope) == Some(suspended) {
            city.overrides.remove(&scope);
        } else {
            city.overrides.insert(scope);
        }
        self.txn.note(event);
        self.txn.put(city)?;
        Ok(outcome)
    }

    pub(super) fn stop_city(&mut self) -> Decided {
        self.txn.note(Event::of_city(Reason::StopRequested));
        self.txn.put(City { stopped: true, ..City::clone(&self.txn.city) })?;
        Ok(Outcome::Done)
    }

    /// Stops the city and forgets its home. The fence is raised too, so that a controller which
    /// still runs there can commit nothing until it is elected again.
    pub(super) fn abandon_home(&mut self) -> Decided {
        let mut city = City::clone(&self.txn.city);
        let Some(home) = city.home.take() else { return self.stop_city() };
        self.txn.note(Event::of_city(Reason::Abandoned(home.name)));
        self.txn.put(City { stopped: true, fence: city.fence + 1, ..city })?;
        Ok(Outcome::Done)
    }
}
