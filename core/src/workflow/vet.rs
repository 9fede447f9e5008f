//! Finds the steps of a formula that its city could never do.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};

use core::fmt;

use serde::Serialize;

use super::{Blueprint, CONTINUATION_GROUP, ITEM_VARIABLES, RUN_TARGET, Step, variables::fill};
use crate::{
    base::{
        error::Error,
        names::{AgentId, NamedId, RigName, Token},
        phrase::list,
    },
    session::{
        config::{Config, IdleSleep, Mode, OrderSpec, Scope, Task, Template},
        resolve::{self, SlingTarget, surface},
    },
    tracker::ROUTE,
};

/// One such step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flaw {
    /// `unreadable`, `routed-to-nothing`, `no-worker` or `deadlock`.
    pub kind: &'static str,
    /// Its file and line.
    pub site: String,
    /// Its ID.
    pub step: String,
    /// What would happen.
    pub message: String,
}

impl Flaw {
    /// The flaw of a formula that cannot be read, for this cause.
    pub fn unreadable(error: &Error) -> Self {
        let message = format!("{}; {}", error.message, error.hint);
        Self { kind: "unreadable", site: String::new(), step: String::new(), message }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.site, if self.site.is_empty() { "" } else { ": " }, self.message)
    }
}

/// The flaws of an order that starts a formula, which `read` gives. Its `pool` gets what names no other.
pub fn vet_order(
    config: &Config,
    name: &Token,
    order: &OrderSpec,
    read: impl FnOnce(&str) -> Result<Blueprint, Error>,
    unserved: &BTreeSet<Token>,
) -> Vec<Flaw> {
    let Task::Formula(formula, pool) = &order.task else { return Vec::new() };
    let flaw = |kind, fault: &str| {
        let message = format!("the order {name} {fault}");
        Vec::from([Flaw { kind, site: order.file.clone(), step: String::new(), message }])
    };
    let mut blueprint = match read(formula) {
        Ok(blueprint) => blueprint,
        Err(error) => {
            return flaw("unreadable", &format!("cannot start: {}", Flaw::unreadable(&error)));
        }
    };
    let of_rig = order.rig.as_ref().and_then(|rig| config.conventions().rigs.get(rig));
    let is_given = |name: &str| {
        ["rig_name", "binding_name", "binding_prefix"].contains(&name)
            || Blueprint::branch_variable(formula) == Some(name)
            || of_rig.is_some_and(|rig| rig.formula_vars.contains_key(name))
    };
    let required = blueprint.vars.iter().filter(|(_, it)| it.is_required).map(|(name, _)| &**name);
    let of_item = ITEM_VARIABLES.into_iter().filter(|it| blueprint.is_driven && blueprint.uses(it));
    if let Some(name) = required.filter(|name| !is_given(name)).chain(of_item).next() {
        return flaw(
            "unreadable",
            &format!("cannot start: it has no value for `{name}` of `{formula}`"),
        );
    }
    if blueprint.is_wisp || !blueprint.is_driven {
        blueprint.steps =
            Vec::from([Step { id: "root".into(), site: order.file.clone(), ..Step::default() }]);
        blueprint.is_driven = true;
    }
    for step in blueprint.steps.iter_mut().filter(|it| it.is_work() && it.assignee.is_none()) {
        match pool {
            _ if target_of(step).is_some() => {}
            Some(pool) => _ = step.metadata.insert(RUN_TARGET.into(), pool.as_str().into()),
            None => return flaw("routed-to-nothing", &format!("has no `pool` for `{formula}`")),
        }
    }
    vet(config, &blueprint, order.rig.as_ref(), unserved)
}

/// Who does a step.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Doer {
    Pool(AgentId),
    Name(NamedId, AgentId),
}

/// The flaws of `blueprint` when it is started in `rig`. `unserved` are the agent configs and named
/// sessions that are known never to start. A target that only a sling gives cannot be judged here.
pub fn vet(
    config: &Config,
    blueprint: &Blueprint,
    rig: Option<&RigName>,
    unserved: &BTreeSet<Token>,
) -> Vec<Flaw> {
    let defaults =
        blueprint.vars.iter().filter_map(|(name, it)| Some((name.clone(), it.default.clone()?)));
    let mut values = BTreeMap::from_iter(defaults);
    values.insert("rig_name".into(), rig.map_or("", RigName::as_str).into());
    let own = rig.and_then(|rig| config.conventions().rigs.get(rig));
    values.extend(own.into_iter().flat_map(|own| own.formula_vars.clone()));

    let mut flaws = Vec::new();
    // For each step, the sessions that it leaves running for good, with those that earlier ones have.
    let mut lingering = BTreeMap::<&str, BTreeSet<Doer>>::new();
    for step in &blueprint.steps {
        let earlier = step.needs.iter().filter_map(|need| lingering.get(need.as_str()));
        let mut holders = BTreeSet::from_iter(earlier.flatten().cloned());
        let mut flaw = |kind, fault: String| {
            let message = format!("step `{}` of `{}` {fault}", step.id, blueprint.name);
            flaws.push(Flaw { kind, site: step.site.clone(), step: step.id.clone(), message });
        };
        match doer_of(config, step, blueprint.is_driven, &values, rig) {
            None => {}
            Some(Err(cause)) => flaw("routed-to-nothing", format!("is routed to nothing: {cause}")),
            Some(Ok(doer)) => {
                if let Some(why) = lack(config, &doer, &BTreeSet::new(), unserved) {
                    flaw("no-worker", format!("can never have a worker: {why}"));
                } else if let Some(why) = lack(config, &doer, &holders, unserved) {
                    flaw("deadlock", format!("would wait for ever: {why}"));
                }
                holders.extend(lingers(config, step, &doer).then_some(doer));
            }
        }
        lingering.insert(&step.id, holders);
    }
    flaws
}

fn target_of(step: &Step) -> Option<&str> {
    step.metadata.get(RUN_TARGET).or(step.metadata.get(ROUTE))?.as_str()
}

fn doer_of(
    config: &Config,
    step: &Step,
    is_driven: bool,
    values: &BTreeMap<String, String>,
    rig: Option<&RigName>,
) -> Option<Result<Doer, String>> {
    let run_target = target_of(step).filter(|_| is_driven);
    let written = step.assignee.as_deref().or(run_target).filter(|_| step.is_work())?;
    let token = fill(written, values).ok().filter(|it| !it.is_empty() && !it.contains("{{"))?;
    let rig = rig.map(RigName::as_str);
    let named = SlingTarget::named(config, &token, rig);
    Some(match named.filter(|_| step.assignee.is_some() || config.conventions().is_gas_city()) {
        Some(named) => Ok(Doer::Name(named.id.clone(), named.template.clone())),
        None if step.assignee.is_some() => Err(format!("`{token}` is no named session")),
        None => resolve::factory(config, &surface::WORKFLOW_ROUTE, &token, rig)
            .map(Doer::Pool)
            .map_err(|error| format!("{}; {}", error.message, error.hint)),
    })
}

impl Doer {
    fn template(&self) -> &AgentId {
        let (Self::Pool(template) | Self::Name(_, template)) = self;
        template
    }

    fn token(&self) -> Token {
        match self {
            Self::Pool(template) => template.token(),
            Self::Name(identity, _) => identity.token(),
        }
    }
}

/// A named session that never sleeps keeps its slot. So does a worker that holds a group's later steps.
fn lingers(config: &Config, step: &Step, doer: &Doer) -> bool {
    let never_sleeps =
        config.template(doer.template()).is_some_and(|it| it.sleep_after_idle == IdleSleep::Off);
    never_sleeps
        && match doer {
            Doer::Pool(_) => step.metadata.contains_key(CONTINUATION_GROUP),
            Doer::Name(identity, _) => {
                config.named_session(identity).is_some_and(|it| it.mode == Mode::OnDemand)
            }
        }
}

/// Why `doer` cannot start while `holders` run. No cap keeps the owner of an item from running.
fn lack(
    config: &Config,
    doer: &Doer,
    holders: &BTreeSet<Doer>,
    unserved: &BTreeSet<Token>,
) -> Option<String> {
    let template = config.template(doer.template())?;
    let mut full = template.scopes().filter(|_| matches!(doer, Doer::Pool(_)));
    full.find_map(|scope| full_cap(config, template, &scope, holders)).or_else(|| {
        unserved
            .contains(&doer.token())
            .then(|| format!("{} does not start, as is shown above", doer.token()))
    })
}

fn full_cap(
    config: &Config,
    template: &Template,
    scope: &Scope,
    holders: &BTreeSet<Doer>,
) -> Option<String> {
    let cap = config.cap(scope)?;
    let always =
        config.named_sessions().filter(|it| it.mode == Mode::Always && scope.holds(&it.template));
    let mut taken = Vec::from_iter(always.map(|named| (named.id.token(), 1)));
    let others = config.templates().filter(|it| it.id != template.id && scope.holds(&it.id));
    let floors = others.filter(|it| it.min_active_sessions > 0 && !it.suspended);
    taken.extend(floors.map(|it| (it.id.token(), it.min_active_sessions)));
    // A worker of the same pool can do the step itself.
    let rivals = holders
        .iter()
        .filter(|it| scope.holds(it.template()) && **it != Doer::Pool(template.id.clone()));
    let rivals =
        Vec::from_iter(rivals.filter(|it| taken.iter().all(|(name, _)| *name != it.token())));
    taken.extend(rivals.into_iter().map(|holder| (holder.token(), 1)));
    let names = list(taken.iter().map(|(name, _)| name));
    let by = if taken.is_empty() { names } else { format!(", taken for good by {names}") };
    (taken.iter().map(|(_, slots)| u64::from(*slots)).sum::<u64>() >= cap.into()).then(|| {
        format!("{} needs a slot, and {scope} has max_active_sessions = {cap}{by}", template.id)
    })
}
