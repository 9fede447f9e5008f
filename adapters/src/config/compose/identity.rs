//! The qualified names of what is declared.

use std::path::{Component, Path};

use gc_core::names::qualify;

use crate::config::read::{
    city::{City, RigDecl},
    declaration::AgentDecl,
};

/// The rig that `dir` names, by its name or else by its path.
pub(crate) fn rig_at<'a>(city: &'a City, dir: &str) -> Option<&'a RigDecl> {
    let parts = |path| Path::new(path).components().filter(|part| *part != Component::CurDir);
    let by_name = city.rig_positions.get(dir.trim_end_matches('/')).map(|at| &city.rigs[*at]);
    by_name.or_else(|| city.rigs.iter().find(|rig| parts(rig.path.as_str()).eq(parts(dir))))
}

pub(crate) fn identity(city: &City, dir: Option<&str>, name: &str) -> String {
    let prefix =
        dir.map(|dir| rig_at(city, dir).map_or(dir.trim_end_matches('/'), |rig| &rig.name));
    qualify(prefix, name)
}

pub(crate) fn agent_identity(city: &City, agent: &AgentDecl) -> String {
    identity(city, agent.dir.as_deref(), &agent.bound_name())
}
