//! Finds what a patch, a `depends_on` entry or a `template` names.

use std::collections::BTreeSet;

use gc_core::names::{base_name, qualifier, qualify};

use super::{
    city::City,
    declaration::{AgentDecl, NamedDecl},
    diagnostic::{Diagnostic, Place},
    patch::{AgentPatch, NamedPatch},
    resolve::identity,
};

/// `name` as an import under `binding` spells it.
pub(super) fn bound(binding: Option<&str>, name: &str) -> String {
    binding.map_or_else(|| name.into(), |binding| format!("{binding}.{name}"))
}

/// Whether `short` is `id` without its binding.
fn abbreviates(short: &str, id: &str) -> bool {
    qualifier(short) == qualifier(id)
        && base_name(id).split_once('.').is_some_and(|(_, name)| name == base_name(short))
}

/// The identity that `wanted` is, or else the only one for which it is short.
pub(super) fn find<'a>(
    wanted: &str,
    known: &BTreeSet<&'a str>,
    place: &Place,
) -> Result<Option<&'a str>, Diagnostic> {
    match known.get(wanted) {
        Some(exact) => Ok(Some(exact)),
        None => only(wanted, known.iter().copied().filter(|id| abbreviates(wanted, id)), place),
    }
}

fn only<'a>(
    wanted: &str,
    matches: impl Iterator<Item = &'a str>,
    place: &Place,
) -> Result<Option<&'a str>, Diagnostic> {
    let mut matches: Vec<_> = matches.collect();
    if matches.len() > 1 {
        let message = format!("`{wanted}` could mean any of `{}`", matches.join("`, `"));
        return Err(place.report(message, "name one of them exactly"));
    }
    Ok(matches.pop())
}

/// A declaration's position, and the binding under which the patching file knows it.
pub(super) type Seen<'a> = (usize, Option<&'a str>);

/// The positions of the agents that a `[[patches.agent]]` selects.
pub(super) fn by_identity(
    city: &City,
    patch: &AgentPatch,
    all: &[AgentDecl],
    seen: &[Seen<'_>],
) -> Result<BTreeSet<usize>, Diagnostic> {
    let AgentDecl { dir, name, .. } = &patch.values;
    let wanted = identity(city, dir.as_deref().or(qualifier(name)), base_name(name));
    agents(&wanted, &patch.place, all, seen, |agent, name| {
        identity(city, agent.dir.as_deref(), name)
    })
}

/// The positions of the agents that `wanted` selects, when `spell` turns each one's name into what
/// it is compared with. There are several only where a pack declares one name for each scope.
pub(super) fn agents(
    wanted: &str,
    place: &Place,
    all: &[AgentDecl],
    seen: &[Seen<'_>],
    spell: impl Fn(&AgentDecl, &str) -> String,
) -> Result<BTreeSet<usize>, Diagnostic> {
    let id = |&(at, binding): &Seen<'_>| (at, spell(&all[at], &bound(binding, &all[at].name)));
    let mut ids: Vec<_> = seen.iter().map(id).collect();
    let known = listing(&ids);
    ids.retain(|(_, id)| id == wanted || abbreviates(wanted, id));
    if ids.iter().any(|(at, _)| !all[*at].fallback) && !ids.iter().any(|(_, id)| id == wanted) {
        ids.retain(|(at, _)| !all[*at].fallback);
    }
    let found = find(wanted, &ids.iter().map(|(_, id)| id.as_str()).collect(), place)?;
    let found = found
        .ok_or_else(|| place.report(format!("there is no agent `{wanted}` to change"), known))?;
    Ok(ids.iter().filter(|(_, id)| id == found).map(|(at, _)| *at).collect())
}

/// Applies `patch` to the named session that it selects.
pub(super) fn patch_named(
    city: &City,
    patch: &NamedPatch,
    all: &mut [NamedDecl],
    seen: &[Seen<'_>],
) -> Result<(), Diagnostic> {
    let place = &patch.origin.place;
    let written =
        |name: &String| identity(city, patch.dir.as_deref().or(qualifier(name)), base_name(name));
    let (name, template) = (patch.name.as_ref().map(written), patch.template.as_ref().map(written));
    let id = |at: usize, binding, name: &str| {
        identity(city, all[at].dir.as_deref(), &bound(binding, name))
    };
    let mut ids: Vec<_> =
        seen.iter().map(|&(at, binding)| (at, id(at, binding, &all[at].name))).collect();
    let known = listing(&ids);
    if let Some(wanted) = &template {
        let mut uses = seen.iter().map(|&(at, binding)| id(at, binding, &all[at].template));
        ids.retain(|_| uses.next().is_some_and(|id| id == *wanted || abbreviates(wanted, &id)));
    }
    let candidates: BTreeSet<_> = ids.iter().map(|(_, id)| id.as_str()).collect();
    let wanted = name.as_deref().or(template.as_deref()).unwrap_or_default();
    let found = match name {
        Some(_) => find(wanted, &candidates, place)?,
        None => only(wanted, candidates.into_iter(), place)?,
    };
    let found = found.ok_or_else(|| {
        let template = template.iter().map(|id| format!(" with the template `{id}`"));
        let sought = name.iter().map(|id| format!(" `{id}`")).chain(template);
        place.report(format!("there is no named session{}", String::from_iter(sought)), known)
    })?;
    for (at, _) in ids.iter().filter(|(_, id)| id == found) {
        if let Some(mode) = patch.mode {
            all[*at].mode = mode;
            all[*at].origin.keys.insert("mode", patch.origin.of("mode").clone());
        }
    }
    Ok(())
}

/// The hint for a patch that selects nothing.
fn listing(ids: &[(usize, String)]) -> String {
    const MOST: usize = 20;
    let shown: Vec<_> = ids.iter().take(MOST).map(|(_, id)| id.as_str()).collect();
    match ids.len() {
        0 => "remove this table, or add the pack that it is meant for".into(),
        1..=MOST => format!("name one of {}", shown.join(", ")),
        _ => format!("name one of {}, …", shown.join(", ")),
    }
}

/// `name`, qualified by `dir` unless it has a qualifier of its own.
pub(super) fn within(dir: Option<&str>, name: &str) -> String {
    qualify(dir.filter(|_| !name.contains('/')), name)
}
