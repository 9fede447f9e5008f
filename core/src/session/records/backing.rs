//! What the config and the city's record say about one bead, reserved name or pool.

use alloc::{format, string::String, sync::Arc};

use super::{bead::Bead, city::City};
use crate::{
    base::phrase::word,
    session::config::{Config, Scope, Template},
};

/// The facts that come from outside a bead, and decide its state and its starts.
#[derive(Clone)]
pub(crate) struct Backing<'a> {
    /// Its agent config, unless that is missing.
    pub(crate) template: Option<&'a Template>,
    /// The narrowest suspended scope that holds it.
    pub(crate) suspension: Option<Scope>,
    pub(crate) is_city_stopped: bool,
}

impl<'a> Backing<'a> {
    pub(crate) fn of_template(
        template: Option<&'a Template>,
        config: &Config,
        city: &City,
    ) -> Self {
        let suspension = template.and_then(|template| city.suspension(config, template));
        Self { template, suspension, is_city_stopped: city.stopped }
    }

    pub(crate) fn of(bead: &Bead, config: &'a Config, city: &City) -> Self {
        Self::of_template(bead.template_in(config).map(Arc::as_ref), config, city)
    }

    /// The command that lifts the suspension of its agent config, rig or city, if there is one.
    pub(crate) fn resumption(&self) -> Option<String> {
        Some(match self.suspension.as_ref()? {
            Scope::Agent(agent) => format!("gc agent resume {} --no-rig", word(agent.as_str())),
            Scope::Rig(rig) => format!("gc rig resume {}", word(rig.as_str())),
            Scope::City => "gc resume".into(),
        })
    }
}

impl Bead {
    /// The agent config that backs it. For a named bead, that is the one that its name has now.
    pub(crate) fn template_in<'a>(&self, config: &'a Config) -> Option<&'a Arc<Template>> {
        config.shared_template(match self.identity() {
            Some(identity) => &config.named_session(identity)?.template,
            None => &self.template,
        })
    }
}
