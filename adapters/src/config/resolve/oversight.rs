//! Ties budgets and the limits of runs to the agents and rigs that they are for.

use gc_core::{
    config::{Budget, Config, Oversight, RigPolicy, RunLimits, Scope},
    likeness::nearest,
    names::base_name,
};

use crate::config::{
    compose::identity::agent_identity,
    read::{city::City, declaration::AgentDecl, oversight::BudgetDecl},
    text::diagnostic::Diagnostic,
};

pub(super) fn resolve(
    city: &City,
    agents: &[AgentDecl],
    config: &Config,
) -> Result<Oversight, Diagnostic> {
    let mut oversight = city.oversight.plain.clone();
    for decl in &city.oversight.budgets {
        oversight.budgets.push(Budget::new(scope(decl, config)?, decl.period, decl.limit));
    }
    for agent in agents.iter().filter(|agent| agent.run_limits != RunLimits::default()) {
        oversight.run_limits.insert(agent_identity(city, agent).into(), agent.run_limits);
    }
    for rig in city.rigs.iter().filter(|rig| rig.policy != RigPolicy::default()) {
        oversight.rigs.insert(rig.name.as_str().into(), rig.policy.clone());
    }
    Ok(oversight)
}

/// A budget for something that does not exist would hold nothing back, so it is refused.
fn scope(decl: &BudgetDecl, config: &Config) -> Result<Scope, Diagnostic> {
    let (key, name, scope, known) = match (&decl.agent, &decl.rig) {
        (Some(name), _) => {
            let known = Vec::from_iter(config.templates().map(|it| it.id.as_str()));
            ("agent", name, Scope::Agent(name.as_str().into()), known)
        }
        (None, Some(name)) => {
            let known = Vec::from_iter(config.rigs().map(|it| it.name.as_str()));
            ("rig", name, Scope::Rig(name.as_str().into()), known)
        }
        (None, None) => return Ok(Scope::City),
    };
    if known.contains(&name.as_str()) {
        return Ok(scope);
    }
    let in_a_rig = known.iter().copied().find(|it| base_name(it) == name);
    let hint = match in_a_rig.or(nearest(name, known.iter().copied()).first().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("name one that is declared, or leave `{key}` out for the whole city"),
    };
    Err(decl.origin.of(key).report(format!("there is no {key} `{name}` for this budget"), hint))
}
