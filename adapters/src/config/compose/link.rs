//! Settles which agent each name stands for, once all are known.

use std::collections::BTreeMap;

use gc_core::names::{base_name, qualifier};

use super::{
    identity::{agent_identity, identity},
    select::{Roster, find},
};
use crate::config::{
    read::{
        city::City,
        declaration::{AgentDecl, Declarations, Layer, PackScope},
        pack::Pack,
    },
    text::{
        diagnostic::{Diagnostic, Place},
        files::Files,
        table::Remarks,
    },
};

/// For each fallback that gave way, the identity of the agent that took its place.
type Successors = BTreeMap<String, String>;

/// An agent's identity without its binding.
fn short_identity(city: &City, agent: &AgentDecl) -> String {
    identity(city, agent.dir.as_deref(), &agent.name)
}

/// Leaves one agent for each identity. A fallback yields to any other agent of its name, or to an
/// earlier fallback, whatever their bindings.
pub(crate) fn drop_fallbacks(
    city: &City,
    agents: &mut Vec<AgentDecl>,
) -> Result<Successors, Diagnostic> {
    let (fallbacks, firm): (Vec<_>, Vec<_>) = agents.drain(..).partition(|agent| agent.fallback);
    let (mut places, mut holders) = (BTreeMap::new(), BTreeMap::<_, String>::new());
    let mut successors = Successors::new();
    for agent in firm.into_iter().chain(fallbacks) {
        let (id, short) = (agent_identity(city, &agent), short_identity(city, &agent));
        if let Some(holder) = holders.get(&short).filter(|_| agent.fallback) {
            successors.insert(id, holder.clone());
            continue;
        }
        let place = agent.origin.of("name");
        if let Some(first) = places.insert(id.clone(), place.clone()) {
            return Err(place.report(
                format!("agent `{id}` is declared twice, first at {first}"),
                "rename or remove one of the two, or mark one `fallback = true`",
            ));
        }
        holders.entry(short).or_insert(id);
        agents.push(agent);
    }
    Ok(successors)
}

/// Replaces the short names in `depends_on` and `template`. Unknown ones are left to validation.
pub(crate) fn spell_out(
    city: &City,
    all: &mut Declarations,
    successors: &Successors,
) -> Result<(), Diagnostic> {
    let mut ids: Vec<_> = all.agents.iter().map(|agent| agent_identity(city, agent)).collect();
    let providers = all.providers.keys().chain(&city.workspace.provider);
    for name in providers {
        let rigs = city.rigs.iter().map(|rig| Some(rig.name.as_str()));
        ids.extend(rigs.chain([None]).map(|rig| identity(city, rig, name)));
    }
    let known: Roster = ids.into_iter().enumerate().collect();
    let spelled =
        |written: String, place: &Place| match successors.get(&written) {
            Some(successor) => Ok(successor.clone()),
            None => Ok(find(&written, &known.matching(&written), place)?
                .map_or(written.clone(), String::from)),
        };
    for agent in &mut all.agents {
        for needed in &mut agent.depends_on {
            let written = identity(city, qualifier(needed), base_name(needed));
            *needed = spelled(written, agent.origin.of("depends_on"))?;
        }
    }
    for named in &mut all.named_sessions {
        let written = identity(city, named.dir.as_deref(), &named.template);
        named.template = base_name(&spelled(written, named.origin.of("template"))?).into();
    }
    Ok(())
}

/// Replaces each `PACK//PATH` among the files of `agent`. Where that is a path as it stands, or no
/// pack has the name, the two slashes are one.
pub(crate) fn find_in_packs(agent: &mut AgentDecl, layers: &[Layer], files: &mut Files) {
    let own = agent.prompt_template.iter_mut().chain(&mut agent.session_setup_script);
    for path in own.chain(&mut agent.overlays) {
        let written = path.to_string_lossy().into_owned();
        let Some((head, rest)) = written.split_once("//") else { continue };
        let name = head.rsplit('/').next().unwrap_or(head);
        // The packs that an import pulls in have its binding too, and come before it.
        let is_meant = |layer: &&Layer| layer.handle() == name || layer.name == name;
        let of_rig = layers.iter().filter(is_meant).rfind(|layer| layer.rig == agent.rig);
        let layer = of_rig.or_else(|| layers.iter().rfind(is_meant));
        let plain = files.locate(path);
        *path = match layer.filter(|_| !files.exists(&plain)) {
            Some(layer) => files.locate(&layer.dir.join(rest.trim_start_matches('/'))),
            None => plain,
        };
    }
}

pub(crate) fn warn_of_shadows(city: &City, agents: &[AgentDecl], remarks: &Remarks) {
    let unbound = agents.iter().filter(|agent| agent.binding.is_none());
    let unbound: BTreeMap<_, _> =
        unbound.map(|agent| (agent_identity(city, agent), agent)).collect();
    for agent in agents {
        if let Some(binding) = agent.binding.as_ref().filter(|binding| !binding.may_be_shadowed)
            && let Some((short, other)) = unbound.get_key_value(&short_identity(city, agent))
        {
            let id = agent_identity(city, agent);
            remarks.warn(other.origin.of("name").report(
                format!("`{short}` means this agent, not the imported `{id}`; both exist"),
                format!(
                    "to change `{id}`, patch it; to keep both, set `shadow = \"silent\"` on the import `{}`",
                    binding.name
                ),
            ));
        }
    }
}

/// Checks the `[[pack.requires]]` of a pack that `rig`, or else the city, pulls in.
pub(crate) fn check_requirements(
    city: &City,
    pack: &Pack,
    rig: Option<&str>,
    agents: &[AgentDecl],
) -> Result<(), Diagnostic> {
    for required in &pack.requires {
        let (dir, home) = match (required.scope, rig) {
            (PackScope::City, _) => (None, "the city".into()),
            (PackScope::Rig, Some(rig)) => (Some(rig), format!("rig `{rig}`")),
            (PackScope::Rig, None) => continue,
        };
        let wanted = identity(city, dir, &required.agent);
        let is_it =
            |agent| [short_identity(city, agent), agent_identity(city, agent)].contains(&wanted);
        if !agents.iter().any(is_it) {
            return Err(required.place.report(
                format!("this pack requires an agent `{}` in {home}", required.agent),
                format!("declare that agent, or add a pack that has it to {home}"),
            ));
        }
    }
    Ok(())
}
