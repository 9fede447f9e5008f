//! Resolves a token among the agent configs. It never looks at sessions.

use alloc::{format, vec::Vec};

use super::{
    Lookup, TEMPLATE_PREFIX,
    surface::{Factory, PROVIDER_CREATE, Surface},
};
use crate::{
    base::{
        error::{Code, Error},
        names::{AgentId, qualifier},
        phrase::word,
    },
    session::config::Config,
};

/// A provider's name needs no special case here: validation gave each provider an implicit agent
/// config of that name, unless a declared one already had it.
pub(super) fn resolve(
    config: &Config,
    surface: &Surface<Factory>,
    token: &str,
    rig: Option<&str>,
) -> Result<AgentId, Error> {
    let lookup = Lookup::new(token.strip_prefix(TEMPLATE_PREFIX).unwrap_or(token), rig);
    let mut matches: Vec<_> =
        lookup.spellings().filter_map(|name| config.template(name.as_str())).collect();
    if matches.is_empty() {
        matches
            .extend(config.templates().filter(|template| lookup.abbreviates(template.id.as_str())));
    }
    // A provider has an implicit agent config in the city and in every rig, so a bare name matches
    // twice. The user declared no such clash, so the rig's is chosen.
    if matches.len() > 1 && matches.iter().all(|template| template.implicit) {
        matches.retain(|template| template.rig.is_some());
    }
    let found = lookup.only(matches, Code::AmbiguousFactoryTarget, |template| {
        (qualifier(template.id.as_str()), template.id.as_str())
    })?;
    found.map(|template| template.id.clone()).ok_or_else(|| {
        let named = lookup.spellings().find_map(|name| config.named_session(name.as_str()));
        let mistaken = named.map(|named| {
            let template = word(named.template.as_str());
            format!("`{}` is a named session; its config is {template}", named.id)
        });
        let noun = if surface.registration == PROVIDER_CREATE.registration {
            "provider or agent config"
        } else {
            "agent config"
        };
        let names = config.templates().map(|template| template.id.as_str());
        lookup.miss(config, (Code::FactoryNotFound, noun), names, mistaken, || {
            "`gc config check` lists the agent configs".into()
        })
    })
}
