//! Finds what a patch, a `depends_on` entry or a `template` names.

use std::collections::{BTreeMap, BTreeSet};

use gc_core::names::{base_name, qualifier, qualify};

use super::identity::identity;
use crate::config::{
    read::{
        city::City,
        declaration::{AgentDecl, NamedDecl},
        patch::{AgentPatch, NamedPatch},
        source::bound,
    },
    text::diagnostic::{Diagnostic, Place},
};

/// Identities, each with the position of its declaration, found in full or without their binding.
pub(crate) struct Roster {
    ids: Vec<(usize, String)>,
    entries_of: BTreeMap<String, Vec<usize>>,
}

impl FromIterator<(usize, String)> for Roster {
    fn from_iter<I: IntoIterator<Item = (usize, String)>>(ids: I) -> Self {
        let (ids, mut entries_of) = (Vec::from_iter(ids), BTreeMap::<_, Vec<_>>::new());
        for (entry, (_, id)) in ids.iter().enumerate() {
            let short = base_name(id).split_once('.').map(|(_, name)| qualify(qualifier(id), name));
            for spelling in short.into_iter().chain([id.clone()]) {
                entries_of.entry(spelling).or_default().push(entry);
            }
        }
        Self { ids, entries_of }
    }
}

impl Roster {
    /// Those that `wanted` is, or is short for.
    pub(crate) fn matching(&self, wanted: &str) -> Vec<(usize, &str)> {
        self.entries(wanted).iter().map(|entry| self.id(*entry)).collect()
    }

    fn entries(&self, wanted: &str) -> &[usize] {
        self.entries_of.get(wanted).map_or(&[], Vec::as_slice)
    }

    fn id(&self, entry: usize) -> (usize, &str) {
        let (at, id) = &self.ids[entry];
        (*at, id)
    }

    /// The hint for a patch that selects nothing.
    fn listing(&self) -> String {
        const MOST: usize = 20;
        let shown: Vec<_> = self.ids.iter().take(MOST).map(|(_, id)| id.as_str()).collect();
        match self.ids.len() {
            0 => "remove this table, or add the pack that it is meant for".into(),
            1..=MOST => format!("name one of {}", shown.join(", ")),
            _ => format!("name one of {}, …", shown.join(", ")),
        }
    }
}

/// Of its `matches`, the identity that `wanted` is, or else the only one.
pub(crate) fn find<'a>(
    wanted: &str,
    matches: &[(usize, &'a str)],
    place: &Place,
) -> Result<Option<&'a str>, Diagnostic> {
    match matches.iter().find(|(_, id)| *id == wanted) {
        Some((_, exact)) => Ok(Some(exact)),
        None => only(wanted, matches, place),
    }
}

fn only<'a>(
    wanted: &str,
    matches: &[(usize, &'a str)],
    place: &Place,
) -> Result<Option<&'a str>, Diagnostic> {
    let mut ids = Vec::from_iter(BTreeSet::from_iter(matches.iter().map(|(_, id)| *id)));
    if ids.len() > 1 {
        let message = format!("`{wanted}` could mean any of `{}`", ids.join("`, `"));
        return Err(place.report(message, "name one of them exactly"));
    }
    Ok(ids.pop())
}

/// A declaration's position, and the binding under which the patching file knows it.
pub(crate) type Seen<'a> = (usize, Option<&'a str>);

/// Applies each `[[patches.agent]]` to the agents that it selects.
pub(crate) fn patch_agents(
    city: &City,
    patches: &[AgentPatch],
    all: &mut [AgentDecl],
    seen: &[Seen<'_>],
) -> Result<(), Diagnostic> {
    if patches.is_empty() {
        return Ok(());
    }
    let id = |&(at, binding): &Seen<'_>| {
        (at, identity(city, all[at].dir.as_deref(), &bound(binding, &all[at].name)))
    };
    let roster = seen.iter().map(id).collect();
    for patch in patches {
        let AgentDecl { dir, name, .. } = &patch.values;
        let wanted = identity(city, dir.as_deref().or(qualifier(name)), base_name(name));
        for at in agents(&wanted, &patch.place, all, &roster)? {
            patch.apply(&mut all[at]);
        }
    }
    Ok(())
}

/// The positions of the agents that `wanted` selects. There are several only where a pack declares
/// one name for each scope.
pub(crate) fn agents(
    wanted: &str,
    place: &Place,
    all: &[AgentDecl],
    roster: &Roster,
) -> Result<BTreeSet<usize>, Diagnostic> {
    let mut ids = roster.matching(wanted);
    if ids.iter().any(|(at, _)| !all[*at].fallback) && !ids.iter().any(|(_, id)| *id == wanted) {
        ids.retain(|(at, _)| !all[*at].fallback);
    }
    let found = find(wanted, &ids, place)?.ok_or_else(|| {
        place.report(format!("there is no agent `{wanted}` to change"), roster.listing())
    })?;
    Ok(ids.iter().filter(|(_, id)| *id == found).map(|(at, _)| *at).collect())
}

/// Applies each patch to the named session that it selects.
pub(crate) fn patch_named(
    city: &City,
    patches: &[NamedPatch],
    all: &mut [NamedDecl],
    seen: &[Seen<'_>],
) -> Result<(), Diagnostic> {
    if patches.is_empty() {
        return Ok(());
    }
    let roster = |part: fn(&NamedDecl) -> &String| -> Roster {
        let id = |&(at, binding): &Seen<'_>| {
            (at, identity(city, all[at].dir.as_deref(), &bound(binding, part(&all[at]))))
        };
        seen.iter().map(id).collect()
    };
    let (names, templates) = (roster(|named| &named.name), roster(|named| &named.template));
    for patch in patches {
        for at in named_sessions(city, patch, &names, &templates)? {
            if let Some(mode) = patch.mode {
                all[at].mode = mode;
                all[at].origin.keys.insert("mode", patch.origin.of("mode").clone());
            }
        }
    }
    Ok(())
}

/// The positions that `patch` selects. The two rosters list the same sessions in the same order.
fn named_sessions(
    city: &City,
    patch: &NamedPatch,
    names: &Roster,
    templates: &Roster,
) -> Result<Vec<usize>, Diagnostic> {
    let place = &patch.origin.place;
    let written =
        |name: &String| identity(city, patch.dir.as_deref().or(qualifier(name)), base_name(name));
    let (name, template) = (patch.name.as_ref().map(written), patch.template.as_ref().map(written));
    let wanted = name.as_deref().or(template.as_deref()).unwrap_or_default();
    let selector = if name.is_some() { names } else { templates };
    let fits = |entry: &&usize| {
        template
            .as_deref()
            .is_none_or(|template| templates.entries(template).binary_search(entry).is_ok())
    };
    let ids = Vec::from_iter(selector.entries(wanted).iter().filter(fits).map(|it| names.id(*it)));
    let found =
        if name.is_some() { find(wanted, &ids, place)? } else { only(wanted, &ids, place)? };
    let found = found.ok_or_else(|| {
        let template = template.iter().map(|id| format!(" with the template `{id}`"));
        let sought = String::from_iter(name.iter().map(|id| format!(" `{id}`")).chain(template));
        place.report(format!("there is no named session{sought}"), names.listing())
    })?;
    Ok(ids.iter().filter(|(_, id)| *id == found).map(|(at, _)| *at).collect())
}

/// `name`, qualified by `dir` unless it has a qualifier of its own.
pub(crate) fn within(dir: Option<&str>, name: &str) -> String {
    qualify(dir.filter(|_| !name.contains('/')), name)
}
