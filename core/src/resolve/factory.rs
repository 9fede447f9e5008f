//! The config namespace. It never looks at sessions.

use alloc::{format, vec::Vec};

use super::{
    Lookup, TEMPLATE_PREFIX,
    surface::{Factory, PROVIDER_CREATE, Surface},
};
use crate::{
    config::Config,
    error::{Code, Error},
    names::{AgentId, qualifier},
    spelling::word,
};

/// A provider's name needs no expansion here: validation gave each provider an implicit agent of
/// that name, unless a declared agent had taken it.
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
