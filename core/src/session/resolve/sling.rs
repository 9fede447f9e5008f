//! Whether the target of `gc sling` is a session or an agent config.

use super::{
    Lookup, TEMPLATE_PREFIX,
    surface::{Compatibility, Surface},
};
use crate::{
    base::names::Token,
    session::config::{Config, NamedSession},
};

/// A token, with the namespace in which it is then resolved.
pub(crate) enum SlingTarget {
    Session(Token),
    Template(Token),
}

impl SlingTarget {
    /// The prefix decides. In Gas City's dialect, a bare name is an agent config too, unless a named
    /// session has it. That is read from the config alone, so no session can change what it means.
    pub(crate) fn of(
        config: &Config,
        _: &Surface<Compatibility>,
        token: &Token,
        rig: Option<&str>,
    ) -> Self {
        let is_bare_config = || {
            config.conventions().is_gas_city()
                && Self::named(config, token.as_str(), rig).is_none()
                && config
                    .templates()
                    .any(|it| is_meant(Lookup::new(token.as_str(), rig), it.id.as_str()))
        };
        if token.as_str().starts_with(TEMPLATE_PREFIX) || is_bare_config() {
            Self::Template(token.clone())
        } else {
            Self::Session(token.clone())
        }
    }

    /// A named session that `token` may stand for.
    pub(crate) fn named<'a>(
        config: &'a Config,
        token: &str,
        rig: Option<&str>,
    ) -> Option<&'a NamedSession> {
        config.named_sessions().find(|named| is_meant(Lookup::new(token, rig), named.id.as_str()))
    }
}

fn is_meant(lookup: Lookup<'_>, name: &str) -> bool {
    lookup.abbreviates(name) || lookup.spellings().any(|spelling| spelling == name)
}
